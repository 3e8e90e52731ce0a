"""The work that a recall does not leave to the scheduler, so that what was just saved is ranked like the rest."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pykka

from ebbtide.actors import merge
from ebbtide.actors.runtime.crew import Crew
from ebbtide.actors.runtime.passes import Round, StoppedError
from ebbtide.commands.embedding import EMBEDDER
from ebbtide.events.errors import ModelError, StoreError
from ebbtide.projections.state import CURRENT
from ebbtide.projections.table import Array
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.recall.filters import in_scopes, scope_numbers
from ebbtide.recall.likeness import near_identical
from ebbtide.store.store import Store

# More than this is a bulk load, which no reader should wait for. The default model takes about a second at most.
_MOST_TO_EMBED, _MOST_WORDS = 256, 4000
_MOST_TO_MERGE = 16
# Neither a full disk nor another process's long write may hold up a read.
_HINDRANCES = (StoreError, ModelError, StoppedError, pykka.Timeout, pykka.ActorDeadError)


def attend(crew: Crew, model: GuardedEmbedder, round: Round, scopes: tuple[str, ...]) -> None:
    """Embed the scopes' fresh saves, and have any looked at that may restate or contradict another memory."""
    (embedder,), (merger,) = crew.named(EMBEDDER), crew.named(merge.NAME)
    with round.store as store:
        to_embed = _quick_to_embed(store, embedder.backlog(store, 0), scopes) if model.exists else []
        to_merge = _fresh_look_alikes(store) and len(merger.backlog(store, 0)) <= _MOST_TO_MERGE
    with suppress(*_HINDRANCES):
        for scope in to_embed:
            model.require_ready()
            embedder.run(replace(round, scope=scope, limited=True))
    if to_merge:
        with suppress(*_HINDRANCES):
            merger.run(round)


def _quick_to_embed(store: Store, waiting: Array, scopes: tuple[str, ...]) -> list[str]:
    """Those of the scopes in which anything is waiting, if all that is little."""
    state = store.state
    rows = waiting[in_scopes(state, scope_numbers(state, scopes))[waiting]] if len(waiting) else waiting
    if not 0 < len(rows) <= _MOST_TO_EMBED or store.index().documents["length"][rows].sum() > _MOST_WORDS:
        return []
    return sorted({state.scope_of(row) for row in rows.tolist()})


def _fresh_look_alikes(store: Store) -> bool:
    m = store.state.memories
    rows = np.flatnonzero(m["revised"] > store.log.checkpoint(merge.NAME))
    return len(rows) <= _MOST_TO_MERGE and any(
        m.status[row] == CURRENT and not m.keyed[row] and near_identical(store, row) for row in rows.tolist()
    )
