"""The writer actor. Commands that wait in its mailbox together share one commit."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import pykka
from pykka._envelope import Envelope

from ebbtide.commands.transaction import Command, Committer
from ebbtide.commands.using import Access
from ebbtide.events.errors import InvalidInputError

MAILBOX_SIZE = 1024

_GROUP_SIZE = 256
_ACCESS_DELAY_SECONDS = 0.5

logger = logging.getLogger("ebbtide")


class _Group(NamedTuple):
    envelopes: list[Envelope[Any]]


class Mailbox:
    """Bounded: a sender waits while it is full. The accesses of recalls ride along with the next group."""

    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._queue: deque[Envelope[Any]] = deque()
        self._accesses: list[Envelope[Any]] = []
        self._accesses_due = 0.0
        self._closed = False
        self.unlogged = 0  # accesses that are not committed yet

    def put(self, envelope: Envelope[Any], /) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._queue) < MAILBOX_SIZE)
            if self._closed:
                raise pykka.ActorDeadError("the writer has stopped")
            self._queue.append(envelope)
            self._changed.notify_all()

    def defer(self, access: Access) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._accesses) < 4 * MAILBOX_SIZE, timeout=1)
            self._accesses.append(Envelope(access))
            self.unlogged += 1
            if len(self._accesses) == 1:
                self._accesses_due = time.monotonic() + _ACCESS_DELAY_SECONDS
                self._changed.notify_all()
            elif len(self._accesses) == MAILBOX_SIZE:
                self._accesses_due = 0
                self._changed.notify_all()

    def logged(self, accesses: int) -> None:
        with self._changed:
            self.unlogged -= accesses

    def get(self) -> Envelope[Any]:
        with self._changed:
            while not self._queue and not (self._accesses and time.monotonic() >= self._accesses_due):
                self._changed.wait(self._accesses_due - time.monotonic() if self._accesses else None)
            group, self._accesses = self._accesses, []
            while self._queue and isinstance(self._queue[0].message, Command) and len(group) < _GROUP_SIZE:
                group.append(self._queue.popleft())
            self._changed.notify_all()
            return Envelope(_Group(group)) if group else self._queue.popleft()

    def close(self) -> None:
        """Refuse what is still waiting, and what comes later, so that no sender waits for ever."""
        with self._changed:
            self._closed, left, self._queue = True, self._queue, deque()
            self._changed.notify_all()
        for envelope in left:
            if envelope.reply_to is not None:
                error = pykka.ActorDeadError("the writer has stopped")
                envelope.reply_to.set_exception((type(error), error, None))

    def empty(self) -> bool:
        return not self._queue


class Writer(pykka.ThreadingActor):
    """Answers `ask` once the command is durable. A command that was `tell`ed and fails is logged."""

    use_daemon_thread = True

    def __init__(self, committer: Committer, mailbox: Mailbox, committed: Callable[[], None]) -> None:
        self._mailbox = mailbox
        super().__init__()
        self._committer = committer
        self._committed = committed

    def _create_actor_inbox(self) -> Mailbox:  # type: ignore[override]
        return self._mailbox

    def on_stop(self) -> None:
        self._mailbox.close()

    def on_receive(self, message: Any) -> Any:
        if isinstance(message, _Group):
            self._commit(message.envelopes)
            return None
        problem = f"the writer takes the commands in ebbtide.messages, not {type(message).__name__}"
        raise InvalidInputError(problem)

    def _handle_failure(self, *failure: Any) -> None:
        """A stray message must not stop the writer, which is what pykka would do."""
        logger.warning("The writer ignored a message: %s", failure[1])

    def _commit(self, envelopes: list[Envelope[Any]]) -> None:
        outcomes = self._committer.commit([envelope.message for envelope in envelopes])
        if accesses := sum(isinstance(envelope.message, Access) for envelope in envelopes):
            self._mailbox.logged(accesses)
        self._committed()
        for envelope, outcome in zip(envelopes, outcomes, strict=True):
            if envelope.reply_to is None:
                if isinstance(outcome, Exception):
                    logger.warning("%s was not done: %s", type(envelope.message).__name__, outcome)
            elif isinstance(outcome, Exception):
                envelope.reply_to.set_exception((type(outcome), outcome, outcome.__traceback__))
            else:
                envelope.reply_to.set(outcome)
