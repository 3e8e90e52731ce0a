"""Copies new events to a MongoDB replica in the background while a store is open. A write never waits for it."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ebbtide.actors.runtime.followers import Follower
from ebbtide.actors.runtime.system import Runtime
from ebbtide.adapters.mongodb.address import Address, ReplicaError
from ebbtide.adapters.mongodb.known_replicas import KnownReplica, known_replicas
from ebbtide.events.errors import EbbtideError
from ebbtide.projections.ids import row_of
from ebbtide.projections.state import ERASED
from ebbtide.projections.table import Array
from ebbtide.recall.debates.precedents import Nearest

if TYPE_CHECKING:
    from ebbtide.adapters.mongodb.search import Searcher
    from ebbtide.adapters.mongodb.server import Server
    from ebbtide.adapters.mongodb.shipping import Shipper

_CONNECT_SECONDS = 3.0
_GATHER_SECONDS = 0.25  # between shipments, so that a busy writer's events go in batches
_IDLE_CHECK_SECONDS = 30.0
_SILENCE_SECONDS = 1.0  # the longest that a caller waits on a server that says nothing
_HURRY_SECONDS = 3.0  # and on one that answers

_OPLOG = "MongoDB's oplog and backups of the replica at {} keep what was shipped, keys included, until they expire."
_BEHIND = "The replica at {} holds it until the erase is shipped there: run `ebbtide replica push` with its URI."


def follower_for(runtime: Runtime, uri: str | None) -> Follower:
    return Absent(runtime) if uri is None else Replica(runtime, Address(uri))


class Absent:
    """For a process that was given no URI: it ships nothing, and can only name the replicas."""

    name = "replica"
    local = False
    poll_seconds = 3600.0

    def __init__(self, runtime: Runtime) -> None:
        self._store = runtime.store

    def follow(self) -> None:
        return None

    def _erased_at(self, ids: Sequence[str]) -> int | None:
        """The position of the erase that took these; None in a preview."""
        with self._store as store:
            m, row = store.state.memories, row_of(store.state, ids[0], None)
            return m.revised[row] if m.status[row] == ERASED else None

    def _notes(self, ids: Sequence[str], reachable: str | None) -> list[str]:
        position, notes = self._erased_at(ids), []
        for replica in known_replicas(self._store.folder).values():
            if replica.position < position if position else replica.address != reachable:
                notes.append(_BEHIND.format(replica.address))
            notes.append(_OPLOG.format(replica.address))
        return notes

    def unreached(self, ids: Sequence[str]) -> list[str]:
        return self._notes(ids, None) if ids else []

    def close(self) -> None:
        return None


class _Link(NamedTuple):
    server: "Server"
    shipper: "Shipper"
    searcher: "Searcher"


class Replica(Absent):
    poll_seconds = 1.0

    def __init__(self, runtime: Runtime, address: Address) -> None:
        super().__init__(runtime)
        self._priority = runtime.priority
        self._address = address
        self._link: _Link | None = None
        self._linking = threading.Lock()
        self._shipping = threading.Lock()
        self._closing = threading.Event()
        self._closed = False
        self._problem: str | None = None  # with the last attempt
        self._shipped_at = -_IDLE_CHECK_SECONDS

    def _linked(self) -> _Link:
        """Not on a caller's thread: importing the driver is slow, and so may be looking up an SRV record."""
        from ebbtide.adapters.mongodb.search import Searcher
        from ebbtide.adapters.mongodb.server import Server
        from ebbtide.adapters.mongodb.shipping import Shipper

        with self._linking:
            self._pause()
            if self._link is None:
                server = Server(self._address, _CONNECT_SECONDS)
                self._link = _Link(server, Shipper(self._store, server, self._pause), Searcher(server))
            return self._link

    def _pause(self) -> None:
        if self._closed:
            raise ReplicaError("the store is closing")
        self._priority.pause()

    def _is_behind(self) -> bool:
        checkpoint = self._link.shipper.checkpoint if self._link else None
        with self._store as store:
            return not checkpoint or checkpoint.readable < store.state.position

    def follow(self) -> None:
        idle = time.monotonic() - self._shipped_at
        if self._problem or self._is_behind() or idle > _IDLE_CHECK_SECONDS:
            if not self._closing.wait(max(_GATHER_SECONDS - idle, 0)):
                self._ship(wait=False)
        elif self._link:
            self._link.shipper.note()

    def _ship(self, *, wait: bool) -> None:
        with self._shipping:
            try:
                self._linked().shipper.ship(wait=wait)
            except EbbtideError as error:
                self._problem = str(error)
                raise
            self._problem, self._shipped_at = None, time.monotonic()

    def _await(self, work: threading.Thread) -> None:
        """Wait for work on the server, but only while the server is seen to answer, and not for long."""
        began = time.monotonic()
        work.start()
        while work.is_alive() and not self._problem:
            now, server = time.monotonic(), self._link.server if self._link else None
            if server and (server.is_down or now - max(began, server.heard_at) > _SILENCE_SECONDS):
                self._problem = f"the replica {self._address} cannot be reached (it does not answer)"
            if now - began > _HURRY_SECONDS:
                return
            work.join(0.01)

    def _hurry(self) -> None:
        """Ship now, so that a process that is about to exit leaves nothing behind."""

        def ship() -> None:
            with suppress(EbbtideError):
                self._ship(wait=True)

        with suppress(EbbtideError, RuntimeError):  # no thread can start once the interpreter is exiting
            if not self._problem and self._is_behind():
                self._await(threading.Thread(target=ship, name="ebbtide-replica-last", daemon=True))
            if self._link:
                self._link.shipper.note()

    def unreached(self, ids: Sequence[str]) -> list[str]:
        if ids and self._erased_at(ids):
            self._hurry()
        return self._notes(ids, None if self._problem else str(self._address)) if ids else []

    def nearest(self, scope: str, embedder: str, vector: Array, limit: int) -> Nearest:
        answers: list[Nearest] = []
        failures: list[str] = []

        def ask() -> None:
            try:
                answers.append(self._ask(scope, embedder, vector.tolist(), limit))
            except EbbtideError as error:
                failures.append(str(error))

        if not self._problem:
            self._await(threading.Thread(target=ask, name="ebbtide-replica-search", daemon=True))
        if not answers:
            raise ReplicaError(self._problem or next(iter(failures), f"the replica {self._address} is slow to answer"))
        return answers[0]

    def _ask(self, scope: str, embedder: str, vector: list[float], limit: int) -> Nearest:
        from ebbtide.adapters.mongodb.shipping import require_same_log

        server, shipper, searcher = self._link or self._linked()
        with server.explained():
            checkpoint = server.checkpoint()
            if checkpoint is None:
                raise ReplicaError(f"nothing has been shipped to the replica {self._address} yet")
            if not shipper.checkpoint or shipper.checkpoint.replica != checkpoint.replica:
                require_same_log(self._store, server, checkpoint)
            return Nearest(*searcher.nearest(scope, embedder, vector, limit), checkpoint.readable)

    def close(self) -> None:
        self._closing.set()
        with suppress(EbbtideError):
            with self._store as store:
                done = KnownReplica(str(self._address), store.state.position)
            if done not in known_replicas(self._store.folder).values():
                self._hurry()
        self._closed = True
        # The driver says goodbye to the server, which takes as long as the server likes.
        goodbye = threading.Thread(target=self._disconnect, name="ebbtide-replica-close", daemon=True)
        with suppress(RuntimeError):
            goodbye.start()
            goodbye.join(0 if self._problem else 0.1)

    def _disconnect(self) -> None:
        with self._linking:
            if self._link:
                self._link.server.close()
