"""Tiers and energy over time. The state remembers where every memory stood, so none of this replays."""

from bisect import bisect_right
from datetime import datetime
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ebbtide.events.units import DAY_US, to_datetime, to_us
from ebbtide.projections.energy import energy, uses_of
from ebbtide.projections.ids import id_of
from ebbtide.projections.links import merged_at
from ebbtide.projections.state import MERGED, State
from ebbtide.projections.table import Array
from ebbtide.projections.tiers import PLACES, changes_until, places_at, places_of
from ebbtide.store.store import Store

_END_OF_TIME = to_us(datetime.fromisoformat("9999-12-31T00:00Z"))


class Moment(Struct, frozen=True):
    """How many memories stood where at one position: current ones by tier, and the others by status."""

    position: int
    at: datetime
    counts: dict[str, int]


class Move(Struct, frozen=True):
    """A memory in two places. A place is "absent", the tier of a current memory, or the status of another."""

    id: str
    text: str  # as it is now; empty once erased
    scope: str
    before: str
    after: str


class Sample(NamedTuple):
    at: datetime
    energy: float


class EnergyCurve(Struct, frozen=True, kw_only=True):
    """One memory's energy. The samples after `now` assume that it is not used again."""

    id: str
    now: datetime
    samples: tuple[Sample, ...]
    uses: tuple[datetime, ...]


def timeline(state: State, in_scope: Array, points: int) -> list[Moment]:
    # From the end, so that a single point is the present.
    positions = np.unique(np.linspace(state.position, 1, points).round().astype(np.int64)).tolist()
    changes, counted = state.changes, in_scope & (state.memories["born"] > 0)
    places, counts = np.zeros(state.memories.size, np.uint8), np.zeros(len(PLACES), np.int64)
    done, moments = 0, []
    for position in positions:
        # Only what was marked since the last point is counted again, so the points share one walk of the changes.
        entries = slice(done, done := changes_until(state, position))
        rows = np.unique(changes["memory"][entries])
        rows = rows[counted[rows]]
        counts -= np.bincount(places[rows], minlength=len(PLACES))
        places[changes["memory"][entries]] = places_of(changes["status"][entries], changes["tier"][entries])
        counts += np.bincount(places[rows], minlength=len(PLACES))
        by_place = dict(zip(PLACES[1:], counts[1:].tolist(), strict=True))
        moments.append(Moment(position, to_datetime(state.times.at[position - 1]), by_place))
    return moments


def move(store: Store, row: int, before: int, after: int) -> Move:
    content, state = store.content(row), store.state
    return Move(id_of(state, row), content.text if content else "", state.scope_of(row), PLACES[before], PLACES[after])


def diff(store: Store, in_scope: Array, start: int, end: int) -> list[Move]:
    earlier, later = places_at(store.state, sorted((start, end)))
    before, after = (earlier, later) if start <= end else (later, earlier)
    return [move(store, row, before[row], after[row]) for row in np.flatnonzero((before != after) & in_scope).tolist()]


class _Stretch(NamedTuple):
    """The inputs of the energy formula, from the time `since` to the next change."""

    since: int
    uses: int
    strength: int
    used_at: int


def _stretches(state: State, row: int) -> list[_Stretch]:
    """Oldest first."""
    levels, columns = state.levels, ("position", "uses", "strength", "used_at")
    entries = np.flatnonzero(levels["memory"] == row)
    steps = [(*level, False) for level in zip(*(levels[name][entries].tolist() for name in columns), strict=True)]
    steps += [(use.position, use.uses, use.strength, use.at, True) for use in uses_of(state, row)]
    found: list[_Stretch] = []
    for position, uses, strength, used_at, is_use in sorted(steps):
        stretch = _Stretch(used_at if is_use else state.times.at[position - 1], uses, strength, used_at)
        if found:  # the clock may have gone back
            stretch = stretch._replace(since=max(stretch.since, found[-1].since))
            stretch = stretch._replace(used_at=max(used_at, found[-1].used_at)) if is_use else stretch
        if not found or stretch[1:] != found[-1][1:]:
            found.append(stretch)
    return found


def energy_curve(store: Store, row: int, now: int, points: int, days_ahead: float) -> EnergyCurve:
    """Under the policy in force now. Each change adds the samples just before and after it, to keep its step.

    The curve of a memory that was merged into another ends there.
    """
    state, stretches = store.state, _stretches(store.state, row)
    if state.memories.status[row] == MERGED:
        now, days_ahead = state.times.at[merged_at(state, row) - 1], 0
    starts = [stretch.since for stretch in stretches]
    end = min(max(now, starts[-1]) + round(days_ahead * DAY_US), _END_OF_TIME)
    times = {starts[0] + (end - starts[0]) * step // (points - 1) for step in range(points)}
    if len(starts) <= points:
        times |= {max(at - gap, starts[0]) for at in starts for gap in (0, 1)}

    def sample(at: int) -> Sample:
        _, uses, strength, used_at = stretches[max(bisect_right(starts, at) - 1, 0)]
        return Sample(to_datetime(at), energy(state.meta.policy.energy, uses, strength, at - used_at))

    return EnergyCurve(
        id=id_of(state, row),
        now=to_datetime(now),
        samples=tuple(map(sample, sorted(times | {max(now, starts[0])}))),
        uses=tuple(to_datetime(at) for at in sorted(use.at for use in uses_of(state, row))),
    )
