"""Look-ups by what debates seal: agents' names, keys, workflows and context hashes.

They cannot be folded or kept in a snapshot, or they would outlast an erase. So each is read from the log when
first needed, one scope at a time, kept up from there, and dropped by any erase.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ebbtide.events import limits
from ebbtide.events.debates import Opening
from ebbtide.events.errors import NotFoundError
from ebbtide.projections.ids import row_of
from ebbtide.projections.search.vectors import Windows
from ebbtide.projections.state import Owner, State
from ebbtide.projections.table import Array
from ebbtide.recall.debates.records import name_of, sealed_at
from ebbtide.store.store import Store


@dataclass
class Shelf:
    """One scope's look-ups. Debates are named by their entries in the table of debates."""

    agents: dict[str, int] = field(default_factory=dict)
    agents_read: int = 0
    keys: dict[str, int] = field(default_factory=dict)
    hashes: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    workflows: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    debates_read: int = 0
    # Filled by searches.
    words: dict[int, frozenset[int]] = field(default_factory=dict)
    vectors: Windows | None = None


class Directory:
    """Use it with the store's lock held."""

    def __init__(self) -> None:
        self._shelves: dict[str, Shelf] = {}
        self._valid_for: tuple[State, int, int] | None = None

    def shelf(self, store: Store, scope: str) -> Shelf:
        state = store.state  # a failed commit replaces it
        valid_for = state, state.facts.last_erase, state.facts.embedder_position
        if valid_for != self._valid_for:
            self._shelves, self._valid_for = {}, valid_for
        if scope not in state.facts.scopes:
            return Shelf()
        return self._shelves.get(scope) or self._shelves.setdefault(scope, Shelf())

    def agents(self, store: Store, scope: str) -> dict[str, int]:
        shelf, table = self.shelf(store, scope), store.state.agents
        if shelf.agents_read < table.size:
            for agent in _those_in(store.state, scope, table["scope"][shelf.agents_read :], shelf.agents_read):
                if name := name_of(store, agent):
                    shelf.agents[name] = agent
            shelf.agents_read = table.size
        return shelf.agents

    def debates(self, store: Store, scope: str) -> Shelf:
        shelf, table = self.shelf(store, scope), store.state.debates
        scopes = store.state.memories["scope"][table["owner"][shelf.debates_read :]]
        for entry in _those_in(store.state, scope, scopes, shelf.debates_read):
            if opening := sealed_at(store, table.opened[entry], Opening)[1]:
                shelf.hashes[opening.context_hash].append(entry)
                if opening.workflow_id:
                    shelf.workflows[opening.workflow_id].append(entry)
                if opening.key:
                    shelf.keys[opening.key] = entry
            shelf.debates_read = entry + 1
        shelf.debates_read = table.size
        return shelf

    def find(self, store: Store, debate: object, scope: str | None) -> int:
        """The key slot of the debate with this id or key. Given a scope, no other scope's debate is found."""
        name, state = limits.name(debate, "the debate's id").strip(), store.state
        scope = None if scope is None else limits.name(scope, "scope")
        with suppress(NotFoundError):
            row = row_of(state, name, Owner.DEBATE)
            if scope in (None, state.scope_of(row)):
                return row
        entry = self.debates(store, scope or "default").keys.get(name)
        if entry is None:
            raise NotFoundError(f"there is no debate with the id or key {name!r} in the scope {scope or 'default'!r}")
        return state.debates.owner[entry]


def _those_in(state: State, scope: str, scopes: Array, first: int) -> list[int]:
    found: list[int] = (first + np.flatnonzero(scopes.astype(np.int64) == state.facts.scopes.get(scope, -1))).tolist()
    return found
