"""Lets a program register functions that the assistant calls when an event of a given name happens."""

import inspect
import logging
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ebbtide import Event, InvalidInputError, Memory
from ebbtide.events import limits

_NAME = re.compile(r"\*|[^\s:*]+(:(\*|[^\s:*]+))?")
_NOT_DECISIONS = ("embedded", "embedder_chosen")

logger = logging.getLogger("ebbtide")


@dataclass(frozen=True)
class HookEvent:
    """Hooks may add to `messages`, for whoever triggered them. `errors` has what failing hooks raised."""

    type: str
    action: str
    timestamp: datetime
    context: dict[str, Any]
    messages: list[str] = field(default_factory=list)
    errors: list[BaseException] = field(default_factory=list)


Hook = Callable[[HookEvent], object]


class Hooks:
    """Functions to call when something happens. They run in order of registration, on the thread that triggers."""

    def __init__(self, *, clock: Callable[[], datetime] | None = None) -> None:
        self._clock = clock or (lambda: datetime.now(UTC))
        self._hooks: dict[object, tuple[str, Hook]] = {}
        self._lock = threading.Lock()

    def register(self, name: str, fn: Hook) -> Callable[[], object]:
        """Run `fn` on "type:action", on every action of a "type", or on "*". Returns what takes it off again."""
        if not _NAME.fullmatch(limits.name(name, "a hook's name")):
            raise InvalidInputError(f'a hook is named like "task:created", "task" or "*", not {name!r}')
        if not callable(fn) or inspect.iscoroutinefunction(fn):
            raise InvalidInputError("a hook must be a plain (not async) function that takes an event")
        token = object()
        with self._lock:
            self._hooks[token] = name.removesuffix(":*"), fn

        def unregister() -> None:
            with self._lock:
                self._hooks.pop(token, None)

        return unregister

    def trigger(self, type: str, action: str, context: Mapping[str, Any] | None = None) -> HookEvent:
        """Run the hooks that match, and return the event. One that fails is logged, and the rest still run."""
        if context is not None and not isinstance(context, Mapping):
            raise InvalidInputError("a hook's context must be a dict")
        type, action = limits.name(type, "type"), limits.name(action, "action")
        return self._run(HookEvent(type, action, self._clock(), dict(context or {})))

    def follow(self, memory: Memory) -> Callable[[], None]:
        """Trigger "memory:KIND" for each decision of the actors from now on. Returns the function that stops it."""
        return memory.subscribe(self._on_logged)

    def _on_logged(self, event: Event) -> None:
        if event.origin != "caller" and event.kind not in _NOT_DECISIONS:
            fields = ("position", "ids", "scope", "summary", "reason", "confidence", "details")
            context = {"actor": event.origin} | {name: getattr(event, name) for name in fields}
            self._run(HookEvent("memory", event.kind, event.at, context))

    def _run(self, event: HookEvent) -> HookEvent:
        full_name = f"{event.type}:{event.action}"
        with self._lock:
            matching = [fn for name, fn in self._hooks.values() if name in ("*", event.type, full_name)]
        for fn in matching:
            try:
                fn(event)
            except (Exception, SystemExit) as error:
                event.errors.append(error)
                logger.exception("The hook %s failed on %s.", getattr(fn, "__qualname__", fn), full_name)
        return event
