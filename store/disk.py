"""A store in a folder: its snapshot, and the part of erasure that happens outside the log."""

import logging
from pathlib import Path

import numpy as np

from ebbtide.projections.state import ERASED
from ebbtide.store import snapshot
from ebbtide.store.files import explained, maintenance_lock, sync_folder
from ebbtide.store.folder import open_folder
from ebbtide.store.log import hash_at
from ebbtide.store.store import Store

SNAPSHOT_AFTER = 1000  # events folded and memories indexed: about what opening can absorb unnoticed

logger = logging.getLogger("ebbtide")


class DiskStore(Store):
    def __init__(self, folder: Path, now: int, *, read_only: bool = False) -> None:
        self.disk_log, keys = open_folder(folder, now, read_only=read_only)
        super().__init__(self.disk_log, keys)
        self.folder = folder
        self.read_only = read_only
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

    def _fitting_snapshot(self) -> snapshot.Snapshot | None:
        found = snapshot.load(self.folder)
        return found if found and hash_at(self.log, found.projections.state.position) == found.head else None

    def reset(self) -> None:
        super().reset()
        if found := self._fitting_snapshot():
            self.adopt(found.projections)
        # A snapshot is published only after the erasures before it are finished.
        self._snapshot_position = self._finished = self.state.position
        self.work = 0

    def catch_up(self) -> None:
        super().catch_up()
        if self.state.meta.last_erase > self._finished and not self.read_only:
            self._finish_erasing()

    def _finish_erasing(self) -> None:
        """Every process does this on meeting an erase, so one that was interrupted gets finished."""
        m = self.state.memories
        owners = np.flatnonzero((m["status"] == ERASED) & (m["revised"] > self._finished))
        with explained("destroy the keys of erased memories"), maintenance_lock(self.folder):
            self.keys.destroy(owners.tolist())
            found = self._fitting_snapshot()
            if not found or found.projections.state.position < self.state.meta.last_erase:
                snapshot.remove(self.folder)
                sync_folder(self.folder)
                self._snapshot_position = 0
        self._finished = self.state.position

    def erase_again(self) -> None:
        """Destroy the key of everything ever erased, in case an older key file has been put back."""
        with self.lock:
            self._finished = 0
            self.catch_up()

    def publish_snapshot(self, after: int | None = None) -> None:
        """Save the projections if that spares the next opening more than `after` units of work."""
        with self:
            due = SNAPSHOT_AFTER + self.state.memories.size // 500 if after is None else after
            if self.read_only or self.state.position - self._snapshot_position + self.work <= due:
                return
            while True:
                self.projections()  # the slow part, done before others are kept waiting
                try:
                    with maintenance_lock(self.folder):
                        # Erasers remove the snapshot under this lock, after their commit. So an erase is
                        # either in the log by now, or will remove what is written here.
                        Store.catch_up(self)
                        if self.state.meta.last_erase <= self._finished:
                            snapshot.write(self.folder, snapshot.Snapshot(self.projections(), self.head()))
                            break
                except OSError as error:
                    logger.warning("The snapshot was not saved, so the next opening is slower: %s", error)
                    return
                self.catch_up()
            self._snapshot_position, self.work = self.state.position, 0
