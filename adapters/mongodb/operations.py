"""What `ebbtide replica` does: push, status, restore and follow."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from ebbtide.adapters.mongodb.address import Address, ReplicaError
from ebbtide.adapters.mongodb.known_replicas import known_replicas
from ebbtide.adapters.mongodb.pulling import Copy
from ebbtide.adapters.mongodb.server import Server
from ebbtide.adapters.mongodb.shipping import Shipper, require_same_log
from ebbtide.events.units import SECOND_US
from ebbtide.projections.digest import digest
from ebbtide.store.backoff import Backoff
from ebbtide.store.disk import DiskStore

Progress = Callable[[int, int], None]

_PATIENCE_SECONDS = 15.0  # outlasts an election
_STATUS_SECONDS = 3.0
_POLL_SECONDS = 0.25
_TRIES = 3

logger = logging.getLogger("ebbtide")


class Transfer(Struct, frozen=True, kw_only=True):
    replica: str
    events: int  # moved by this call
    position: int
    digest: str | None  # None if the store was written to meanwhile
    seconds: float


class Status(Struct, frozen=True, kw_only=True):
    """If the replica cannot be reached, the figures are from when it was last heard from."""

    replica: str
    reachable: bool
    problem: str | None
    position: int
    replica_position: int
    lag: int  # events that the replica lacks
    lag_seconds: float  # the age of the oldest of them
    readable_lag: int  # events that its readable collections, and its erasures, have yet to follow
    behind: int  # events that only the replica has


def _existing(folder: Path) -> closing[DiskStore]:
    return closing(DiskStore(folder, 0, read_only=True))


def _persist(server: Server, work: Callable[[], object]) -> None:
    """Try again if the server answered and then failed, as it does when the primary changes."""
    for tries_left in reversed(range(_TRIES)):
        began = time.monotonic()
        try:
            work()
            return
        except ReplicaError:
            if not tries_left or server.heard_at < began:
                raise


def _transfer(store: DiskStore, server: Server, events: int, position: int, began: float) -> Transfer:
    seconds = time.monotonic() - began
    with store:
        hashed = digest(store.state) if store.state.position == position else None
    return Transfer(replica=str(server.address), events=events, position=position, digest=hashed, seconds=seconds)


def push(folder: Path, uri: str, progress: Progress = lambda *_: None) -> Transfer:
    address, began = Address(uri), time.monotonic()
    with _existing(folder) as store, closing(Server(address, _PATIENCE_SECONDS)) as server:
        shipper = Shipper(store, server)
        _persist(server, lambda: shipper.ship(wait=True, progress=progress))
        shipper.note()
        assert shipper.checkpoint
        return _transfer(store, server, shipper.shipped, shipper.checkpoint.position, began)


def status(folder: Path, uri: str) -> Status:
    address, problem = Address(uri), None
    with _existing(folder) as store:
        try:
            with closing(Server(address, _STATUS_SECONDS)) as server, server.explained():
                if checkpoint := server.checkpoint():
                    require_same_log(store, server, checkpoint)
            held, readable = (checkpoint.whole, checkpoint.readable) if checkpoint else (0, 0)
        except ReplicaError as error:
            problem = str(error)
            held = readable = next(
                (n.position for n in known_replicas(folder).values() if n.address == str(address)), 0
            )
        with store:
            position = store.state.position
            waited = time.time() - store.state.times.at[held] / SECOND_US if held < position else 0.0
    return Status(
        replica=str(address),
        reachable=problem is None,
        problem=problem,
        position=position,
        replica_position=held,
        lag=max(position - held, 0),
        lag_seconds=round(max(waited, 0.0), 3),
        readable_lag=max(position - readable, 0),
        behind=max(held - position, 0),
    )


def restore(folder: Path, uri: str, progress: Progress = lambda *_: None) -> Transfer:
    """Into an empty folder, or into a copy that was following or half restored."""
    began = time.monotonic()
    with closing(Server(Address(uri), _PATIENCE_SECONDS)) as server, closing(Copy(folder, server)) as copy:
        _persist(server, lambda: copy.pull(progress))
        copy.set_free()
        return _transfer(copy.store, server, copy.pulled, copy.store.state.position, began)


def follow(folder: Path, uri: str, stop: threading.Event) -> Iterator[int]:
    """Keep a read-only copy up through outages, until told to stop. Yields each position that it reaches."""
    backoff, reached = Backoff(first_seconds=0.5, longest_seconds=10), 0
    with closing(Server(Address(uri), _PATIENCE_SECONDS)) as server, closing(Copy(folder, server)) as copy:
        while not stop.is_set():
            try:
                if backoff.ready:
                    copy.pull()
                    backoff.succeeded()
            except ReplicaError as error:
                if backoff.failed(str(error)):
                    logger.warning("The copy may be behind, and will try again: %s", error)
            if not backoff.problem and copy.store.state.position > reached:
                yield (reached := copy.store.state.position)
            stop.wait(_POLL_SECONDS)
