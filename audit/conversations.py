"""Coding agents' conversations as the log has them: the turns that were captured, and the memories that were given."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from ebbtide.events.codec import kind_of
from ebbtide.events.vocabulary import Given
from ebbtide.projections.kinds.base import kind_code
from ebbtide.projections.kinds.conversations import conversation_number
from ebbtide.projections.table import Array
from ebbtide.recall.conversations import CAPTURED
from ebbtide.recall.filters import Filters
from ebbtide.recall.metadata import parsed
from ebbtide.store.store import Store


@dataclass
class Logged:
    """One conversation. With capture off it has no turns, and then no name either."""

    number: int
    turns: list[int] = field(default_factory=list)  # rows, in the order of saving
    given: dict[int, Given] = field(default_factory=dict)  # by position, in order
    last: int = 0  # the position of its latest step


class Conversations:
    """Reads each `given` event once. It keeps only numbers, so an erase leaves nothing behind in it."""

    def __init__(self) -> None:
        self._given: dict[int, dict[int, Given]] = defaultdict(dict)
        self._read = 0
        self._numbers: dict[int, int] = {}  # by the index's key for the conversation

    def among(self, store: Store, visible: Array) -> list[Logged]:
        """Those that said or were given any of these memories, the latest first. Hold the store's lock."""
        state, found = store.state, dict[int, Logged]()
        for number, rows in self._turns(store, visible):
            logged = found.setdefault(number, Logged(number))
            logged.turns = sorted(logged.turns + rows)
            logged.last = state.memories.born[logged.turns[-1]]
        for place in np.flatnonzero(state.times["kind"][self._read :] == kind_code(kind_of(Given))).tolist():
            if isinstance(event := store.event_at(position := self._read + place + 1).body, Given):
                self._given[event.conversation][position] = event
        self._read = state.position
        for number, events in self._given.items():
            if number in found or any(visible[row] for event in events.values() for row in event.memories):
                logged = found.setdefault(number, Logged(number))
                logged.given, logged.last = events, max(logged.last, next(reversed(events)))
        return sorted(found.values(), key=lambda logged: -logged.last)

    def _turns(self, store: Store, visible: Array) -> list[tuple[int, list[int]]]:
        state, captured = store.state, Filters(metadata=parsed({CAPTURED: True}), contents=store.contents)
        rows = np.flatnonzero(captured.narrow(visible, state, store.index, state.meta.scopes.values()))
        by_key: dict[int, list[int]] = defaultdict(list)
        for row, key in zip(rows.tolist(), store.index().documents["conversation"][rows].tolist(), strict=True):
            by_key[key].append(row)
        for key in by_key.keys() - self._numbers.keys():
            if (content := store.content(by_key[key][0])) and content.conversation:
                self._numbers[key] = conversation_number(state, content.conversation)
        return [(self._numbers[key], turns) for key, turns in by_key.items() if key in self._numbers]
