"""Searching as an owner does: among retired memories too, and by labels that are typed from memory."""

import numpy as np

from ebbtide.events.base import Status
from ebbtide.projections.search.keys import Field
from ebbtide.projections.table import Array
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.recall.filters import in_scopes, scope_numbers, with_status
from ebbtide.recall.population import Population
from ebbtide.recall.recaller import Recaller
from ebbtide.store.store import Store
from ebbtide.text.words import folded


class StatusRecaller(Recaller):
    """Ranks the memories of one status, or of any, as recall ranks the current ones."""

    def __init__(self, store: Store, model: GuardedEmbedder, status: Status | None) -> None:
        super().__init__(store, model)
        self._status = status

    def _population(self, names: tuple[str, ...]) -> Population:
        state, index = self._store.state, self._store.index()
        scopes = scope_numbers(state, names)
        mask = in_scopes(state, scopes) & with_status(state, self._status) & index.has_text(0, state.memories.size)
        return Population(state, index, scopes, mask)


def _loosely(label: str) -> str:
    return folded(label).lstrip("#").strip()


def _spelled_like(typed: list[str], known: set[str]) -> list[str]:
    """What matches nothing is kept as it was typed, so that it still filters."""
    alike = ([label for label in known if _loosely(label) == _loosely(each)] or [each] for each in typed)
    return sorted({label for labels in alike for label in labels})


def tags_like(store: Store, among: Array, typed: list[str]) -> list[str]:
    """The tags in use that differ from the typed ones only in case, accents or a leading "#"."""
    if not typed:
        return []
    index = store.index()
    among = np.pad(among, (0, index.documents.size - len(among)))  # the index of a past view has later memories too
    holders = np.unique(index.labels.census(Field.TAG, among)[2]).tolist()
    return _spelled_like(typed, {tag for content in store.contents(holders) if content for tag in content.tags})


def authors_like(store: Store, among: Array, typed: list[str]) -> list[str]:
    """The same, for authors."""
    if not typed:
        return []
    rows = np.flatnonzero(among)
    holders = rows[np.unique(store.index().documents["author"][rows], return_index=True)[1]].tolist()
    return _spelled_like(typed, {content.author for content in store.contents(holders) if content and content.author})
