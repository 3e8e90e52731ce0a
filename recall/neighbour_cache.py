"""Each memory's nearest neighbours by meaning, found for many memories at once."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ebbtide.projections.state import CURRENT
from ebbtide.projections.table import Array
from ebbtide.recall.neighbours import WORDS_APART, all_words_apart, nearest
from ebbtide.store.store import Store
from ebbtide.text.outlines import OUTLINE_BYTES, all_may_be_alike, may_be_alike, outline

_PAIRS_AT_ONCE = 1 << 15
_TEXTS_AT_ONCE, _TEXTS_A_RELEASE = 32, 2048


class _Found(NamedTuple):
    """Memoryviews, which index to plain numbers. The neighbours of one row lie together, the closest first."""

    rows: "memoryview[int]"  # ascending
    starts: "memoryview[int]"
    stops: "memoryview[int]"
    others: "memoryview[int]"
    cosines: "memoryview[Any]"


class _Outlines:
    """The outlines of the texts that have been compared, packed by row."""

    def __init__(self, size: int) -> None:
        self.versions = np.zeros(size, np.uint32).data  # zeros take up no memory until they are written
        self.packed = np.zeros(size * OUTLINE_BYTES, np.uint8).data

    def read(self, store: Store, rows: list[int]) -> None:
        texts = store.state.memories.text
        if missing := [row for row in rows if self.versions[row] != texts[row]]:
            for row, content in zip(missing, store.contents(missing), strict=True):
                start, self.versions[row] = row * OUTLINE_BYTES, texts[row]
                self.packed[start : start + OUTLINE_BYTES] = outline(content.text if content else "")

    def __getitem__(self, row: int) -> int:
        return int.from_bytes(self.packed[row * OUTLINE_BYTES : (row + 1) * OUTLINE_BYTES])


class NeighbourCache:
    """The deciders of one round of `consolidate` share it, so that the search is done once."""

    def __init__(self) -> None:
        self._found: list[_Found] = []
        self._unlike_any = b""  # a flag for each row
        self._outlines: _Outlines | None = None
        self.count = 0  # of the memories whose neighbours have been found

    def prepare(self, store: Store, rows: Array, pause: Callable[[], None]) -> None:
        with store:
            m, index = store.state.memories, store.index()
            table, firsts = index.windows, index.documents["first_window"].copy()
            usable = (m["status"] == CURRENT) & (index.documents["windows"][: m.size] > 0)
            scopes, policy = m["scope"].copy(), store.state.meta.policy
            least = min(policy.cluster.similarity, policy.relate.similarity, policy.merge.ask_similarity)
            if len(rows) * 4 > m.size:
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

    def of(self, row: int, least: float) -> list[tuple[int, float]] | None:
        """None if the memory had no vector."""
        for rows, starts, stops, others, cosines in self._found:
            place = row if row < len(rows) and rows[row] == row else bisect_left(rows, row)
            if place < len(rows) and rows[place] == row:
                near = []
                for entry in range(starts[place], stops[place]):
                    if cosines[entry] < least:
                        break
                    near.append((others[entry], cosines[entry]))
                return near
        return None

    def _outlines_for(self, size: int) -> _Outlines:
        if not self._outlines or len(self._outlines.versions) < size:
            self._outlines = _Outlines(2 * size)
        return self._outlines

    def drop_outlines(self) -> None:
        """They take 36 bytes a memory, and only one rule needs them."""
        self._outlines = None

    def maybe_alike(self, store: Store, row: int, others: list[int]) -> list[int]:
        """Those of the others that may restate or contradict a memory. No text is read twice to find that out."""
        outlines = self._outlines_for(store.state.memories.size)
        outlines.read(store, [row, *others])
        own = outlines[row]
        return [other for other in others if may_be_alike(own, outlines[other])]

    def is_unlike_any(self, row: int) -> bool:
        """True only if no memory had its words, and no neighbour nearly its text or meaning. False says nothing."""
        return row < len(self._unlike_any) and self._unlike_any[row] > 0

    def screen(self, store: Store, pause: Callable[[], None]) -> None:
        """Find `is_unlike_any`. It holds for most memories, and is far quicker to find for all at once than for each.

        Texts may change meanwhile. The merge actor will look at whatever changed, and so meets the pair from that end.
        """
        with store:
            index, size, near = store.index(), store.state.memories.size, store.state.meta.policy.merge.ask_similarity
        if not self._found or len(self._found[-1].rows) * 4 <= size:
            return
        rows, starts, stops, others, cosines = map(np.asarray, self._found[-1])
        bags = np.sort(index.documents["bag"])
        pause()
        unlike, wanted = np.zeros((2, size), bool)
        unlike[rows] = ~np.isin(index.documents["bag"][rows], bags[1:][bags[1:] == bags[:-1]])
        order = np.argsort(starts, kind="stable")
        askers, close = np.repeat(rows.astype(np.int32)[order], (stops - starts)[order]), []
        for start in range(0, len(askers), _PAIRS_AT_ONCE):
            pause()
            some = slice(start, start + _PAIRS_AT_ONCE)
            unlike[askers[some][cosines[some].astype(np.float64) >= near]] = False
            close.append(np.stack((askers[some], others[some])))
            close[-1] = close[-1][:, all_words_apart(index, *close[-1]) <= WORDS_APART]
            wanted[close[-1]] = True
        outlines, unread = self._outlines_for(size), np.flatnonzero(wanted)
        for start in range(0, len(unread), _TEXTS_AT_ONCE):
            pause()
            with store:
                outlines.read(store, unread[start : start + _TEXTS_AT_ONCE].tolist())
            if start % _TEXTS_A_RELEASE == 0:
                store.release_pages()
        for ours, theirs in close:
            pause()
            unlike[ours[all_may_be_alike(np.asarray(outlines.packed), ours, theirs)]] = False
        self._unlike_any = unlike.tobytes()


def _by_scope(scopes: Array) -> list[Array]:
    order = np.argsort(scopes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(scopes[order])) + 1)
