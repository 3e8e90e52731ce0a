"""Recreates the links between imported memories."""

from collections.abc import Sequence

from ebbtide.commands.editing import Relate
from ebbtide.commands.transaction import Command, Transaction
from ebbtide.events.base import Status
from ebbtide.events.vocabulary import Superseded
from ebbtide.projections.ids import row_of
from ebbtide.projections.links import family, own_edges
from ebbtide.recall.records import link_type


class Relink(Command[int], frozen=True):
    """Add the links that this store has never had, and answer how many. One that was undone stays undone."""

    links: Sequence[Relate]

    def apply(self, txn: Transaction) -> int:
        before = txn.state.position
        for link in self.links:
            _restore(txn, link)
        return txn.state.position - before


def _restore(txn: Transaction, link: Relate) -> None:
    state, m = txn.state, txn.state.memories
    row, other = (state.survivor(row_of(state, end)) for end in (link.source, link.target))
    if row == other or Status.ERASED in (m.status[row], m.status[other]):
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
