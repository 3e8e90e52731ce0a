"""Scores memories by keyword: BM25 on their text, and matches in their tags and contexts."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ebbtide.projections.search.keys import as_label
from ebbtide.projections.table import Array
from ebbtide.recall.population import Population
from ebbtide.text.words import Term

_K1, _B = 1.2, 0.75
_GUESSED, _GUESSED_BESIDE_EXACT = 0.7, 0.15  # what a word is worth that a typo seems to stand for
_NOBODY = np.zeros(0, np.intp), np.zeros(0, np.uint8)
# Each memory's two sums share one integer: BM25 in the high bits, so that it orders them, and coverage in
# the low ones. In a large scope the cost is in walking that array, and this keeps it to four bytes a memory.
_COVERAGE_BITS = 12
_COVERAGE_SCALE = 4000  # leaves room for each word's share to be rounded up
_SCORE_SCALE = (1 << 32 - _COVERAGE_BITS) - 1024


class Matches:
    """How the allowed memories match a query's words. The statistics are those of the whole population."""

    def __init__(self, population: Population, allowed: Array, terms: list[Term]) -> None:
        count, lengths = population.size, population.index.documents["length"]
        found = [each for each in _looked_up(population, terms) if len(each.rows) or not each.is_optional]
        # No word is rarer than the rarest.
        holders = (max(len(each.rows) + len(each.guessed_rows), 1) for each in found)
        rarities = [math.log(1 + (count - held + 0.5) / (held + 0.5)) for held in holders]
        shares = [rarity / sum(rarities) for rarity in rarities]
        steps = [math.ceil(share * _COVERAGE_SCALE) for share in shares]

        def add(rows: Array, counts: Array, share: float, step: int) -> None:
            if len(rows):
                often = counts.astype(np.float32)
                damping = lengths.take(rows).astype(np.float32) * (_K1 * _B / population.mean_length) + _K1 * (1 - _B)
                score = (often * (share * _SCORE_SCALE) / (often + damping)).astype(np.uint32)
                np.add.at(self.sums, rows, (score << _COVERAGE_BITS) + (step + (1 << _COVERAGE_BITS)))

        self.allowed = allowed
        self.sums = np.zeros(len(allowed), np.uint32)
        self.labels: Array | None = None  # the coverage of each memory's tags and context
        for share, step, each in zip(shares, steps, found, strict=True):
            add(each.rows, each.counts, share, step)
            worth = _GUESSED_BESIDE_EXACT if len(each.rows) else _GUESSED
            add(each.guessed_rows, each.guessed_counts, share * worth, int(step * _GUESSED))
            if len(each.labelled):
                self.labels = np.zeros(len(allowed), np.float32) if self.labels is None else self.labels
                self.labels[each.labelled] += share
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


class _Holders(NamedTuple):
    """The memories that hold one term, those that hold only a guess at it, and those that have it in a label."""

    rows: Array
    counts: Array
    guessed_rows: Array
    guessed_counts: Array
    labelled: Array
    is_optional: bool


def _looked_up(population: Population, terms: list[Term]) -> Iterator[_Holders]:
    groups = [
        keys for term in terms for keys in (term.keys, term.guesses, tuple(map(as_label, term.keys + term.guesses)))
    ]
    postings = iter(population.postings([key for keys in groups for key in keys]))
    joined = (_union(list(islice(postings, len(keys)))) for keys in groups)
    for term, (rows, counts), (guessed, often), (labelled, _) in zip(terms, joined, joined, joined, strict=True):
        if len(guessed) and len(rows):
            guessed, often = (values[~np.isin(guessed, rows)] for values in (guessed, often))
        yield _Holders(rows, counts, guessed, often, labelled, term.is_optional)


def _union(postings: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """A memory that is in several counts as in the first."""
    postings = [each for each in postings if len(each[0])]
    if len(postings) < 2:
        return postings[0] if postings else _NOBODY
    rows, counts = map(np.concatenate, zip(*postings, strict=True))
    rows, firsts = np.unique(rows, return_index=True)
    return rows, counts[firsts]
