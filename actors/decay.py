"""Flags memories that are running out of energy, and archives those that have."""

from collections.abc import Iterator

import numpy as np

from ebbtide.actors.view import Slice
from ebbtide.events.base import Action, Basis, Urgency
from ebbtide.events.policy import Policy
from ebbtide.events.units import ONE, fixed
from ebbtide.events.vocabulary import Archived, Decision, Flagged
from ebbtide.projections.energy import energies, energy_of
from ebbtide.projections.state import CURRENT, SHORT_TERM, Change, State
from ebbtide.projections.table import Array

NAME = "decay"
VERSION = 1
CONSUMES: tuple[Change, ...] = ()  # time moves it, not events: see `due`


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


def decide(view: Slice, policy: Policy, now: int) -> Iterator[Decision]:
    m = view.state.memories
    for row in view.rows:
        energy = fixed(energy_of(view.state, row, now))
        inputs = {
            "energy": energy,
            "uses": m.uses[row],
            "strength": m.strength[row],
            "idle_us": now - m.used_at[row],
        }
        if energy < fixed(policy.decay.archive_below):
            yield Archived(row, Basis(VERSION, "out_of_energy", ONE, inputs))
        elif energy < fixed(policy.decay.urgent_below):
            yield Flagged(row, Urgency.URGENT, Basis(VERSION, "nearly_out_of_energy", ONE, inputs))
        elif energy < fixed(policy.decay.danger_high):
            yield Flagged(row, Urgency.FADING, Basis(VERSION, "in_danger_zone", ONE, inputs))


def holds(decision: Decision, basis: Basis, state: State) -> bool:
    policy, m = state.meta.policy.decay, state.memories
    if isinstance(decision, Archived):
        threshold = policy.archive_below
    elif isinstance(decision, Flagged):
        threshold = policy.urgent_below if decision.urgency == Urgency.URGENT else policy.danger_high
    else:
        return False
    as_recorded = (basis.inputs["uses"], basis.inputs["strength"])
    return basis.inputs["energy"] < fixed(threshold) and as_recorded == (
        m.uses[decision.memory],
        m.strength[decision.memory],
    )
