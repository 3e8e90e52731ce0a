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
        self._in_this_process = threading.Lock()
        self._is_waiting = False
        self._commit_seen, self._seen_at = 0, 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        lock = FileLock(self._folder / "writer.lock")
        with self._in_this_process:
            try:
                with explained(f"write to {self._folder}"):
                    if not lock.acquire(wait=False):
                        self._commit_seen, self._seen_at = self._last_commit(), time.monotonic()
                        self._is_waiting = True
                        lock.acquire()
                self._is_waiting = False
                yield
            finally:
                self._is_waiting = False
                lock.release()

    def is_held_up(self) -> bool:
        """Whether a write here is waiting for another process that has stopped committing.

        However slow this process is, it is never held up by itself.
        """
        if not self._is_waiting:
            return False
        if (commit := self._last_commit()) != self._commit_seen:
            self._commit_seen, self._seen_at = commit, time.monotonic()
        return time.monotonic() - self._seen_at >= PATIENCE_SECONDS
