"""Links between memories. A memory inherits the links of every memory that was merged into it."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from ebbtide.events.base import Action, LinkType
from ebbtide.projections.state import CURRENT, ERASED, MERGED, State


class Edge(NamedTuple):
    entry: int  # its row in the links table
    other: int
    outgoing: bool


def add_link(state: State, source: int, target: int, kind: LinkType, strength: int, *, automatic: bool = False) -> None:
    m, links = state.memories, state.links
    entry = links.add()
    links.position[entry] = state.position
    links.source[entry], links.target[entry] = source, target
    links.type[entry], links.strength[entry], links.automatic[entry] = kind, strength, automatic
    links.previous_of_source[entry], links.previous_of_target[entry] = m.last_link[source], m.last_link[target]
    m.last_link[source] = m.last_link[target] = entry + 1
    _set_live(state, entry, True)


def _set_live(state: State, entry: int, live: bool) -> None:
    links = state.links
    if links.automatic[entry] and links.type[entry] != LinkType.OUTDATES:  # a change of fact is never crowded out
        for row in (links.source[entry], links.target[entry]):
            state.memories.automatic_links[row] += live - links.live[entry]
    links.live[entry] = live


def set_links_made_at(state: State, row: int, position: int, *, live: bool) -> None:
    for edge in own_edges(state, row, dead_too=True):
        if state.links.position[edge.entry] == position:
            _set_live(state, edge.entry, live)


def drop_inferred_links(state: State, row: int) -> None:
    """Links that actors drew from a text do not outlive it."""
    for edge in own_edges(state, row):
        if state.links.automatic[edge.entry] or state.links.position[edge.entry] in state.queue.reviews:
            _set_live(state, edge.entry, False)


def own_edges(state: State, row: int, *, dead_too: bool = False) -> Iterator[Edge]:
    """The links that name this very memory, newest first."""
    links, entry = state.links, state.memories.last_link[row] - 1
    while entry >= 0:
        outgoing = links.source[entry] == row
        if dead_too or links.live[entry]:
            yield Edge(entry, links.target[entry] if outgoing else links.source[entry], outgoing)
        entry = (links.previous_of_source[entry] if outgoing else links.previous_of_target[entry]) - 1


def absorbed_by(state: State, row: int) -> dict[int, int]:
    """The memories merged straight into this one, oldest merge first, each with the merge's position."""
    m, links = state.memories, state.links
    if not m.absorbed[row]:
        return {}
    return {
        edge.other: links.position[edge.entry]
        for edge in reversed(list(own_edges(state, row)))
        if links.type[edge.entry] in (LinkType.RESTATED_BY, LinkType.CONSOLIDATED_FROM)
        and m.status[edge.other] == MERGED
        and m.successor[edge.other] == row + 1
    }


def family(state: State, row: int) -> list[int]:
    """A memory, and everything that was merged into it at any remove."""
    members = [row]
    for member in members:
        members.extend(absorbed_by(state, member))
    return members


def kept_apart(state: State, row: int, other: int) -> bool:
    """Whether merging these two would rejoin a pair that an undo has separated."""
    pairs = product(family(state, row), family(state, other)) if state.meta.vetoes else ()
    return any(state.vetoed(Action.MERGE, *each) for each in pairs)


def edges(state: State, row: int) -> Iterator[Edge]:
    """The links of a memory's family, each pointing at the survivor on its other end."""
    for member in family(state, row):
        for edge in own_edges(state, member):
            other = state.survivor(edge.other)
            if other == row:
                if member == row and edge.outgoing:
                    yield edge
            elif state.memories.status[other] != ERASED:
                yield edge if other == edge.other else edge._replace(other=other)


def conflicts_of(state: State, row: int) -> list[int]:
    if not state.memories.last_link[row] or state.memories.status[row] != CURRENT:
        return []
    kinds, status = state.links.type, state.memories.status
    found = (edge.other for edge in edges(state, row) if kinds[edge.entry] == LinkType.CONTRADICTS)
    return sorted({other for other in found if status[other] == CURRENT})
