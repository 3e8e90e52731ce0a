"""Mirrors waiting reviews as beads issues, by id and without their text, and takes verdicts back from them."""

import logging
import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import msgspec

from ebbtide.actors.runtime.system import Runtime
from ebbtide.adapters.beads.bd import Bd, BeadsError, DeclinedError, Issue
from ebbtide.commands.resolving import Resolve
from ebbtide.events.base import Action, Question, Verdict
from ebbtide.events.errors import EbbtideError, InvalidInputError, RefusedError
from ebbtide.projections.ids import id_of
from ebbtide.projections.reviews import is_waiting, older_first, verdicts_on
from ebbtide.projections.state import State
from ebbtide.store.files import FileLock, explained, replacing

ASK_EVERY_SECONDS = 30.0

_CLOSE_SECONDS = 3.0
_ORIGIN = "judge:beads"
_URGENCY = {Question.CONFLICT: ("high", 1), Question.PROPOSAL: ("medium", 2), Question.DUPLICATE: ("low", 3)}
# One word, alone or before a remark: "merge: same fact" is a verdict, and "merge would be wrong" is not.
_VERDICT = re.compile(r"\s*(\w+)\s*(?:[.!]?\s*$|[:,;]|-\s)")

logger = logging.getLogger("ebbtide")


class _Mirror(msgspec.Struct):
    """What the processes on one store tell each other, so that they do not all keep calling `bd`."""

    waiting: list[int] = []  # the reviews that beads was last told of
    tried: float = 0
    problem: str | None = None
    unclosed: list[str] = []  # issues that beads would not close, such as blocked ones


class _Ticket(NamedTuple):
    position: int
    title: str
    notes: str
    labels: tuple[str, ...]
    priority: int
    verdicts: tuple[Verdict, ...]


def _review_label(state: State, position: int, undos: set[int]) -> str:
    """After an undo the review is a new question, which the verdict on its earlier issue must not answer."""
    queued = state.queue.reviews[position]
    since = (takewhile(position.__lt__, state.positions_of(row)) for row in (queued.memory, queued.other))
    undo = max((later for each in since for later in each if later in undos), default=0) if undos else 0
    return f"review:r{position}.{undo}" if undo else f"review:r{position}"


def _ticket(state: State, position: int) -> _Ticket:
    queued = state.queue.reviews[position]
    ids = [id_of(state, row) for row in older_first(state, (queued.memory, queued.other))]
    (urgency, priority), verdicts = _URGENCY[queued.question], verdicts_on(queued)
    names = ", ".join(verdict.name.lower() for verdict in verdicts)
    what = "doubtful change" if queued.action == Action.OUTDATE else queued.question.name.lower()
    return _Ticket(
        position,
        f"Ebbtide review r{position}: {what} about {' and '.join(ids)}",
        f"Read it with `ebbtide review r{position}`. Close this issue with one of these as its reason: {names}.",
        (f"consolidation:{queued.actor}", f"urgency:{urgency}"),
        priority,
        verdicts,
    )


class Beads:
    name = "beads"
    local = False
    poll_seconds = 2.0

    def __init__(self, runtime: Runtime, folder: Path) -> None:
        self._runtime = runtime
        self._bd = Bd(folder)
        self._file = runtime.store.folder / "beads.json"
        self._store_label = f"ebbtide:{runtime.store.state.meta.store[:6].hex()}"
        self._busy = threading.Lock()
        self._open: list[int] = []  # the waiting reviews, as of the position `_seen`
        self._seen = 0
        self._revivals = (0, 0)
        self._refused: set[str] = set()
        self._reported = ""  # the last failure that a caller has had the chance to warn of
        self._closing = False

    def follow(self) -> None:
        self._exchange(wait=False, fresh_since=time.time() - ASK_EVERY_SECONDS)

    def sync(self) -> None:
        """Exchange with beads now, or wait for the exchange that is under way."""
        self._exchange(wait=True, fresh_since=time.time())

    def unreached(self, ids: Sequence[str]) -> list[str]:
        return []  # issues hold ids only

    def close(self) -> None:
        """A short program gets one last exchange, and does not wait long for it."""
        if not self._closing:
            self._closing = True
            last = threading.Thread(target=self._last_exchange, name="ebbtide-beads-last", daemon=True)
            with suppress(RuntimeError):  # some Pythons start no thread at exit; the next process catches up
                last.start()
                last.join(_CLOSE_SECONDS)
            self._bd.stop()

    def _last_exchange(self) -> None:
        try:
            self.follow()
        except EbbtideError as error:
            if str(error) != self._reported:
                logger.warning("The beads mirror is behind: %s", error)

    def _waiting(self) -> list[int]:
        with self._runtime.store as store:
            state, meta = store.state, store.state.meta
            # Only an undo or an erase can make an old review wait again.
            revivals = len(meta.undone), meta.last_erase
            if revivals != self._revivals:
                self._open, self._seen, self._revivals = [], 0, revivals
            if state.position != self._seen:
                new = sorted(takewhile(self._seen.__lt__, reversed(state.queue.reviews)))
                self._open = [position for position in self._open + new if is_waiting(state, position)]
                self._seen = state.position
            return self._open

    def _load(self) -> _Mirror:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=_Mirror)
        except (FileNotFoundError, msgspec.MsgspecError, UnicodeError):
            return _Mirror()

    def _save(self, mirror: _Mirror) -> None:
        with replacing(self._file) as file:
            file.write(msgspec.json.encode(mirror))

    def _exchange(self, *, wait: bool, fresh_since: float) -> None:
        lock = FileLock(self._file.with_suffix(".lock"))
        with self._busy, explained("keep the record of the beads mirror"):
            if lock.acquire(wait=wait):
                try:
                    self._exchange_if_due(self._load(), fresh_since)
                except BeadsError as error:
                    self._reported = self._reported if self._closing else str(error)
                    raise
                finally:
                    lock.release()

    def _exchange_if_due(self, mirror: _Mirror, fresh_since: float) -> None:
        waiting = self._waiting()
        if not (waiting or mirror.waiting or mirror.problem or mirror.unclosed):
            return
        if fresh_since <= mirror.tried <= time.time():
            if mirror.problem:
                raise BeadsError(mirror.problem)
            if waiting == mirror.waiting:
                return
        # Saved first, so that a `bd` that hangs holds up one short command and not each of them.
        self._save(_Mirror(waiting or mirror.waiting, time.time(), mirror.problem, mirror.unclosed))
        try:
            self._save(self._reconcile(mirror))
        except BeadsError as error:
            self._save(_Mirror(mirror.waiting, time.time(), str(error), mirror.unclosed))
            raise

    def _reconcile(self, before: _Mirror) -> _Mirror:
        """Beads itself says what has been filed, so a call that timed out but worked is not repeated."""
        issues = [
            (label, issue)
            for issue in self._bd.issues(self._store_label)
            for label in issue.labels or ()
            if label.startswith("review:")
        ]
        tickets = self._tickets()
        for label, issue in issues:
            if issue.status == "closed" and label in tickets:
                self._resolve(tickets[label], issue)
        tickets, filed = self._tickets(), {label for label, _ in issues}
        unclosed = []
        for label, issue in issues:
            if issue.status != "closed" and label not in tickets:
                try:
                    self._bd.close(issue.id, "No longer waiting in Ebbtide")
                except DeclinedError as error:
                    unclosed.append(issue.id)
                    if issue.id not in before.unclosed:
                        logger.warning("The beads issue %r stays open for now: %s", issue.id, error)
        for label, ticket in tickets.items():
            if label not in filed:
                labels = (*ticket.labels, self._store_label, label)
                self._bd.create(ticket.title, ticket.notes, labels, ticket.priority)
        return _Mirror([ticket.position for ticket in tickets.values()], time.time(), None, unclosed)

    def _tickets(self) -> dict[str, _Ticket]:
        with self._runtime.store as store:
            waiting, state = self._waiting(), store.state
            undos = set(state.meta.undone.values())
            return {_review_label(state, position, undos): _ticket(state, position) for position in waiting}

    def _resolve(self, ticket: _Ticket, issue: Issue) -> None:
        word = _VERDICT.match(issue.close_reason or "")
        verdict = Verdict.__members__.get(word[1].upper()) if word else None
        if verdict is None or verdict not in ticket.verdicts or issue.id in self._refused:
            return
        try:
            self._runtime.submit(Resolve(f"r{ticket.position}", verdict, _ORIGIN))
        except (RefusedError, InvalidInputError) as error:
            self._refused.add(issue.id)
            logger.warning("The verdict of the beads issue %r was not applied: %s", issue.id, error)
