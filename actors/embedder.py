"""Gives vectors to the memories that have none. A failure leaves them for later; nothing is lost."""

import time

import numpy as np

from ebbtide.actors.runtime.worker import Pace, PassContext, PostponedError, Worker
from ebbtide.commands.embedding import EMBEDDER, Embedding, RecordVectors
from ebbtide.events.errors import ModelError
from ebbtide.projections.search.vectors import quantised
from ebbtide.projections.state import CURRENT
from ebbtide.projections.table import Array
from ebbtide.recall.calibration import calibration_of
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.store.store import INDEX_BATCH, Store, UnsealedCache
from ebbtide.text.windows import turn_windows, windows

_BATCH = 256
_BATCHES_A_COMMIT = 4
_COMMIT_SECONDS = 0.1
_READ_SLICE = 64
_FAILURES_IN_A_ROW = 12  # enough to halve a batch down to one bad text, and few for a model that is down


class EmbedderWorker(Worker):
    name = EMBEDDER
    pace = Pace(quiet_seconds=0.05, longest_seconds=10)
    is_indispensable = True

    def __init__(self, model: GuardedEmbedder) -> None:
        self._model = model

    def backlog(self, store: Store, now: int) -> Array:
        m = store.state.memories
        return np.flatnonzero((m["status"] == CURRENT) & (m["vector"] == 0) & self._model.exists)

    def run(self, context: PassContext) -> None:
        if context.in_background and not self._model.backoff.ready:
            raise PostponedError
        with context.store as store:
            rows, meta = self.backlog(store, 0), store.state.meta
            rows = rows[context.within_scope(rows)]
        if not len(rows):
            return
        try:
            self._model.require_match(meta)
            context.claim()
            self._embed_all(_Job(context, self._model), rows.tolist())
            self._model.backoff.succeeded()
        except ModelError as error:
            self._model.backoff.failed(str(error))
            self._model.warn(error)
            if context.in_background:
                raise PostponedError from None

    def _embed_all(self, job: "_Job", rows: list[int]) -> None:
        """A batch that fails is halved, so that one bad text does not hold back the others."""
        batches = [rows[start : start + _BATCH] for start in reversed(range(0, len(rows), _BATCH))]
        done, failures, skipped = 0, 0, None
        while batches and failures <= _FAILURES_IN_A_ROW:
            batch = batches.pop()
            try:
                job.embed(batch)
                done, failures = done + len(batch), 0
                job.context.progress("embed", done, len(rows))
            except ModelError as error:
                failures += 1
                if len(batch) > 1 and failures <= _FAILURES_IN_A_ROW:
                    batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                else:
                    skipped = error
        job.record()
        job.index(_BATCH * _BATCHES_A_COMMIT)
        if skipped:
            raise skipped


class _Job:
    """One pass. A quick model's batches share a commit, and a long pass indexes what it has unsealed as it goes."""

    def __init__(self, context: PassContext, model: GuardedEmbedder) -> None:
        self.context = context
        self._model = model
        self._unrecorded: list[list[Embedding]] = []
        self._recorded_at = time.monotonic()
        self._unsealed = UnsealedCache()

    def embed(self, rows: list[int]) -> None:
        if not (texts := self._windows(rows)):
            return
        records = quantised(self._model.embed([piece for _, _, pieces in texts for piece in pieces]))
        stored, size, end = records.tobytes(), records.itemsize, 0
        self._unrecorded.append(
            [Embedding(row, version, stored[end : (end := end + len(pieces) * size)]) for row, version, pieces in texts]
        )
        if len(self._unrecorded) >= _BATCHES_A_COMMIT or time.monotonic() > self._recorded_at + _COMMIT_SECONDS:
            self.record()

    def _windows(self, rows: list[int]) -> list[tuple[int, int, list[str]]]:
        """Each memory's row, the version of its text, and that text in pieces."""
        texts, is_local = [], calibration_of(self._model.embedder().name).is_local
        for start in range(0, len(rows), _READ_SLICE):
            self.context.pause()
            with self.context.store as store:
                some, m = rows[start : start + _READ_SLICE], store.state.memories
                for row, content in zip(some, store.contents(some), strict=True):
                    if content:
                        by_sentence = is_local and content.conversation
                        pieces = turn_windows(content.text, content.author) if by_sentence else windows(content.text)
                        texts.append((row, m.text[row], pieces))
                        self._unsealed.contents[row] = m.revised[row], content
        return texts

    def record(self) -> None:
        if not self._unrecorded:
            return
        self.context.pause()
        embedder, batches, self._unrecorded = self._model.embedder(), self._unrecorded, []
        self._unsealed.vectors |= self.context.submit(RecordVectors(embedder.name, int(embedder.dimensions), batches))
        self.index(INDEX_BATCH)
        self._recorded_at = time.monotonic()

    def index(self, least: int) -> None:
        """Index what has been unsealed, if that is as many memories."""
        if len(self._unsealed.contents) >= least:
            with self.context.store as store:
                store.index_rows(max(self._unsealed.contents) + 1, self._unsealed)
            self._unsealed = UnsealedCache()
