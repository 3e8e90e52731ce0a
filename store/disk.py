"""A store in a folder: its snapshot, and the part of erasure that happens outside the log."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from ebbtide.projections.state import ERASED, State
from ebbtide.store import snapshot
from ebbtide.store.files import explained, maintenance_lock, partial_of, sync_folder
from ebbtide.store.folder import open_folder
from ebbtide.store.heap import trim_heap
from ebbtide.store.leases import ActorLease, Lease
from ebbtide.store.lmdb_log import DATA_FILE
from ebbtide.store.log import hash_at, pages
from ebbtide.store.store import Store

SNAPSHOT_AFTER = 1000  # events folded and memories indexed: about what opening can absorb unnoticed

_SNAPSHOT_WHILE_OPEN_AFTER = 50_000
_BYTES_A_UNIT = 256  # this much text costs an opening about as much as one more event

logger = logging.getLogger("ebbtide")


class DiskStore(Store):
    is_shared = False

    def __init__(self, folder: Path, now: int, *, read_only: bool = False) -> None:
        self.disk_log, keys = open_folder(folder, now, read_only=read_only)
        super().__init__(self.disk_log, keys)
        self.folder = folder
        self.read_only = read_only
        self._keeps_files = not read_only
        self._is_closed = False
        self.closed = lambda: self._is_closed
        try:
            self.reset()
            with self:
                keys.require(self.state.memories.size)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self.lock:
            if not self._is_closed:
                self._is_closed = True
                self.keys.close()
                self.disk_log.close()

    @property
    def for_writing(self) -> Store:
        """Where commands run."""
        return self

    def release_pages(self) -> None:
        if self.disk_log.release_pages():
            trim_heap()

    def lease(self, actor: str) -> ActorLease:
        return Lease(self.folder, actor)

    def is_held_up(self) -> bool:
        """Whether a write would have to wait for something that is not getting on."""
        return self.disk_log.turns.is_held_up()

    def sync(self) -> None:
        """Return once reads have every write that was acknowledged before the call. Here they always do."""

    def fitting_snapshot(self) -> snapshot.Snapshot | None:
        found = snapshot.load(self.folder)
        return found if found and hash_at(self.log, found.projections.state.position) == found.head else None

    def reset(self) -> None:
        super().reset()
        if found := self.fitting_snapshot():
            self.adopt(found.projections)
        # A snapshot is published only after the erasures before it are finished.
        self._finished = self._keys_destroyed = self.state.position
        self._count_work_from(self.state.position)

    def _count_work_from(self, position: int) -> None:
        self._snapshot_position = self._weighed = position
        self.work = 0
        self._erase_took_snapshot = False

    def catch_up(self) -> None:
        super().catch_up()
        # Every process finishes an erase that it meets, in case that was interrupted. But a read must neither wait
        # for that nor fail by it, so what cannot be done now is left for the next time.
        if self._is_erasing():
            with suppress(OSError):
                self._try_to_finish_erasing()

    def _is_erasing(self) -> bool:
        return self.state.meta.last_erase > self._finished and self._keeps_files

    def finish_erasing(self, *, again: bool = False) -> None:
        """Return once no file holds anything of the erased memories.

        `again` covers everything ever erased, in case an older key file has been put back.
        """
        with explained("destroy the keys of erased memories"):
            while True:
                with self:
                    if again:
                        self._finished = self._keys_destroyed = 0
                    if self._is_erasing():
                        self._try_to_finish_erasing()
                    if not self._is_erasing():
                        return
                with maintenance_lock(self.folder):  # waited for here, where it keeps no reader waiting
                    pass

    def _try_to_finish_erasing(self) -> None:
        self._destroy_keys()
        with maintenance_lock(self.folder).if_free() as held:
            if held:
                self._remove_erased_from_snapshots()

    def _destroy_keys(self) -> None:
        """It needs no lock, as every process writes the same tombstones."""
        m = self.state.memories
        if self.state.meta.last_erase > self._keys_destroyed:
            self.keys.destroy(np.flatnonzero((m["status"] == ERASED) & (m["revised"] > self._keys_destroyed)).tolist())
            self._keys_destroyed = self.state.position

    def _remove_erased_from_snapshots(self) -> None:
        """The caller has destroyed the keys, and holds the maintenance lock. No new snapshot is written yet."""
        found = self.fitting_snapshot()
        if not found or self._holds_erased(found.projections.state):
            (self.folder / snapshot.SNAPSHOT_FILE).unlink(missing_ok=True)
            self._count_work_from(0)
            self._erase_took_snapshot = True
        partial_of(self.folder / snapshot.SNAPSHOT_FILE).unlink(missing_ok=True)
        sync_folder(self.folder)
        self._finished = self.state.position

    def _holds_erased(self, saved: State) -> bool:
        """A snapshot holds nothing of a memory that came after it, or that was erased before it."""
        shared = min(saved.memories.size, self.state.memories.size)
        then, now = saved.memories["status"][:shared], self.state.memories["status"][:shared]
        return bool(((now == ERASED) & (then != ERASED)).any())

    def _spares_more_than(self, units: int) -> bool:
        """Whether a snapshot would spare the next opening that much work. Long events count by their length."""
        if self._erase_took_snapshot and (found := self.fitting_snapshot()):  # another process has replaced it
            self._count_work_from(found.projections.state.position)
        events, unweighed = self.state.position - self._snapshot_position, pages(self.log, self._weighed)
        while events + self.work <= units and (page := next(unweighed, None)):
            self._weighed += len(page)
            self.work += sum(len(record) // _BYTES_A_UNIT for record in page)
        return events + self.work > units

    def renew_snapshot(self) -> None:
        """For a store that stays open: replace a snapshot that an erase took, or that the log has far outgrown."""
        with self, explained(f"read {self.folder}"):  # entering finishes an erase that has only just been logged
            whole = self.state.position + (self.folder / DATA_FILE).stat().st_size // _BYTES_A_UNIT
            after = None if self._erase_took_snapshot else max(_SNAPSHOT_WHILE_OPEN_AFTER, whole // 2)
        self.publish_snapshot(after)

    def publish_snapshot(self, after: int | None = None) -> None:
        """Save the projections if that spares the next opening more than `after` units of work.

        It gives way to a process that is saving one, or erasing, since that process may be suspended.
        """
        with self:
            due = SNAPSHOT_AFTER + self.state.memories.size // 500 if after is None else after
            if not self._keeps_files or not self._spares_more_than(due):
                return
            self.projections()  # the slow part, done before an eraser is kept waiting
            try:
                with maintenance_lock(self.folder).if_free() as held:
                    if held:
                        # Erasers remove the snapshot under this lock, after their commit. So an erase is
                        # either in the log by now, or will remove what is written here.
                        Store.catch_up(self)
                        if self._is_erasing():
                            self._destroy_keys()
                            self._remove_erased_from_snapshots()
                        snapshot.write(self.folder, snapshot.Snapshot(self.projections(), self.head()))
                        self._count_work_from(self.state.position)
            except OSError as error:
                logger.warning("The snapshot was not saved, so the next opening is slower: %s", error)
