"""Moves a local store to MongoDB, where several machines can write it, and back. The original is left as it is."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec import Struct

from ebbtide.adapters.mongodb.shared import MongoLog, SharedDatabase
from ebbtide.audit.backup import backup
from ebbtide.events import codec
from ebbtide.events.errors import RefusedError, StoreError
from ebbtide.events.units import Progress
from ebbtide.projections.digest import digest
from ebbtide.projections.state import ERASED
from ebbtide.store.disk import DiskStore
from ebbtide.store.keys import SLOT_BYTES
from ebbtide.store.log import hash_at, pages
from ebbtide.store.shared.cache import EXTENT_NAMES
from ebbtide.store.shared.remote import Commit
from ebbtide.store.shared.store import SharedStore

_KEYS_A_COMMIT = 2048


class Moved(Struct, frozen=True):
    shared: str
    position: int
    digest: str  # of both copies


@contextmanager
def _read_afresh(uri: str) -> Iterator[SharedStore]:
    with TemporaryDirectory(prefix="ebbtide-") as cache:
        remote = MongoLog(SharedDatabase(uri, may_create=False))
        with closing(SharedStore(Path(cache), remote, 0, read_only=True)) as store:
            store.sync()
            yield store


def _commits(store: DiskStore, position: int, slots: bytes) -> Iterator[Commit]:
    """From the second: the keys, then the events that need them, then the actors' checkpoints."""
    number, after, head, owners = 1, 1, hash_at(store.log, 1) or b"", len(slots) // SLOT_BYTES
    for first in range(0, owners, _KEYS_A_COMMIT):
        some = slots[first * SLOT_BYTES : (first + _KEYS_A_COMMIT) * SLOT_BYTES]
        yield Commit(number := number + 1, os.urandom(16), after, head, [], first, some, {})
    for page in pages(store.log, 1, position, page_bytes=1 << 23):
        for place, record in enumerate(page, after + 1):
            codec.check(place, record, head)
            head = record[: codec.HASH_BYTES]
        yield Commit(number := number + 1, os.urandom(16), after, head, page, owners, b"", {})
        after += len(page)
    held = store.disk_log.checkpoints()
    checkpoints = {name: min(at, position) for name, at in held.items() if name not in EXTENT_NAMES}
    yield Commit(number + 1, os.urandom(16), after, head, [], owners, b"", checkpoints)


def upload(folder: Path, uri: str, progress: Progress = lambda *_: None) -> Moved:
    """The first commit goes last, so no machine can open half a store. The result is then read back."""
    with closing(DiskStore(folder, 0, read_only=True)) as store, closing(MongoLog(SharedDatabase(uri))) as remote:
        with store:
            state, head = store.state, store.head()
            erased = np.flatnonzero(state.memories["status"] == ERASED).tolist()
            position, expected, slots = state.position, digest(state), store.keys.exported(state.memories.size, erased)
        taken = RefusedError(f"{remote.name} already holds a shared store; name an empty database")
        remote.discard_unfinished_upload()
        if (last := remote.last())[0] and last[1] != head:
            raise taken
        if not last[0]:
            for commit in _commits(store, position, slots):
                if not remote.append(commit):
                    raise taken
                progress("upload", commit.position + len(commit.records), position)
            if store.disk_log.length() != position:
                raise RefusedError(f"{folder} was written to during the upload; stop what uses it, and upload again")
            first = store.log.records(0, 1)
            if not remote.append(Commit(1, os.urandom(16), 0, first[0][: codec.HASH_BYTES], first, 0, b"", {})):
                raise taken
    with _read_afresh(uri) as copy, copy:
        if hash_at(copy.log, position) != head or (copy.state.position == position and digest(copy.state) != expected):
            raise StoreError(f"{remote.name} does not give back what was uploaded; keep using {folder}")
    return Moved(remote.name, position, expected)


def download(folder: Path, uri: str, progress: Progress = lambda *_: None) -> Moved:
    with _read_afresh(uri) as shared:
        backup(shared, folder, progress)
    with closing(DiskStore(folder, time.time_ns() // 1000)) as store, store:
        store.publish_snapshot()
        return Moved(shared.cache.remote.name, store.state.position, digest(store.state))
