"""A store whose log is on a server.

Commands fold their events as they append them, long before a majority has those. So they run on projections of their
own, and readers, who follow the cache, neither see a write that may fail nor wait for the server.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ebbtide.events.errors import StoreError
from ebbtide.projections.search.identities import Identities
from ebbtide.projections.search.index import Index
from ebbtide.store.disk import DiskStore
from ebbtide.store.keys import PendingKeys
from ebbtide.store.leases import ActorLease
from ebbtide.store.log import OutcomeUnknownError
from ebbtide.store.shared import cache as caching
from ebbtide.store.shared.cache import Cache
from ebbtide.store.shared.log import SharedLog
from ebbtide.store.shared.remote import Remote, UnreachableError
from ebbtide.store.snapshot import Projections
from ebbtide.store.store import CLOSED, Store

_CLOCK_DRIFT = 1.02  # clocks need not agree, but none is taken to run more than this much faster than another


class SharedStore(DiskStore):
    is_shared = True

    def __init__(self, folder: Path, remote: Remote, now: int, *, read_only: bool = False) -> None:
        self.cache = Cache(folder, remote, now, read_only=read_only)
        self._drafts: _Drafts | None = None
        try:
            super().__init__(folder, now)
            self.read_only, self.await_fresh = read_only, self.cache.await_fresh
            self.publish_snapshot()  # of a cache that was just filled, for the writer to start from
            self._drafts = _Drafts(self)
        except BaseException:
            self.cache.close()
            raise

    def close(self) -> None:
        self.cache.close()
        super().close()
        if self._drafts:
            self._drafts.keys.close()

    @property
    def for_writing(self) -> "_Drafts":
        assert self._drafts
        return self._drafts

    def lease(self, actor: str) -> ActorLease:
        """Each cache has files of its own to keep."""
        return super().lease(actor) if actor == "housekeeper" else self.cache.remote.lease(actor)

    def is_held_up(self) -> bool:
        return self.cache.problem is not None or super().is_held_up()

    def sync(self) -> None:
        if self.closed():
            raise StoreError(CLOSED)
        self.for_writing.log.patiently(self.cache.sync)

    def look_again(self) -> bool:
        if not self.cache.problem:
            with suppress(UnreachableError):
                self.cache.sync()
        return True

    def finish_erasing(self, *, again: bool = False) -> None:
        """It also outwaits every machine's claim to be fresh, so that each looks at the server before it next reads."""
        everywhere_at = caching.elapsed() + caching.FRESH_SECONDS * _CLOCK_DRIFT
        super().finish_erasing(again=again)
        try:
            self.for_writing.log.patiently(self.cache.remote.finish_erasures)
        except UnreachableError as error:
            raise OutcomeUnknownError(
                f"the erase is logged, but the server may still hold the keys, as {error}; erase it again"
            ) from None
        time.sleep(max(everywhere_at - caching.elapsed(), 0))


class _DraftLog(SharedLog):
    def __init__(self, drafts: "_Drafts", cache: Cache) -> None:
        super().__init__(cache)
        self._drafts = drafts

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._fold()  # what may be slow is done before other machines are kept waiting
        try:
            with super().writing():
                yield
        finally:
            self._drafts.keys.pending.clear()
        with self._drafts.for_reading:  # whoever is answered now finds the state at the new position
            pass

    def _fold(self) -> None:
        with self._drafts as drafts:
            drafts.identities()

    def _catch_up(self) -> None:
        super()._catch_up()
        self._fold()
        with self._drafts.for_reading:
            pass

    def _new_slots(self, first_owner: int) -> bytes:
        drafts = self._drafts
        return b"".join(drafts.keys.pending[owner] for owner in range(first_owner, drafts.state.memories.size))


class _Drafts(Store):
    """The writer's projections. They start from the snapshot, and share its pages with the readers' until written."""

    keys: PendingKeys
    log: _DraftLog

    def __init__(self, readers: SharedStore) -> None:
        super().__init__(_DraftLog(self, readers.cache), PendingKeys(readers.folder, readers.state.meta.store))
        self._readers = readers
        self.closed, self.check_scope = readers.closed, lambda name: readers.check_scope(name)
        self._is_spoiled = False
        self._committed_identities: Identities | None = None  # as they were after the last lost race
        if found := readers.fitting_snapshot():
            self.adopt(found.projections)

    @property
    def for_reading(self) -> Store:
        return self._readers

    def reset(self) -> None:
        self._is_spoiled = True

    def catch_up(self) -> None:
        if self._is_spoiled:
            self._start_from_readers()
        super().catch_up()

    def _start_from_readers(self) -> None:
        """After a lost race. Copying their state is far quicker than folding all that came after the snapshot."""
        identities = self._committed_identities
        if not identities:
            found = self._readers.fitting_snapshot()
            identities = found.projections.identities if found else Identities()
        with self._readers as readers:
            state = readers.state.fork()
        self.adopt(Projections(state, Index(), identities))
        arrays = self.identities().arrays(state)
        self._identities, self._committed_identities = (Identities(*arrays, state.changes.size) for _ in range(2))
        self._lender, self._is_spoiled = readers, False
