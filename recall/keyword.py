"""Scores memories by keyword: BM25 on their text, and matches in their tags and contexts."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ebbtide.projections.search.keys import as_label
from ebbtide.projections.table import Array
from ebbtide.recall.population import Population
from ebbtide.text.words import Term

_K1, _B = 1.2, 0.75
_GUESSED, _GUESSED_BESIDE_EXACT = 0.7, 0.15  # what a word is worth that a typo seems to stand for
_NOBODY = np.zeros(0, np.uint32), np.zeros(0, np.uint8)
# Each memory's two sums share one integer: BM25 in the high bits, so that it orders them, and coverage in
# the low ones. In a large scope the cost is in walking that array, and this keeps it to four bytes a memory.
_COVERAGE_BITS = 12
_COVERAGE_SCALE = 4000  # leaves room for each word's share to be rounded up
_SCORE_SCALE = (1 << 32 - _COVERAGE_BITS) - 1024
_LONG_POSTINGS, _PIECE = 10_000, 16_384

_Word = tuple[Array, Array, float, int]  # who holds it, how often, and its part in the score and the coverage


class Matches:
    """How the allowed memories match a query's words. The statistics are those of the whole population."""

    def __init__(self, population: Population, allowed: Array, terms: list[Term]) -> None:
        count = population.size
        found = [each for each in _looked_up(population, terms) if len(each.rows) or not each.is_optional]
        # No word is rarer than the rarest.
        holders = [max(len(each.rows) + len(each.guessed_rows), 1) for each in found]
        rarities = [math.log(1 + (count - held + 0.5) / (held + 0.5)) for held in holders]
        total, whole, words = sum(rarities), 0, list[_Word]()
        self.allowed = allowed
        self.labels: Array | None = None  # the coverage of each memory's tags and context
        for rarity, each in zip(rarities, found, strict=True):
            share = rarity / total
            whole += (step := math.ceil(share * _COVERAGE_SCALE))
            if len(each.rows):
                words.append((each.rows, each.counts, share, step))
            if len(each.guessed_rows):
                worth = _GUESSED_BESIDE_EXACT if len(each.rows) else _GUESSED
                words.append((each.guessed_rows, each.guessed_counts, share * worth, int(step * _GUESSED)))
            if len(each.labelled):
                self.labels = np.zeros(len(allowed), np.float32) if self.labels is None else self.labels
                self.labels[each.labelled] += share
        self._found, self._rarities = found, rarities
        self.sums, self._best = np.zeros(len(allowed), np.uint32), 1
        for batch in _batches(words):
            rows, earned = _scored(population, batch)
            np.add.at(self.sums, rows, earned if allowed is population.mask else earned * allowed.take(rows))
        if words:
            is_few = sum(holders) <= min(_LONG_POSTINGS, len(allowed) // 32)  # then the one batch has every match
            some = self.sums.take(rows) if is_few else self.sums
            self._best = max(some.item(some.argmax()) >> _COVERAGE_BITS, 1)
        self._whole = max(whole, 1)

    def bm25(self, rows: Array) -> Array:
        """As a share of the best."""
        return np.asarray((self.sums.take(rows) >> _COVERAGE_BITS).astype(np.float32) / self._best)

    def coverage(self, rows: Array) -> Array:
        """The share of the query's words that each text holds, weighted by their rarity."""
        return np.asarray((self.sums.take(rows) & (1 << _COVERAGE_BITS) - 1).astype(np.float32) / self._whole)

    def held(self, rows: Array) -> tuple[Array, Array]:
        """Each word's share of the query, and a row for each word of how far these memories hold it."""
        held, places = np.zeros((len(self._found), len(rows) + 1), np.float32), np.full(len(self.sums), -1, np.int32)
        places[rows] = np.arange(len(rows))
        for word, each in zip(held, self._found, strict=True):
            word[places.take(each.guessed_rows)] = _GUESSED
            word[places.take(each.rows)] = 1
        return np.array(self._rarities, np.float32) / (sum(self._rarities) or 1), held[:, :-1]


class _Holders(NamedTuple):
    """The memories that hold one term, those that hold only a guess at it, and those that have it in a label."""

    rows: Array
    counts: Array
    guessed_rows: Array
    guessed_counts: Array
    labelled: Array
    is_optional: bool


def _batches(words: list[_Word]) -> Iterator[list[_Word]]:
    """Rare words go together, to save calls. A common one goes in pieces that fit in the processor's cache."""
    if rare := [word for word in words if len(word[0]) <= _LONG_POSTINGS]:
        yield rare
    for rows, counts, share, step in words:
        for start in range(0, len(rows), _PIECE) if len(rows) > _LONG_POSTINGS else ():
            yield [(rows[start : start + _PIECE], counts[start : start + _PIECE], share, step)]


def _scored(population: Population, words: list[_Word]) -> tuple[Array, Array]:
    """The postings of these words end to end, and what each adds to its memory's sums."""
    rows, counts, shares, steps = zip(*words, strict=True)
    sizes = list(map(len, rows)) if len(words) > 1 else [1]  # one word's numbers need no repeating
    joined = np.concatenate(rows, dtype=np.intp)
    often = np.concatenate(counts, dtype=np.float32)
    damped = population.lengths.take(joined).astype(np.float32)
    damped *= _K1 * _B / population.mean_length
    damped += _K1 * (1 - _B)
    damped += often
    often *= np.array([share * _SCORE_SCALE for share in shares], np.float32).repeat(sizes)
    often /= damped
    sums = often.astype(np.int32).view(np.uint32)  # numpy converts to signed integers faster
    sums <<= _COVERAGE_BITS
    sums += np.array([step + (1 << _COVERAGE_BITS) for step in steps], np.uint32).repeat(sizes)
    return joined, sums


def _looked_up(population: Population, terms: list[Term]) -> Iterator[_Holders]:
    has_labels = population.index.labels.size > 0
    labels = [tuple(map(as_label, term.keys + term.guesses)) if has_labels else () for term in terms]
    keys = [key for term, more in zip(terms, labels, strict=True) for key in term.keys + term.guesses + more]
    postings = dict(zip(keys, population.postings(keys), strict=True))
    for term, more in zip(terms, labels, strict=True):
        rows, counts = _union(postings, term.keys)
        guessed, often = _union(postings, term.guesses)
        if len(guessed) and len(rows):
            guessed, often = (values[~np.isin(guessed, rows)] for values in (guessed, often))
        yield _Holders(rows, counts, guessed, often, _union(postings, more)[0], term.is_optional)


def _union(postings: dict[int, tuple[Array, Array]], keys: tuple[int, ...]) -> tuple[Array, Array]:
    """A memory that holds several of the keys counts as for the first."""
    if len(keys) < 2:
        return postings[keys[0]] if keys else _NOBODY
    if len(held := [postings[key] for key in keys if len(postings[key][0])]) < 2:
        return held[0] if held else _NOBODY
    rows, counts = map(np.concatenate, zip(*held, strict=True))
    rows, firsts = np.unique(rows, return_index=True)
    return rows, counts[firsts]
