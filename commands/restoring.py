"""Recreates the links between imported memories."""

from collections.abc import Sequence
from typing import NamedTuple

from ebbtide.commands.deciding import allowed
from ebbtide.commands.editing import Relate
from ebbtide.commands.transaction import Command, Transaction
from ebbtide.events.base import Basis, Status
from ebbtide.events.units import fixed
from ebbtide.events.vocabulary import Outdated, Superseded
from ebbtide.projections.ids import row_of
from ebbtide.projections.links import family, own_edges
from ebbtide.projections.reviews import older_first
from ebbtide.recall.records import link_type


class Finding(NamedTuple):
    """Another store found that the newer of these two memories outdates the older."""

    source: str
    target: str
    confidence: float


class Relink(Command[int], frozen=True):
    """Add the links that this store has never had, and answer how many. One that was undone stays undone."""

    links: Sequence[Relate | Finding]

    def apply(self, txn: Transaction) -> int:
        before = txn.state.position
        for link in self.links:
            _restore(txn, link)
        return txn.state.position - before


def _restore(txn: Transaction, link: Relate | Finding) -> None:
    state, m = txn.state, txn.state.memories
    row, other = (state.survivor(row_of(state, end)) for end in (link.source, link.target))
    if row == other or Status.ERASED in (m.status[row], m.status[other]):
        return
    if isinstance(link, Finding):
        older, newer = older_first(state, (row, other))
        if allowed(state, found := Outdated(older, newer, Basis(0, "imported", fixed(link.confidence), {}))):
            txn.emit(found)
        return
    edges = (edge for member in family(state, row) for edge in own_edges(state, member, dead_too=True))
    entries = (edge.entry for edge in edges if edge.outgoing and state.survivor(edge.other) == other)
    if any(link_type(txn.store, entry) == link.type for entry in entries):
        return
    awaits_successor = m.status[other] == Status.SUPERSEDED and not m.successor[other]
    if link.type == "supersedes" and awaits_successor and m.scope[row] == m.scope[other]:
        txn.emit(Superseded(other, row))
    else:
        link.apply(txn)
