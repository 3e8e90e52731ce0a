"""Undoes an event by appending another. Each kind of event declares what its undo restores."""

from ebbtide.commands.saving import keyed
from ebbtide.commands.transaction import Changed, Command, Transaction
from ebbtide.events import limits
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Body, Decision, Standing, Status, Verdict
from ebbtide.events.codec import kind_of
from ebbtide.events.errors import NotFoundError, RefusedError
from ebbtide.projections.ids import id_of
from ebbtide.projections.kinds import KINDS
from ebbtide.projections.kinds.base import kind_code
from ebbtide.projections.kinds.context import Logged
from ebbtide.projections.tiers import rows_at
from ebbtide.store.store import Store

_VERDICT, _EXPIRY = kind_code(kind_of(v.Answered)), kind_code(kind_of(v.ExpirySet))


def step_of(store: Store, position: int) -> range:
    """The events that are undone as one: a verdict with its effect, or a save or an edit with its expiry."""
    kinds = store.state.times.kind
    for first in (position - 1, position):
        if 0 < first < store.state.position and (kinds[first - 1] == _VERDICT or kinds[first] == _EXPIRY):
            head, part = store.event_at(first), store.event_at(first + 1)
            if (part.cause, part.origin) == (first, head.origin) and not isinstance(part.body, v.Undone):
                return range(first, first + 2)
    return range(position, position + 1)


def can_undo(store: Store, position: int, body: Body) -> bool:
    return KINDS[type(body)].can_undo(store.state, body) or len(step_of(store, position)) > 1


class Undo(Command[Changed], frozen=True):
    position: int

    def apply(self, txn: Transaction) -> Changed:
        state, store, position = txn.state, txn.store, limits.count(self.position, "position", least=1)
        if position > state.position:
            raise NotFoundError(f"there is no position {position}; the last one is {state.position}")
        body, step = store.event_at(position).body, step_of(store, position)
        if not can_undo(store, position, body):
            raise RefusedError(f"position {position} is a {kind_of(body)} event, which cannot be undone")
        if isinstance(store.event_at(step[0]).body, v.Remembered):
            step = step[:1]  # the expiry stays with the hidden memory, in case that comes back
        # Programs may undo a verdict's effect and then the verdict, so asking for the other part is no mistake.
        if (undone_at := state.meta.undone.get(step[0])) and store.event_at(undone_at).cause == position:
            raise RefusedError(f"position {position} was already undone at position {undone_at}")
        for part in reversed(step):
            if part not in state.meta.undone:
                take_back(txn, part, position)
        return txn.changed(getattr(body, "memory", rows_at(state, position)[0]))


def take_back(txn: Transaction, position: int, cause: int) -> None:
    state, body = txn.state, txn.store.event_at(position).body
    kind, logged = KINDS[type(body)], Logged(txn.store, position, rows_at(state, position))
    _require_no_dependent(body, logged)
    standings = {row: state.standing(row) for row in logged.rows if state.memories.status[row] != Status.ERASED}
    standings |= {standing.memory: standing for standing in kind.undone(body, logged)}
    for standing in standings.values():
        _require_free_key(txn, standing)
    # A proposal that was accepted is asked about again, and must be free to be accepted again.
    was_accepted = isinstance(body, Decision) and len(step_of(txn.store, position)) > 1
    txn.emit(
        v.Undone(position, tuple(standings.values()), () if was_accepted else tuple(kind.vetoes(body))), cause=cause
    )


def _require_no_dependent(body: Body, logged: Logged) -> None:
    position, m = logged.position, logged.state.memories

    def refuse(later: int, kind: str) -> RefusedError:
        advice = "" if kind == "erased" else "; undo that first"
        return RefusedError(f"position {position} cannot be undone: position {later} ({kind}) depends on it{advice}")

    # A supersession can be taken back whatever became of the newer fact, and so can the verdict that led to it.
    if isinstance(body, v.Answered) and body.verdict in (Verdict.SUPERSEDE, Verdict.KEEP_OLDER):
        return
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
            if isinstance(event, KINDS[type(body)].undo_first or ()):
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
