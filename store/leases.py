"""Keeps two processes from doing one actor's work at the same time. Correctness never depends on it."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol
from zlib import crc32

from ebbtide.store.files import FileLock

LAPSES_AFTER_SECONDS = 5.0


class ActorLease(Protocol):
    is_mine: bool

    def is_in_use(self) -> bool: ...

    def acquire(self) -> bool: ...

    def renew(self) -> None:
        """It must not block."""

    def release(self) -> None: ...


class Lease:
    """Taken for one pass, by a process that has found work that it can do.

    The lock frees it when its holder dies. A holder that is stopped no longer renews the file's time, and the
    others then go ahead without the lock.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._path = folder / f"actor-{crc32(name.encode()):08x}.lock"
        self._lock = FileLock(self._path)
        self.is_mine = False

    def is_in_use(self) -> bool:
        with suppress(OSError):
            return abs(time.time() - self._path.stat().st_mtime) < LAPSES_AFTER_SECONDS
        return False

    def acquire(self) -> bool:
        self.is_mine = self.is_mine or self._lock.acquire(wait=False) or not self.is_in_use()
        self.renew()
        return self.is_mine

    def renew(self) -> None:
        if self.is_mine:
            with suppress(OSError):
                os.utime(self._path)

    def release(self) -> None:
        if self.is_mine:
            self.is_mine = False
            with suppress(OSError):
                os.utime(self._path, (0, 0))
            self._lock.release()
