"""Picks the memories that could rank high, so that only those are scored in full. In a small scope, all are."""

from collections.abc import Iterator

import numpy as np

from ebbtide.events.lazy import lazy
from ebbtide.projections.search.vectors import bits_in
from ebbtide.projections.table import Array
from ebbtide.recall.keyword import Matches
from ebbtide.recall.neighbours import smallest
from ebbtide.recall.population import Population

_EXACT = 1500  # up to this many windows, or memories without any, all are scored in full
_BY_WORDS = 2000  # this and the next are for a whole scope, and shrink with what a filter leaves of it
_BY_FIRST_SIGNS = 2000
_BY_SIGNS = 200
_BY_BOTH = 200
_GATHER_BELOW = 0.25  # of all rows or windows: past this, scanning them all is quicker than picking them out


def largest(values: Array, count: int) -> Array:
    """The places of about `count` of the largest positive values, ascending by place."""
    stride = max(count // 48, 1) | 1
    # Sorted rather than partitioned, which is slow on the long runs of zeros that these have.
    least = np.sort(values[::stride])[-max(count // stride, 1)] if len(values) > count else 0
    found = np.flatnonzero(values >= least if least > 0 else values > 0)
    if len(found) > count * 2:
        found = np.sort(found[np.argsort(-values[found].astype(np.float64), kind="stable")[:count]])
    return found


def distinct(*parts: Array) -> Array:
    rows = np.sort(np.concatenate(parts).astype(np.intp))
    return rows[np.concatenate(([True], rows[1:] != rows[:-1]))] if len(rows) else rows


class Shortlist:
    def __init__(self, population: Population, matches: Matches, vector: Array | None) -> None:
        self._population = population
        self._table = population.index.windows
        self._matches = matches
        probe = [] if vector is None else self._table.probe(vector)
        # Half the signs are scanned, and the other half are read only for the windows that those favour.
        first = min(len(probe), max(len(probe) // 2, 3))
        self._first, self._rest = probe[:first], probe[first:]
        self._whole_over_rough = bits_in(probe) / max(bits_in(self._first), 1)

    def among(self, allowed: Array) -> Iterator[Array]:
        """The best by words, the best by sign bits, and the best by the two together."""
        people, matches = self._population, self._matches
        count = people.size if allowed is people.mask else int(np.count_nonzero(allowed))
        if count <= _EXACT and len(people.index.windows_of(rows := np.flatnonzero(allowed))) <= _EXACT:
            yield rows
            return
        if matches.labels is not None:
            yield largest(matches.labels * allowed, _BY_BOTH)
        by_words = max(_BY_WORDS * count // people.size, 3 * _BY_BOTH)
        if count < _GATHER_BELOW * len(allowed):
            rows = people.rows if allowed is people.mask else np.flatnonzero(allowed)
            worded = rows[largest(matches.sums.take(rows), by_words)]
        else:
            worded = largest(matches.sums if allowed is matches.allowed else matches.sums * allowed, by_words)
        if not self._first:
            yield worded
            return
        if len(people.unembedded):
            yield worded[people.index.documents["windows"].take(worded) == 0]
        near, rough = self._near(allowed, count)
        if not len(near):
            return
        owners, distances = self._table["memory"], self._distances(near)
        yield owners.take(near[smallest(distances, _BY_SIGNS)])

        typical = float(rough[:: len(rough) // 256 + 1].mean()) * self._whole_over_rough
        reach = max(typical - float(distances.min()), 1.0)
        windows = people.index.windows_of(worded)
        promise = matches.bm25(owners.take(windows)) + (typical - self._distances(windows)) / reach + 1
        yield owners.take(windows[largest(promise, _BY_BOTH)])

    def _near(self, allowed: Array, count: int) -> tuple[Array, Array]:
        """The allowed windows that are closest by the first signs, and the distances that they were chosen from."""
        people, most = self._population, max(_BY_FIRST_SIGNS, count // 100)
        # Where the scope is all there is and most of it is allowed, sifting the closest beats picking out the rest.
        if people.window_count == self._table.size and count >= _GATHER_BELOW * people.size:
            near = smallest(self._all, most)
            if allowed is not people.mask:
                near = near[allowed.take(self._table["memory"].take(near))]
            if len(near) * 4 >= most * 3 * count / people.size:
                return near, self._all
        windows = people.windows if allowed is people.mask else people.index.windows_of(np.flatnonzero(allowed))
        rough = self._rough(windows)
        return windows[smallest(rough, max(most * count // people.size, 3 * _BY_SIGNS))], rough

    @lazy
    def _all(self) -> Array:
        return self._table.distances(self._first)

    def _rough(self, windows: Array) -> Array:
        if "_all" in vars(self) or len(windows) >= _GATHER_BELOW * self._table.size:
            return np.asarray(self._all.take(windows))
        return self._table.distances(self._first, windows)

    def _distances(self, windows: Array) -> Array:
        return np.add(self._rough(windows), self._table.distances(self._rest, windows), dtype=np.uint16)
