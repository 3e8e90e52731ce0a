"""Looks up the tier and status that each memory had at any position of the log."""

from bisect import bisect_right

import numpy as np

from ebbtide.projections.state import CURRENT, State
from ebbtide.projections.table import Array

# A place is a tier for a current memory, and a status for any other.
PLACES = ("absent", "short_term", "long_term", "archived", "merged", "superseded", "forgotten", "erased")


def changes_until(state: State, position: int) -> int:
    """How many rows the table of changes had at that position."""
    return bisect_right(state.changes.position, position, hi=state.changes.size)


def rows_at(state: State, position: int) -> list[int]:
    """The memories that an event concerns."""
    entries = slice(changes_until(state, position - 1), changes_until(state, position))
    return list(dict.fromkeys(state.changes["memory"][entries].tolist()))


def places_of(status: Array, tier: Array) -> Array:
    return np.where(status == CURRENT, tier, status + (PLACES.index("merged") - 2))


def places_at(state: State, positions: list[int]) -> list[Array]:
    """For each of the ascending positions, every row's index into PLACES."""
    changes, done = state.changes, 0
    places = np.zeros(state.memories.size, np.uint8)
    found = []
    for position in positions:
        entries = slice(done, done := changes_until(state, position))
        places[changes["memory"][entries]] = places_of(changes["status"][entries], changes["tier"][entries])
        found.append(places * (state.memories["born"] > 0))
    return found


def tally(places: Array) -> dict[str, int]:
    counts = np.bincount(places, minlength=len(PLACES)).tolist()
    return dict(zip(PLACES[1:], counts[1:], strict=True))
