"""The one function that turns events into state, live and in replay."""

from collections.abc import Iterable

from ebbtide.events.codec import Envelope, kind_of
from ebbtide.projections.history import write_history
from ebbtide.projections.kinds import KINDS
from ebbtide.projections.kinds.base import kind_code
from ebbtide.projections.state import QuickState, State

_FOLDS = {event: (kind_code(kind_of(event)), kind.fold) for event, kind in KINDS.items()}
_QUICK_FOLDS = {event: (code, one if KINDS[event].in_quick_replay else None) for event, (code, one) in _FOLDS.items()}
_ROWS_AT_ONCE = 16  # of the table of times; those that are left over are given back


def fold(state: State, events: Iterable[Envelope]) -> None:
    """The result is the same however the events are divided among calls. If they raise, those before are folded."""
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
