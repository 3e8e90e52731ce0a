"""Events as callers see them: with ids for numbers, fractions for fixed point, and a sentence."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from ebbtide.audit.sentences import describe
from ebbtide.commands.undoing import can_be_undone, rows_at
from ebbtide.events.codec import Envelope, kind_of
from ebbtide.events.units import ONE, fixed, to_datetime
from ebbtide.projections.ids import id_of
from ebbtide.store.store import Store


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


def event(store: Store, position: int, envelope: Envelope, only_scope: int | None = None) -> Event:
    """With `only_scope`, memories of other scopes go unmentioned."""
    state, body = store.state, envelope.body
    subject = getattr(body, "memory", None)
    rows = sorted(rows_at(state, position), key=lambda row: row != subject)
    rows = [row for row in rows if only_scope in (None, state.memories.scope[row])]
    scopes = {state.scope_of(row) for row in rows}
    ids = tuple(id_of(state, row) for row in rows)
    decision: dict[str, Any] = {}
    if basis := getattr(body, "basis", None):
        policy_position, policy = state.policy_at(position)
        decision = {
            "reason": basis.reason,
            "confidence": basis.confidence / ONE,
            "flagged": basis.confidence < fixed(policy.confidence.sure_from) and kind_of(body) != "asked",
            "inputs": basis.plain_inputs(),
            "rule_version": basis.rule or None,
            "policy_position": policy_position,
        }
    summary, details = describe(store, position, body, rows)
    undone_at = state.meta.undone.get(position)
    return Event(
        position=position,
        at=to_datetime(envelope.at),
        kind=kind_of(body),
        origin=envelope.origin,
        cause=envelope.cause or None,
        scope=scopes.pop() if len(scopes) == 1 else None,
        ids=ids,
        summary=summary,
        details=details,
        undoable=can_be_undone(state, body) and not undone_at,
        undone_at=undone_at,
        **decision,
    )
