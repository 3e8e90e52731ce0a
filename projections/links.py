"""Links between memories. A memory inherits the links of every memory that was merged into it."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from ebbtide.events.base import Action, LinkType
from ebbtide.projections.state import CURRENT, ERASED, MERGED, State

_MERGING = (LinkType.RESTATED_BY, LinkType.CONSOLIDATED_FROM)
_CONTRADICTS, _OUTDATES = int(LinkType.CONTRADICTS), int(LinkType.OUTDATES)


class Edge(NamedTuple):
    entry: int  # its row in the links table
    other: int
    outgoing: bool


def add_link(state: State, source: int, target: int, kind: LinkType, strength: int, *, automatic: bool = False) -> None:
    m, links = state.memories, state.links
    entry = links.add()
    links.position[entry] = position = state.position
    links.source[entry], links.target[entry] = source, target
    links.type[entry], links.strength[entry], links.automatic[entry] = kind, strength, automatic
    links.previous_of_source[entry], links.previous_of_target[entry] = m.last_link[source], m.last_link[target]
    m.last_link[source] = m.last_link[target] = entry + 1
    if m.links_swept[source] < position > m.links_swept[target]:  # as nearly always, and then this is all it takes
        links.live[entry] = 1
        if automatic and kind != _OUTDATES:
            m.automatic_links[source] += 1
            m.automatic_links[target] += 1
    else:
        _set_live(state, entry, True)
    for row in (source, target) if kind == _CONTRADICTS else ():
        m.is_in_conflict[row] = 1
        while m.status[row] == MERGED:
            row = m.successor[row] - 1
            m.is_in_conflict[row] = 1


def _set_live(state: State, entry: int, live: bool) -> None:
    links = state.links
    if links.automatic[entry] and links.type[entry] != _OUTDATES:  # a change of fact is never crowded out
        for row in (links.source[entry], links.target[entry]):
            state.memories.automatic_links[row] += live - links.live[entry]
    links.live[entry] = live
    for row in (links.source[entry], links.target[entry]) if live else ():
        state.memories.links_swept[row] = min(state.memories.links_swept[row], links.position[entry] - 1)


def set_links_made_at(state: State, row: int, position: int, *, live: bool) -> None:
    for edge in own_edges(state, row, dead_too=True, after=position - 1):
        if state.links.position[edge.entry] == position:
            _set_live(state, edge.entry, live)


def drop_inferred_links(state: State, row: int) -> None:
    """Links that actors drew from a text do not outlive it."""
    for edge in own_edges(state, row, after=state.memories.links_swept[row]):
        if state.links.automatic[edge.entry] or state.links.position[edge.entry] in state.queue.reviews:
            _set_live(state, edge.entry, False)
    state.memories.links_swept[row] = state.position


def own_edges(state: State, row: int, *, dead_too: bool = False, after: int = 0) -> Iterator[Edge]:
    """The links that name this very memory and were made after a position, newest first."""
    links, entry = state.links, state.memories.last_link[row] - 1
    while entry >= 0 and links.position[entry] > after:
        outgoing = links.source[entry] == row
        if dead_too or links.live[entry]:
            yield Edge(entry, links.target[entry] if outgoing else links.source[entry], outgoing)
        entry = (links.previous_of_source[entry] if outgoing else links.previous_of_target[entry]) - 1


def absorbed_by(state: State, row: int, *, after: int = 0) -> dict[int, int]:
    """The memories merged straight into this one, oldest merge first, each with the merge's position."""
    m, links = state.memories, state.links
    if not m.absorbed[row]:
        return {}
    return {
        edge.other: links.position[edge.entry]
        for edge in reversed(list(own_edges(state, row, after=after)))
        if links.type[edge.entry] in _MERGING and m.status[edge.other] == MERGED and m.successor[edge.other] == row + 1
    }


def merged_at(state: State, row: int) -> int:
    """The position at which a merged memory was merged."""
    links, successor = state.links, state.memories.successor[row] - 1
    to_successor = (edge.entry for edge in own_edges(state, row) if edge.other == successor)
    return next(links.position[entry] for entry in to_successor if links.type[entry] in _MERGING)


def _members(state: State, row: int) -> Iterator[int]:
    members = [row]
    for member in members:
        yield member
        members.extend(absorbed_by(state, member))


def family(state: State, row: int) -> list[int]:
    """A memory, and everything that was merged into it at any remove."""
    return list(_members(state, row))


def kept_apart(state: State, row: int, other: int) -> bool:
    """Whether merging these two survivors would rejoin a pair that an undo has separated."""
    vetoes, absorbed = state.meta.vetoes, state.memories.absorbed
    pairs: Iterable[tuple[int, int]]
    if len(vetoes) <= absorbed[row] + absorbed[other]:  # go through whichever are fewer
        vetoed = ((one, two) for action, one, two in vetoes if action == Action.MERGE)
        pairs = (each for each in vetoed if set(map(state.survivor, each)) == {row, other})
    else:
        pairs = product(family(state, row), family(state, other))
    return any(state.vetoed(Action.MERGE, *each) for each in pairs)


def edges(state: State, row: int) -> Iterator[Edge]:
    """The links of a memory's family, each pointing at the survivor on its other end."""
    if not state.memories.last_link[row]:  # whatever was merged into it is linked to it
        return
    for member in _members(state, row):
        for edge in own_edges(state, member):
            other = state.survivor(edge.other)
            if other == row:
                if member == row and edge.outgoing:
                    yield edge
            elif state.memories.status[other] != ERASED:
                yield edge if other == edge.other else edge._replace(other=other)


def links_from(state: State, row: int, other: int) -> set[int]:
    """The entries of the links from one survivor to another. Either end has them all, so the shorter list decides."""
    found = set()
    for ours, theirs in zip(edges(state, row), edges(state, other), strict=False):
        if ours.outgoing and ours.other == other:
            found.add(ours.entry)
        if not theirs.outgoing and theirs.other == row:
            found.add(theirs.entry)
    return found


def conflicts_of(state: State, row: int) -> list[int]:
    if not state.memories.is_in_conflict[row] or state.memories.status[row] != CURRENT:
        return []
    kinds, status = state.links.type, state.memories.status
    found = (edge.other for edge in edges(state, row) if kinds[edge.entry] == LinkType.CONTRADICTS)
    return sorted({other for other in found if status[other] == CURRENT})
