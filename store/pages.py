"""Checks of LMDB's own pages, read from the file and not through the map.

LMDB trusts its file. The hash chain covers the events, but a flipped byte in the tree around them could read past
the end of the map, which is a signal, or lead to an earlier commit, which looks like a shorter log.
"""

import os
import struct
import sys
from pathlib import Path

from lmdb import verify

WALK_ALWAYS_BYTES = 512 * 1024  # up to here, walking the whole tree costs an opening next to nothing

_REACH_BYTES = 2 * 65_536  # an offset and a key size, of 16 bits each, lead at most this far from their page
_BRANCH, _LEAF = 1, 2
_NO_PAGE = 2**64 - 1
_DEEPEST = 32
_TRIES = 5
_META = struct.Struct("=80xQ56xQ")  # the root of the free list, and the number of the commit
_HEADER = struct.Struct("=Q2xHH2x")  # page number, kind, end of the offsets
_NODE = struct.Struct("=IHH")  # a child's page number in two parts, and the size of the key that follows


def fault(path: Path, page_bytes: int, *, thorough: bool) -> str | None:
    """What is wrong with the file, if anything. The caller holds a read transaction, so no page in use is reused."""
    with path.open("rb", buffering=0) as file:
        pages = _Pages(file.fileno(), page_bytes)
        for _ in range(_TRIES):
            metas = pages.metas()
            found = None if all(map(pages.is_labelled_rightly, metas)) else "a commit has the wrong number"
            if not found and (thorough or pages.size() <= WALK_ALWAYS_BYTES or pages.ends_suspiciously()):
                found = _walked(path)
            if not found or pages.metas() == metas:  # else a commit overlapped the look
                return found
    return None


def _walked(path: Path) -> str | None:
    try:
        return next(iter(verify.verify(str(path), subdir=False)), None)  # type: ignore[no-untyped-call]
    except (verify.VerifyError, struct.error, ValueError, OverflowError, RecursionError) as error:
        return str(error)


class _Pages:
    def __init__(self, descriptor: int, page_bytes: int) -> None:
        self._descriptor = descriptor
        self._page_bytes = page_bytes

    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def _read(self, number: int) -> bytes:
        return os.pread(self._descriptor, self._page_bytes, number * self._page_bytes)

    def metas(self) -> list[tuple[int, int]]:
        return [_META.unpack_from(self._read(number)) for number in (0, 1)]

    def is_labelled_rightly(self, meta: tuple[int, int]) -> bool:
        """The higher of the two numbers chooses the commit that is read. Each is also its free list's last key."""
        number, commit = meta
        if number == _NO_PAGE:
            return commit <= 1
        try:
            for _ in range(_DEEPEST):
                page = self._read(number)
                last = _offsets(page)[-1]
                low, high, _ = _NODE.unpack_from(page, last)
                if _HEADER.unpack_from(page)[1] != _BRANCH:
                    return page[last + _NODE.size :][:8] == commit.to_bytes(8, sys.byteorder)
                number = high << 32 | low
        except (struct.error, IndexError, OverflowError, OSError):
            pass
        return False

    def ends_suspiciously(self) -> bool:
        """Whether one of the last pages points outside itself. It may be a free page, so this proves nothing."""
        count = self.size() // self._page_bytes
        for number in range(max(count - _REACH_BYTES // self._page_bytes - 1, 2), count):
            page = self._read(number)
            own_number, kind, _ = _HEADER.unpack_from(page)
            if own_number == number and kind & (_BRANCH | _LEAF):
                try:
                    if any(at + _NODE.size + _NODE.unpack_from(page, at)[2] > len(page) for at in _offsets(page)):
                        return True
                except struct.error:
                    return True
        return False


def _offsets(page: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"={(_HEADER.unpack_from(page)[2] - _HEADER.size) // 2}H", page, _HEADER.size)
