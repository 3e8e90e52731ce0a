"""Undoes an event by appending another. Each kind of event declares what its undo restores."""

from ebbtide.commands.saving import keyed
from ebbtide.commands.transaction import Changed, Command, Transaction
from ebbtide.events import limits
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Body, Standing, Status, Verdict
from ebbtide.events.codec import kind_of
from ebbtide.events.errors import NotFoundError, RefusedError
from ebbtide.projections.ids import id_of
from ebbtide.projections.kinds import KINDS
from ebbtide.projections.kinds.context import Logged
from ebbtide.projections.tiers import rows_at

_WITH_EFFECT = (Verdict.MERGE, Verdict.SUPERSEDE, Verdict.ACCEPT)


class Undo(Command[Changed], frozen=True):
    position: int

    def apply(self, txn: Transaction) -> Changed:
        state, position = txn.state, limits.count(self.position, "position", least=1)
        if position > state.position:
            raise NotFoundError(f"there is no position {position}; the last one is {state.position}")
        body = txn.store.event_at(position).body
        kind, logged = KINDS[type(body)], Logged(txn.store, position, rows_at(state, position))
        if not kind.can_undo(state, body):
            raise RefusedError(f"position {position} is a {kind_of(body)} event, which cannot be undone")
        if position in state.meta.undone:
            raise RefusedError(f"position {position} was already undone at position {state.meta.undone[position]}")
        _require_no_dependent(body, logged)
        standings = {row: state.standing(row) for row in logged.rows if state.memories.status[row] != Status.ERASED}
        standings |= {standing.memory: standing for standing in kind.undone(body, logged)}
        for standing in standings.values():
            _require_free_key(txn, standing)
        txn.emit(v.Undone(position, tuple(standings.values()), tuple(kind.vetoes(body))), cause=position)
        return txn.changed(getattr(body, "memory", logged.rows[0]))


def _require_no_dependent(body: Body, logged: Logged) -> None:
    position, m = logged.position, logged.state.memories

    def refuse(later: int, kind: str) -> RefusedError:
        advice = "" if kind == "erased" else "; undo that first"
        return RefusedError(f"position {position} cannot be undone: position {later} ({kind}) depends on it{advice}")

    # A supersession can be taken back whatever became of the newer fact.
    for row in [body.memory] if isinstance(body, v.Superseded) else logged.rows:
        if m.status[row] == Status.ERASED:
            raise refuse(m.revised[row], "erased")
        for later, event in logged.later(row):
            if (
                isinstance(event, v.Superseded)
                and event.memory != row
                and logged.store.event_at(later).cause != position
            ):
                continue
            if isinstance(event, v.Answered) and event.review != position:
                continue
            is_effect = isinstance(body, v.Answered) and later == position + 1 and body.verdict in _WITH_EFFECT
            if is_effect or isinstance(event, KINDS[type(body)].undo_first or ()):
                raise refuse(later, kind_of(event))


def _require_free_key(txn: Transaction, standing: Standing) -> None:
    row, m = standing.memory, txn.state.memories
    if m.keyed[row] and standing.status == Status.CURRENT and m.status[row] != Status.CURRENT:
        holder = keyed(txn.store, txn.state.scope_of(row), txn.content(row).key or "")
        if holder is not None:
            raise RefusedError(
                f"its key now belongs to {id_of(txn.state, holder)}, saved at position {m.born[holder]}; "
                "forget that first"
            )
