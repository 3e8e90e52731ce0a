"""Similar past decisions: from the replica if it answers, else by local vectors, else by keyword."""

from contextlib import suppress
from itertools import islice

import numpy as np
from msgspec.structs import asdict

from ebbtide.actors.runtime.system import Runtime
from ebbtide.commands.debating import RecordProblemVectors
from ebbtide.events.errors import EbbtideError, ModelError, NotFoundError, StoreError
from ebbtide.projections.debates import held_in
from ebbtide.projections.ids import row_of
from ebbtide.projections.search.index import DEBATES, vector_positions
from ebbtide.projections.search.vectors import quantised
from ebbtide.projections.state import Owner
from ebbtide.projections.table import Array
from ebbtide.recall.debates.precedents import Searching
from ebbtide.recall.debates.records import Debate, debate_of
from ebbtide.recall.keyword import Matches
from ebbtide.recall.meaning import closeness
from ebbtide.recall.population import Population
from ebbtide.store.backoff import Backoff
from ebbtide.store.store import Store
from ebbtide.text.windows import windows
from ebbtide.text.words import terms_of

_BATCH = 64


class Precedent(Debate, frozen=True, kw_only=True):
    score: float  # the cosine of the two problems' vectors, or by keyword from 0 to 1


class Precedents(list[Precedent]):
    """Best first. `answered_by` is "vector_search" or "exact" on the replica, "local" or "keyword" here."""

    answered_by = "local"
    notice: str | None = None  # why a better way did not answer


class Search:
    """Problems are in the store's one index, and are scored by the same code as memories."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._backoff = Backoff(first_seconds=0.25)

    def embed_soon(self, debate: str) -> None:
        """Record a debate's vector if the model is at hand. Otherwise the next search does."""
        runtime, model = self._runtime, self._runtime.model
        if not model.ready or not self._backoff.ready:
            return
        try:
            with runtime.store as store:
                row = row_of(store.state, debate, Owner.DEBATE)
            self._embed_missing(np.array([row]))
            self._backoff.succeeded()
        except ModelError as error:
            self._backoff.failed(str(error))
        except StoreError:
            return  # the debate itself is durable, and its caller must learn its id

    def similar(self, problem: str, scope: str, limit: int) -> Precedents:
        runtime, found = self._runtime, Precedents()
        with runtime.store as store:
            state = store.state
            rows = state.debates["owner"][held_in(state, scope) & (state.debates["decided"] > 0)].astype(np.int64)
        try:
            if not runtime.model.ready:
                runtime.model.query("ready", state.meta)
            runtime.model.require_match(state.meta)
            scores = self._by_meaning(self._vectors([problem])[0], scope, rows, limit, found)
        except ModelError as error:
            found.answered_by, found.notice = "keyword", str(error)
            with runtime.store as store:
                people = _population(store, scope, rows)
                matches = Matches(people, people.mask, terms_of(problem, people.languages))
                shares = zip(rows.tolist(), (matches.bm25(rows) * matches.coverage(rows)).tolist(), strict=True)
            scores = {row: share for row, share in shares if share}
        with runtime.store as store:
            best = sorted(scores, key=lambda row: (-scores[row], -row))
            precedents = (Precedent(**asdict(debate_of(store, row)), score=min(scores[row], 1.0)) for row in best)
            found.extend(islice((each for each in precedents if each.status != "erased"), limit))
        return found

    def _vectors(self, problems: list[str]) -> Array:
        """Unit vectors. A long problem gets the mean of its windows, so that its end counts too."""
        pieces = [windows(problem) for problem in problems]
        vectors = self._runtime.model.embed([piece for some in pieces for piece in some])
        sums = np.add.reduceat(vectors, np.cumsum([0, *map(len, pieces[:-1])]))
        unit: Array = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-30)
        return unit

    def _embed_missing(self, rows: Array) -> dict[int, Array]:
        """Embed those of these debates that have no vector, and give the new vectors."""
        runtime, made = self._runtime, dict[int, Array]()
        with runtime.store as store:
            missing = rows[vector_positions(store.state, rows) == 0].tolist()
            problems = [(row, content.text) for row in missing if (content := store.problem(row))]
        for start in range(0, len(problems), _BATCH):
            runtime.model.require_match(store.state.meta)
            batch, embedder = dict(problems[start : start + _BATCH]), runtime.model.embedder()
            vectors = self._vectors(list(batch.values()))
            stored = {row: record.tobytes() for row, record in zip(batch, quantised(vectors), strict=True)}
            with suppress(StoreError):  # a read-only store, or a full disk, still searches
                runtime.submit(RecordProblemVectors(embedder.name, int(embedder.dimensions), stored))
            made.update(zip(batch, vectors, strict=True))
        return made

    def _by_meaning(self, vector: Array, scope: str, rows: Array, limit: int, found: Precedents) -> dict[int, float]:
        runtime = self._runtime
        scores = {row: float(made @ vector) for row, made in self._embed_missing(rows).items()}
        for server in (f.follower for f in runtime.follower_threads if limit and isinstance(f.follower, Searching)):
            try:
                nearest = server.nearest(scope, runtime.model.embedder().name, vector, limit)
            except EbbtideError as error:
                found.notice = str(error)
                continue
            with runtime.store as store:
                state, wanted = store.state, set(rows.tolist())
                if state.meta.last_erase > nearest.position:
                    found.notice = "the replica has yet to learn of an erase"
                    continue
                for id, similarity in nearest.similarities.items():
                    with suppress(NotFoundError):
                        if (row := row_of(state, id, Owner.DEBATE)) in wanted:
                            scores[row] = similarity
                # What has not been shipped yet is scored here.
                decided = state.debates["decided"][state.debates["owner"].searchsorted(rows)]
                rows = rows[np.maximum(decided, vector_positions(state, rows)) > nearest.position]
                found.answered_by = nearest.answered_by
        with runtime.store as store:
            runtime.model.require_match(store.state.meta)
            if len(rows := rows[store.index().documents["windows"][rows] > 0]):
                _, cosines = closeness(_population(store, scope, rows), rows, vector, centre=0, spread=0)
                scores.update(zip(rows.tolist(), cosines.tolist(), strict=True))
        return scores


def _population(store: Store, scope: str, rows: Array) -> Population:
    mask = np.zeros(store.state.memories.size, bool)
    mask[rows] = True
    return Population(store.state, store.index(), (DEBATES + max(store.state.scope_number(scope), 0),), mask)
