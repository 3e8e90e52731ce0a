"""Builds a view of the store as it was at an earlier position or time."""

import threading
from datetime import datetime

import numpy as np

from ebbtide.events import limits
from ebbtide.events.errors import NotFoundError
from ebbtide.projections.state import State
from ebbtide.store.store import Store, replay

_SHORTEST_STRIDE = 1 << 14
_WAYPOINTS = 16


def locate(state: State, point: int | datetime) -> tuple[int, int]:
    """A point as a position and a time. A time stands for the last position logged by then."""
    if isinstance(point, datetime):
        at = limits.moment(point, "the time")
        logged = np.flatnonzero(state.times["at"] <= at)
        return int(logged[-1]) + 1 if len(logged) else 0, at
    position = limits.count(point, "a point that is not a datetime")
    if position > state.position:
        raise NotFoundError(f"there is no position {position}; the last one is {state.position}")
    return position, state.times.at[max(position - 1, 0)]


class Past:
    """Folds the log up to a position. States passed on the way are kept, so that a second look is quick."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._waypoints: dict[int, State] = {}

    def at(self, position: int) -> Store:
        stride = _SHORTEST_STRIDE
        while stride * _WAYPOINTS < self._store.state.position:
            stride *= 2
        with self._lock:
            self._waypoints = {at: state for at, state in self._waypoints.items() if at % stride == 0}
            start = max((at for at in self._waypoints if at <= position), default=0)
            state = self._waypoints[start].fork() if start else State()
            for stop in range(start + stride, position + 1, stride):
                replay(self._store.log, state, stop)
                self._waypoints[stop] = state.fork()
            replay(self._store.log, state, position)
        return self._store.branch(state)
