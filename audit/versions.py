"""What a memory said at each time, and how a fact changed from one memory to the next. Hold the store's lock."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from msgspec import Struct

from ebbtide.events import vocabulary as v
from ebbtide.events.base import LinkType
from ebbtide.events.codec import kind_of
from ebbtide.events.units import ONE, to_datetime
from ebbtide.projections.ids import id_of
from ebbtide.projections.kinds.base import kind_code
from ebbtide.projections.outdating import standing_edges
from ebbtide.projections.state import State
from ebbtide.recall.records import record
from ebbtide.store.store import Store

_REWRITING = {kind_code(kind_of(kind)) for kind in (v.Remembered, v.Edited, v.Consolidated, v.Undone)}
_MOST_EACH_WAY = 25


class Replacement(Struct, frozen=True):
    """One link of a chain. Undoing its position strikes it out."""

    how: str  # "edited", "outdated" or "superseded"
    by: str  # the id of the memory that took over
    position: int
    confidence: float | None = None  # of an actor's guess


class Wording(Struct, frozen=True):
    """What a fact was from the time `at`."""

    id: str
    text: str
    status: str
    at: datetime
    replaced: tuple[Replacement, ...]


def _rewrites(store: Store, row: int, until: int) -> Iterator[tuple[int, int]]:
    """Newest first: each event that set the memory's content, and the position that holds that content."""
    kinds = store.state.times.kind
    for position in store.state.positions_of(row):
        if position <= until and kinds[position - 1] in _REWRITING:
            body = store.event_at(position).body
            if isinstance(body, v.Undone):
                yield from ((position, standing.content) for standing in body.standings if standing.memory == row)
            elif isinstance(body, v.Remembered | v.Edited | v.Consolidated) and body.memory == row and body.sealed:
                yield position, position


def _text(store: Store, row: int, position: int) -> str:
    content = store.content_at(row, position) if position and store.state.memories.content[row] else None
    return content.text if content else ""


def text_at(store: Store, row: int, position: int) -> str:
    """The memory's own text just after an event. It is empty if the memory has been erased."""
    m = store.state.memories
    if m.revised[row] <= position:
        return _text(store, row, m.content[row])
    return _text(store, row, next((held for _, held in _rewrites(store, row, position)), 0))


def every_text(store: Store, row: int) -> list[str]:
    """The present text, and then each other that the log holds of this memory, newest first."""
    return list(dict.fromkeys(_text(store, row, held) for _, held in _rewrites(store, row, store.state.position)))


def _changes(state: State, row: int) -> Iterator[tuple[int, int, int]]:
    """The changes of fact that a memory is part of: the one replaced, its successor, and the link's entry."""
    for edge in standing_edges(state, row):
        kind = state.links.type[edge.entry]
        if kind == LinkType.OUTDATES:
            older, newer = sorted((row, edge.other), key=state.newness)
            yield older, newer, edge.entry
        elif kind == LinkType.SUPERSEDES:
            yield (edge.other, row, edge.entry) if edge.outgoing else (row, edge.other, edge.entry)


def _followed(state: State, row: int, *, forwards: bool) -> Iterator[int]:
    found = [row]
    for member in found:
        yield member
        others = (later if forwards else earlier for earlier, later, _ in _changes(state, member))
        found += [other for other in dict.fromkeys(others) if other not in found]


def _wordings(store: Store, row: int, members: set[int], now: int) -> list[Wording]:
    state, links, memory = store.state, store.state.links, record(store, row, now)
    replaced = tuple(
        Replacement(
            "outdated" if links.type[entry] == LinkType.OUTDATES else "superseded",
            id_of(state, later),
            links.position[entry],
            links.strength[entry] / ONE if links.automatic[entry] else None,
        )
        for earlier, later, entry in _changes(state, row)
        if earlier == row and later in members
    )
    found: list[Wording] = []
    for position, held in reversed(list(_rewrites(store, row, state.position))):
        is_standing = position == held and (not found or position not in state.meta.undone)
        if is_standing and (text := _text(store, row, held)) and not (found and text == found[-1].text):
            at = max(to_datetime(state.times.at[position - 1]), found[-1].at) if found else memory.at
            if found:
                edit = Replacement("edited", memory.id, position)
                found[-1] = Wording(memory.id, found[-1].text, memory.status, found[-1].at, (edit,))
            found.append(Wording(memory.id, text, memory.status, at, replaced))
    if found and memory.repeated:
        found[-1] = Wording(memory.id, memory.text, memory.status, max(found[-1].at, memory.repeated), replaced)
    return found


def chain(store: Store, row: int, now: int) -> list[Wording]:
    """What came before and after a memory, with each one's edits, by date. Empty if the fact never changed."""
    state = store.state
    ways = (islice(_followed(state, row, forwards=way), _MOST_EACH_WAY) for way in (False, True))
    members = {member for way in ways for member in way}
    found = [each for member in sorted(members, key=state.newness) for each in _wordings(store, member, members, now)]
    return sorted(found, key=lambda wording: wording.at) if len(found) > 1 else []
