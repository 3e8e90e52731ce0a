"""Makes a memory long-term once its use shows that it matters. Being new is not enough."""

from collections.abc import Iterator

from ebbtide.actors.rule import Rule
from ebbtide.actors.view import RuleView
from ebbtide.events.base import Action, Basis, Decision
from ebbtide.events.policy import Policy
from ebbtide.events.units import DAY_US, ONE, fixed
from ebbtide.events.vocabulary import Promoted
from ebbtide.projections.energy import Use, day_of, energy, uses_of
from ebbtide.projections.links import family
from ebbtide.projections.state import CURRENT, LONG_TERM, Change, State

VERSION = 1
_REASONS = {
    "pinned": "it is pinned",
    "touched_on_later_days": "it was touched on {days} days after it was saved, with energy {energy:.2f}",
    "used_often": "it was used {uses} times within {policy.promote.window_days} days",
}


def decide(view: RuleView, policy: Policy, now: int) -> Iterator[Decision]:
    return (Promoted(row, basis) for row in view.rows if (basis := _earned(view.state, row, policy)))


def is_earned(state: State, row: int) -> bool:
    """Whether this memory is about to be promoted."""
    is_open = state.memories.status[row] == CURRENT and not state.vetoed(Action.PROMOTE, row, row)
    return is_open and _earned(state, row, state.meta.policy) is not None


def _earned(state: State, row: int, policy: Policy) -> Basis | None:
    """Each use is judged at its own time, so it does not matter when the pass runs."""
    m = state.memories
    if m.tier[row] == LONG_TERM or not (m.pinned[row] or m.uses[row]):
        return None
    if m.pinned[row]:
        return Basis(VERSION, "pinned", ONE, {})
    members = family(state, row)
    uses = _once_a_day(sorted(use for member in members for use in uses_of(state, member)))
    saved_day = day_of(state.times.at[m.born[min(members)] - 1])
    return _touched_on_days(uses, saved_day, policy) or _used_often(uses, policy)


def _once_a_day(uses: list[Use]) -> list[Use]:
    """Recalls and repeats give one use a day, however many wordings they were spread over."""
    first = {day_of(use.at): place for place, use in reversed(list(enumerate(uses))) if not use.touched}
    return [use for place, use in enumerate(uses) if use.touched or first[day_of(use.at)] == place]


def _touched_on_days(uses: list[Use], saved_day: int, policy: Policy) -> Basis | None:
    days = set()
    for use in uses:
        if use.touched and day_of(use.at) > saved_day:
            days.add(day_of(use.at))
            level = fixed(energy(policy.energy, use.uses, use.strength, 0))
            if len(days) >= policy.promote.touched_days and level >= fixed(policy.promote.min_energy):
                return Basis(VERSION, "touched_on_later_days", ONE, {"days": len(days), "energy": level})
    return None


def _used_often(uses: list[Use], policy: Policy) -> Basis | None:
    needed = policy.promote.uses
    for first, last in zip(uses, uses[needed - 1 :], strict=False):
        if last.at - first.at <= policy.promote.window_days * DAY_US:
            return Basis(VERSION, "used_often", ONE, {"uses": needed, "span_us": last.at - first.at})
    return None


def _follows_version_1(view: RuleView, decision: Decision, basis: Basis) -> bool:
    if not isinstance(decision, Promoted):
        return False
    policy, inputs, uses = view.state.meta.policy.promote, basis.inputs, view.state.memories.uses[decision.memory]
    if basis.reason == "touched_on_later_days":
        return policy.touched_days <= inputs["days"] <= uses and inputs["energy"] >= fixed(policy.min_energy)
    if basis.reason == "used_often":
        return policy.uses <= inputs["uses"] <= uses and inputs["span_us"] <= policy.window_days * DAY_US
    return basis.reason == "pinned" and bool(view.state.memories.pinned[decision.memory])


RULE = Rule(
    "promote",
    decide,
    consumes=(Change.WRITTEN, Change.AMENDED, Change.USED),
    is_pressing=is_earned,
    audits={1: _follows_version_1},
    reasons=_REASONS,
)
