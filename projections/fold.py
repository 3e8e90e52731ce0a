"""The one function that turns events into state, live and in replay."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from operator import attrgetter

import numpy as np

from ebbtide.events.codec import Envelope, kind_of
from ebbtide.projections.history import write_history
from ebbtide.projections.kinds import KINDS
from ebbtide.projections.kinds.base import kind_code
from ebbtide.projections.runs import RUNS, values
from ebbtide.projections.state import QuickState, State

_FOLDS = {event: (kind_code(kind_of(event)), kind.fold) for event, kind in KINDS.items()}
_QUICK_FOLDS = {event: (code, one if KINDS[event].in_quick_replay else None) for event, (code, one) in _FOLDS.items()}
_ROWS_AT_ONCE = 16  # of the table of times; those that are left over are given back
_LONG_RUN = 96  # a shorter one is quicker an event at a time


def fold(state: State, events: Iterable[Envelope]) -> None:
    """The result is the same however the events are divided among calls. If they raise, those before are folded.

    Unless they come as a list, each is folded before the next is asked for.
    """
    if not isinstance(events, list) or len(events) < _LONG_RUN:
        return _one_by_one(state, events)
    done = start = 0
    for kind, run in groupby(map(type, map(attrgetter("body"), events))):
        stop = start + len(list(run))
        if stop - start >= _LONG_RUN and kind in RUNS:
            _one_by_one(state, events[done:start])
            done = stop if _as_a_run(state, events[start:stop]) else start
        start = stop
    return _one_by_one(state, events[done:])


def _as_a_run(state: State, events: list[Envelope]) -> bool:
    bodies = [event.body for event in events]
    code, fold_one = (_QUICK_FOLDS if isinstance(state, QuickState) else _FOLDS)[kind := type(bodies[0])]
    with suppress(OverflowError):  # the kind's own fold then shows which event it is
        times, positions = values(events, "at", "i8"), state.position + 1 + np.arange(len(events))
        if not fold_one or RUNS[kind](state, bodies, positions, times):
            first = state.times.add(len(events))
            state.times["at"][first:], state.times["kind"][first:] = times, code
            state.position += len(events)
            return True
    return False


def _one_by_one(state: State, events: Iterable[Envelope]) -> None:
    times, folds = state.times, _QUICK_FOLDS if isinstance(state, QuickState) else _FOLDS
    row = stop = times.size
    try:
        for event in events:
            if row == stop:
                stop = times.add(_ROWS_AT_ONCE) + _ROWS_AT_ONCE
            times.kind[row], fold_one = folds[type(body := event.body)]
            times.at[row] = at = event.at
            state.position = row = row + 1
            if fold_one:
                fold_one(state, body, at, event.origin)
    finally:
        times.size = row
        write_history(state)
