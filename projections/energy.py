"""Uses, and the energy that follows from them. Energy is computed for a given time, never stored."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ebbtide.events.policy import DecayPolicy, EnergyPolicy
from ebbtide.events.units import DAY_US, ONE, SECOND_US
from ebbtide.projections.state import State
from ebbtide.projections.table import Array

MAX_STRENGTH = 2 * ONE

_DAYS_BEFORE_1970 = 719_163


def day_of(at: int) -> int:
    """The UTC day, counted from the year 1, so that it is never 0."""
    return at // DAY_US + _DAYS_BEFORE_1970


def base_strength(importance: int) -> int:
    return ONE + max(0, 2 * importance - ONE)


def _formula(policy: EnergyPolicy, uses: Any, strength: Any, seconds: Any) -> Any:
    """Takes numbers or arrays."""
    if policy.curve == "power_law":
        scale = policy.half_life_days * 86_400 / (2 ** (1 / policy.alpha) - 1)
        kept = (1 + seconds / scale) ** -policy.alpha
    elif policy.curve == "exponential":
        kept = math.e ** (-policy.rate_per_second * seconds)
    else:
        fast = policy.fast_weight * math.e ** (-policy.fast_rate_per_second * seconds)
        kept = fast + (1 - policy.fast_weight) * math.e ** (-policy.slow_rate_per_second * seconds)
    return (uses + 1.0) ** policy.use_exponent * kept * (strength / ONE)


def energy(policy: EnergyPolicy, uses: int, strength: int, idle_us: int) -> float:
    return float(_formula(policy, uses, strength, max(idle_us, 0) / SECOND_US))


def energy_of(state: State, row: int, now: int) -> float:
    m = state.memories
    return energy(state.meta.policy.energy, m.uses[row], m.strength[row], now - m.used_at[row])


def energies(state: State, rows: Array, now: int) -> Array:
    m = state.memories
    seconds = np.maximum(now - m["used_at"].take(rows), 0) / SECOND_US
    return np.asarray(_formula(state.meta.policy.energy, m["uses"].take(rows), m["strength"].take(rows), seconds))


def review_priority(policy: DecayPolicy, level: Array) -> Array:
    """1 in the middle of the danger zone, 0 at its edges, and negative outside it."""
    middle, targets = (policy.danger_high + policy.danger_low) / 2, (policy.danger_high - policy.danger_low) / 2
    return np.asarray(1 - ((level - middle) / targets) ** 2)


class Use(NamedTuple):
    at: int
    touched: bool
    uses: int
    strength: int
    position: int


def uses_of(state: State, row: int) -> Iterator[Use]:
    """Newest first."""
    table, entry = state.uses, state.memories.last_use[row] - 1
    while entry >= 0:
        if table.position[entry] not in state.meta.undone:
            yield Use(
                table.at[entry],
                bool(table.touched[entry]),
                table.uses[entry],
                table.strength[entry],
                table.position[entry],
            )
        entry = table.previous[entry] - 1


def counts_as_use(state: State, row: int, at: int) -> bool:
    """Recalls and repeats together give a memory at most one use a day."""
    return state.memories.counted_day[row] != day_of(at)
