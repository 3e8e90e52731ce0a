"""Makes a memory long-term once its use shows that it matters. Being new is not enough."""

from collections.abc import Iterator

from ebbtide.actors.view import Slice
from ebbtide.events.base import Basis
from ebbtide.events.policy import Policy
from ebbtide.events.units import DAY_US, ONE, fixed
from ebbtide.events.vocabulary import Decision, Promoted
from ebbtide.projections.energy import Use, day_of, energy, uses_of
from ebbtide.projections.links import family
from ebbtide.projections.state import LONG_TERM, Change, State

NAME = "promote"
VERSION = 1
CONSUMES = (Change.WRITTEN, Change.AMENDED, Change.USED)


def decide(view: Slice, policy: Policy, now: int) -> Iterator[Decision]:
    """Each use is judged at its own time, so it does not matter when the pass runs."""
    state, m = view.state, view.state.memories
    for row in view.rows:
        if m.tier[row] == LONG_TERM:
            continue
        if m.pinned[row]:
            yield Promoted(row, Basis(VERSION, "pinned", ONE, {}))
        elif m.uses[row]:
            members = family(state, row)
            uses = _once_a_day(sorted(use for member in members for use in uses_of(state, member)))
            saved_day = day_of(state.times.at[m.born[min(members)] - 1])
            if basis := _touched_on_days(uses, saved_day, policy) or _used_often(uses, policy):
                yield Promoted(row, basis)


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


def holds(decision: Decision, basis: Basis, state: State) -> bool:
    if not isinstance(decision, Promoted):
        return False
    policy, inputs, uses = state.meta.policy.promote, basis.inputs, state.memories.uses[decision.memory]
    if basis.reason == "touched_on_later_days":
        return policy.touched_days <= inputs["days"] <= uses and inputs["energy"] >= fixed(policy.min_energy)
    if basis.reason == "used_often":
        return policy.uses <= inputs["uses"] <= uses and inputs["span_us"] <= policy.window_days * DAY_US
    return basis.reason == "pinned" and bool(state.memories.pinned[decision.memory])
