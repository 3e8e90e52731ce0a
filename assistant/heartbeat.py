"""`Heartbeat`: asks a model at intervals whether anything needs attention."""

import logging
import re
import threading
from collections.abc import Callable

from ebbtide import InvalidInputError
from ebbtide.adapters.llm import Chatter
from ebbtide.adapters.llm.client import chatter, reply_of
from ebbtide.assistant import layout
from ebbtide.assistant.prompt import bounded, text_of
from ebbtide.assistant.workspace import Workspace
from ebbtide.events import limits

_ALL_IS_WELL = re.compile(r"[\s*_`\"']*HEARTBEAT\\?_OK[\s*_`\"'.!]*")
_ASK = "If nothing needs attention, reply with HEARTBEAT_OK and nothing else. Otherwise say briefly what does."
_STOP_SECONDS = 3  # a check that is waiting for the model is left behind after this, and its answer dropped
_YEAR_MINUTES = 366 * 24 * 60

logger = logging.getLogger("ebbtide")

Listener = Callable[[str], object]


class Heartbeat:
    """Checks run from the first of `active_hours` until the second, in local time; (22, 6) spans midnight.

    The model sees only what all users share, since an alert goes into the shared notes.
    """

    def __init__(
        self,
        workspace: Workspace,
        llm: Chatter | str,
        interval_minutes: float = 30,
        active_hours: tuple[int, int] | None = (8, 22),
    ) -> None:
        if not isinstance(workspace, Workspace):
            raise InvalidInputError("a heartbeat needs an open Workspace")
        self.llm = chatter(llm)
        self._workspace = workspace
        self._seconds = 60 * limits.number(interval_minutes, "interval_minutes", _YEAR_MINUTES)
        if not self._seconds:
            raise InvalidInputError("interval_minutes must be more than 0")
        hours = (0, 24) if active_hours is None else active_hours
        if not isinstance(hours, tuple | list) or len(hours) != 2:
            raise InvalidInputError("active_hours must be two hours, such as (8, 22), or None for the whole day")
        self._from, self._until = (limits.count(hour, "an active hour", most=24) for hour in hours)
        self._listeners: list[Listener] = []
        self._beating: tuple[threading.Thread, threading.Event] | None = None
        self._lock = threading.Lock()

    @property
    def on_alert(self) -> Callable[[Listener], Listener]:
        """Call it with a function, or decorate one, to add a listener. Assigning one replaces them all."""
        return self._listen

    @on_alert.setter
    def on_alert(self, listener: Listener | None) -> None:
        self._listeners = []
        if listener is not None:
            self._listen(listener)

    def _listen(self, listener: Listener) -> Listener:
        if not callable(listener):
            raise InvalidInputError("on_alert needs a function that takes the alert's text")
        self._listeners = [*self._listeners, listener]
        return listener

    @property
    def active(self) -> bool:
        """Whether the time is within the active hours. Two equal hours mean the whole day."""
        return (self._workspace._now().hour - self._from) % 24 < ((self._until - self._from) % 24 or 24)

    def start(self) -> None:
        """Check after each interval, on a thread of its own, until `stop`."""
        with self._lock:
            if self._beating is None:
                stopping = threading.Event()
                thread = threading.Thread(target=self._beat, args=(stopping,), name="ebbtide-heartbeat", daemon=True)
                self._beating = thread, stopping
                thread.start()

    def stop(self) -> None:
        """End the checks."""
        with self._lock:
            beating, self._beating = self._beating, None
        if beating:
            thread, stopping = beating
            stopping.set()
            if thread is not threading.current_thread():
                thread.join(_STOP_SECONDS)

    def _beat(self, stopping: threading.Event) -> None:
        while not stopping.wait(self._seconds) and not self._workspace._closed:
            try:
                if self.active and (alert := self._ask()) and not stopping.is_set():
                    self._raise(alert)
            except Exception as error:
                logger.warning("A heartbeat failed, and the next will go ahead: %s", error)

    def check_now(self) -> str | None:
        """Check at once, whatever the hour, and return the alert if there is one."""
        if alert := self._ask():
            self._raise(alert)
        return alert

    def _ask(self) -> str | None:
        workspace = self._workspace
        workspace._sync()
        tasks = [
            f"- {task.title}{task.description and ': '}{task.description} (added {task.created:%Y-%m-%d})"
            for task in workspace.get_tasks("pending")
        ]
        parts = (
            f"This is a periodic check. It is {workspace._now():%A %Y-%m-%d, %H:%M %Z}".rstrip() + ".",
            text_of(workspace._passages(layout.HEARTBEAT)),
            "## Pending tasks\n\n" + (bounded("\n".join(tasks)) or "None."),
            _ASK,
        )
        question = [{"role": "user", "content": "\n\n".join(filter(None, parts))}]
        reply = reply_of(self.llm, question, text_of(workspace._passages(layout.SOUL))).strip()
        return None if _ALL_IS_WELL.fullmatch(reply) else reply

    def _raise(self, alert: str) -> None:
        workspace = self._workspace
        try:
            workspace.write_memory(f"Heartbeat alert at {workspace._now():%H:%M}: {alert}"[: limits.MAX_TEXT])
        finally:  # a full disk is no reason to keep an alert from its listeners
            for listener in self._listeners:
                try:
                    listener(alert)
                except (Exception, SystemExit):
                    logger.exception("A listener to the heartbeat failed.")
            workspace.hooks.trigger("heartbeat", "alert", {"text": alert})
