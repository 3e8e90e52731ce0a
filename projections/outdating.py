"""Which memory has replaced which.

An `outdates` link says that two memories cannot both be true. The one that is newer by its own time holds, so a fact
that is said again takes its place back.
"""

from collections.abc import Iterator
from itertools import product

from ebbtide.events.base import Action, LinkType, Status, Verdict
from ebbtide.projections.links import Edge, edges, family
from ebbtide.projections.state import CURRENT, State, pair

_LONGEST_CHAIN = 500


def is_refuted(state: State, row: int, other: int) -> bool:
    """Whether an undo or a verdict has said that neither outdates the other, as their texts are now."""
    m, queue = state.memories, state.queue
    for one, two in product(family(state, row), family(state, other)):
        since = max(m.reworded[one], m.reworded[two])
        if state.meta.vetoes.get(pair(Action.OUTDATE, one, two), 0) > since:
            return True
        for action in (Action.OUTDATE, Action.MERGE):
            asked = queue.asked.get(pair(action, one, two), 0)
            if asked > since and queue.reviews[asked].verdict in (Verdict.KEEP, Verdict.DISMISS):
                return True
    return False


def standing_edges(state: State, row: int) -> Iterator[Edge]:
    """A memory's links, without the findings that have been refuted."""
    for edge in edges(state, row):
        if state.links.type[edge.entry] != LinkType.OUTDATES or not is_refuted(state, row, edge.other):
            yield edge


def _linked(state: State, row: int, now: int) -> Iterator[tuple[int, int]]:
    """The live memories at the other ends of its links, each with the link's confidence."""
    m, links = state.memories, state.links
    for edge in edges(state, row) if m.is_in_change[row] and m.status[row] == CURRENT else ():
        if links.type[edge.entry] == LinkType.OUTDATES and not is_refuted(state, row, other := edge.other):
            # What replaced this memory may have been superseded in its turn.
            for _ in range(_LONGEST_CHAIN if not edge.outgoing else 0):
                if m.status[other] != Status.SUPERSEDED or not m.successor[other]:
                    break
                other = state.survivor(m.successor[other] - 1)
            if other != row and m.status[other] == CURRENT and not state.is_expired(other, now):
                yield other, links.strength[edge.entry]


def successor_of(state: State, row: int, now: int) -> int | None:
    """The later memory that most surely outdates this one."""
    later = [(sure, other) for other, sure in _linked(state, row, now) if state.newness(other) > state.newness(row)]
    return max(later)[1] if later else None


def predecessor_of(state: State, row: int, now: int) -> int | None:
    """The latest of the memories that this one outdates."""
    earlier = (other for other, _ in _linked(state, row, now) if state.newness(other) < state.newness(row))
    return max(earlier, key=state.newness, default=None)


def later_versions(state: State, row: int, now: int) -> list[int]:
    """The chain of successors, to its end."""
    chain = [row]
    while len(chain) <= _LONGEST_CHAIN and (later := successor_of(state, chain[-1], now)) is not None:
        chain.append(later)
    return chain[1:]
