"""An inverted index in sorted segments, which merge as they pile up."""

from typing import NamedTuple

import numpy as np

from ebbtide.projections.table import Array, spans

_GUESSED_FROM = 50_000  # keys in a segment
_AROUND = np.arange(-6, 7)[:, None]


class Segment(NamedTuple):
    keys: Array  # distinct and ascending
    starts: Array  # one longer than `keys`
    rows: Array
    counts: Array  # 0 marks a removed posting


def _offsets(sizes: Array) -> Array:
    return np.concatenate(([0], np.cumsum(sizes))).astype(np.int64)


def _firsts(changes: Array) -> Array:
    return np.flatnonzero(np.concatenate(([True], changes)))


def _stable_order(keys: Array) -> Array:
    """A stable argsort is slow unless its input is nearly in order, so a plain sort by the high bits goes first."""
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    rough: Array = (np.sort(keys & ~low | np.arange(len(keys), dtype=np.uint64)) & low).view(np.int64)
    return rough[np.argsort(keys.take(rough), kind="stable")]


def _built(keys: Array, rows: Array) -> Segment:
    order = _stable_order(keys)
    keys, rows = keys.take(order), rows.astype(np.uint32).take(order)
    firsts = _firsts((keys[1:] != keys[:-1]) | (rows[1:] != rows[:-1]))
    counts = np.minimum(np.diff(firsts, append=len(keys)), 255).astype(np.uint8)
    keys = keys.take(firsts)
    starts = _firsts(keys[1:] != keys[:-1])
    return Segment(keys.take(starts), np.append(starts, len(keys)), rows.take(firsts), counts)


def _purged(segment: Segment) -> Segment:
    if segment.counts.all():
        return segment
    live = segment.counts > 0
    sizes = np.add.reduceat(live, segment.starts[:-1], dtype=np.int64)
    return Segment(segment.keys[sizes > 0], _offsets(sizes[sizes > 0]), segment.rows[live], segment.counts[live])


def _merged(old: Segment, new: Segment) -> Segment:
    keys = np.sort(np.concatenate((old.keys, new.keys)))
    keys = keys[_firsts(keys[1:] != keys[:-1])]
    sizes, new_sizes, places = np.zeros(len(keys), np.int64), np.diff(new.starts), keys.searchsorted(new.keys)
    sizes[keys.searchsorted(old.keys)] = np.diff(old.starts)
    sizes[places] += new_sizes
    starts = _offsets(sizes)
    is_old = np.ones(starts[-1], bool)
    new_slots = spans(starts[places + 1] - new_sizes, new_sizes)
    is_old[new_slots] = False
    rows, counts = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.uint8)
    rows[is_old], counts[is_old] = old.rows, old.counts
    rows[new_slots], counts[new_slots] = new.rows, new.counts
    return _purged(Segment(keys, starts, rows, counts))


def _among(held: Array, keys: Array) -> Array:
    """Which of these keys a segment has.

    In a large one, a binary search would wait for memory at most of its steps. Keys are hashes, and so evenly spread:
    a key's value tells about where it is, and the value found there tells how far off that was.
    """
    if len(held) < _GUESSED_FROM:
        return np.asarray(held.take(held.searchsorted(keys), mode="clip") == keys)
    gap = 2**64 // len(held)
    places = (keys // np.uint64(gap)).view(np.int64)
    for _ in range(3):
        places += (keys - held.take(places, mode="clip")).view(np.int64) // gap
    near = held.take(places + _AROUND, mode="clip")
    found, missed = np.asarray((near == keys).any(axis=0)), (near[0] > keys) | (near[-1] < keys)
    found[missed] = held.take(held.searchsorted(keys[missed]), mode="clip") == keys[missed]
    return found


class Postings:
    def __init__(self, segments: list[Segment] | None = None) -> None:
        self._segments = segments or []
        self._has_removed = False

    def add(self, keys: Array, rows: Array) -> None:
        """One entry per occurrence of a key in a row. For each key, the rows ascend."""
        if len(keys):
            self._segments.append(_built(keys, rows))
        while len(self._segments) > 1 and len(self._segments[-2].rows) < 4 * len(self._segments[-1].rows):
            self._merge_last()

    def remove(self, rows: Array) -> None:
        self._has_removed = True
        for segment in self._segments:
            hit = segment.rows == int(rows[0]) if len(rows) == 1 else np.isin(segment.rows, rows.astype(np.uint32))
            segment.counts[hit] = 0

    def find(self, keys: Array) -> list[tuple[Array, Array]]:
        """For each key: the rows that hold it, in the order of their indexing, and how often they do."""
        found = [_NONE] * len(keys)
        for held, starts, rows, counts in self._segments:
            at, offset, size = held.data, starts.data, len(held)
            for i, (key, place) in enumerate(zip(keys.tolist(), held.searchsorted(keys).tolist(), strict=True)):
                if place < size and at[place] == key:
                    span, earlier = slice(offset[place], offset[place + 1]), found[i]
                    found[i] = rows[span], counts[span]
                    if earlier is not _NONE:
                        found[i] = np.concatenate((earlier[0], rows[span])), np.concatenate((earlier[1], counts[span]))
        if self._has_removed:
            return [(rows[counts > 0], counts[counts > 0]) for rows, counts in found]
        return found

    def may_hold(self, keys: Array) -> Array:
        """False for each key that no row holds. For many keys, it is far quicker than `find`."""
        found = np.zeros(len(keys), bool)
        for segment in self._segments:
            found |= _among(segment.keys, keys)
        return found

    def compacted(self) -> list[Segment]:
        """At most one segment, with no trace of removed rows."""
        while len(self._segments) > 1:
            self._merge_last()
        self._segments = [kept for segment in self._segments if len((kept := _purged(segment)).keys)]
        self._has_removed = False
        return self._segments

    def _merge_last(self) -> None:
        merged = _merged(*self._segments[-2:])
        self._segments[-2:] = [merged] if len(merged.keys) else []

    def fork(self) -> "Postings":
        forked = Postings([segment._replace(counts=segment.counts.copy()) for segment in self._segments])
        forked._has_removed = self._has_removed
        return forked


_NONE: tuple[Array, Array] = np.zeros(0, np.uint32), np.zeros(0, np.uint8)
