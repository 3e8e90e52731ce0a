"""The one function that turns events into state, live and in replay."""

from collections.abc import Iterable

from ebbtide.events.codec import Envelope, kind_of
from ebbtide.projections.history import write_history
from ebbtide.projections.kinds import KINDS
from ebbtide.projections.kinds.base import kind_code
from ebbtide.projections.state import QuickState, State

_FOLDS = {event: kind.fold for event, kind in KINDS.items()}
_QUICK_FOLDS = {event: kind.fold if kind.in_quick_replay else lambda *_: None for event, kind in KINDS.items()}
_CODES = {event: kind_code(kind_of(event)) for event in KINDS}
_MANY = 32


def fold(state: State, events: Iterable[Envelope]) -> None:
    """The result is the same however the events are divided among calls, but a long list is quicker."""
    times, folds = state.times, _QUICK_FOLDS if isinstance(state, QuickState) else _FOLDS
    if isinstance(events, list) and len(events) >= _MANY:
        first = times.add(len(events))
        times["at"][first:] = [event.at for event in events]
        times["kind"][first:] = [_CODES[type(event.body)] for event in events]
        for state.position, event in enumerate(events, first + 1):
            folds[type(body := event.body)](state, body, event.at, event.origin)
        write_history(state)
        return
    for event in events:
        row, body = times.add(), event.body
        times.kind[row], times.at[row], state.position = _CODES[type(body)], event.at, row + 1
        folds[type(body)](state, body, event.at, event.origin)
        write_history(state)
