"""Sends a MongoDB replica whatever it lacks of a store. Any step may be interrupted and repeated safely."""

import time
from collections.abc import Callable
from zlib import crc32

import numpy as np

from ebbtide.adapters.mongodb import documents, search
from ebbtide.adapters.mongodb.known_replicas import KnownReplica, record_replica
from ebbtide.adapters.mongodb.server import Checkpoint, Server
from ebbtide.events import codec
from ebbtide.events.errors import RefusedError
from ebbtide.projections.kinds.base import KINDS, Replica, kind_code
from ebbtide.projections.state import ERASED, State
from ebbtide.projections.tiers import changes_until
from ebbtide.store.disk import DiskStore
from ebbtide.store.files import FileLock, explained
from ebbtide.store.keys import tombstone
from ebbtide.store.log import hash_at

BATCH = 1000

_BATCH_BYTES = 16 << 20
_SLICE = 32  # events or documents read at a time, with the store's lock held
_SLICES_A_PAUSE = 4
_DOCUMENTS_A_WRITE = 1024
_NOTE_SECONDS = 2.0


def require_same_log(store: DiskStore, server: Server, checkpoint: Checkpoint) -> None:
    """Refuse unless the shorter of the two logs is the beginning of the other."""
    with store:
        identity, shared = store.state.meta.store, min(store.state.position, checkpoint.position)
        own = hash_at(store.log, shared)
    if checkpoint.store != identity:
        raise RefusedError(f"the replica {server.address} holds another store's log; name another database in the URI")
    if shared:
        held = server.records(shared - 1, 1)
        if not held:
            raise server.damaged(f"the event at position {shared} is missing")
        if held[0][: codec.HASH_BYTES] != own or (shared == checkpoint.position and checkpoint.head != own):
            raise server.diverged(shared)


def _changes_between(state: State, after: int, until: int) -> slice:
    return slice(changes_until(state, after), changes_until(state, until))


_WITH_DOCUMENTS = [
    kind_code(codec.kind_of(event)) for event, kind in KINDS.items() if kind.replica is Replica.DOCUMENTS
]


class Shipper:
    def __init__(self, store: DiskStore, server: Server, pause: Callable[[], None] = lambda: None) -> None:
        self._store = store
        self._server = server
        self._pause = pause
        self._lock = FileLock(store.folder / f"replica-{crc32(str(server.address).encode()):08x}.lock")
        self._indexed: tuple[str, int] | None = None  # the replica, and the dimensions of its vectors
        self._noted_at = 0.0
        self.checkpoint: Checkpoint | None = None
        self.shipped = 0  # events

    def ship(self, *, wait: bool, progress: Callable[[int, int], None] = lambda *_: None) -> None:
        """Ship all that is logged by now. Without `wait`, leave it to another process that is already at it."""
        with explained("lock the replica's shipments"):
            locked = self._lock.acquire(wait=wait)
        try:
            with self._server.explained():
                checkpoint = self._checked()
                end = self._end()
                while locked and checkpoint.readable < end:
                    # The log comes first, since it is what a restore needs.
                    logged = self._end()
                    while checkpoint.position < logged:
                        checkpoint = self._ship_log(checkpoint)
                    if checkpoint.readable < checkpoint.whole:
                        checkpoint = self.checkpoint = self._ship_readable(checkpoint)
                    progress(min(checkpoint.readable, end), end)
                if locked:
                    self._create_search_index(checkpoint)
        finally:
            self._lock.release()
        if time.monotonic() - self._noted_at > _NOTE_SECONDS:
            self.note()

    def note(self) -> None:
        if checkpoint := self.checkpoint:
            record_replica(
                self._store.folder, checkpoint.replica, KnownReplica(str(self._server.address), checkpoint.readable)
            )
            self._noted_at = time.monotonic()

    def _end(self) -> int:
        with self._store as store:
            return store.state.position

    def _checked(self) -> Checkpoint:
        with self._store as store:
            identity = store.state.meta.store
        checkpoint = self._server.checkpoint() or self._server.claim(identity)
        require_same_log(self._store, self._server, checkpoint)
        if (ahead := max(checkpoint.position, checkpoint.awaited)) > (end := self._end()):
            raise RefusedError(
                f"the replica {self._server.address} knows of position {ahead}, ahead of this store at "
                f"{end}: another copy writes to it, or this one is from an old backup. Restore from the replica"
            )
        known, self.checkpoint = self.checkpoint, checkpoint
        if not known or known.replica != checkpoint.replica:
            self.note()  # before anything leaves the machine
        return checkpoint

    def _create_search_index(self, checkpoint: Checkpoint) -> None:
        with self._store as store:
            dimensions = store.state.meta.dimensions
        if dimensions and self._indexed != (checkpoint.replica, dimensions):
            search.create_index(self._server, dimensions)
            self._indexed = checkpoint.replica, dimensions

    def _next_records(self, checkpoint: Checkpoint) -> list[bytes]:
        records, size, previous = list[bytes](), 0, checkpoint.head
        self._pause()
        while len(records) < BATCH and size < _BATCH_BYTES:
            with self._store as store:
                after = checkpoint.position + len(records)
                page = store.log.records(after, min(_SLICE, BATCH - len(records), store.state.position - after))
            if not page:
                break
            for position, record in enumerate(page, after + 1):
                codec.check(position, record, previous)  # damage must not reach the copy that would mend it
                previous, size = record[: codec.HASH_BYTES], size + len(record)
            records += page
        return records

    def _ship_log(self, checkpoint: Checkpoint) -> Checkpoint:
        records = self._next_records(checkpoint)
        end, awaited, slots = checkpoint.position + len(records), checkpoint.awaited, []
        # Events before keys: of two diverged copies, only the one whose events went in may claim their slots.
        self._server.put_records(checkpoint.position, records)
        self._pause()
        with self._store as store:
            named = store.state.changes["memory"][_changes_between(store.state, checkpoint.position, end)]
            scopes = store.state.sealed_scopes
            named = np.append(named, scopes["owner"][scopes["position"] <= end][-1:])
            used = max(checkpoint.keys, int(named.max()) + 1 if len(named) else 0)
            for owner in range(checkpoint.keys, used):
                slot = store.keys.slots(owner, owner + 1)
                if store.keys.is_erased(owner):
                    store.catch_up()
                if store.state.memories.status[owner] == ERASED:
                    slot, awaited = tombstone(owner), max(awaited, store.state.memories.revised[owner])
                slots.append(slot)
        self._server.put_slots(checkpoint.keys, slots)
        whole = {"whole": end, "whole_keys": used} if end >= awaited else {}
        head = records[-1][: codec.HASH_BYTES]
        moved = self._server.advance(checkpoint, position=end, head=head, keys=used, awaited=awaited, **whole)
        self.shipped += len(records)
        return moved

    def _ship_readable(self, checkpoint: Checkpoint) -> Checkpoint:
        if not checkpoint.readable:
            # While the collections are empty: a later build would wait for every member, even one that is down.
            documents.create_indexes(self._server)
        end = min(checkpoint.readable + BATCH, checkpoint.whole)
        with self._store as store:
            changes, m = store.state.changes, store.state.memories
            entries = _changes_between(store.state, checkpoint.readable, end)
            kinds = store.state.times["kind"][changes["position"][entries] - 1]
            rows = np.unique(changes["memory"][entries][np.isin(kinds, _WITH_DOCUMENTS)])
            erased = rows[(m["status"][rows] == ERASED) & (m["revised"][rows] <= checkpoint.whole)]
        self._server.destroy_keys(erased.tolist())
        for first in range(0, len(rows), _DOCUMENTS_A_WRITE):
            batch, some = documents.Batch(checkpoint.readable), rows[first : first + _DOCUMENTS_A_WRITE].tolist()
            for start in range(0, len(some), _SLICE):
                if start % (_SLICE * _SLICES_A_PAUSE) == 0:
                    self._pause()
                with self._store as store:
                    for row in some[start : start + _SLICE]:
                        batch.add(store, row)
            with self._store as store:
                batch.add_agents(store)
            batch.send(self._server)
        return self._server.advance(checkpoint, readable=end)
