"""Scores memories by keyword: BM25 on their text, and matches in their tags and contexts."""

import math

import numpy as np

from ebbtide.projections.search.keys import as_label
from ebbtide.projections.table import Array
from ebbtide.recall.population import Population

_K1, _B = 1.2, 0.75
# Each memory's two sums share one integer: BM25 in the high bits, so that it orders them, and coverage in
# the low ones. In a large scope the cost is in walking that array, and this keeps it to four bytes a memory.
_COVERAGE_BITS = 12
_COVERAGE_SCALE = 4000  # leaves room for each word's share to be rounded up
_SCORE_SCALE = (1 << 32 - _COVERAGE_BITS) - 1024


class Matches:
    """How the allowed memories match a query's words. The statistics are those of the whole population."""

    def __init__(self, population: Population, allowed: Array, words: list[int]) -> None:
        count, lengths = len(population.rows), population.index.documents["length"]
        postings = _postings(population, words + [as_label(word) for word in words])
        holders = (max(len(rows), 1) for rows, _ in postings[: len(words)])  # no word is rarer than the rarest
        rarities = [math.log(1 + (count - held + 0.5) / (held + 0.5)) for held in holders]
        shares = [rarity / sum(rarities) for rarity in rarities]
        steps = [math.ceil(share * _COVERAGE_SCALE) for share in shares]

        self.allowed = allowed
        self.sums = np.zeros(len(allowed), np.uint32)
        self.labels: Array | None = None  # the coverage of each memory's tags and context
        for share, step, (rows, counts), (labelled, _) in zip(
            shares, steps, postings, postings[len(words) :], strict=False
        ):
            if len(rows):
                often = counts.astype(np.float32)
                damping = lengths.take(rows).astype(np.float32) * (_K1 * _B / population.mean_length) + _K1 * (1 - _B)
                score = (often * (share * _SCORE_SCALE) / (often + damping)).astype(np.uint32)
                np.add.at(self.sums, rows, (score << _COVERAGE_BITS) + (step + (1 << _COVERAGE_BITS)))
            if len(labelled):
                self.labels = np.zeros(len(allowed), np.float32) if self.labels is None else self.labels
                self.labels[labelled] += share
        if allowed is not population.mask:
            self.sums *= allowed
        self._best = max(int(self.sums.max()) >> _COVERAGE_BITS, 1)
        self._whole = max(sum(steps), 1)

    def bm25(self, rows: Array) -> Array:
        """As a share of the best."""
        return np.asarray((self.sums.take(rows) >> _COVERAGE_BITS).astype(np.float32) / self._best)

    def coverage(self, rows: Array) -> Array:
        """The share of the query's words that each text holds, weighted by their rarity."""
        return np.asarray((self.sums.take(rows) & (1 << _COVERAGE_BITS) - 1).astype(np.float32) / self._whole)


def _postings(population: Population, keys: list[int]) -> list[tuple[Array, Array]]:
    """Those of current memories only."""
    size, index, found = len(population.mask), population.index, []
    for parts in zip(*(index.find(scope, keys) for scope in population.scopes), strict=True):
        rows, counts = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        rows = rows.astype(np.intp)
        if len(rows) and len(population.rows) < index.documents.size:
            current = population.mask.take(rows, mode="clip")
            if size < index.documents.size:
                current &= rows < size
            if not current.all():
                rows, counts = rows[current], counts[current]
        found.append((rows, counts))
    return found
