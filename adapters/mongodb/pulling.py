"""Rebuilds a local store from a MongoDB replica, and then keeps it up to date with the replica's new events."""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

from ebbtide.actors.runtime.system import FOLLOWING_FILE
from ebbtide.adapters.mongodb.known_replicas import KnownReplica, record_replica
from ebbtide.adapters.mongodb.server import Checkpoint, Server
from ebbtide.adapters.mongodb.shipping import BATCH, require_same_log
from ebbtide.events import codec
from ebbtide.events.errors import DamagedStoreError, RefusedError
from ebbtide.projections.state import ERASED
from ebbtide.store.disk import DiskStore
from ebbtide.store.files import FileLock, explained, replacing, sync_folder
from ebbtide.store.keys import write_key_file
from ebbtide.store.lmdb_log import LmdbLog
from ebbtide.store.log import Log, LogGrewError, hash_at

_LOCK_FILE = "following.lock"
_KEYS_A_READ = 50_000


class Copy:
    """A folder that only the replica writes to, until it is set free."""

    def __init__(self, folder: Path, server: Server) -> None:
        self._folder = folder
        self._server = server
        self._lock = FileLock(folder / _LOCK_FILE)
        self.pulled = 0  # events
        self._tombstones: set[int] = set()  # that came before the events that erased them
        with server.explained(), explained(f"write to {folder}"):
            self._require_empty_or_copy()
            checkpoint = self._held = self._checkpoint()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._lock.acquire(wait=False):
                raise RefusedError(f"another process is following a replica into {folder}; stop it first")
            try:
                self._begin(checkpoint)
                self.store = DiskStore(folder, time.time_ns() // 1000)
                held = np.flatnonzero(self.store.state.memories["status"] != ERASED)
                self._tombstones.update(filter(self.store.keys.is_erased, held.tolist()))  # left by an earlier run
            except BaseException:
                self._lock.release()
                raise

    def close(self) -> None:
        self.store.close()
        self._lock.release()

    def _checkpoint(self) -> Checkpoint:
        checkpoint = self._server.checkpoint()
        if not checkpoint or not checkpoint.whole:
            raise RefusedError(f"the replica {self._server.address} holds no store; push one to it first")
        return checkpoint

    def _require_empty_or_copy(self) -> None:
        held = {path.name for path in self._folder.iterdir()} if self._folder.exists() else set()
        if FOLLOWING_FILE not in held and held - {_LOCK_FILE, "settings.toml"}:
            raise RefusedError(f"{self._folder} is not empty; name a new folder with --store, and nothing is replaced")

    def _begin(self, checkpoint: Checkpoint) -> None:
        folder = self._folder
        if not (folder / FOLLOWING_FILE).exists():
            folder.chmod(0o700)
            with replacing(folder / FOLLOWING_FILE) as file:
                file.write(msgspec.json.encode({"replica": str(self._server.address)}) + b"\n")
        log = LmdbLog.open(folder)
        try:
            if not log.records(0, 1):
                write_key_file(folder, checkpoint.store)
                self._append(log, 0, 1)
                sync_folder(folder)
        finally:
            log.close()

    def _append(self, log: Log, after: int, count: int) -> None:
        records, previous = self._server.records(after, count), hash_at(log, after) or codec.GENESIS
        if len(records) < count:
            raise self._server.damaged(f"the event at position {after + len(records) + 1} is missing")
        for position, record in enumerate(records, after + 1):
            try:
                codec.check(position, record, previous)
            except DamagedStoreError:
                raise self._server.damaged(f"the event at position {position} does not match its hash") from None
            codec.unpack(position, record)  # one of a newer kind would leave the copy unreadable
            previous = record[: codec.HASH_BYTES]
        while True:
            try:
                with log.writing():
                    for position, record in enumerate(records, after + 1):
                        log.append(position, record)
                self.pulled += len(records)
                return
            except LogGrewError:
                continue

    def _pull_keys(self, start: int, stop: int) -> None:
        for first in range(start, stop, _KEYS_A_READ):
            last = min(first + _KEYS_A_READ, stop)
            self.store.keys.put(first, self._server.slots(first, last))
            try:
                self._tombstones.update(filter(self.store.keys.is_erased, range(first, last)))
            except DamagedStoreError:
                raise self._server.damaged(f"one of the keys from {first} to {last - 1} is not valid") from None

    def pull(self, progress: Callable[[int, int], None] = lambda *_: None) -> None:
        """Catch up. Folding an erase destroys the copy's keys."""
        with self.store as store:
            start = position = store.state.position
        with self._server.explained():
            while True:
                checkpoint = self._checkpoint()
                require_same_log(store, self._server, checkpoint)
                if position >= checkpoint.whole:
                    break
                self._pull_keys(store.state.memories.size, checkpoint.whole_keys)  # before the events that need them
                while position < checkpoint.whole:
                    self._append(store.log, position, min(BATCH, checkpoint.whole - position))
                    with store:
                        position = store.state.position
                    progress(position, checkpoint.whole)
                self._tombstones = {row for row in self._tombstones if store.state.memories.status[row] != ERASED}
                if not self._tombstones:
                    break
        if self._tombstones:
            raise self._server.damaged(f"key {min(self._tombstones)} is destroyed, but no erase is logged")
        if position > start:
            store.publish_snapshot(None if start <= 1 else max(10_000, position // 10))
        self._held = checkpoint

    def set_free(self) -> None:
        """Make it a store of its own, which may be written to, and which knows of the replica."""
        record_replica(self._folder, self._held.replica, KnownReplica(str(self._server.address), self._held.readable))
        self.store.publish_snapshot()
        with explained(f"write to {self._folder}"):
            (self._folder / FOLLOWING_FILE).unlink()
            (self._folder / _LOCK_FILE).unlink()
            sync_folder(self._folder)
