"""Taking an event back with a later one."""

from msgspec.structs import replace

from ebbtide.commands.deciding import subjects
from ebbtide.commands.saving import keyed
from ebbtide.commands.transaction import Changed, Command, Transaction
from ebbtide.events import limits
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Action, Body, Standing, Status, Tier, Verdict
from ebbtide.events.codec import AnyEvent, kind_of
from ebbtide.events.errors import NotFoundError, RefusedError
from ebbtide.projections.energy import MAX_STRENGTH
from ebbtide.projections.ids import id_of
from ebbtide.projections.state import State
from ebbtide.projections.tiers import changes_until
from ebbtide.store.log import read

_WITH_EFFECT = (Verdict.MERGE, Verdict.SUPERSEDE, Verdict.ACCEPT)
_RETIRING = (v.Merged, v.Consolidated, v.Superseded, v.Forgotten)
_REWRITING = (*_RETIRING, v.Edited)
# What can be undone, and the later events on the same memories that must be undone first.
_DEPENDENTS: dict[type[Body], tuple[type[Body], ...]] = {
    v.Remembered: _RETIRING,
    v.Edited: _REWRITING,
    v.Merged: _REWRITING,
    v.Consolidated: _REWRITING,
    v.Superseded: (v.Forgotten,),
    v.Forgotten: (),
    v.Archived: (v.Merged, v.Consolidated, v.Promoted, v.Archived),
    v.Promoted: (v.Merged, v.Consolidated),
    v.Flagged: (),
    v.Clustered: (),
    v.Linked: (),
    v.Asked: (v.Answered,),
    v.Answered: (),
    v.Undone: (),
}


def can_be_undone(state: State, body: Body) -> bool:
    """An undo itself can be undone only if it hid a memory by taking back its save."""
    if isinstance(body, v.Undone):
        return (
            any(state.memories.born[standing.memory] == body.target for standing in body.standings[:1])
            and not body.vetoes
        )
    return type(body) in _DEPENDENTS


def rows_at(state: State, position: int) -> list[int]:
    """The memories that an event concerns."""
    entries = slice(changes_until(state, position - 1), changes_until(state, position))
    return list(dict.fromkeys(state.changes["memory"][entries].tolist()))


class Undo(Command[Changed], frozen=True):
    position: int

    def apply(self, txn: Transaction) -> Changed:
        state, position = txn.state, limits.count(self.position, "position", least=1)
        if position > state.position:
            raise NotFoundError(f"there is no position {position}; the last one is {state.position}")
        body = read(txn.store.log, position).body
        if not can_be_undone(state, body):
            raise RefusedError(f"position {position} is a {kind_of(body)} event, which cannot be undone")
        if position in state.meta.undone:
            raise RefusedError(f"position {position} was already undone at position {state.meta.undone[position]}")
        rows = rows_at(state, position)
        _require_no_dependent(txn, position, body, rows)
        standings = {row: state.standing(row) for row in rows if state.memories.status[row] != Status.ERASED}
        standings |= _restored(txn, position, body)
        for standing in standings.values():
            _require_free_key(txn, standing)
        txn.emit(v.Undone(position, tuple(standings.values()), _vetoes(body)), cause=position)
        return txn.changed(getattr(body, "memory", rows[0]))


def _later(txn: Transaction, position: int, row: int) -> list[tuple[int, AnyEvent]]:
    """The events on a memory after that position that still stand, newest first."""
    found = []
    for later in txn.state.positions_of(row):
        if later <= position:
            break
        if later not in txn.state.meta.undone:
            found.append((later, read(txn.store.log, later).body))
    return found


def _require_no_dependent(txn: Transaction, position: int, body: AnyEvent, rows: list[int]) -> None:
    def refuse(later: int, kind: str) -> RefusedError:
        advice = "" if kind == "erased" else "; undo that first"
        return RefusedError(f"position {position} cannot be undone: position {later} ({kind}) depends on it{advice}")

    # A supersession can be taken back whatever became of the newer fact.
    for row in [body.memory] if isinstance(body, v.Superseded) else rows:
        if txn.state.memories.status[row] == Status.ERASED:
            raise refuse(txn.state.memories.revised[row], "erased")
        for later, event in _later(txn, position, row):
            if isinstance(event, v.Superseded) and event.memory != row and read(txn.store.log, later).cause != position:
                continue
            if isinstance(event, v.Answered) and event.review != position:
                continue
            is_effect = isinstance(body, v.Answered) and later == position + 1 and body.verdict in _WITH_EFFECT
            if is_effect or isinstance(event, _DEPENDENTS[type(body)]):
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


def _earned_since(txn: Transaction, position: int, row: int) -> tuple[int, int]:
    """The strength that later touches added, and the time of the latest later use."""
    state = txn.state
    steps = sum(event.step for _, event in _later(txn, position, row) if isinstance(event, v.Touched))
    entry, latest = state.memories.last_use[row], -(2**63)
    while entry and state.uses.position[entry - 1] > position:
        entry, latest = state.uses.previous[entry - 1], max(latest, state.uses.at[entry - 1])
    return steps, latest


def _restored(txn: Transaction, position: int, body: AnyEvent) -> dict[int, Standing]:
    """How the memories stand without this event, with every later use kept."""
    state, now = txn.state, txn.state.standing
    changes: list[Standing] = []
    match body:
        case v.Remembered(memory=row):
            changes = [replace(now(row), status=Status.FORGOTTEN)]
        case v.Undone():
            changes = [replace(now(body.standings[0].memory), status=Status.CURRENT)]
        case v.Forgotten(memory=row):
            changes = [replace(now(row), status=body.before)]
        case v.Superseded(memory=row):
            changes = [replace(now(row), status=Status.CURRENT)]
        case v.Archived(memory=row) | v.Promoted(memory=row):
            changes = [replace(now(row), tier=Tier.SHORT_TERM)]
        case v.Edited(memory=row, before=before):
            strength = min(before.strength + _earned_since(txn, position, row)[0], MAX_STRENGTH)
            kept = {name: getattr(now(row), name) for name in ("status", "tier", "uses", "accesses", "used_at")}
            changes = [replace(before, strength=strength, **kept)]
        case v.Merged():
            changes = [_unmerged(txn, position, body), replace(now(body.twin), status=Status.CURRENT)]
        case v.Consolidated(memory=row):
            changes = [replace(now(row), status=Status.FORGOTTEN), *_unconsolidated(state, body)]
    return {standing.memory: standing for standing in changes}


def _unmerged(txn: Transaction, position: int, event: v.Merged) -> Standing:
    state, before = txn.state, event.before
    survivor, twin = state.standing(event.memory), state.standing(event.twin)
    steps, latest = _earned_since(txn, position, event.memory)
    later = [body for _, body in _later(txn, position, event.memory)]
    tier = before.tier
    undone = [
        read(txn.store.log, body.target).body for body in later if isinstance(body, v.Undone) and body.target < position
    ]
    if any(isinstance(body, v.Promoted | v.Archived) for body in later + undone):
        tier = survivor.tier
    elif tier == Tier.ARCHIVED and latest > before.used_at:
        tier = Tier.SHORT_TERM
    return replace(
        before,
        tier=tier,
        uses=survivor.uses - twin.uses,
        accesses=survivor.accesses - twin.accesses,
        used_at=max(before.used_at, latest),
        strength=min(before.strength + steps, MAX_STRENGTH),
    )


def _unconsolidated(state: State, event: v.Consolidated) -> list[Standing]:
    """Uses of the consolidated text were uses of each of its sources."""
    whole, sources = state.standing(event.memory), [state.standing(row) for row in event.sources]
    uses = whole.uses - sum(source.uses for source in sources)
    accesses = whole.accesses - sum(source.accesses for source in sources)
    return [
        replace(
            source,
            status=Status.CURRENT,
            uses=source.uses + uses,
            accesses=source.accesses + accesses,
            used_at=whole.used_at if uses else source.used_at,
        )
        for source in sources
    ]


def _vetoes(body: AnyEvent) -> tuple[v.Veto, ...]:
    if isinstance(body, v.Consolidated):
        return tuple(v.Veto(Action.MERGE, body.sources[0], other) for other in body.sources[1:])
    if isinstance(body, v.Decision):
        return tuple(v.Veto(*subject) for subject in subjects(body))
    return ()
