"""Flags memories that are running out of energy, and archives those that have."""

from collections.abc import Iterator

import numpy as np

from ebbtide.actors.promote import is_earned
from ebbtide.actors.rule import Rule
from ebbtide.actors.view import RuleView
from ebbtide.events.base import Action, Basis, Decision, Urgency
from ebbtide.events.policy import Policy
from ebbtide.events.units import ONE, fixed
from ebbtide.events.vocabulary import Archived, Flagged
from ebbtide.projections.energy import energies, energy, energy_of
from ebbtide.projections.state import CURRENT, SHORT_TERM, State
from ebbtide.projections.table import Array

VERSION = 1
_REASONS = {
    "out_of_energy": "energy {energy:.3f} is below {policy.decay.archive_below} after {idle_days:.0f} idle days",
    "nearly_out_of_energy": "energy {energy:.3f} is below {policy.decay.urgent_below} after {idle_days:.0f} idle days",
    "in_danger_zone": "energy {energy:.3f} is below {policy.decay.danger_high} after {idle_days:.0f} idle days",
}


def due(state: State, now: int) -> Array:
    """The memories that have sunk past a threshold since they were last flagged."""
    m, policy = state.memories, state.meta.policy.decay
    rows = np.flatnonzero((m["status"] == CURRENT) & (m["tier"] == SHORT_TERM) & (m["pinned"] == 0))
    next_threshold = np.maximum([policy.danger_high, policy.urgent_below, 0], policy.archive_below)
    levels = energies(state, rows, now)
    sunk = levels < next_threshold[m["urgency"][rows]]
    for action, row, _ in state.meta.vetoes:
        if action in (Action.FLAG, Action.ARCHIVE) and state.vetoed(Action(action), row, row):
            sunk &= (rows != row) | ((levels < policy.archive_below) != (action == Action.ARCHIVE))
    return np.asarray(rows[sunk])


def decide(view: RuleView, policy: Policy, now: int) -> Iterator[Decision]:
    m = view.state.memories
    for row in view.rows:
        level = fixed(energy_of(view.state, row, now))
        inputs = {"energy": level, "uses": m.uses[row], "strength": m.strength[row], "idle_us": now - m.used_at[row]}
        if level < fixed(policy.decay.archive_below):
            yield Archived(row, Basis(VERSION, "out_of_energy", ONE, inputs))
        elif level < fixed(policy.decay.urgent_below):
            yield Flagged(row, Urgency.URGENT, Basis(VERSION, "nearly_out_of_energy", ONE, inputs))
        elif level < fixed(policy.decay.danger_high):
            yield Flagged(row, Urgency.FADING, Basis(VERSION, "in_danger_zone", ONE, inputs))


def _awaits_promotion(view: RuleView, decision: Decision) -> bool:
    return isinstance(decision, Archived | Flagged) and is_earned(view.state, decision.memory)


def _follows_version_1(view: RuleView, decision: Decision, basis: Basis) -> bool:
    policy, m, inputs = view.state.meta.policy, view.state.memories, basis.inputs
    if isinstance(decision, Archived):
        threshold = policy.decay.archive_below
    elif isinstance(decision, Flagged):
        threshold = policy.decay.urgent_below if decision.urgency == Urgency.URGENT else policy.decay.danger_high
    else:
        return False
    numbers = m.uses[decision.memory], m.strength[decision.memory]
    # Machines may differ in the last bit of a power, and so by one millionth.
    is_right = abs(fixed(energy(policy.energy, *numbers, inputs["idle_us"])) - inputs["energy"]) <= 1
    return is_right and inputs["energy"] < fixed(threshold) and (inputs["uses"], inputs["strength"]) == numbers


RULE = Rule(
    "decay",
    decide,
    due=due,
    is_premature=_awaits_promotion,
    audits={1: _follows_version_1},
    reasons=_REASONS,
)
