"""Before a recall: embed and check what was saved a moment ago in its scopes, so that it ranks like the rest."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pykka

from ebbtide.actors.runtime.worker import PassContext, PostponedError, Worker
from ebbtide.events.errors import ModelError, StoreError
from ebbtide.projections.state import CURRENT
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


def attend(
    embedder: Worker, merger: Worker, model: GuardedEmbedder, context: PassContext, scopes: tuple[str, ...]
) -> None:
    """The work is done on the caller's thread, and touches no other scope."""
    with context.store as store:
        m = store.state.memories
        unembedded = _among(store, embedder.backlog(store, 0), scopes) if model.exists else np.zeros(0, np.int64)
        is_little = 0 < len(unembedded) <= _MOST_TO_EMBED
        is_little = is_little and store.index().documents["length"][unembedded].sum() <= _MOST_WORDS
        to_embed = {store.state.scope_of(row) for row in unembedded.tolist()} if is_little else set()
        unchecked = _among(store, np.flatnonzero(m["revised"] > store.log.checkpoint(merger.name)), scopes)
        unchecked = unchecked[m["status"][unchecked] == CURRENT]
        to_merge = {
            store.state.scope_of(row)
            for row in (unchecked.tolist() if len(unchecked) <= _MOST_TO_MERGE else ())
            if not m.keyed[row] and near_identical(store, row)
        }
        if to_merge and len(_among(store, merger.backlog(store, 0), scopes)) > _MOST_TO_MERGE:
            to_merge = set()
    with suppress(*_HINDRANCES):
        for scope in sorted(to_embed):
            model.require_ready()
            embedder.run(replace(context, scope=scope, in_background=True))
    with suppress(*_HINDRANCES):
        for scope in sorted(to_merge):
            merger.run(replace(context, scope=scope))


def _among(store: Store, rows: Array, scopes: tuple[str, ...]) -> Array:
    if not len(rows):
        return rows
    return np.asarray(rows[np.isin(store.state.memories["scope"][rows], scope_numbers(store.state, scopes))])
