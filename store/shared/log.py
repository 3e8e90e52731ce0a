"""The log's protocol over a server. A write is drafted in memory, and then offered as the next commit."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TypeVar

from ebbtide.events.errors import RefusedError, StoreError
from ebbtide.store.log import Log, OutcomeUnknownError, ScratchLog, WriteAgainError, hash_at
from ebbtide.store.shared.cache import Cache, Extent, elapsed
from ebbtide.store.shared.remote import Commit, UnreachableError

PATIENCE_SECONDS = 15.0  # outlasts an election

_RETRY_SECONDS = 0.1
_T = TypeVar("_T")


class SharedLog:
    """For one writing thread. It holds no lock of the cache's while it waits for the server."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._view: Log = cache.log

    def records(self, after: int, limit: int) -> list[bytes]:
        return self._view.records(after, limit)

    def fetch(self, positions: Sequence[int]) -> list[bytes]:
        return self._view.fetch(positions)

    def checkpoint(self, name: str) -> int:
        return self._view.checkpoint(name)

    def append(self, position: int, record: bytes) -> None:
        self._view.append(position, record)

    def set_checkpoint(self, name: str, position: int) -> None:
        self._view.set_checkpoint(name, position)

    @contextmanager
    def writing(self) -> Iterator[None]:
        cache = self._cache
        with ExitStack() as stack:
            self._or_refuse(partial(self._begin, stack))
            extent = cache.extent()
            self._view = draft = ScratchLog(cache.log, extent.events)
            try:
                yield
            except Exception:
                self._require_latest(extent)
                raise
            else:
                self._commit(extent, draft)
            finally:
                self._view = cache.log

    def _begin(self, stack: ExitStack) -> None:
        if self._cache.problem:
            self._cache.sync()
        stack.enter_context(self._cache.remote.turn(self._catch_up))

    def _catch_up(self) -> None:
        self._cache.pull()

    def _new_slots(self, first_owner: int) -> bytes:
        """The keys that the write has put to use."""
        return b""

    def _require_latest(self, extent: Extent) -> None:
        """Even "there is no such memory" or "that is so already" must be true of the latest state."""
        self._or_refuse(self._cache.sync)
        if self._cache.extent().events > extent.events:
            raise WriteAgainError

    def _commit(self, extent: Extent, draft: ScratchLog) -> None:
        cache, (records, checkpoints) = self._cache, draft.additions()
        if not records and not checkpoints:
            self._require_latest(extent)
            return
        head, slots = hash_at(draft, extent.events + len(records)) or b"", self._new_slots(extent.owners)
        commit = Commit(
            extent.commits + 1, os.urandom(16), extent.events, head, records, extent.owners, slots, checkpoints
        )
        began = elapsed()
        try:
            won = self.patiently(partial(cache.remote.append, commit))
        except UnreachableError as error:
            raise OutcomeUnknownError(
                f"the write may or may not have been made, as {error}; it is safe to try it again"
            ) from None
        if not won:
            raise WriteAgainError
        try:
            cache.add([commit])
        except StoreError as error:
            raise OutcomeUnknownError(f"the write was made, but this machine's cache failed: {error}") from error
        cache.confirm(began)

    def _or_refuse(self, step: Callable[[], None]) -> None:
        try:
            self.patiently(step)
        except (UnreachableError, RefusedError) as error:
            raise StoreError(f"nothing was written, as {error}") from None

    def patiently(self, step: Callable[[], _T]) -> _T:
        """Try until the server has been away for too long. So the writes in a queue do not each wait that long."""
        began = elapsed()
        while True:
            try:
                return step()
            except UnreachableError:
                began = min(began, self._cache.failing_since or began)
                if self._cache.is_closing or elapsed() - began >= PATIENCE_SECONDS:
                    raise
                time.sleep(_RETRY_SECONDS)
