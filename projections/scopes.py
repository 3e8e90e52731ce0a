"""The names of scopes. A name may be personal, such as an e-mail address, so events hold a label in its place.

The name itself is sealed, and is unsealed when first needed. It is in no snapshot and no digest. The scope "default",
and those that a store had before names were sealed, have their names as their labels.
"""

from bisect import bisect_left
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING

from ebbtide.events.base import Status

if TYPE_CHECKING:
    from ebbtide.projections.state import State

_ERASED = int(Status.ERASED)


class ScopeNames:
    def __init__(self) -> None:
        self.unseal: Callable[[int], str] = lambda position: ""  # set by the store; empty once erased
        self._labels: list[str] = []
        self._names: dict[int, str] = {}  # by row of the table of sealed scopes
        self._numbers: dict[str, int] = {}
        self._numbered = 0  # how many rows of that table are in `_numbers`

    def label(self, state: "State", number: int) -> str:
        if (known := len(self._labels)) <= number:
            self._labels += reversed(list(islice(reversed(state.meta.scopes), len(state.meta.scopes) - known)))
        return self._labels[number]

    def sealed_entry(self, state: "State", number: int) -> int | None:
        """The row of the table of sealed scopes, or None if the name is not sealed."""
        table = state.sealed_scopes
        entry = bisect_left(table.scope, number, hi=table.size)
        return entry if entry < table.size and table.scope[entry] == number else None

    def name(self, state: "State", number: int) -> str:
        """Empty once the scope is erased."""
        if (entry := self.sealed_entry(state, number)) is None:
            return self.label(state, number)
        if state.memories.status[state.sealed_scopes.owner[entry]] == _ERASED:
            return ""
        if entry not in self._names:
            self._names[entry] = self.unseal(state.sealed_scopes.position[entry])
        return self._names[entry]

    def number(self, state: "State", name: str) -> int | None:
        number, table = state.meta.scopes.get(name), state.sealed_scopes
        if number is not None and self.sealed_entry(state, number) is None:
            return number
        for entry in range(self._numbered, table.size):
            self._numbers[self.name(state, table.scope[entry])], self._numbered = table.scope[entry], entry + 1
        number = self._numbers.get(name)
        return number if number is not None and self.name(state, number) else None

    def was_erased(self, state: "State", name: str) -> bool:
        """Only a process that knew the name before the erase can tell."""
        return self.number(state, name) is None and name in self._numbers
