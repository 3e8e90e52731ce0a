"""The local copy of a shared log. It holds only commits that a majority has, so nothing in it is ever taken back."""

import logging
import math
import os
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple, cast

from ebbtide.events import codec
from ebbtide.events.errors import DamagedStoreError, RefusedError, StoreError
from ebbtide.events.vocabulary import Created
from ebbtide.store.files import FileLock, explained, replacing, sync_folder
from ebbtide.store.folder import CACHE_FILE, first_record, open_folder
from ebbtide.store.keys import SLOT_BYTES, tombstone, write_key_file
from ebbtide.store.lmdb_log import DATA_FILE, LmdbLog
from ebbtide.store.log import LogGrewError, hash_at
from ebbtide.store.shared.remote import Commit, Remote, UnreachableError

FRESH_SECONDS = 2.0  # a read that does not say that it may be stale has every write that was acknowledged this long ago
READ_WAIT_SECONDS = 1.0  # the longest that a read waits for the server

_POLLS_WHILE_FRESH = 4  # every second one makes sure that nothing is missing, which costs the server as much as a write

logger = logging.getLogger("ebbtide")


def elapsed() -> float:
    """Seconds on a clock that runs on while the machine sleeps. No other machine's clock is compared with it."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Extent(NamedTuple):
    """How much a cache holds. It is kept among the log's checkpoints, and so commits with the events."""

    commits: int
    events: int
    owners: int


EXTENT_NAMES = tuple(f"\0{name}" for name in Extent._fields)


def _first_commit(remote: Remote, now: int, *, read_only: bool) -> Commit:
    if not remote.last()[0]:
        if read_only:
            raise StoreError(f"there is no shared store in {remote.name}")
        record = first_record(os.urandom(16), now)
        remote.append(Commit(1, os.urandom(16), 0, record[: codec.HASH_BYTES], [record], 0, b"", {}))
    found = remote.commits(0)
    if not found:
        raise RefusedError(f"{remote.name} holds an upload that has not finished; run `ebbtide shared upload` again")
    return found[0]


def _create(folder: Path, remote: Remote, now: int, *, read_only: bool) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder / "creation.lock"):
        if (folder / DATA_FILE).exists():
            if not (folder / CACHE_FILE).exists():
                raise RefusedError(
                    f"{folder} holds a local store, and a shared one needs a new folder for its cache; "
                    "`ebbtide shared upload` moves a local store to the server"
                )
            with closing(LmdbLog.open(folder)) as log:
                if log.length():
                    return
        commit = _first_commit(remote, now, read_only=read_only)
        with replacing(folder / CACHE_FILE) as file:
            file.write(f"This folder is a cache of {remote.name}. It can be deleted when not in use.\n".encode())
        write_key_file(folder, cast(Created, codec.unpack(1, commit.records[0]).body).store)
        with closing(LmdbLog.open(folder)) as log, log.writing():
            _append(log, commit)
        sync_folder(folder)


def _append(log: LmdbLog, commit: Commit) -> None:
    for position, record in enumerate(commit.records, commit.position + 1):
        log.append(position, record)
    extent = commit.number, commit.position + len(commit.records), commit.first_owner + len(commit.slots) // SLOT_BYTES
    for name, value in (*commit.checkpoints.items(), *zip(EXTENT_NAMES, extent, strict=True)):
        log.set_checkpoint(name, value)


class Cache:
    """A thread keeps it up with the server. That thread takes no lock that a reader holds while it waits."""

    def __init__(self, folder: Path, remote: Remote, now: int, *, read_only: bool) -> None:
        self.folder, self.remote = folder, remote
        self.problem: str | None = None  # why it may be stale
        self.failing_since: float | None = None
        self._read_only = read_only
        self._confirmed_at = -math.inf  # it holds every commit that was acknowledged before then
        self._erasures_to_finish = True
        self._confirmed = threading.Condition()
        self._adding = threading.RLock()  # keeps the files from being closed under a write
        self._wake, self.is_closing = threading.Event(), False
        self._thread = threading.Thread(target=self._poll, name="ebbtide-shared", daemon=True)
        with ExitStack() as on_failure:
            on_failure.callback(remote.close)
            with explained(f"write to {folder}"):
                _create(folder, remote, now, read_only=read_only)
            self.log, self.keys = open_folder(folder, now, read_only=False)
            on_failure.callback(self.log.close)
            on_failure.callback(self.keys.close)
            with suppress(UnreachableError):
                self.sync()
            self._thread.start()
            on_failure.pop_all()

    def close(self) -> None:
        if self.is_closing:
            return
        self.is_closing = True
        self._wake.set()
        self.remote.close()
        self._thread.join(0 if self.problem else READ_WAIT_SECONDS)
        with self._adding:
            self.keys.close()
        self.log.close()

    def extent(self) -> Extent:
        held = self.log.checkpoints()
        return Extent(*(held.get(name, 0) for name in EXTENT_NAMES))

    def await_fresh(self) -> str | None:
        """None if reads are fresh, and otherwise a sentence that says that they may not be.

        It waits only if the last look at the server is overdue, and is not known to have failed.
        """
        if self._is_fresh() or self.is_closing:
            return None
        with self._confirmed:
            if not self.problem:
                self._wake.set()
            if not self._confirmed.wait_for(lambda: self._is_fresh() or self.problem, READ_WAIT_SECONDS):
                self.problem = f"the shared store {self.remote.name} is slow to answer"
                logger.warning("Reads may be stale: %s", self.problem)
            return None if self._is_fresh() else f"This may be stale: {self.problem}."

    def _is_fresh(self) -> bool:
        return elapsed() - self._confirmed_at < FRESH_SECONDS

    def confirm(self, at: float) -> None:
        with self._confirmed:
            self._confirmed_at, self.failing_since = max(self._confirmed_at, at), None
            if self._is_fresh():
                self.problem = None
            self._confirmed.notify_all()

    def _poll(self) -> None:
        while not self.is_closing:
            pause, age = FRESH_SECONDS / _POLLS_WHILE_FRESH, elapsed() - self._confirmed_at
            with suppress(Exception):  # `sync` has noted it, or soon will
                if self.problem or age >= 2 * pause:
                    self.sync()
                elif age >= pause:
                    self.pull()
                if self._erasures_to_finish and not self._read_only and not self.problem:
                    self._finish_erasures()
            due_at = self._confirmed_at + (2 * pause if pause <= age < 2 * pause else pause)
            self._wake.wait(pause if self.failing_since else due_at - elapsed())
            self._wake.clear()

    def _finish_erasures(self) -> None:
        """Every machine does this, in case the one that erased died halfway."""
        self._erasures_to_finish = False
        try:
            self.remote.finish_erasures()
        except StoreError:
            self._erasures_to_finish = True
            raise

    def sync(self) -> None:
        """Return once the cache holds everything that was acknowledged before the call."""
        began = elapsed()
        try:
            while True:
                asked_at, before = elapsed(), self.extent()
                last, head = self.remote.last()
                if last < before.commits or (last == before.commits and head != hash_at(self.log, before.events)):
                    raise self._foreign()
                saw_tombstone = False
                while self.extent().commits < last:
                    saw_tombstone |= self._pull(last)
                if not saw_tombstone:  # or else the erase that made it may have come after `last`
                    return self.confirm(asked_at)
        except Exception as error:
            with self._confirmed:
                if self.failing_since is None:
                    self.failing_since = began
                    if not self.is_closing and isinstance(error, UnreachableError):
                        logger.warning("Reads may be stale: %s", error)
                self.problem = str(error)
                self._confirmed.notify_all()
            raise

    def pull(self) -> None:
        """Cheaper than `sync`, but it may leave the cache behind."""
        if commits := self.remote.commits(self.extent().commits):
            self.add(commits)

    def _pull(self, last: int) -> bool:
        """Take the next commits, and say whether any of their keys is destroyed."""
        before = self.extent()
        commits = self.remote.commits(before.commits)
        if not commits:
            raise UnreachableError(f"the shared store {self.remote.name} does not give commit {before.commits + 1}")
        self.add(commits)
        if commits[-1].number < last and self.problem:
            # Far behind, and serving stale reads meanwhile. So erasures go first.
            erased = (owner for commit in self.remote.erasures(commits[-1].number) for owner in commit.erased())
            held = self.extent().owners
            self._destroy([owner for owner in erased if owner < held])
        return any(
            commit.slots[start : start + SLOT_BYTES] == tombstone(owner)
            for commit in commits
            for owner, start in enumerate(range(0, len(commit.slots), SLOT_BYTES), commit.first_owner)
        )

    def add(self, commits: Sequence[Commit]) -> None:
        """Other threads and processes add commits too, so those that are here already are passed over."""
        erased = [owner for commit in commits for owner in commit.erased()]  # it refuses events of a newer version
        while True:
            with suppress(LogGrewError), self.log.writing(), self._adding:
                extent = self.extent()
                new = [commit for commit in commits if commit.number > extent.commits]
                self._check(extent, new)
                if slots := b"".join(commit.slots for commit in new):
                    self.keys.put(extent.owners, slots)  # before the events that need them
                for commit in new:
                    _append(self.log, commit)
            if self.extent().commits >= commits[-1].number:
                break
        if erased:
            self._destroy(erased)
            self._erasures_to_finish = True

    def _destroy(self, owners: list[int]) -> None:
        with self._adding, explained("destroy the keys of erased memories"):
            self.keys.destroy(owners)

    def _check(self, extent: Extent, commits: list[Commit]) -> None:
        head, (number, position, owners) = hash_at(self.log, extent.events) or b"", extent
        for commit in commits:
            if (commit.number, commit.position, commit.first_owner) != (number + 1, position, owners):
                raise self._foreign()
            for position, record in enumerate(commit.records, commit.position + 1):
                try:
                    codec.check(position, record, head)
                except DamagedStoreError:
                    raise self._foreign() from None
                head = record[: codec.HASH_BYTES]
            if head != commit.head:
                raise self._foreign()
            number, owners = commit.number, owners + len(commit.slots) // SLOT_BYTES

    def _foreign(self) -> RefusedError:
        return RefusedError(
            f"the log in {self.remote.name} does not continue the one that is cached in {self.folder}: it is another "
            "store's, or was restored from a backup, or is damaged. Check the URI, or use a new folder"
        )
