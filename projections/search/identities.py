"""Finds repeats and keyed memories at save time. A match is a candidate: the writer compares the content."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from struct import Struct

import numpy as np
from xxhash import xxh3_64_intdigest

from ebbtide.events.content import Content
from ebbtide.projections.state import CURRENT, ERASED, MERGED, State
from ebbtide.projections.table import Array

_NONE = np.zeros(0, np.uint32)
_ROW = Struct("=I")


def identity(content: Content) -> tuple[str | None, ...]:
    """Two saves in one scope are about the same memory if these are equal."""
    return (content.key,) if content.key else (content.text, content.author, content.conversation)


def fingerprint(scope: str, content: Content) -> int:
    if content.key:
        return xxh3_64_intdigest(f"{scope}\0{content.key}".encode(), 1)
    return xxh3_64_intdigest(f"{scope}\0{content.text}\0{content.author}\0{content.conversation}".encode())


class Identities:
    """Sorted arrays from the snapshot, and a dict for what came after."""

    def __init__(self, prints: Array | None = None, rows: Array | None = None, changes_seen: int = 0) -> None:
        self._prints = (np.zeros(0, np.uint64) if prints is None else prints).data
        self._rows = (np.zeros(0, np.uint32) if rows is None else rows).data
        self._recent: dict[int, bytes] = {}  # packed rows
        self._narrowed: dict[int, Array] = {}  # what `live` starts from, once it has left something out
        self.changes_seen = changes_seen  # how many rows of the state's table of changes

    def add(self, hashed: int, row: int) -> None:
        """Call it whenever a memory gets a text, or is current again."""
        if not len(known := self.find(hashed)) or row not in known:
            self._recent[hashed] = self._recent.get(hashed, b"") + _ROW.pack(row)
        if hashed in self._narrowed:
            self._narrowed[hashed] = np.union1d(self._narrowed[hashed], [row])

    def add_new(self, hashes: Iterable[int], rows: Iterable[int]) -> None:
        """`add` for fingerprints that are not known yet."""
        self._recent.update(zip(hashes, map(_ROW.pack, rows), strict=True))

    def known_among(self, hashes: list[int]) -> set[int]:
        """Those for which `find` gives something."""
        saved, wanted = np.asarray(self._prints), np.array(hashes, np.uint64)
        held = wanted[saved.take(saved.searchsorted(wanted), mode="clip") == wanted].tolist() if len(saved) else []
        return {*held, *filter(self._recent.__contains__, hashes)}

    def holds(self, prints: Array, rows: Array) -> bool:
        """Whether `find` gives each of these rows for its fingerprint."""
        if len(saved := np.asarray(self._prints)):
            places = np.minimum(saved.searchsorted(prints), len(saved) - 1)
            unseen = (saved[places] != prints) | (np.asarray(self._rows)[places] != rows)
            prints, rows = prints[unseen], rows[unseen]
        return all(row in self.find(hashed).data for hashed, row in zip(prints.data, rows.data, strict=True))

    def find(self, hashed: int) -> Array:
        """The memories that have or had this fingerprint, whatever their status."""
        packed, first = self._recent.get(hashed, b""), bisect_left(self._prints, hashed)
        if first < len(self._prints) and self._prints[first] == hashed:
            packed += self._rows[first : bisect_right(self._prints, hashed, first)]
        return np.frombuffer(packed, np.uint32) if packed else _NONE

    def live(self, state: State, hashed: int) -> Array:
        """Those that are current or merged, and have not been ruled out. The others are looked at only once."""
        rows = self._narrowed[hashed] if hashed in self._narrowed else self.find(hashed)
        if len(rows):
            status = state.memories["status"][rows]
            if not (kept := (status == CURRENT) | (status == MERGED)).all():
                rows = self._narrowed[hashed] = rows[kept]
        return rows

    def rule_out(self, state: State, hashed: int, row: int) -> None:
        """This memory has another text now."""
        rows = self.live(state, hashed)
        self._narrowed[hashed] = rows[rows != row]

    def arrays(self, state: State) -> tuple[Array, Array]:
        """Everything, sorted, less the fingerprints of erased memories."""
        counts = np.fromiter(map(len, self._recent.values()), np.int64) // 4
        added = np.repeat(np.fromiter(self._recent, np.uint64), counts)
        recent = np.frombuffer(b"".join(self._recent.values()), np.uint32)
        prints, rows = np.concatenate((self._prints, added)), np.concatenate((self._rows, recent))
        order = np.argsort(prints, kind="stable")
        order = order[state.memories["status"][rows[order]] != ERASED]
        return prints[order], rows[order]
