"""Finds debates and agents by their encrypted fields: names, keys, workflows and context hashes.

They cannot be folded or kept in a snapshot, or they would outlast an erase. So each is read from the log when
first needed, one scope at a time, kept up from there, and dropped by any erase.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from ebbtide.events import limits
from ebbtide.events.debates import Opening
from ebbtide.events.errors import NotFoundError
from ebbtide.projections.ids import row_of
from ebbtide.projections.state import Owner, State
from ebbtide.projections.table import Array
from ebbtide.recall.debates.records import name_of, sealed_at
from ebbtide.store.store import Store


@dataclass
class ScopeLookups:
    """One scope's look-ups. Debates are named by their entries in the table of debates."""

    agents: dict[str, int] = field(default_factory=dict)
    agents_read: int = 0
    keys: dict[str, int] = field(default_factory=dict)
    hashes: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    workflows: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    debates_read: int = 0


class Directory:
    """Use it with the store's lock held."""

    def __init__(self) -> None:
        # By state, with its last erase. A failed commit replaces the state, and a shared store's writer has its own.
        self._known: WeakKeyDictionary[State, tuple[int, dict[str, ScopeLookups]]] = WeakKeyDictionary()

    def lookups(self, store: Store, scope: str) -> ScopeLookups:
        state = store.state
        last_erase, by_scope = self._known.get(state, (-1, {}))
        if last_erase != state.meta.last_erase:
            _, by_scope = self._known[state] = state.meta.last_erase, {}
        if state.scope_number(scope) < 0:
            return ScopeLookups()
        return by_scope.get(scope) or by_scope.setdefault(scope, ScopeLookups())

    def agents(self, store: Store, scope: str) -> dict[str, int]:
        lookups, table = self.lookups(store, scope), store.state.agents
        if lookups.agents_read < table.size:
            for agent in _those_in(store.state, scope, table["scope"][lookups.agents_read :], lookups.agents_read):
                if name := name_of(store, agent):
                    lookups.agents[name] = agent
            lookups.agents_read = table.size
        return lookups.agents

    def debates(self, store: Store, scope: str) -> ScopeLookups:
        lookups, table = self.lookups(store, scope), store.state.debates
        scopes = store.state.memories["scope"][table["owner"][lookups.debates_read :]]
        for entry in _those_in(store.state, scope, scopes, lookups.debates_read):
            if opening := sealed_at(store, table.opened[entry], Opening)[1]:
                lookups.hashes[opening.context_hash].append(entry)
                if opening.workflow_id:
                    lookups.workflows[opening.workflow_id].append(entry)
                if opening.key:
                    lookups.keys[opening.key] = entry
            lookups.debates_read = entry + 1
        lookups.debates_read = table.size
        return lookups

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
    found: list[int] = (first + np.flatnonzero(scopes.astype(np.int64) == state.scope_number(scope))).tolist()
    return found
