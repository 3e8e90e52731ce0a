"""Opening the folder of a store, and creating it on first use."""

import mmap
import os
from contextlib import closing
from pathlib import Path

from ebbtide.events.codec import CALLER, FORMAT, GENESIS, Envelope, pack
from ebbtide.events.errors import DamagedStoreError, StoreError
from ebbtide.events.policy import Policy
from ebbtide.events.vocabulary import Created
from ebbtide.store.files import FileLock, explained, sync_folder
from ebbtide.store.keys import KEY_FILE, SLOT_BYTES, UNFINISHED, Keys, write_key_file
from ebbtide.store.lmdb_log import DATA_FILE, LmdbLog
from ebbtide.store.log import read

CACHE_FILE = "shared.txt"  # marks the cache of a shared store, which a local write would fork
COUNT_FILE = "partitions.txt"  # marks a folder of partitions, each a store in a folder of its own


def first_record(store: bytes, now: int) -> bytes:
    return pack(Envelope(FORMAT, now, CALLER, 0, Created(store, Policy())), GENESIS)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def open_folder(folder: Path, now: int, *, read_only: bool) -> tuple[LmdbLog, Keys]:
    with explained(f"open the store {folder}" if read_only else f"write to the store {folder}"):
        if folder.exists() and not folder.is_dir():
            raise StoreError(f"{folder} is a file; a store is a folder")
        if _size(folder / KEY_FILE) == len(UNFINISHED) and (folder / KEY_FILE).read_bytes() == UNFINISHED:
            raise DamagedStoreError(f"{folder} holds a backup that was not finished")
        # Keys are made at the first save: with none, there was never anything to lose.
        if _size(folder / KEY_FILE) > SLOT_BYTES:
            if not _size(folder / DATA_FILE):
                raise DamagedStoreError(f"the data file {folder / DATA_FILE} is empty or missing")
        elif not read_only:
            _create(folder, now)
        elif not _size(folder / DATA_FILE):
            raise StoreError(f"there is no store in {folder}")
        log = LmdbLog.open(folder, read_only=read_only)
    try:
        first = read(log, 1).body if log.records(0, 1) else None
        if not isinstance(first, Created):
            raise DamagedStoreError(f"the log in {folder} has lost its first event", 1)
        return log, Keys(folder, first.store, read_only=read_only)
    except BaseException:
        log.close()
        raise


def _has_events(folder: Path) -> bool:
    with closing(LmdbLog.open(folder)) as log:
        return bool(log.records(0, 1))


def _create(folder: Path, now: int) -> None:
    if _size(folder / KEY_FILE) and _has_events(folder):
        return
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        folder.chmod(0o700)
    with FileLock(folder / "creation.lock"):
        if not (folder / KEY_FILE).exists() and 0 < _size(folder / DATA_FILE) < 2 * mmap.PAGESIZE:
            (folder / DATA_FILE).unlink()  # an earlier creation ran out of room within LMDB's two header pages
        with closing(LmdbLog.open(folder)) as log:
            if log.records(0, 1) or _size(folder / KEY_FILE) > SLOT_BYTES:
                return
            store = os.urandom(16)
            write_key_file(folder, store)
            with log.writing():
                log.append(1, first_record(store, now))
            sync_folder(folder)
