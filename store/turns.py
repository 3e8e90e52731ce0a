"""The queue in which writers wait for each other, in front of LMDB's own write lock.

A thread that waits for LMDB's lock cannot tell that it does, and keeps its process from resizing the map or closing
the log. One that waits here holds nothing that a reader needs. Correctness rests on LMDB's lock alone.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ebbtide.store.files import FileLock, explained

PATIENCE_SECONDS = 2.0


class WriteTurns:
    def __init__(self, folder: Path, last_commit: Callable[[], int]) -> None:
        self._folder = folder
        self._last_commit = last_commit
        self._lock = FileLock(folder / "writer.lock")
        self._in_this_process = threading.Lock()
        self._is_waiting = self._is_closed = False
        self._commit_seen, self._seen_at = 0, 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._in_this_process:
            try:
                if not self._lock.acquire_again():
                    self._wait()
                yield
            finally:
                self._is_waiting = False
                (self._lock.release if self._is_closed else self._lock.unlock)()

    def _wait(self) -> None:
        with explained(f"write to {self._folder}"):
            self._commit_seen, self._seen_at = self._last_commit(), time.monotonic()
            self._is_waiting = True
            self._lock.acquire()
        self._is_waiting = False

    def close(self) -> None:
        """The lock's file stays open between turns. If a thread is waiting for one, it closes the file afterwards."""
        self._is_closed = True
        if self._in_this_process.acquire(blocking=False):
            self._lock.release()
            self._in_this_process.release()

    def is_held_up(self) -> bool:
        """Whether a write here is waiting for another process that has stopped committing.

        However slow this process is, it is never held up by itself.
        """
        if not self._is_waiting:
            return False
        if (commit := self._last_commit()) != self._commit_seen:
            self._commit_seen, self._seen_at = commit, time.monotonic()
        return time.monotonic() - self._seen_at >= PATIENCE_SECONDS
