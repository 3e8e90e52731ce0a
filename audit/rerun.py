"""Repeats callers' events in the scratch store of a what-if. Each kind of event declares how it is repeated."""

from collections.abc import Mapping
from contextlib import suppress

from ebbtide.commands.editing import Relate, revise
from ebbtide.commands.transaction import Command, Transaction
from ebbtide.commands.undoing import take_back
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Body, Decision, basis_of
from ebbtide.events.codec import CALLER, Envelope
from ebbtide.events.errors import NotFoundError, RefusedError
from ebbtide.events.units import ONE
from ebbtide.projections.ids import id_of
from ebbtide.projections.kinds import KINDS, decision_kind
from ebbtide.projections.kinds.context import Logged
from ebbtide.projections.state import pair
from ebbtide.store.store import Store


def is_actors(event: Envelope) -> bool:
    """A judge answers on the owner's behalf, so its events count as the owner's."""
    return basis_of(event.body) is not None and event.origin != CALLER and not event.origin.startswith("judge:")


class RunAgain(Command[bool], frozen=True):
    """The result says whether the event still applied. `moved` maps original positions to the scratch store's."""

    original: Store
    position: int
    event: Envelope
    moved: dict[int, int]

    def apply(self, txn: Transaction) -> bool:
        before, body, cause = txn.state.position, self.event.body, self.event.cause
        if cause and cause not in self.moved and isinstance(self.original.event_at(cause).body, v.Answered):
            return False  # the effect of a verdict on a question that was never put
        with suppress(RefusedError, NotFoundError):
            KINDS[type(body)].rerun(body, _Scratch(txn, self))
        if txn.state.position > before:
            self.moved[self.position] = txn.state.position
        return txn.state.position > before


class _Scratch:
    """The `Rerun` that a kind is given."""

    def __init__(self, txn: Transaction, command: RunAgain) -> None:
        self._txn, self._store, self._origin = txn, command.original, command.event.origin
        self.state, self.now = txn.state, txn.now
        self.original = Logged(command.original, command.position, [])
        self.moved: Mapping[int, int] = command.moved

    def emit(self, event: Body, cause: int = 0) -> None:
        self._txn.emit(event, self._origin, cause)

    def seal(self, owner: int, plain: bytes) -> bytes:
        return self._store.keys.seal(owner, plain)

    def exists(self, row: int) -> bool:
        return row < self.state.memories.size and self.state.memories.born[row] > 0

    def survivor(self, row: int) -> int:
        if not self.exists(row):
            raise NotFoundError("the memory never came to be")
        return self.state.survivor(row)

    def current(self, row: int) -> int:
        return self._txn.current(id_of(self.state, self.survivor(row)))

    def edit(self, event: v.Edited) -> None:
        old = self._txn.content(row := self.current(event.memory))
        new = self._store.content_at(event.memory, self.original.position) if event.sealed else old
        revise(self._txn, row, old, new or old, event.at, event.importance, event.pinned)

    def link(self, row: int, other: int, name: str, strength: int) -> None:
        Relate(id_of(self.state, row), id_of(self.state, other), name, strength / ONE).apply(self._txn)

    def undo(self, position: int) -> None:
        target = self.moved.get(position) or self._same_decision(self._store.event_at(position))
        if target and target not in self.state.meta.undone:
            take_back(self._txn, target, target)

    def _same_decision(self, original: Envelope) -> int | None:
        """The latest decision here that does what the original one did."""
        if not isinstance(wanted := original.body, Decision) or not is_actors(original):
            return None
        subjects = decision_kind(wanted).subjects
        about, row = {pair(*subject) for subject in subjects(wanted)}, subjects(wanted)[0][1]
        for position in self.state.positions_of(row) if self.exists(row) else ():
            body = self._txn.store.event_at(position).body
            stands = type(body) is type(wanted) and position not in self.state.meta.undone
            if stands and about & {pair(*each) for each in subjects(body)}:
                return position
        return None
