"""Finds repeats and keyed memories at save time. A match is a candidate: the writer compares the content."""

from bisect import bisect_left

import numpy as np
from xxhash import xxh3_64_intdigest

from ebbtide.events.content import Content
from ebbtide.projections.state import ERASED, State
from ebbtide.projections.table import Array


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
        self._recent: dict[int, tuple[int, ...]] = {}
        self.changes_seen = changes_seen  # how many rows of the state's table of changes

    def add(self, hashed: int, row: int) -> None:
        self._recent[hashed] = (*self._recent.get(hashed, ()), row)

    def find(self, hashed: int) -> tuple[int, ...]:
        found = self._recent.get(hashed, ())
        place = bisect_left(self._prints, hashed)
        while place < len(self._prints) and self._prints[place] == hashed:
            found += (self._rows[place],)
            place += 1
        return found

    def arrays(self, state: State) -> tuple[Array, Array]:
        """Everything, sorted, less the fingerprints of erased memories."""
        added = np.fromiter((hashed for hashed, rows in self._recent.items() for _ in rows), np.uint64)
        recent = np.fromiter((row for rows in self._recent.values() for row in rows), np.uint32)
        prints, rows = np.concatenate((self._prints, added)), np.concatenate((self._rows, recent))
        order = np.argsort(prints, kind="stable")
        order = order[state.memories["status"][rows[order]] != ERASED]
        return prints[order], rows[order]
