"""Each memory's nearest neighbours by meaning, found for many memories at once."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ebbtide.projections.search.index import Index
from ebbtide.projections.state import CURRENT
from ebbtide.projections.table import Array
from ebbtide.recall.neighbours import WORDS_APART, all_words_apart, nearest
from ebbtide.store.store import Store
from ebbtide.text.outlines import OUTLINE_BYTES, may_be_alike, outline

_PAIRS_AT_ONCE = 1 << 15


class _Found(NamedTuple):
    """Memoryviews, which index to plain numbers. The neighbours of one row lie together, the closest first."""

    rows: "memoryview[int]"  # ascending
    starts: "memoryview[int]"
    stops: "memoryview[int]"
    others: "memoryview[int]"
    cosines: "memoryview[Any]"


class _Outlines:
    """The outlines of the texts that have been compared, packed by row."""

    def __init__(self) -> None:
        self._versions = self._packed = memoryview(b"")

    def of(self, store: Store, rows: list[int]) -> list[int]:
        m, size = store.state.memories, OUTLINE_BYTES
        if len(self._versions) < m.size:  # zeros take up no memory until they are written
            self._versions, self._packed = np.zeros(2 * m.size, np.uint32).data, np.zeros(2 * m.size * size, "u1").data
        if missing := [row for row in rows if self._versions[row] != m.text[row]]:
            for row, content in zip(missing, store.contents(missing), strict=True):
                self._packed[row * size : (row + 1) * size] = outline(content.text if content else "").to_bytes(size)
                self._versions[row] = m.text[row]
        return [int.from_bytes(self._packed[row * size : (row + 1) * size]) for row in rows]


class NeighbourCache:
    """The deciders of one round of `consolidate` share it, so that the search is done once."""

    def __init__(self) -> None:
        self._found: list[_Found] = []
        self._unlike_any = b""  # a flag for each row
        self._outlines = _Outlines()
        self.count = 0  # of the memories whose neighbours have been found

    def prepare(self, store: Store, rows: Array, pause: Callable[[], None]) -> None:
        with store:
            m, index = store.state.memories, store.index()
            table, firsts = index.windows, index.documents["first_window"].copy()
            usable = (m["status"] == CURRENT) & (index.documents["windows"][: m.size] > 0)
            scopes, policy = m["scope"].copy(), store.state.meta.policy
            least = min(policy.cluster.similarity, policy.relate.similarity, policy.merge.ask_similarity)
            if is_many := len(rows) * 4 > m.size:
                index.postings.compacted()  # one segment answers the many look-ups to come more quickly
        for found in self._found:
            rows = rows[~np.isin(rows, found.rows)]
        rows = np.sort(rows[usable[rows]])
        if not len(rows):
            return
        starts, stops = np.zeros((2, len(rows)), np.int32)
        others, cosines, size = [], [], 0
        pool = np.flatnonzero(usable & np.isin(scopes, scopes[rows]))
        # The lock is free from here on: windows are only ever appended or zeroed.
        for places, members in zip(_by_scope(scopes[rows]), _by_scope(scopes[pool]), strict=True):
            peers = pool[members]
            own = peers.searchsorted(rows[places])
            closest, values = nearest(table, firsts[peers], own, least, pause)
            is_kept = (values >= -1) & (closest != own[:, None])
            others.append(peers.astype(np.int32)[closest[is_kept]])
            cosines.append(np.minimum(values[is_kept], 1))
            counts = is_kept.sum(axis=1)
            stops[places] = size + np.cumsum(counts)
            starts[places], size = stops[places] - counts, size + len(others[-1])
        found = _Found(rows.data, starts.data, stops.data, np.concatenate(others).data, np.concatenate(cosines).data)
        self._found.append(found)
        self.count += len(rows)
        if is_many:
            self._unlike_any = _unlike_any(index, found, policy.merge.ask_similarity, pause).tobytes()

    def of(self, row: int, least: float) -> list[tuple[int, float]] | None:
        """None if the memory had no vector."""
        for rows, starts, stops, others, cosines in self._found:
            place = bisect_left(rows, row)
            if place < len(rows) and rows[place] == row:
                near = []
                for entry in range(starts[place], stops[place]):
                    if cosines[entry] < least:
                        break
                    near.append((others[entry], cosines[entry]))
                return near
        return None

    def maybe_alike(self, store: Store, row: int, others: list[int]) -> list[int]:
        """Those of the others that may restate or contradict a memory. No text is read twice to find that out."""
        own, *theirs = self._outlines.of(store, [row, *others])
        return [other for other, each in zip(others, theirs, strict=True) if may_be_alike(own, each)]

    def is_unlike_any(self, row: int) -> bool:
        """True only if no memory had its words, and no neighbour nearly its words or meaning. False says nothing."""
        return row < len(self._unlike_any) and self._unlike_any[row] > 0


def _unlike_any(index: Index, found: _Found, near: float, pause: Callable[[], None]) -> Array:
    """It holds for most memories, and is far quicker to find for all at once than the merge actor is for each.

    The index may change meanwhile. The merge actor will look at whatever changed, and so meets the pair from that end.
    """
    rows, starts, stops, others, cosines = map(np.asarray, found)
    bags = np.sort(index.documents["bag"])
    pause()
    unlike = np.zeros(rows[-1] + 1, bool)
    unlike[rows] = ~np.isin(index.documents["bag"][rows], bags[1:][bags[1:] == bags[:-1]])
    order = np.argsort(starts, kind="stable")
    askers = np.repeat(rows.astype(np.int32)[order], (stops - starts)[order])
    for start in range(0, len(askers), _PAIRS_AT_ONCE):
        pause()
        some = slice(start, start + _PAIRS_AT_ONCE)
        is_alike = all_words_apart(index, askers[some], others[some]) <= WORDS_APART
        unlike[askers[some][is_alike | (cosines[some].astype(np.float64) >= near)]] = False
    return unlike


def _by_scope(scopes: Array) -> list[Array]:
    order = np.argsort(scopes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(scopes[order])) + 1)
