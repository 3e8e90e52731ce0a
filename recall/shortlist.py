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
_USUAL = 100_000  # the next four are for this many memories, and grow slowly with more
_BY_WORDS, _BY_VOTES = 250, 650  # these are narrowed down by their signs
_BY_SIGNS, _BY_BOTH = 90, 115  # and these are scored in full
_BY_LABELS, _BY_WORDS_ALONE = 200, 500
_GATHER_BELOW = 0.03  # of all rows: past this, going through them all is quicker than picking some out
_VOTE_FROM = 8000  # that share and this many more windows are quicker to pick out than to vote on
_SIFT_FROM = 0.125  # of the population: from here, sifting its leaders is quicker than a bitmap of what is allowed
_SAMPLED = 24  # every so many of the population's sample show what a usual distance is
_CENTRE = 0.5  # this much of the mean vector is taken off the query, since what all share tells none apart


class Shortlist:
    def __init__(self, population: Population, matches: Matches, vector: Array | None, times: int = 1) -> None:
        """It is that many `times` the usual length."""
        self._times = times
        self._population = population
        self._table = population.index.windows
        self._matches = matches
        self._vector = vector if population.window_count else None

    def among(self, allowed: Array) -> Iterator[Array]:
        """The best by labels, by meaning, and by meaning and words together. A row may come more than once."""
        people, matches = self._population, self._matches
        count = people.size if allowed is people.mask else int(np.count_nonzero(allowed))
        rows = None
        if count <= max(_EXACT, _GATHER_BELOW * len(allowed)):
            rows = people.rows if allowed is people.mask else allowed.nonzero()[0]
            if count <= _EXACT and (people.window_count <= _EXACT or len(people.index.windows_of(rows)) <= _EXACT):
                yield rows
                return
        if matches.labels is not None:
            yield largest(matches.labels * allowed, _BY_LABELS * self._times)
        growth = max((count / _USUAL) ** 0.5, 1)
        by_words = self._times * (_BY_WORDS_ALONE if self._vector is None else int(_BY_WORDS * growth))
        if rows is None:
            worded = largest(matches.sums if allowed is matches.allowed else matches.sums * allowed, by_words)
        else:
            worded = rows.take(largest(matches.sums.take(rows), by_words))
        if self._vector is None:
            yield worded
            return
        if len(people.unembedded):
            yield worded[people.index.documents["windows"].take(worded) == 0]
        # Signs tell less where a model's vectors all point much the same way, and a long text takes several places.
        width = max(people.window_count / people.size, 1) ** 0.5 / max(people.mean_balance, 0.25)
        if len(near := self._near(allowed, count, rows, int(self._times * _BY_VOTES * growth**1.4 * width**2))):
            width *= self._times * (2.4 if people.has_conversations else 1)  # a turn may rise through its neighbours
            by_signs, by_both = int(_BY_SIGNS * width * growth**0.5), int(_BY_BOTH * width * growth)
            yield from self._by_signs(near, people.index.windows_of(worded), by_signs, by_both)

    def _by_signs(self, near: Array, worded: Array, by_signs: int, by_both: int) -> Iterator[Array]:
        """From the windows that are near by their votes, and those of the best matches by words."""
        windows = np.concatenate((near, worded, self._population.sampled_windows[::_SAMPLED]), dtype=np.intp)
        distances, count = self._table.distances(self._centred, windows), len(near) + len(worded)
        sampled, is_kept, nearest = distances[count:].tolist(), np.ones(count, bool), 4 * max(by_signs, by_both)
        if len(near) > nearest:
            is_kept[: len(near)] = distances[: len(near)] <= np.partition(distances[: len(near)], nearest)[nearest]
        kept = is_kept.nonzero()[0]
        distances, owners = distances.take(kept), self._table["memory"].take(windows.take(kept)).astype(np.intp)
        nearest = len(kept) - len(worded)
        yield best(~distances[:nearest], owners[:nearest], by_signs)

        # As in the ranking, the best match by words is worth as much as the closest meaning is above the usual.
        reach = max(sum(sampled) / len(sampled) - distances.item(distances.argmin()), 1.0)
        words = self._matches.bm25(owners)
        if len(worded):  # a near window that is also among the worded must not take two places
            words[:nearest] *= words[:nearest] <= words[nearest:].min()
        yield best((words * np.float32(16 * reach) - (distances << 4)).astype(np.int32), owners, by_both)

    @lazy
    def _centred(self) -> Array:
        assert self._vector is not None
        return np.asarray(self._vector - _CENTRE * self._population.mean_vector)

    @lazy
    def _votes(self) -> Votes:
        return self._table.votes(self._centred * self._population.balance)

    def _near(self, allowed: Array, count: int, rows: Array | None, wanted: int) -> Array:
        """At least `wanted` of the allowed windows, or all, with those that are closest among them."""
        people = self._population
        few = max(_VOTE_FROM + _GATHER_BELOW * len(allowed), wanted)
        if allowed is people.mask:
            return people.windows if people.window_count <= few else self._votes.leaders(people.window_bits, wanted)
        if count > few and count >= _SIFT_FROM * people.size:
            near = self._votes.leaders(people.window_bits, wanted * people.size // count)
            near = near[allowed.take(self._table["memory"].take(near))]
            if len(near) * 4 >= wanted * 3:
                return near
        windows = people.index.windows_of(allowed.nonzero()[0] if rows is None else rows)
        return windows if len(windows) <= few else self._votes.leaders(bitmap(windows, self._table.size), wanted)
