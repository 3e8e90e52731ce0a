"""Copying a live store to a folder that opens as a store."""

from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from msgspec import Struct

from ebbtide.events import codec
from ebbtide.events.errors import InvalidInputError, RefusedError
from ebbtide.events.units import Progress
from ebbtide.projections.state import ERASED
from ebbtide.store.disk import DiskStore
from ebbtide.store.files import explained, maintenance_lock, sync_folder
from ebbtide.store.keys import KEY_FILE, UNFINISHED, write_key_file
from ebbtide.store.lmdb_log import LmdbLog
from ebbtide.store.log import Log, LogGrewError, hash_at

_EVENTS_PER_COMMIT = 4096


class Backup(Struct, frozen=True):
    """`head` is what `verify` gives for the copy."""

    path: str
    position: int
    head: str


def backup(store: DiskStore, target: Path, progress: Progress | None) -> Backup:
    with explained(f"write the backup to {target}"):
        if target.resolve().is_relative_to(store.folder.resolve()):
            raise InvalidInputError(f"{target} is the store or lies inside it; back up to another folder")
        existed = target.exists()
        if existed and (not target.is_dir() or any(target.iterdir())):
            raise RefusedError(f"{target} already exists and is not an empty folder; name a new one")
        target.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Until the real keys replace it, this keeps out a second backup, and a killed one from opening as a store.
        with (target / KEY_FILE).open("xb") as file:
            file.write(UNFINISHED)
        try:
            target.chmod(0o700)
            with maintenance_lock(target), closing(LmdbLog.open(target)) as copy:
                done = _fill(store, target, copy, progress)
            sync_folder(target.parent)
        except BaseException:
            with suppress(OSError):
                for path in sorted(target.iterdir(), key=lambda path: path.name == KEY_FILE):
                    path.unlink()
                if not existed:
                    target.rmdir()
            raise
    return done


def _fill(store: DiskStore, target: Path, copy: LmdbLog, progress: Progress | None) -> Backup:
    with store:
        until, checkpoints = store.state.position, store.disk_log.checkpoints()
    _copy_events(store.log, copy, until, progress)
    with store:
        while True:
            state, position, head = store.state, store.state.position, store.head()
            erased = np.flatnonzero(state.memories["status"] == ERASED).tolist()
            slots = store.keys.exported(state.memories.size, erased)
            # Keys are destroyed after their erase is logged. So if none has been logged since, every tombstone
            # that was read has its event in the copy too.
            store.catch_up()
            if store.state.meta.last_erase <= position:
                break
    _copy_events(store.log, copy, position, None)
    with copy.writing():
        for name, consumed in checkpoints.items():
            copy.set_checkpoint(name, min(consumed, position))
    write_key_file(target, state.meta.store, slots)
    return Backup(str(target), position, f"{position}:{head.hex()}")


def _copy_events(log: Log, copy: LmdbLog, until: int, progress: Progress | None) -> None:
    """Event by event: that checks the chain, and leaves behind the pages that LMDB has freed."""
    while (done := copy.length()) < until:
        previous = hash_at(copy, done) or codec.GENESIS
        # A missing record fails its hash like a damaged one.
        records = log.records(done, min(_EVENTS_PER_COMMIT, until - done)) or [b""]
        with suppress(LogGrewError), copy.writing():
            for position, record in enumerate(records, done + 1):
                codec.check(position, record, previous)
                previous = record[: codec.HASH_BYTES]
                copy.append(position, record)
        if progress:
            progress("back up", copy.length(), until)
