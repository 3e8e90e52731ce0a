"""Before a recall: embed and check what was saved a moment ago in its scopes, so that it ranks like the rest."""

from contextlib import suppress
from dataclasses import replace
from weakref import ref

import numpy as np
import pykka

from ebbtide.actors.runtime.worker import PassContext, PostponedError, Worker
from ebbtide.events.errors import ModelError, StoreError
from ebbtide.projections.state import CURRENT, Change, State
from ebbtide.projections.table import Array
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.recall.filters import scope_numbers
from ebbtide.recall.likeness import near_identical
from ebbtide.store.store import Store

# More than this is a bulk load, which no reader should wait for. The default model takes about a second at most.
_MOST_TO_EMBED, _MOST_WORDS = 256, 4000
_MOST_TO_MERGE = 16
# Neither a full disk nor another process's long write may hold up a read.
_HINDRANCES = (StoreError, ModelError, PostponedError, pykka.Timeout, pykka.ActorDeadError)


class FreshSaves:
    def __init__(self) -> None:
        # When nothing was last seen waiting in any scope: the state, its embedder, and how many changes it had.
        self._settled: tuple[ref[State], int, int] | None = None

    def attend(
        self, embedder: Worker, merger: Worker, model: GuardedEmbedder, context: PassContext, scopes: tuple[str, ...]
    ) -> None:
        """The work is done on the caller's thread, and touches no other scope."""
        with context.store as store:
            state, m = store.state, store.state.memories
            mark = ref(state), state.meta.embedder_position, state.changes.size
            if self._is_still_settled(state):
                self._settled = mark
                return
            unembedded = embedder.backlog(store, 0) if model.exists else np.zeros(0, np.int64)
            unchecked = np.flatnonzero(m["revised"] > store.log.checkpoint(merger.name))
            unchecked = unchecked[m["status"][unchecked] == CURRENT]
            self._settled = None if len(unembedded) or len(unchecked) else mark
            to_embed = _to_embed(store, _among(store, unembedded, scopes))
            to_merge = _to_merge(store, _among(store, unchecked, scopes))
            if to_merge and len(_among(store, merger.backlog(store, 0), scopes)) > _MOST_TO_MERGE:
                to_merge = set()
        with suppress(*_HINDRANCES):
            for scope in sorted(to_embed):
                model.require_ready()
                embedder.run(replace(context, scope=scope, in_background=True))
        with suppress(*_HINDRANCES):
            for scope in sorted(to_merge):
                merger.run(replace(context, scope=scope))

    def _is_still_settled(self, state: State) -> bool:
        """A look at the latest changes spares most recalls two passes over all memories."""
        if not self._settled or self._settled[:2] != (ref(state), state.meta.embedder_position):
            return False
        changes, seen = state.changes, self._settled[2]
        return seen == changes.size or bool((changes["change"][seen:] > Change.AMENDED.value).all())


def _to_embed(store: Store, rows: Array) -> set[str]:
    is_little = 0 < len(rows) <= _MOST_TO_EMBED and store.index().documents["length"][rows].sum() <= _MOST_WORDS
    return set(map(store.state.scope_of, rows.tolist())) if is_little else set()


def _to_merge(store: Store, rows: Array) -> set[str]:
    few, keyed = rows.tolist() if len(rows) <= _MOST_TO_MERGE else [], store.state.memories.keyed
    return {store.state.scope_of(row) for row in few if not keyed[row] and near_identical(store, row)}


def _among(store: Store, rows: Array, scopes: tuple[str, ...]) -> Array:
    if not len(rows):
        return rows
    return np.asarray(rows[np.isin(store.state.memories["scope"][rows], scope_numbers(store.state, scopes))])
