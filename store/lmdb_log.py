"""The log on disk: one LMDB environment, shared by everything in the process that opens its folder."""

import mmap
import os
import resource
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar, cast

import lmdb

from ebbtide.events.errors import DamagedStoreError, StoreError
from ebbtide.store import pages
from ebbtide.store.files import fill_to, shared_first_byte
from ebbtide.store.log import LogGrewError, TransactionLostError
from ebbtide.store.turns import WriteTurns

DATA_FILE = "data.mdb"
INITIAL_MAP_BYTES = 1 << 30

_ENGINE = 0  # LMDB 0.9; the bundled 1.0 writes files that 0.9 cannot read
_FORK_WAIT_SECONDS = 5
_LARGE_BYTES = 1 << 27
_EVENTS, _CHECKPOINTS = b"events", b"checkpoints"
_READERS = 1024
_LOCK_FILE_BYTES = 64 * (_READERS + 2)  # as LMDB lays it out
_T = TypeVar("_T")
_open: dict[tuple[int, int] | None, "LmdbLog"] = {}
_registry = threading.Lock()
_held_for_fork = ExitStack()


def _pause_for_fork() -> None:
    """A child must close the environment that it inherits, and that waits for ever on a transaction left open."""
    _registry.acquire()
    for log in _open.values():
        if log._pid == os.getpid():
            log._idle_at_fork = log._writing.acquire(timeout=_FORK_WAIT_SECONDS)
            if log._idle_at_fork:
                _held_for_fork.callback(log._writing.release)
                _held_for_fork.enter_context(log._reading)


def _resume_after_fork() -> None:
    _held_for_fork.close()
    _registry.release()


os.register_at_fork(before=_pause_for_fork, after_in_parent=_resume_after_fork, after_in_child=_resume_after_fork)


def _identity(folder: Path) -> tuple[int, int] | None:
    """Not the path: a backup may have been restored there while the old files are still open."""
    try:
        stat = (folder / DATA_FILE).stat()
    except FileNotFoundError:
        return None
    return stat.st_dev, stat.st_ino


def _room(used: int) -> int:
    """How much a log may grow in one map. It leaves the program most of a limited address space."""
    room, (limit, _) = max(used, INITIAL_MAP_BYTES), resource.getrlimit(resource.RLIMIT_AS)
    return room if limit == resource.RLIM_INFINITY else min(room, limit // 64)


def _map_bytes(folder: Path, at_least: int = 0) -> int:
    used = at_least
    with suppress(OSError):
        used = max(used, (folder / DATA_FILE).stat().st_size)
    size = used + _room(used)
    return size + -size % mmap.PAGESIZE


def _no_address_space(folder: Path) -> StoreError:
    return StoreError(f"there is not enough memory or address space to map the log in {folder}; raise `ulimit -v`")


def _explain(error: lmdb.Error, folder: Path) -> StoreError:
    cause = str(error).rpartition(": ")[2]
    if isinstance(error, lmdb.MemoryError):
        return _no_address_space(folder)
    if isinstance(error, lmdb.DiskError):
        return StoreError(f"the disk that holds {folder} is full; nothing was written, free some space")
    if isinstance(error, lmdb.VersionMismatchError):
        return StoreError(f"{folder / DATA_FILE} is damaged, or was written by a newer version")
    if isinstance(error, lmdb.ReadonlyError | lmdb.LockError):
        return StoreError(f"cannot write to {folder} ({cause}); fix its permissions, or open it read-only")
    if isinstance(error, lmdb.BadRslotError):
        return StoreError(f"the locks of {folder} were reset under this process; open the store again")
    if "MDB_" in str(error) and not isinstance(error, lmdb.ReadersFullError):
        return DamagedStoreError(f"{folder / DATA_FILE} is damaged ({cause})")
    return StoreError(f"cannot use the log in {folder}: {cause} (is the disk full or failing?)")


def _environment(folder: Path, *, writable: bool) -> lmdb.Environment:
    if writable:
        # LMDB would make this file sparse and write to it through a map, which on a full disk is a SIGBUS.
        fill_to(folder / "lock.mdb", _LOCK_FILE_BYTES)
    while True:
        with suppress(lmdb.MapResizedError):  # another process has just outgrown the size chosen here
            return lmdb.open(
                str(folder),
                map_size=_map_bytes(folder),
                readonly=not writable,
                lock=writable or os.access(folder / "lock.mdb", os.W_OK),
                mode=0o600,
                max_readers=_READERS,
                max_dbs=2,
                max_spare_txns=0,  # a forked child would free a kept transaction's reader slot under its parent
                lib_version=_ENGINE,
            )


class LmdbLog:
    """Resizing the map invalidates open transactions, so each kind runs under a lock that a resize takes."""

    @classmethod
    def open(cls, folder: Path, *, read_only: bool = False) -> "LmdbLog":
        folder = folder.resolve()
        with _registry:
            log = _open.get(_identity(folder))
            if log and log._pid != os.getpid():
                if not log._idle_at_fork:
                    raise StoreError(f"this process was forked during a write to {folder}; spawn it instead")
                log._release()  # inherited through fork, and useless here
                log = None
            if log is None:
                # Opened for writing wherever possible, as a writer may come to share it later.
                writable = not read_only or os.access(folder / DATA_FILE, os.W_OK)
                log = cls(folder, writable=writable)
                _open[log._identity] = log
            log._users += 1
            return log

    def __init__(self, folder: Path, *, writable: bool) -> None:
        self._folder = folder
        self._pid = os.getpid()
        self._users = 0
        self._idle_at_fork = True
        self._is_released = False
        self._reading = threading.Lock()
        self._writing = threading.Lock()
        self._txn: lmdb.Transaction | None = None
        self._writer = 0
        self._appended_bytes = 0  # since the last look at the room that is left
        self._tables: dict[bytes, lmdb._Database] = {}
        self.turns = WriteTurns(folder, self._last_commit)
        try:
            self._env = _environment(folder, writable=writable)
        except lmdb.Error as error:
            raise _explain(error, folder) from error
        # LMDB resets its locks when nobody else holds this byte, and its own hold on it is dropped as soon as
        # this process reads the lock file, as any copy of the folder does.
        self._presence = shared_first_byte(folder / "lock.mdb")
        try:
            self._prepare(writable)
        except BaseException as error:
            self._release()
            if isinstance(error, lmdb.Error):
                raise _explain(error, folder) from error
            raise

    def _prepare(self, writable: bool) -> None:
        self._identity = _identity(self._folder)
        # Reading a page past the end of the file would be a SIGBUS.
        if (self._folder / DATA_FILE).stat().st_size < self._used_bytes():
            raise DamagedStoreError(f"{self._folder / DATA_FILE} is truncated")
        if writable:
            self._env.reader_check()
        self.check_pages(thorough=False)
        if writable and self._last_commit() < 2:
            with self.writing():  # it creates the tables
                pass

    def _last_commit(self) -> int:
        return self._read(lambda txn: txn.id())

    def _table(self, txn: lmdb.Transaction, name: bytes) -> "lmdb._Database":
        """Only a write can open a table for good. Until there is one, each read opens it anew, and so never waits."""
        return self._tables.get(name) or self._env.open_db(name, txn, create=False)

    def _keep_tables(self) -> None:
        txn = self._begin()
        with self._reading:  # two transactions must not open tables at once
            with txn:
                tables = {name: self._env.open_db(name, txn, create=txn.id() <= 2) for name in (_EVENTS, _CHECKPOINTS)}
            self._tables = tables

    def check_pages(self, *, thorough: bool) -> None:
        path, page_bytes = self._folder / DATA_FILE, self._env.stat()["psize"]
        if fault := self._read(lambda _: pages.fault(path, page_bytes, thorough=thorough)):
            raise DamagedStoreError(f"{path} is damaged ({fault})")

    def close(self) -> None:
        with _registry:
            self._users -= 1
            if self._users == 0 and self._pid == os.getpid():
                del _open[self._identity]
                with self._writing, self._reading:
                    self._release()

    def _release(self) -> None:
        self._is_released = True
        self._env.close()
        self.turns.close()
        if self._presence:
            self._presence.close()

    def records(self, after: int, limit: int) -> list[bytes]:
        def read(txn: lmdb.Transaction) -> list[bytes]:
            cursor = txn.cursor(table := self._table(txn, _EVENTS))
            found: list[bytes] = []
            if cursor.set_key((after + 1).to_bytes(8)):
                found = cast("list[bytes]", list(islice(cursor.iternext(keys=False), limit)))
                if not cursor.key():
                    cursor.last()
            # LMDB has no checksums, and a damaged page can hide events. Its count of them lies elsewhere.
            last = after + len(found)
            ends_early = len(found) < limit and last < txn.stat(table)["entries"]
            if ends_early or (found and cursor.key() != last.to_bytes(8)):
                raise DamagedStoreError(f"the log has a gap after position {after}", after + 1)
            return found

        return self._read(read) if limit > 0 else []

    def fetch(self, positions: Sequence[int]) -> list[bytes]:
        def read(txn: lmdb.Transaction) -> list[object]:
            table = self._table(txn, _EVENTS)
            return [txn.get(position.to_bytes(8), None, table) for position in positions]

        found = self._read(read)
        if None in found:
            position = positions[found.index(None)]
            raise DamagedStoreError(f"the log has lost the event at position {position}", position)
        return cast(list[bytes], found)

    def length(self) -> int:
        return self._read(lambda txn: txn.stat(self._table(txn, _EVENTS))["entries"])

    def checkpoints(self) -> dict[str, int]:
        pairs = self._read(lambda txn: list(txn.cursor(self._table(txn, _CHECKPOINTS))))
        return {bytes(name).decode(errors="replace"): int.from_bytes(position) for name, position in pairs}

    def checkpoint(self, name: str) -> int:
        return int.from_bytes(self._read(lambda txn: txn.get(name.encode(), db=self._table(txn, _CHECKPOINTS))) or b"")

    def _read(self, read: Callable[[lmdb.Transaction], _T]) -> _T:
        try:
            if self._txn is not None and self._writer == threading.get_ident():
                return read(self._txn)
            while True:
                try:
                    with self._reading, self._env.begin() as txn:
                        return read(txn)
                except lmdb.MapResizedError:
                    # A writer that holds this lock adopts the new size itself, and may be waiting for us.
                    if self._writing.acquire(timeout=0.01):
                        try:
                            self._grow()
                        finally:
                            self._writing.release()
        except lmdb.Error as error:
            raise _explain(error, self._folder) from error

    def _grow(self) -> None:
        with self._reading:
            mapped = self._env.info()["map_size"]
            size = _map_bytes(self._folder, mapped)
            try:  # a resize that fails leaves no map at all, so see first whether there is room
                mmap.mmap(-1, size - mapped, mmap.MAP_PRIVATE, prot=0).close()
            except OSError as error:
                raise _no_address_space(self._folder) from error
            self._env.set_mapsize(size)

    def _grow_ahead(self) -> None:
        """A write that fills the map is rolled back, and takes the projections with it, which are slow to rebuild."""
        self._appended_bytes, used = 0, self._used_bytes()
        if self._env.info()["map_size"] - used < _room(used) // 4:
            with suppress(StoreError):  # the write may still fit
                self._grow()

    def release_pages(self) -> bool:
        """Map a large log afresh, and say if it did. Its pages stay in the system's cache, but leave this process.

        It never waits for a write. Under a limit on address space the new map could fail, so then it does nothing.
        """
        is_unlimited = resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY
        if is_unlimited and self._writing.acquire(blocking=False):
            try:
                with self._reading:
                    if not self._is_released and self._used_bytes() > _LARGE_BYTES:
                        self._env.set_mapsize(self._env.info()["map_size"])
                        return True
            except lmdb.Error as error:
                raise _explain(error, self._folder) from error
            finally:
                self._writing.release()
        return False

    def _used_bytes(self) -> int:
        return (self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"]

    def _begin(self) -> lmdb.Transaction:
        while True:
            try:
                return self._env.begin(write=True)
            except lmdb.MapResizedError:
                self._grow()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.turns.turn(), self._writing:
            if self._is_released:  # while this thread waited for its turn
                raise StoreError(f"the store {self._folder} was closed before this could be written")
            try:
                try:
                    if not self._tables:
                        self._keep_tables()
                    if self._appended_bytes > INITIAL_MAP_BYTES >> 10:
                        self._grow_ahead()
                    with self._begin() as txn:
                        self._writer, self._txn = threading.get_ident(), txn
                        try:
                            yield
                        except TransactionLostError as lost:
                            raise lost.__cause__ or lost from None
                except lmdb.MapFullError:
                    self._grow()
                    raise LogGrewError from None
                finally:
                    self._txn = None
            except lmdb.Error as error:
                raise _explain(error, self._folder) from error

    def append(self, position: int, record: bytes) -> None:
        self._appended_bytes += len(record)
        if not self._put(_EVENTS, position.to_bytes(8), record, append=True):
            raise DamagedStoreError(f"the log already holds events past position {position - 1}", position)

    def set_checkpoint(self, name: str, position: int) -> None:
        self._put(_CHECKPOINTS, name.encode(), position.to_bytes(8), append=False)

    def _put(self, table: bytes, key: bytes, value: bytes, *, append: bool) -> bool:
        assert self._txn is not None
        try:
            return self._txn.put(key, value, append=append, db=self._tables[table])
        except lmdb.Error as error:
            raise TransactionLostError from error

    def release_dead_readers(self) -> None:
        """A killed reader pins old pages, and the file grows until this is called."""
        with self._reading:
            self._env.reader_check()
