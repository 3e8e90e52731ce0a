"""Turns stored events into the `Event`s that callers see, with ids, fractions and a one-sentence summary."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from ebbtide.actors.rules import RULES
from ebbtide.commands.undoing import can_undo
from ebbtide.events.base import Basis, basis_of
from ebbtide.events.codec import Envelope, kind_of
from ebbtide.events.policy import Policy
from ebbtide.events.units import DAY_US, ONE, fixed, to_datetime
from ebbtide.projections.ids import id_of
from ebbtide.projections.kinds import KINDS
from ebbtide.projections.kinds.context import Logged
from ebbtide.projections.state import Owner
from ebbtide.projections.tiers import rows_at
from ebbtide.store.store import Store

_REASONS = {reason: words for rule in RULES for reason, words in rule.reasons.items()}


class Event(Struct, frozen=True, kw_only=True):
    """One entry of the log. The fields from `reason` on are set for an actor's decision."""

    position: int
    at: datetime
    kind: str
    origin: str  # "caller", an actor's name, or "judge:NAME"
    cause: int | None  # the position that led to it
    scope: str | None  # None if it concerns the whole store, or several scopes
    ids: tuple[str, ...]  # the memories that it concerns, its subject first
    summary: str  # in plain words; it never quotes a memory
    details: dict[str, Any]
    undoable: bool  # of a kind that can be undone, and not undone yet
    undone_at: int | None
    reason: str | None = None
    confidence: float | None = None
    flagged: bool = False  # it was acted on, but with less than full confidence
    inputs: dict[str, float] = {}
    rule_version: int | None = None
    policy_position: int | None = None  # of the event that set the policy that it was decided by


def _because(basis: Basis, policy: Policy) -> str:
    values = basis.plain_inputs()
    if "idle_us" in values:  # rounded down, or an energy just under a threshold would print as equal to it
        values["energy"] = basis.inputs.get("energy", 0) // 1000 / 1000
    try:
        template = _REASONS[basis.reason if basis.rule else ""]
        return template.format(policy=policy, idle_days=basis.inputs.get("idle_us", 0) / DAY_US, **values)
    except KeyError:
        return basis.reason.replace("_", " ")


def event(store: Store, position: int, envelope: Envelope, only_scope: int | None = None) -> Event:
    """With `only_scope`, memories of other scopes go unmentioned."""
    state, body = store.state, envelope.body
    subject = getattr(body, "memory", None)
    rows = sorted(rows_at(state, position), key=lambda row: row != subject)
    rows = [row for row in rows if only_scope in (None, state.memories.scope[row])]
    rows = [row for row in rows if state.memories.owner[row] != Owner.SCOPE]
    scopes = {state.scope_of(row) for row in rows}
    ids = tuple(id_of(state, row) for row in rows)
    kind, decision = KINDS[type(body)], dict[str, Any]()
    summary, details = kind.sentence(body, Logged(store, position, rows))
    if basis := basis_of(body):
        policy_position, policy = state.policy_at(position)
        summary += f": {_because(basis, policy)}"
        decision = {
            "reason": basis.reason,
            "confidence": basis.confidence / ONE,
            "flagged": basis.confidence < fixed(policy.confidence.sure_from) and kind_of(body) != "asked",
            "inputs": basis.plain_inputs(),
            "rule_version": basis.rule or None,
            "policy_position": policy_position,
        }
    undone_at = state.meta.undone.get(position)
    return Event(
        position=position,
        at=to_datetime(envelope.at),
        kind=kind_of(body),
        origin=envelope.origin,
        cause=envelope.cause or None,
        scope=scopes.pop() or None if len(scopes) == 1 else None,
        ids=ids,
        summary=f"{summary}.",
        details=details,
        undoable=not undone_at and can_undo(store, position, body),
        undone_at=undone_at,
        **decision,
    )
