"""The interface of an event log, and an in-memory log for dry runs and what-ifs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from typing import Protocol

from ebbtide.events.codec import GENESIS, HASH_BYTES, Envelope, check, unpack, unpack_all
from ebbtide.events.errors import StoreError

_FIRST_PAGE, _PAGE = 64, 512  # records


class WriteAgainError(Exception):
    """The write was rolled back, for a reason that has passed. Run it again."""


class LogGrewError(WriteAgainError):
    """There was no room for the write, and now there is."""


class OutcomeUnknownError(StoreError):
    """The server of a shared store stopped answering during a write, which may or may not have been made.

    Making the same call again on the same `Memory` is safe: it takes effect once.
    """


class TransactionLostError(Exception):
    """An append failed. Let it leave `writing`, which raises the reason in its place."""


class Log(Protocol):
    def records(self, after: int, limit: int) -> list[bytes]:
        """Up to `limit` stored records, from position `after + 1`."""

    def fetch(self, positions: Sequence[int]) -> list[bytes]:
        """The stored records at positions that are known to exist."""

    def checkpoint(self, name: str) -> int:
        """The position up to which an actor has consumed the log."""

    def writing(self) -> AbstractContextManager[None]:
        """What was appended is durable on leaving, or dropped on an error.

        No other writer's event comes between what was read inside and what was appended. A log either keeps the
        others out, or raises `WriteAgainError` on leaving.
        """

    def append(self, position: int, record: bytes) -> None: ...

    def set_checkpoint(self, name: str, position: int) -> None: ...


def hash_at(log: Log, position: int) -> bytes | None:
    if position == 0:
        return GENESIS
    found = log.records(position - 1, 1)
    return found[0][:HASH_BYTES] if found else None


def read(log: Log, position: int) -> Envelope:
    """One event that is known to exist, checked against its hash."""
    *previous, record = log.records(max(position - 2, 0), min(position, 2))
    check(position, record, previous[0][:HASH_BYTES] if previous else GENESIS)
    return unpack(position, record)


def pages(log: Log, after: int, until: int | None = None, *, page_bytes: int = 1 << 17) -> Iterator[list[bytes]]:
    """Records in lists of about that many bytes, which by default stay in the processor's cache as they are copied."""
    size, has_more = _FIRST_PAGE, True
    while has_more and (until is None or after < until):
        found = log.records(after, size if until is None else min(size, until - after))
        if not found:
            return
        after, has_more = after + len(found), len(found) == size
        size = min(max(len(found) * page_bytes // max(sum(map(len, found)), 1), 1), _PAGE)
        step = size if 2 * size < len(found) else len(found)
        yield from (found[start : start + step] for start in range(0, len(found), step))


def checked_pages(log: Log, after: int = 0, until: int | None = None) -> Iterator[Iterable[Envelope]]:
    """The events from `after + 1` to `until`, a page at a time, each checked against the chain."""
    previous = hash_at(log, after) or GENESIS
    for page in pages(log, after, until):
        yield unpack_all(after + 1, page, previous)
        after, previous = after + len(page), page[-1][:HASH_BYTES]


def scan(log: Log, after: int = 0, until: int | None = None) -> Iterator[tuple[int, Envelope]]:
    """The same events one by one, each with its position."""
    return enumerate(chain.from_iterable(checked_pages(log, after, until)), after + 1)


class ScratchLog:
    """The first `length` events of another log, continued in memory. For one thread."""

    def __init__(self, base: Log | None = None, length: int = 0) -> None:
        self._base = base
        self._length = length
        self._records: list[bytes] = []
        self._checkpoints: dict[str, int] = {}

    def records(self, after: int, limit: int) -> list[bytes]:
        shared: Sequence[bytes] = ()
        if self._base and after < self._length:
            shared = self._base.records(after, min(limit, self._length - after))
        start = max(after - self._length, 0)
        return [*shared, *self._records[start : start + limit - len(shared)]]

    def fetch(self, positions: Sequence[int]) -> list[bytes]:
        shared = iter(self._base.fetch([each for each in positions if each <= self._length]) if self._base else ())
        return [next(shared) if each <= self._length else self._records[each - self._length - 1] for each in positions]

    def checkpoint(self, name: str) -> int:
        inherited = min(self._base.checkpoint(name), self._length) if self._base else 0
        return self._checkpoints.get(name, inherited)

    def additions(self) -> tuple[list[bytes], dict[str, int]]:
        """The records and checkpoints that the other log lacks."""
        return self._records, self._checkpoints

    @contextmanager
    def writing(self) -> Iterator[None]:
        size, checkpoints = len(self._records), dict(self._checkpoints)
        try:
            yield
        except BaseException:
            del self._records[size:]
            self._checkpoints = checkpoints
            raise

    def append(self, position: int, record: bytes) -> None:
        assert position == self._length + len(self._records) + 1
        self._records.append(record)

    def set_checkpoint(self, name: str, position: int) -> None:
        self._checkpoints[name] = position
