"""Puts right what was logged while the clock was ahead, once the clock is back."""

from collections.abc import Iterator

import numpy as np

from ebbtide.actors.rule import Rule
from ebbtide.actors.view import RuleView
from ebbtide.events.base import Basis, Decision, Tier
from ebbtide.events.policy import Policy
from ebbtide.events.units import DAY_US, ONE
from ebbtide.events.vocabulary import TimeCorrected
from ebbtide.projections.energy import energies, energy_of
from ebbtide.projections.state import ARCHIVED, CURRENT, SHORT_TERM, State
from ebbtide.projections.table import Array

VERSION = 1

_AHEAD_US = DAY_US  # a smaller step back is a time zone or a drift
_FAR_AHEAD_US = 365 * DAY_US  # only past this is a memory's own time changed: a program may replay its history
_REASONS = {"clock_came_back": "it was changed while the clock was {ahead_days} days ahead"}


def due(state: State, now: int) -> Array:
    """The memories that an event from the future has left archived, flagged or far ahead."""
    times, changes, m = state.times["at"], state.changes, state.memories
    if times.max() <= now + _AHEAD_US:
        return np.zeros(0, np.int64)
    is_ahead = times[changes["position"] - 1] > now + _AHEAD_US
    rows = np.unique(changes["memory"][is_ahead & (changes["position"] > m["corrected"][changes["memory"]])])
    rows, policy = rows[m["status"][rows] == CURRENT].astype(np.int64), state.meta.policy.decay
    level, far = energies(state, rows, now), now + _FAR_AHEAD_US
    # The clock of the moment is a memory's own time only if its caller gave none.
    is_wrong = (m["at"][rows] > far) & (m["at"][rows] == times[m["text"][rows] - 1])
    is_wrong |= (m["said_at"][rows] > far) & (m["said_at"][rows] == times[np.maximum(m["said"][rows], 1) - 1])
    is_wrong |= (m["used_at"][rows] > far) | ((m["urgency"][rows] > 0) & (level >= policy.danger_high))
    is_wrong |= (m["tier"][rows] == ARCHIVED) & (level >= policy.archive_below) & _archived_ahead(state, is_ahead)[rows]
    return np.asarray(rows[is_wrong])


def _archived_ahead(state: State, is_ahead: Array) -> Array:
    changes, mask = state.changes, np.zeros(state.memories.size, bool)
    earlier = np.maximum(changes["previous"], 1) - 1
    mask[changes["memory"][is_ahead & (changes["tier"] == ARCHIVED) & (changes["tier"][earlier] != ARCHIVED)]] = True
    return mask


def decide(view: RuleView, policy: Policy, now: int) -> Iterator[Decision]:
    state, m, times = view.state, view.state.memories, view.state.times["at"]
    sound = np.flatnonzero(times <= now + _AHEAD_US)

    def corrected(at: int, position: int) -> int:
        """The first sound time after that position, so that whatever was saved later stays the newer."""
        if at <= now + _FAR_AHEAD_US or at != times[position - 1]:
            return at
        place = int(sound.searchsorted(position))
        return int(times[sound[place]]) if place < len(sound) else now

    for row in view.rows:
        ahead = max(int(times[position - 1]) for position in state.positions_of(row)) - now
        if ahead < _AHEAD_US:  # the clock has caught up since the memory fell due
            continue
        has_energy = energy_of(state, row, now) >= policy.decay.archive_below
        tier = Tier(SHORT_TERM if m.tier[row] == ARCHIVED and has_energy else m.tier[row])
        at, said_at = corrected(m.at[row], m.text[row]), corrected(m.said_at[row], m.said[row])
        used_at = now if m.used_at[row] > now + _FAR_AHEAD_US else m.used_at[row]
        basis = Basis(VERSION, "clock_came_back", ONE, {"ahead_days": ahead // DAY_US})
        yield TimeCorrected(row, tier, at, said_at, used_at, state.standing(row), basis)


def _follows_version_1(view: RuleView, decision: Decision, basis: Basis) -> bool:
    """Times only go back, and a tier only comes back from the archive."""
    if not isinstance(decision, TimeCorrected):
        return False
    before, tiers = decision.before, (decision.before.tier, decision.tier)
    goes_back = decision.at <= before.at and decision.used_at <= before.used_at
    return goes_back and basis.inputs["ahead_days"] >= 1 and (tiers[0] == tiers[1] or tiers == (ARCHIVED, SHORT_TERM))


RULE = Rule("rewind", decide, due=due, audits={1: _follows_version_1}, reasons=_REASONS)
