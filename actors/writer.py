"""The writer actor. Commands that wait for it together share one commit."""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import pykka

from ebbtide.actors.runtime.timers import Timers
from ebbtide.commands.deciding import Propose
from ebbtide.commands.editing import Forget, Relate, SetPolicy, Update
from ebbtide.commands.embedding import ChooseEmbedder, RecordVectors
from ebbtide.commands.erasing import Erase
from ebbtide.commands.saving import Remember, Save
from ebbtide.commands.tasking import UpdateTask
from ebbtide.commands.transaction import Command, Committer
from ebbtide.commands.using import Access, Flush
from ebbtide.events.errors import InvalidInputError

MAILBOX_SIZE = 1024
# These set a state, or are never sent twice. If one whose outcome was unknown comes again, it may be meant anew.
IDEMPOTENT = (
    *(Save, Remember, Update, Forget, Relate, SetPolicy, UpdateTask, Erase, ChooseEmbedder),
    *(Access, Flush, Propose, RecordVectors),
)

_GROUP_SIZE = 256
_ACCESS_DELAY_SECONDS = 0.5
_MOST_UNLOGGED_ACCESSES = 100_000  # past this the writer is stuck, and recalls go uncounted sooner than wait
_LOOK_SECONDS = 0.1
_COMMIT = "commit"  # the message that has the writer commit whatever is waiting

logger = logging.getLogger("ebbtide")


@dataclass(eq=False, slots=True)
class _Request:
    command: Any
    answer: Callable[[Any], None]  # takes the result or the exception


def _warn_of_failure(command: object, outcome: object) -> None:
    if isinstance(outcome, Exception):
        logger.warning("%s was not done: %s", type(command).__name__, outcome)


def _settle(future: pykka.Future[Any], outcome: object) -> None:
    if isinstance(outcome, Exception):
        future.set_exception((type(outcome), outcome, outcome.__traceback__))
    else:
        future.set(outcome)


def _raised_or_returned(outcome: object) -> Any:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


class WriterRef(pykka.ActorRef["Writer"]):
    """Pykka answers each `ask` as its handler returns, which would cost a commit each. So commands wait here, and
    the writer answers them as a group, once they are durable."""

    def __init__(self, writer: "Writer", timers: Timers) -> None:
        super().__init__(writer)
        self.requests: deque[_Request] = deque()
        self.accesses: list[Access] = []  # of recalls; each stays here until it is committed
        self.told: set[_Request] = set()  # sent without waiting, and not answered yet
        self._timers = timers
        self._accesses_due = 0.0

    def tell(self, message: Any) -> None:
        """The sender waits while the mailbox is full. A command that fails is logged."""
        self._send(_Request(message, partial(_warn_of_failure, message)), bounded=True)

    def ask(self, message: Any, *, block: bool = True, timeout: float | None = None) -> Any:
        if type(message).__module__.partition(".")[0] == "pykka":  # its own, as for stopping
            return super().ask(message, block=block, timeout=timeout)
        if not block:
            future: pykka.Future[Any] = pykka.ThreadingFuture()
            try:
                self._send(_Request(message, partial(_settle, future)), bounded=True)
            except pykka.ActorDeadError as error:
                _settle(future, error)
            return future
        answers: SimpleQueue[Any] = SimpleQueue()
        self._send(_Request(message, answers.put), bounded=False)
        try:
            outcome = answers.get(timeout=timeout)
        except Empty:
            raise pykka.Timeout(f"{timeout} seconds") from None
        return _raised_or_returned(outcome)

    def offer(self, command: Command[Any], gives_up: Callable[[], bool]) -> Any:
        """Like `ask`, but it raises `pykka.Timeout` once `gives_up` says so. The command may still be committed."""
        answers: SimpleQueue[Any] = SimpleQueue()
        if not gives_up():
            self._send(_Request(command, answers.put), bounded=False)
            while not gives_up():
                with suppress(Empty):
                    return _raised_or_returned(answers.get(timeout=_LOOK_SECONDS))
        raise pykka.Timeout

    def finish(self, gives_up: Callable[[], bool]) -> None:
        """Stop the writer, and wait for its last commit until `gives_up` says otherwise."""
        stopped = self.stop(block=False)
        while not gives_up():
            with suppress(pykka.Timeout):
                stopped.get(timeout=_LOOK_SECONDS)
                return

    def _send(self, request: _Request, *, bounded: bool) -> None:
        if not isinstance(request.command, Command):
            kind = type(request.command).__name__
            request.answer(InvalidInputError(f"the writer takes the commands in ebbtide.messages, not {kind}"))
            return
        if bounded and len(self.requests) >= MAILBOX_SIZE:
            self.ask(Flush())
        if bounded:
            self.told.add(request)
        self.requests.append(request)
        try:
            super().tell(_COMMIT)
        except pykka.ActorDeadError:
            with suppress(ValueError):  # the writer took it as it stopped, and will answer
                self.requests.remove(request)
                raise

    def defer(self, access: Access) -> None:
        """Log a recall's accesses with the next commit, or soon. It never waits."""
        if len(self.accesses) < _MOST_UNLOGGED_ACCESSES:
            self.accesses.append(access)
        if (now := time.monotonic()) >= self._accesses_due:
            self._timers.after(_ACCESS_DELAY_SECONDS, self.wake)
            self._accesses_due = now + _ACCESS_DELAY_SECONDS

    def wake(self) -> None:
        """Have it commit whatever is waiting by the time that it runs."""
        with suppress(pykka.ActorDeadError):
            super().tell(_COMMIT)


class Writer(pykka.ThreadingActor):
    use_daemon_thread = True

    def __init__(self, committer: Committer, timers: Timers, committed: Callable[[], None]) -> None:
        super().__init__()
        self.actor_inbox = SimpleQueue()  # unlike a Queue, it is not left locked if Ctrl-C interrupts a sender
        self._ref = WriterRef(self, timers)
        self._committer = committer
        self._committed = committed

    @property
    def actor_ref(self) -> WriterRef:
        return self._ref

    def on_receive(self, message: object) -> None:
        """Each request sends one message, so none is left waiting."""
        requests, accesses, group = self._ref.requests, self._ref.accesses, list[_Request]()
        with suppress(IndexError):  # a sender may take its request back while this actor stops
            while requests and len(group) < _GROUP_SIZE:
                group.append(requests.popleft())
        if not (deferred := accesses.copy()) and not group:
            return
        outcomes = self._committer.commit([*deferred, *(request.command for request in group)])
        del accesses[: len(deferred)]
        if deferred and (failure := next((e for e in outcomes[: len(deferred)] if isinstance(e, Exception)), None)):
            logger.warning("Recalls were answered, but not counted as uses: %s", failure)
        for request, outcome in zip(group, outcomes[len(deferred) :], strict=True):
            request.answer(outcome)
        self._ref.told.difference_update(group)
        self._committed()

    def on_stop(self) -> None:
        while self._ref.requests:
            self.on_receive(_COMMIT)
