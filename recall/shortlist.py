"""Picks the memories that could rank high, so that only those are scored in full. In a small scope, all are.

The choice depends on the memories alone, and never on how the index is laid out. So a rebuilt store makes the same.
"""

from collections.abc import Iterator

import numpy as np

from ebbtide.events.lazy import lazy
from ebbtide.projections.search.planes import Votes, bitmap
from ebbtide.projections.table import Array
from ebbtide.recall.keyword import Matches
from ebbtide.recall.population import Population
from ebbtide.recall.selection import best, largest

_EXACT = 1500  # up to this many windows, or memories without any, all are scored in full
_BY_WORDS = 1000  # this and the next are for 100,000 memories. They go with the square root of the number.
_BY_VOTES = 1500
_BY_SIGNS = 120
_BY_BOTH = 200
_BY_LABELS = 200
_BY_WORDS_ALONE = 1000
_GATHER_BELOW = 0.25  # of all rows: past this, going through them all is quicker than picking some out
_VOTE_FROM, _VOTE_FROM_SHARE = 4000, 0.03  # windows, and of all rows: fewer are quicker to pick out than to vote on
_CENTRE = 0.5  # this much of the mean vector is taken off the query, since what all share tells none apart


class Shortlist:
    def __init__(self, population: Population, matches: Matches, vector: Array | None) -> None:
        self._population = population
        self._table = population.index.windows
        self._matches = matches
        self._vector = vector if population.window_count else None

    def among(self, allowed: Array) -> Iterator[Array]:
        """The best by sign bits, and the best by those and by words together."""
        people, matches = self._population, self._matches
        count = people.size if allowed is people.mask else int(np.count_nonzero(allowed))
        rows = None
        if count <= _EXACT or count < _GATHER_BELOW * len(allowed):
            rows = people.rows if allowed is people.mask else allowed.nonzero()[0]
            if count <= _EXACT and len(people.index.windows_of(rows)) <= _EXACT:
                yield rows
                return
        if matches.labels is not None:
            yield largest(matches.labels * allowed, _BY_LABELS)
        scale = max((count / 100_000) ** 0.5, 0.5)
        by_words = _BY_WORDS_ALONE if self._vector is None else int(_BY_WORDS * scale)
        if rows is None:
            worded = largest(matches.sums if allowed is matches.allowed else matches.sums * allowed, by_words)
        else:
            worded = rows.take(largest(matches.sums.take(rows), by_words))
        if self._vector is None:
            yield worded
            return
        if len(people.unembedded):
            yield worded[people.index.documents["windows"].take(worded) == 0]
        near = self._near(allowed, count, int(_BY_VOTES * scale))
        if not len(near):
            return
        windows = np.concatenate((near, people.index.windows_of(worded), people.sampled_windows[::8]), dtype=np.intp)
        distances = self._table.distances(self._centred, windows)
        sampled = -len(people.sampled_windows[::8])
        typical, distances = int(distances[sampled:].sum()) / -sampled, distances[:sampled]
        owners = self._table["memory"].take(windows[:sampled]).astype(np.intp)
        yield best(~distances[: len(near)], owners[: len(near)], _BY_SIGNS)

        reach = max(typical - int(distances.min()), 1.0)
        promise = matches.bm25(owners) * np.float32(16 * reach) - (distances << 4)
        yield best(promise.astype(np.int32), owners, _BY_BOTH)

    @lazy
    def _centred(self) -> Array:
        assert self._vector is not None
        return np.asarray(self._vector - _CENTRE * self._population.mean_vector)

    @lazy
    def _votes(self) -> Votes:
        return self._table.votes(self._centred)

    def _near(self, allowed: Array, count: int, wanted: int) -> Array:
        """At least `wanted` of the allowed windows, or all, with those that are closest among them."""
        people = self._population
        few = max(_VOTE_FROM, _VOTE_FROM_SHARE * len(allowed))
        if allowed is people.mask:
            return people.windows if people.window_count <= few else self._votes.leaders(people.window_bits, wanted)
        if count > few and count >= _GATHER_BELOW * people.size:  # sifting the closest beats picking out the rest
            near = self._votes.leaders(people.window_bits, wanted * people.size // count)
            near = near[allowed.take(self._table["memory"].take(near))]
            if len(near) * 4 >= wanted * 3:
                return near
        windows = people.index.windows_of(allowed.nonzero()[0])
        return windows if len(windows) <= few else self._votes.leaders(bitmap(windows, self._table.size), wanted)
