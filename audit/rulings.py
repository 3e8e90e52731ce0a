"""Checks that a recorded decision follows from its inputs, its rule and the policy that was in force."""

from ebbtide.actors.rules import RULES
from ebbtide.actors.view import RuleView
from ebbtide.commands.deciding import allowed
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Action, Basis, Decision, Link, LinkType, Question
from ebbtide.events.units import fixed
from ebbtide.projections.kinds import decision_kind
from ebbtide.projections.state import State
from ebbtide.store.store import Store

_AUDITS = {(rule.name, version): audit for rule in RULES for version, audit in rule.audits.items()}


def is_checkable(store: Store, decision: Decision, basis: Basis, origin: str, suspects: set[int]) -> bool:
    """Not if its rule is a third party's or a later release's, or if it was about a suspect that has been erased."""
    rows = suspects and suspects & decision_kind(decision).rows(decision)
    return (origin, basis.rule) in _AUDITS and not any(map(store.keys.is_erased, rows))


def fault(store: Store, decision: Decision, basis: Basis, origin: str) -> str | None:
    """What is wrong with a decision, given the state just before it. Whatever can still be checked is."""
    state, follows = store.state, _AUDITS.get((origin, basis.rule))
    if basis.rule and not follows:
        return None  # a later release's writer may have other conditions, too
    if not allowed(state, decision):
        return "was not allowed by the state of its memories"
    sure = basis.confidence >= fixed(state.meta.policy.confidence.act_from)
    if not sure and not isinstance(decision, v.Asked):
        return "was taken with less confidence than the policy asks for"
    if not follows:
        return None
    if isinstance(decision, v.Asked) and decision.question == Question.PROPOSAL:
        if sure:
            return "was put to review although it was confident enough to be taken"
        decision = _proposed(state, decision)
    if isinstance(decision, v.Merged) and decision.before != state.standing(decision.memory):
        return "misstates how its survivor stood"
    try:
        if not follows(RuleView(store), decision, basis):
            return f"does not follow from its inputs {basis.inputs} under version {basis.rule} of the rule"
    except KeyError as missing:
        return f"lacks its input {missing}"
    return None


def _proposed(state: State, asked: v.Asked) -> Decision:
    """The decision that a question stands for."""
    row, basis = asked.memory, asked.basis
    if asked.action == Action.LINK:
        return v.Linked(row, (Link(asked.other, LinkType.RELATED, basis.inputs.get("weakest", 0)),), b"", basis)
    if asked.action == Action.OUTDATE:
        return v.Outdated(asked.other, row, basis)
    if asked.action == Action.MERGE:
        return v.Merged(row, asked.other, state.standing(row), basis)
    return (v.Archived if asked.action == Action.ARCHIVE else v.Promoted)(row, basis)
