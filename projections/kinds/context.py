"""The interfaces that a kind of event uses to describe itself, be undone, or be repeated in a what-if."""

from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple, Protocol

from ebbtide.events.base import Body
from ebbtide.events.codec import Envelope
from ebbtide.events.vocabulary import Edited, Touched
from ebbtide.projections.ids import id_of
from ebbtide.projections.state import State


class Readable(Protocol):
    state: State

    def event_at(self, position: int) -> Envelope: ...

    def unseal(self, owner: int, sealed: bytes, position: int) -> bytes | None: ...


class Logged(NamedTuple):
    """Where an event stands in a store."""

    store: Readable
    position: int
    rows: list[int]  # the memories that it concerns

    @property
    def state(self) -> State:
        return self.store.state

    def ids(self, *rows: int) -> str:
        return ", ".join(id_of(self.state, row) for row in rows)

    def unsealed(self, owner: int, sealed: bytes) -> bytes:
        """Empty once the owner is erased."""
        return self.store.unseal(owner, sealed, self.position) or b""

    def later(self, row: int) -> list[tuple[int, Body]]:
        """The later events on a memory that have not been undone, newest first."""
        positions = takewhile(lambda later: later > self.position, self.state.positions_of(row))
        return [(later, self.store.event_at(later).body) for later in positions if later not in self.state.meta.undone]

    def strength_gained(self, row: int) -> int:
        return sum(event.step for _, event in self.later(row) if isinstance(event, Touched))


class Rerun(Protocol):
    """A what-if's scratch store, at the moment of one original event. Positions differ there; ids and seals do not."""

    state: State
    now: int
    original: Logged
    moved: Mapping[int, int]  # from original positions to those here

    def emit(self, event: Body, cause: int = 0) -> None: ...

    def seal(self, owner: int, plain: bytes) -> bytes: ...

    def exists(self, row: int) -> bool: ...

    def survivor(self, row: int) -> int:
        """This and `current` give the event up, by raising, if there is no such memory here."""

    def current(self, row: int) -> int: ...

    def edit(self, event: Edited) -> None: ...

    def link(self, row: int, other: int, name: str, strength: int) -> None: ...

    def undo(self, position: int) -> None: ...


def counted(count: int, noun: str = "memory") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {'memories' if noun == 'memory' else noun + 's'}"
