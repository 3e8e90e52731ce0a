"""The erase command, which also finds the other memories that must be erased with the one named."""

from typing import NamedTuple

import numpy as np

from ebbtide.commands.transaction import Command, Transaction
from ebbtide.events import limits
from ebbtide.events.base import LinkType
from ebbtide.events.errors import NotFoundError
from ebbtide.events.vocabulary import Erased
from ebbtide.projections.ids import row_of
from ebbtide.projections.links import absorbed_by, family, own_edges
from ebbtide.projections.state import ERASED, MERGED, Owner, State


class EraseTargets(NamedTuple):
    owners: tuple[int, ...]
    released: tuple[int, ...]
    position: int


def targets_of_memory(state: State, row: int) -> EraseTargets:
    """The memory with all that was merged into it, its twins, and every text consolidated from those."""
    m, links = state.memories, state.links
    doomed = dict.fromkeys(family(state, row))
    queue = list(doomed)
    for member in queue:
        for edge in own_edges(state, member, dead_too=True):
            kind = links.type[edge.entry]
            # A consolidated text keeps its sources' words even after its merge is undone.
            derived = kind == LinkType.CONSOLIDATED_FROM and not edge.outgoing
            twin = kind == LinkType.RESTATED_BY and links.live[edge.entry]
            if (derived or twin) and edge.other not in doomed:
                doomed[edge.other] = None
                queue.append(edge.other)
    owners = sorted(member for member in doomed if m.status[member] != ERASED)
    sources = {source for member in owners for source in absorbed_by(state, member)}
    released = sorted(source for source in sources if source not in doomed and m.status[source] == MERGED)
    return EraseTargets(tuple(owners), tuple(released), state.position)


def targets_of_scope(state: State, scope: object) -> EraseTargets:
    name = limits.name(scope, "the scope to erase")
    number, m = state.scope_number(name), state.memories
    if number < 0 and not state.scope_names.was_erased(state, name):
        raise NotFoundError(f"there is no scope named {name!r}, so nothing was erased")
    in_use = (m["last_change"] > 0) | (m["owner"] == Owner.SCOPE)
    owners = np.flatnonzero((m["scope"].astype(np.int64) == number) & (m["status"] != ERASED) & in_use)
    return EraseTargets(tuple(owners.tolist()), (), state.position)


class Erase(Command[EraseTargets], frozen=True):
    """Logs the erase. Its keys are destroyed by the next catching up, which the caller then does."""

    target: str
    whole_scope: bool = False

    def targets(self, state: State) -> EraseTargets:
        if self.whole_scope:
            return targets_of_scope(state, self.target)
        return targets_of_memory(state, row_of(state, self.target, None))

    def apply(self, txn: Transaction) -> EraseTargets:
        targets = self.targets(txn.state)
        if targets.owners:
            txn.emit(Erased(targets.owners, targets.released))
        return targets._replace(position=txn.state.position)
