"""Whether a recorded decision follows from its inputs, its rule and the policy that was in force."""

from ebbtide.actors import decay
from ebbtide.actors.runtime.crew import RULES
from ebbtide.actors.view import Checkable
from ebbtide.commands.deciding import allowed, subjects
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Action, Basis, Link, LinkType, Question
from ebbtide.events.units import fixed
from ebbtide.projections.energy import energy
from ebbtide.projections.state import State
from ebbtide.store.store import Store
from ebbtide.text import wording

_RULES = {rule.NAME: rule for rule in RULES}
_ROUNDING = 1  # machines may differ in the last bit of a power, and so by one millionth


def _rule_of(origin: str, basis: Basis) -> Checkable | None:
    rule = _RULES.get(origin)
    return rule if rule and basis.rule == rule.VERSION else None


def is_checkable(store: Store, decision: v.Decision, basis: Basis, origin: str) -> bool:
    """Not if its rule is retired or a third party's, or if what it was about has been erased."""
    rows = {row for _, *both in subjects(decision) for row in both}
    return _rule_of(origin, basis) is not None and not any(map(store.keys.is_erased, rows))


def fault(store: Store, decision: v.Decision, basis: Basis, origin: str) -> str | None:
    """What is wrong with a decision, given the state just before it. Whatever can still be checked is."""
    state, rule = store.state, _rule_of(origin, basis)
    if basis.rule and not rule:
        return None  # the writer's conditions may have been others then, too
    if not allowed(state, decision):
        return "was not allowed by the state of its memories"
    sure = basis.confidence >= fixed(state.meta.policy.confidence.act_from)
    if not sure and not isinstance(decision, v.Asked):
        return "was taken with less confidence than the policy asks for"
    if not rule:
        return None
    if isinstance(decision, v.Asked) and decision.question == Question.PROPOSAL:
        if sure:
            return "was put to review although it was confident enough to be taken"
        decision = _proposed(state, decision)
    try:
        if not rule.holds(decision, basis, state) or (rule is decay and not _energy_follows(state, basis.inputs)):
            return f"does not follow from its inputs {basis.inputs} under version {basis.rule} of the rule"
    except KeyError as missing:
        return f"lacks its input {missing}"
    return _merge_fault(store, decision) if isinstance(decision, v.Merged) else None


def _proposed(state: State, asked: v.Asked) -> v.Decision:
    """The decision that a question stands for."""
    row, basis = asked.memory, asked.basis
    if asked.action == Action.LINK:
        return v.Linked(row, (Link(asked.other, LinkType.RELATED, basis.inputs.get("weakest", 0)),), b"", basis)
    if asked.action == Action.MERGE:
        return v.Merged(row, asked.other, state.standing(row), basis)
    return (v.Archived if asked.action == Action.ARCHIVE else v.Promoted)(row, basis)


def _energy_follows(state: State, inputs: dict[str, int]) -> bool:
    level = energy(state.meta.policy.energy, inputs["uses"], inputs["strength"], inputs["idle_us"])
    return abs(fixed(level) - inputs["energy"]) <= _ROUNDING


def _merge_fault(store: Store, merged: v.Merged) -> str | None:
    if merged.before != store.state.standing(merged.memory):
        return "misstates how its survivor stood"
    first, second = store.content(merged.memory), store.content(merged.twin)
    if first and second and wording.form(first.text) != wording.form(second.text):
        return "joins two texts that are not restatements"
    return None
