"""Everything that can be asked of a store, now or as it was."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from ebbtide.actors.runtime.priority import ReadPriority
from ebbtide.commands.saving import keyed
from ebbtide.events import limits
from ebbtide.events.base import Status
from ebbtide.events.errors import NotFoundError
from ebbtide.events.policy import Policy
from ebbtide.events.units import Clock
from ebbtide.projections.digest import digest
from ebbtide.projections.ids import row_of
from ebbtide.recall.brief import brief_of
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.recall.filters import Filters, in_scopes, scope_names, scope_numbers, scopes_in_use, with_status
from ebbtide.recall.ordering import ORDERS, listed
from ebbtide.recall.passages import section_rows
from ebbtide.recall.recaller import Hits, Recaller
from ebbtide.recall.records import Link, Record, links_of, record
from ebbtide.recall.reranking import Reranker
from ebbtide.store.store import Store


class Page(builtins.list[Record]):
    """A list of records. `total` counts all that match, on every page."""

    total = 0


class Reader:
    """A read-only view of a store. `Memory` is one of the present, and `Memory.as_of` gives one of the past."""

    def __init__(
        self, store: Store, clock: Clock, model: GuardedEmbedder, priority: ReadPriority, reranker: Reranker
    ) -> None:
        self._reranker = reranker
        self._store = store
        self._clock = clock
        self._priority = priority
        self._recaller = Recaller(store, model)

    def _flushed(self) -> Store:
        """The store, with the accesses of earlier recalls logged."""
        return self._store

    def _before_recall(self, scopes: tuple[str, ...]) -> None:
        return None

    def _after_recall(self, at: int, rows: tuple[int, ...]) -> None:
        return None

    @property
    def position(self) -> int:
        """The position of the last event."""
        with self._flushed() as store:
            return store.state.position

    @property
    def policy(self) -> Policy:
        """The policy in force."""
        with self._store as store:
            return store.state.meta.policy

    def digest(self) -> str:
        """A hash of the state. Equal logs give equal digests, on any machine and after any erasure."""
        with self._flushed() as store:
            return digest(store.state)

    def get(self, id: str) -> Record:
        """The memory with this id, whatever its status. The id of a merged memory gives the one that it went into."""
        try:
            return self._get(id)
        except NotFoundError:
            if not self._store.look_again():
                raise
        return self._get(id)

    def _get(self, id: str) -> Record:
        with self._priority, self._flushed() as store:
            return record(store, store.state.survivor(row_of(store.state, id)), self._clock())

    def find(self, key: str, *, scope: str = "default") -> Record | None:
        """The current memory that was saved with this key, if any."""
        with self._priority, self._flushed() as store:
            row = keyed(store, limits.name(scope, "scope"), limits.text(key, "key", limits.MAX_NOTE))
            return None if row is None else record(store, row, self._clock())

    def links(self, id: str) -> builtins.list[Link]:
        """The links from and to a memory, oldest first."""
        with self._priority, self._store as store:
            return links_of(store, store.state.survivor(row_of(store.state, id)))

    def section(self, id: str) -> builtins.list[Record]:
        """A memory from a note with the rest of its section, in order. `list(source=...)` gives the whole note."""
        with self._priority, self._flushed() as store:
            row, now = store.state.survivor(row_of(store.state, id)), self._clock()
            content = store.content(row)
            found = [
                record(store, each, now) for each in (section_rows(store, row, content).tolist() if content else [row])
            ]
            return [each for each in found if not content or each.context == content.context]

    def scopes(self) -> builtins.list[str]:
        """The names of the scopes that hold anything that is not erased, sorted."""
        with self._store as store:
            return scopes_in_use(store.state)

    def recall(
        self,
        query: str | None = None,
        *,
        scope: str | Sequence[str] = "default",
        limit: int = 10,
        tags: Iterable[str] = (),
        context: str | None = None,
        min_importance: float | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        tier: str | None = None,
        record: bool = True,
        exact: bool = False,
        metadata: Mapping[str, Any] | None = None,
        author: str | Iterable[str] | None = None,
        conversation: str | int | Iterable[str | int] | None = None,
        entities: str | Iterable[str] = (),
        source: str | Iterable[str] | None = None,
        rerank: bool = False,
    ) -> Hits:
        """The current memories that best answer a query. Without a query, it favours the recent, important and used.

        A memory must pass every filter, and filters apply before `limit`. `tags`, `author`, `conversation`, `entities`
        and `source` each match any of the values given. Case matters, except in `entities`. `since` and `until` go by
        `at`, and include their ends. `metadata` is a filter such as `{"order.total": {"$gte": 100}}`.

        With `record`, each hit counts an access, and the first three count a use. `exact` scores every memory instead
        of a shortlist. `rerank` has a second model read the first hits, which is slower and can order them better.
        """
        labels = author, conversation, entities, source, metadata
        filters = Filters.checked(tags, context, min_importance, since, until, tier, *labels, self._store.contents)
        text = "" if query is None else limits.string(query, "the query").strip()
        names, most = scope_names(scope), limits.count(limit, "limit")
        reranker = self._reranker if limits.flag(rerank, "rerank") else None
        with self._priority:
            self._before_recall(names)
            now = self._clock()
            hits, rows = self._recaller.recall(
                text, names, filters, most, now, exact=limits.flag(exact, "exact"), reranker=reranker
            )
            if limits.flag(record, "record") and rows:
                self._after_recall(now, rows)
            return hits

    def list(
        self,
        scope: str | Sequence[str] | None = "default",
        *,
        limit: int | None = None,
        offset: int = 0,
        order: str = "newest",
        status: str | None = "current",
        tags: Iterable[str] = (),
        context: str | None = None,
        min_importance: float | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        tier: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        author: str | Iterable[str] | None = None,
        conversation: str | int | Iterable[str | int] | None = None,
        entities: str | Iterable[str] = (),
        source: str | Iterable[str] | None = None,
    ) -> Page:
        """The memories that pass the filters, which are those of `recall`.

        `order` is "newest", "oldest", "important" or "energetic". A `scope` or `status` of None means any.
        """
        labels = author, conversation, entities, source, metadata
        filters = Filters.checked(tags, context, min_importance, since, until, tier, *labels, self._store.contents)
        limits.one_of(order, "order", ORDERS)
        wanted = None if status is None else limits.choice(status, "status", Status)
        start = limits.count(offset, "offset")
        stop = None if limit is None else start + limits.count(limit, "limit")
        with self._priority, self._flushed() as store:
            state, now = store.state, self._clock()
            scopes = None if scope is None else scope_numbers(state, scope_names(scope))
            mask = in_scopes(state, scopes) & with_status(state, wanted)
            mask = filters.narrow(mask, state, store.index, scopes or state.meta.scopes.values())
            rows = np.flatnonzero(mask)
            page = Page(record(store, row, now) for row in listed(state, rows, order, now, stop)[start:].tolist())
            page.total = len(rows)
            return page

    def brief(
        self, query: str | None = None, *, scope: str | Sequence[str] = "default", budget_tokens: int = 800
    ) -> str:
        """Dated lines for a prompt: pinned memories, those that answer the query, and the most important of the rest.

        Small talk and outdated memories are left out, and memories that conflict stand together. Tokens are estimated,
        on the high side.
        """
        budget = limits.count(budget_tokens, "budget_tokens")
        relevant = self.recall(query, scope=scope, record=False) if query is not None and query != "" else Hits()
        with self._priority, self._flushed() as store:
            return brief_of(store, scope_names(scope), relevant, budget, self._clock())
