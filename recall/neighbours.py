"""Which memories of a scope are close to a given one, by meaning or by words."""

import math
from collections.abc import Callable

import numpy as np

from ebbtide.projections.search.index import Index
from ebbtide.projections.search.planes import bitmap
from ebbtide.projections.search.vectors import Windows
from ebbtide.projections.state import CURRENT, State
from ebbtide.projections.table import Array
from ebbtide.text.words import word_keys

NEIGHBOURS = 8
WORDS_APART = 4  # the most for near-identical texts: a date or an address is one value, and several words

_KEPT = NEIGHBOURS + 1
_NONE = -2  # in place of a cosine
_EXACT_POOL = 8_192
_FEW_QUERIES = 256
_SHORTLIST = 96
_PROBES = 4
_PRIME = 2_654_435_761
_BLOCK_CELLS = 1 << 18
_MOST_UNRANKED = 1 << 16
_RARE_WORDS = 4
_POSTINGS_READ = 256


def by_signs(windows: Windows, pool: Array, vector: Array, count: int) -> Array:
    """Up to `count` windows of a pool: those whose signs are most like the vector's."""
    if len(pool) > _EXACT_POOL:
        eligible = bitmap(pool, int(pool.max()) + 1)  # and not the table's size, which may grow meanwhile
        pool = windows.votes(vector).leaders(eligible, max(20 * count, len(pool) // 100))
    if len(pool) <= count:
        return pool
    distances = windows.distances(vector, pool)
    return np.asarray(pool[np.lexsort((windows["memory"].take(pool), distances))[:count]])


class _Closest:
    """Keeps the closest pairs that comparisons find. They are ranked as they come, as all would fill gigabytes."""

    def __init__(self, windows: Windows, pool: Array, queries: Array, least: float, pause: Callable[[], None]) -> None:
        self._windows, self._pool, self._queries, self._least, self._pause = windows, pool, queries, least, pause
        self._places = np.zeros((len(queries), _KEPT), np.int32)
        self._cosines = np.full((len(queries), _KEPT), _NONE, np.float32)
        self._found: list[tuple[Array, Array, Array]] = []
        self._unranked = 0

    def compare(self, asking: Array, members: Array) -> None:
        """Both are places in the pool."""
        for first in range(0, len(members), _EXACT_POOL):
            part = members[first : first + _EXACT_POOL]
            vectors, step = self._windows.floats(self._pool[part]), max(_BLOCK_CELLS // len(part), 1)
            for start in range(0, len(asking), step):
                self._pause()
                block = asking[start : start + step]
                cosines = self._windows.floats(self._pool[block]) @ vectors.T
                close = np.flatnonzero(cosines >= self._least)
                if len(close) > 2 * _KEPT * len(block):
                    best = np.argpartition(cosines, -_KEPT, axis=1)[:, -_KEPT:]
                    close = (best + len(part) * np.arange(len(block))[:, None]).ravel()
                self._found.append((block[close // len(part)], part[close % len(part)], cosines.ravel()[close]))
                self._unranked += len(close)
                if self._unranked > _MOST_UNRANKED:
                    self.ranked()

    def ranked(self) -> tuple[Array, Array]:
        if self._found:
            asking, others, values = map(np.concatenate, zip(*self._found, strict=True))
            self._found, self._unranked, asking = [], 0, self._queries.searchsorted(asking)
            touched = np.unique(asking)
            held, ranks = np.nonzero(self._cosines[touched] > _NONE)
            earlier = touched[held], ranks
            asking = np.concatenate((earlier[0], asking))
            others = np.concatenate((self._places[earlier], others))
            values = np.concatenate((self._cosines[earlier], values))
            order = np.argsort(asking - values.astype(np.float64) / 4, kind="stable")  # by query, then closeness
            asking = asking[order]
            rank = np.arange(len(asking)) - asking.searchsorted(asking)
            cells, order = (asking[rank < _KEPT], rank[rank < _KEPT]), order[rank < _KEPT]
            self._places[cells], self._cosines[cells] = others[order], values[order]
        return self._places, self._cosines


def nearest(
    windows: Windows, pool: Array, queries: Array, least: float, pause: Callable[[], None]
) -> tuple[Array, Array]:
    """For ascending places in a pool of windows: the closest places, each itself included, and their cosines.

    Exact for a small pool. In a large one, a few queries each scan the sign bits; many are compared only
    within the cells around sampled pivots. `pause` is called between small pieces of work.
    """
    queries = queries.astype(np.int32)
    closest, everyone = _Closest(windows, pool, queries, least, pause), np.arange(len(pool), dtype=np.int32)
    if len(pool) <= _EXACT_POOL:
        closest.compare(queries, everyone)
    elif len(queries) <= _FEW_QUERIES:
        place_of = np.full(windows.size, -1, np.int32)
        place_of[pool] = everyone
        for i, vector in enumerate(windows.floats(pool[queries])):
            closest.compare(queries[i : i + 1], np.sort(place_of[by_signs(windows, pool, vector, _SHORTLIST)]))
    else:
        # Scattered, since in data that repeats itself an even stride can pick the same few again and again.
        pivots = windows.floats(pool[np.sort(np.arange(int(2 * np.sqrt(len(pool)))) * _PRIME % len(pool))])
        cells = _closest_pivots(windows, pool, pivots, pause)
        homes, probes = _by_cell(everyone, cells[:, :1], len(pivots)), _by_cell(queries, cells[queries], len(pivots))
        for members, asking in zip(homes, probes, strict=True):
            closest.compare(asking, members)
    return closest.ranked()


def _closest_pivots(windows: Windows, pool: Array, pivots: Array, pause: Callable[[], None]) -> Array:
    chosen = np.empty((len(pool), _PROBES), np.int32)
    step = max(_BLOCK_CELLS // len(pivots), 1)
    for start in range(0, len(pool), step):
        pause()
        cosines = windows.floats(pool[start : start + step]) @ pivots.T
        for rank in range(_PROBES):
            chosen[start : start + step, rank] = best = cosines.argmax(axis=1)
            cosines[np.arange(len(best)), best] = -2
    return chosen


def _by_cell(places: Array, cells: Array, count: int) -> list[Array]:
    flat = cells.ravel()
    ends = np.cumsum(np.bincount(flat, minlength=count))
    return np.split(places[np.argsort(flat, kind="stable") // cells.shape[1]], ends[:-1])


def current_others(state: State, rows: Array, row: int) -> Array:
    rows = rows[rows != row]
    return np.asarray(rows[state.memories["status"].take(rows) == CURRENT])


def same_words(state: State, index: Index, row: int) -> Array:
    """Current memories with exactly the same meaningful words: every restatement is among them."""
    ((rows, _),) = index.find(state.memories.scope[row], [index.documents.bag[row]])
    return current_others(state, rows, row) if len(rows) > 1 else rows[:0]


def sharing_words(state: State, index: Index, row: int, text: str, least: float, apart: int = 128) -> list[int]:
    """Current memories that seem to share at least that part of their words with this one, closest first.

    Neither may have more than `apart` words of its own.
    A near-identical text lacks at most a few of the words, so it holds one of the rarest.
    """
    postings = [rows for rows, _ in index.find(state.memories.scope[row], word_keys(text)) if len(rows) > 1]
    if not postings:
        return []
    postings.sort(key=len)
    rows = np.concatenate([rows[-_POSTINGS_READ:] for rows in postings[:_RARE_WORDS]])
    documents = index.documents
    low, high = documents["sketch_low"].take(rows), documents["sketch_high"].take(rows)
    own_low, own_high = documents.sketch_low[row], documents.sketch_high[row]
    count, own = np.bitwise_count, own_low.bit_count() + own_high.bit_count()
    shared = count(low & own_low) + count(high & own_high)
    close = np.flatnonzero((shared >= max(own - apart, math.ceil(least * own / 2))) & (rows != row))
    if not len(close):
        return []
    rows, shared, theirs = rows[close], shared[close], count(low[close]) + count(high[close])
    overlap = 2.0 * shared / (theirs + (own + 1e-9))
    close = np.flatnonzero((overlap >= least) & (theirs - shared <= apart))
    # Among equals, those saved nearest in time come first.
    ranked = sorted(
        (-share, abs(other - row), other)
        for share, other in set(zip(overlap[close].tolist(), rows[close].tolist(), strict=True))
        if state.memories.status[other] == CURRENT
    )
    return [other for _, _, other in ranked[:NEIGHBOURS]]


def words_apart(index: Index, row: int, other: int) -> int:
    """At least this many meaningful words of one of the two are not in the other."""
    low, high = index.documents.sketch_low, index.documents.sketch_high
    a, b = low[row] << 64 | high[row], low[other] << 64 | high[other]
    return max((a & ~b).bit_count(), (b & ~a).bit_count())


def all_words_apart(index: Index, rows: Array, others: Array) -> Array:
    """`words_apart` for many pairs."""
    ours, theirs = np.zeros((2, len(rows)), np.uint8)
    for sketch in (index.documents["sketch_low"], index.documents["sketch_high"]):
        a, b = sketch.take(rows), sketch.take(others)
        ours, theirs = ours + np.bitwise_count(a & ~b), theirs + np.bitwise_count(b & ~a)
    return np.asarray(np.maximum(ours, theirs))


def word_overlap(first: str, second: str) -> float:
    """The Dice coefficient of two texts' meaningful words. It stands in for a cosine where there is none."""
    a, b = set(word_keys(first)), set(word_keys(second))
    return 2 * len(a & b) / (len(a) + len(b))
