"""Similar past decisions: from the replica if it answers, else by local vectors, else by keyword."""

import math
from collections import Counter
from contextlib import suppress

import numpy as np
from msgspec.structs import asdict

from ebbtide.actors.runtime.system import Runtime
from ebbtide.commands.debating import RecordProblemVectors
from ebbtide.events.debates import Opening
from ebbtide.events.errors import EbbtideError, ModelError, NotFoundError, StoreError
from ebbtide.projections.debates import entry_of, held_in
from ebbtide.projections.ids import row_of
from ebbtide.projections.search.vectors import Windows, quantised, unpacked
from ebbtide.projections.state import Owner
from ebbtide.projections.table import Array
from ebbtide.recall.debates.directory import Directory
from ebbtide.recall.debates.precedents import Searching
from ebbtide.recall.debates.records import Debate, debate_of, sealed_at, stored_vector
from ebbtide.store.backoff import Backoff
from ebbtide.store.store import Store
from ebbtide.text.windows import windows
from ebbtide.text.words import word_keys

_BATCH = 64


class Precedent(Debate, frozen=True, kw_only=True):
    score: float  # the cosine of the two problems' vectors, or of their words


class Precedents(list[Precedent]):
    """Best first. `answered_by` is "vector_search" or "exact" on the replica, "local" or "keyword" here."""

    answered_by = "local"
    notice: str | None = None  # why a better way did not answer


class Search:
    def __init__(self, runtime: Runtime, directory: Directory) -> None:
        self._runtime = runtime
        self._directory = directory
        self._backoff = Backoff(first_seconds=0.25)

    def embed_soon(self, debate: str) -> None:
        """Record a debate's vector if the model is at hand. Otherwise the next search does."""
        runtime, model = self._runtime, self._runtime.model
        if not model.ready or not self._backoff.ready:
            return
        try:
            with runtime.store as store:
                entry, meta = entry_of(store.state, row_of(store.state, debate, Owner.DEBATE)), store.state.meta
                if store.state.debates.vector[entry] > meta.embedder_position:
                    return
            model.require_match(meta)
            self._embed([entry])
            self._backoff.succeeded()
        except ModelError as error:
            self._backoff.failed(str(error))
        except StoreError:
            return  # the debate itself is durable, and its caller must learn its id

    def similar(self, problem: str, scope: str, limit: int) -> Precedents:
        runtime, found = self._runtime, Precedents()
        with runtime.store as store:
            entries = np.flatnonzero(held_in(store.state, scope) & (store.state.debates["decided"] > 0))
            meta = store.state.meta
        try:
            if not runtime.model.ready:
                runtime.model.query("ready", meta)
            runtime.model.require_match(meta)
            scores = self._by_meaning(self._vectors([problem])[0], scope, entries, limit, found)
        except ModelError as error:
            found.answered_by, found.notice = "keyword", str(error)
            with runtime.store as store:
                scores = self._by_keyword(store, problem, scope, entries.tolist())
        with runtime.store as store:
            for entry in sorted(scores, key=lambda entry: (-scores[entry], -entry)):
                if len(found) == limit:
                    break
                debate = debate_of(store, store.state.debates.owner[entry])
                if debate.status != "erased":
                    found.append(Precedent(**asdict(debate), score=min(scores[entry], 1.0)))
        return found

    def _vectors(self, problems: list[str]) -> Array:
        """Unit vectors. A long problem gets the mean of its windows, so that its end counts too."""
        pieces = [windows(problem) for problem in problems]
        vectors = self._runtime.model.embed([piece for some in pieces for piece in some])
        sums = np.add.reduceat(vectors, np.cumsum([0, *map(len, pieces[:-1])]))
        unit: Array = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-30)
        return unit

    def _embed(self, entries: list[int]) -> dict[int, bytes]:
        runtime, made = self._runtime, dict[int, bytes]()
        for start in range(0, len(entries), _BATCH):
            with runtime.store as store:
                problems = {e: text for e in entries[start : start + _BATCH] if (text := _problem(store, e))}
            if problems:
                records = quantised(self._vectors(list(problems.values())))
                batch = {entry: record.tobytes() for entry, record in zip(problems, records, strict=True)}
                embedder = runtime.model.embedder()
                with suppress(StoreError):  # a read-only store, or a full disk, still searches
                    runtime.submit(RecordProblemVectors(embedder.name, int(embedder.dimensions), batch))
                made |= batch
        return made

    def _by_meaning(self, vector: Array, scope: str, entries: Array, limit: int, found: Precedents) -> dict[int, float]:
        runtime, scores = self._runtime, dict[int, float]()
        self._keep_vectors(scope, entries, len(vector), unrecorded_only=True)
        for server in (f.follower for f in runtime.follower_threads if limit and isinstance(f.follower, Searching)):
            try:
                nearest = server.nearest(scope, runtime.model.embedder().name, vector, limit)
            except EbbtideError as error:
                found.notice = str(error)
                continue
            with runtime.store as store:
                state, wanted = store.state, set(entries.tolist())
                if state.meta.last_erase > nearest.position:
                    found.notice = "the replica has yet to learn of an erase"
                    continue
                for id, similarity in nearest.similarities.items():
                    with suppress(NotFoundError):
                        if (entry := entry_of(state, row_of(state, id, Owner.DEBATE))) in wanted:
                            scores[entry] = similarity
                # What has not been shipped yet is scored here.
                changed = np.maximum(state.debates["decided"][entries], state.debates["vector"][entries])
                entries, found.answered_by = entries[changed > nearest.position], nearest.answered_by
        kept = self._keep_vectors(scope, entries, len(vector))
        with runtime.store:
            rows = np.flatnonzero(np.isin(kept["memory"], entries))
            dots, owners = kept.dots(rows, vector[None])[:, 0], kept["memory"][rows]
        best = np.lexsort((owners, dots))[::-1][:limit]
        return scores | dict(zip(owners[best].tolist(), dots[best].tolist(), strict=True))

    def _keep_vectors(self, scope: str, entries: Array, dimensions: int, *, unrecorded_only: bool = False) -> Windows:
        """The scope's vectors in memory, with these debates among them. Those that have none are embedded."""
        runtime = self._runtime
        with runtime.store as store:
            recorded = store.state.debates["vector"][entries] > store.state.meta.embedder_position
            unrecorded = np.setdiff1d(entries[~recorded], self._kept(store, scope, dimensions)["memory"])
        made = self._embed(unrecorded.tolist())
        with runtime.store as store:
            runtime.model.require_match(store.state.meta)
            kept = self._kept(store, scope, dimensions)
            wanted = np.setdiff1d(unrecorded if unrecorded_only else entries, kept["memory"]).tolist()
            if stored := {entry: raw for entry in wanted if (raw := made.get(entry) or stored_vector(store, entry))}:
                kept.append(np.array(list(stored)), unpacked(b"".join(stored.values()), dimensions))
            return kept

    def _kept(self, store: Store, scope: str, dimensions: int) -> Windows:
        lookups = self._directory.lookups(store, scope)
        if lookups.vectors is None:
            lookups.vectors = Windows(dimensions)
        return lookups.vectors

    def _by_keyword(self, store: Store, problem: str, scope: str, entries: list[int]) -> dict[int, float]:
        """The cosine of the two sets of words, each weighted by its rarity in the scope."""
        words, asked = self._directory.lookups(store, scope).words, frozenset(word_keys(problem))
        for entry in entries:
            if entry not in words:
                words[entry] = frozenset(word_keys(_problem(store, entry)))
        holders = Counter(word for entry in entries for word in words[entry])

        def mass(some: frozenset[int]) -> float:
            return math.fsum(math.log(1 + len(entries) / max(holders[word], 1)) ** 2 for word in some)

        own, shared = mass(asked), {entry: asked & words[entry] for entry in entries}
        return {entry: mass(both) / math.sqrt(own * mass(words[entry])) for entry, both in shared.items() if both}


def _problem(store: Store, entry: int) -> str:
    opening = sealed_at(store, store.state.debates.opened[entry], Opening)[1]
    return opening.problem if opening else ""
