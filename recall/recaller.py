"""Runs one recall. The store's lock is released while a model reads the query."""

from itertools import islice

import numpy as np

from ebbtide.events.errors import ModelError
from ebbtide.projections.table import Array
from ebbtide.recall.calibration import calibration_of
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.recall.filters import Filters, scope_numbers, unexpired
from ebbtide.recall.ordering import browsed, with_conflicts, with_versions
from ebbtide.recall.passages import passage, surroundings
from ebbtide.recall.population import Population, Populations
from ebbtide.recall.query import Query, analysed
from ebbtide.recall.ranking import Ranking
from ebbtide.recall.records import Record, record_fields
from ebbtide.recall.reranking import Reranker, opinions, reranked, texts_to_read
from ebbtide.store.store import Store

_EMBEDDED_QUERY_CHARACTERS = 2000
_WEAK_BELOW = 0.4
_TRY_MULTILINGUAL = (
    "Most of these memories are not in English, so they were searched mainly by keyword. To search them by meaning, "
    "run `ebbtide reembed --embedder multilingual`."
)


class Hit(Record, frozen=True, kw_only=True):
    """A recalled memory. `why` gives each signal's share of the score; the shares add up to 1."""

    score: float
    why: dict[str, float]
    passage: str = ""  # the part of the text that matched; all of a short one
    surroundings: str | None = None  # a line of a note among its neighbours, unless an earlier hit shows it so


class Hits(list[Hit]):
    """A list of hits, best first.

    `mode` is "hybrid", "keyword" or, without a query, "browse". `notice` says why meaning was not used,
    or not for every memory. `confidence` is about how often a first hit that matches this well answers the query.
    """

    mode = "hybrid"
    notice: str | None = None
    confidence: float = 0.0

    @property
    def weak(self) -> bool:
        """Whether the store probably does not hold the answer, so that the hits are only the nearest things to it."""
        return self.confidence < _WEAK_BELOW


class Recaller:
    def __init__(self, store: Store, model: GuardedEmbedder) -> None:
        self._store = store
        self._model = model
        self._populations = Populations()

    def _population(self, names: tuple[str, ...]) -> Population:
        state = self._store.state
        return self._populations.of(state, self._store.index(), scope_numbers(state, names))

    def recall(
        self,
        text: str,
        names: tuple[str, ...],
        filters: Filters,
        limit: int,
        now: int,
        *,
        exact: bool,
        reranker: Reranker | None = None,
    ) -> tuple[Hits, tuple[int, ...]]:
        hits, query, vector = Hits(), None, None
        hits.mode = "browse" if not text else "hybrid" if self._model.exists else "keyword"
        with self._store as store:
            people, position = self._population(names), store.state.position
            if not people.size:
                return hits, ()
            if text:
                waiting, is_foreign = len(people.unembedded), people.is_foreign
                is_at_hand = waiting < people.size and self._model.is_at_hand(store.state.meta)
                query = analysed(text, people, now, self._model.is_a_word if is_at_hand else None)
        if query:
            query, vector = self._embedded(query, hits, waiting, people.size, is_foreign)

        def allowed_now(store: Store) -> Array | None:
            """The store may have changed while a model ran."""
            nonlocal people, vector
            state = store.state
            if state is not people.state or state.position != position:
                people = self._population(names)
            if vector is not None and state.meta.embedder_position > position:
                vector = None
            allowed = unexpired(state, filters.narrow(people.mask, state, store.index, people.scopes), now)
            return allowed if (people.size if allowed is people.mask else allowed.any()) else None

        judged = dict[int, float]()
        if query and reranker:
            with self._store as store:
                if (allowed := allowed_now(store)) is None:
                    return hits, ()
                texts = texts_to_read(
                    store, Ranking(people, allowed, query, vector, now).hits(exact=exact), query, vector
                )
            try:
                judged = opinions(reranker, text, query, texts)
            except ModelError as error:
                hits.notice = f"{hits.notice or ''} The hits are not reranked: {error}.".lstrip()
        with self._store as store:
            if (allowed := allowed_now(store)) is None:
                return hits, ()
            state = store.state
            if query:
                ranking = Ranking(people, allowed, query, vector, now)
                ranked = reranked(ranking.hits(exact=exact), judged) if judged else ranking.hits(exact=exact)
                ranked = with_conflicts(state, allowed, ranked, ranking.is_named)
                ranked = with_versions(
                    state, allowed, ranked, now, question=text, keeps_its_place=ranking.keeps_its_place
                )
            else:
                ranked = with_conflicts(state, allowed, browsed(state, np.flatnonzero(allowed), now, limit))
                ranked = with_versions(state, allowed, ranked, now)
            best, shown = dict[int, Hit](), set[int]()
            # A view of the past still indexes what was erased after it was taken, so it may take several turns.
            while some := list(islice(ranked, limit - len(best))):
                for (row, score, why), content in zip(some, store.contents([each.row for each in some]), strict=True):
                    if content:
                        around = surroundings(store, row, content, allowed, shown) if query else None
                        best[row] = Hit(
                            **record_fields(store, row, now, content),
                            score=score,
                            why=why,
                            passage=passage(store, row, content.text, query.terms if query else [], vector),
                            surroundings=around,
                        )
        hits.extend(best.values())
        hits.confidence = round(ranking.confidence if query else 1.0, 3) * bool(best)
        return hits, tuple(best)

    def _embedded(
        self, query: Query, hits: Hits, waiting: int, total: int, is_foreign: bool
    ) -> tuple[Query, Array | None]:
        model = self._model
        try:
            if waiting == total and model.exists:
                raise ModelError(model.backoff.problem or f"nothing here is embedded yet ({total:,} waiting)")
            model.require_match(self._store.state.meta)
            query = query.respelled(model.is_a_word) if model.is_a_word else query
            vector = model.query(query.about[:_EMBEDDED_QUERY_CHARACTERS], self._store.state.meta)
        except ModelError as error:
            hits.mode, hits.notice = "keyword", f"Recall is by keyword only: {error}."
            if waiting < total:
                model.warn(error)
            return query, None
        if waiting:
            hits.notice = f"{waiting:,} of {total:,} memories are not embedded yet, and were searched by keyword."
        elif query.language and is_foreign and calibration_of(self._store.state.meta.embedder).reads_only_english:
            hits.notice = _TRY_MULTILINGUAL
        return query, vector
