"""The one function that turns events into state, live and in replay."""

from collections.abc import Iterable

from ebbtide.events.codec import Envelope, kind_of
from ebbtide.projections.kinds import KINDS
from ebbtide.projections.kinds.base import kind_code
from ebbtide.projections.state import QuickState, State

_FOLDS = {event: (kind_code(kind_of(event)), kind.fold, kind.in_quick_replay) for event, kind in KINDS.items()}


def fold(state: State, events: Iterable[Envelope]) -> None:
    times, whole = state.times, not isinstance(state, QuickState)
    for event in events:
        row, body = times.add(), event.body
        times.kind[row], fold_one, in_quick_replay = _FOLDS[type(body)]
        times.at[row], state.position = event.at, row + 1
        if whole or in_quick_replay:
            fold_one(state, body, event.at, event.origin)
