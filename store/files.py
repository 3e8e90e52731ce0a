"""Durable files and cross-process locks."""

import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ebbtide.events.errors import StoreError


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a private file that appears whole or not at all. The caller keeps other writers out."""
    partial = partial_of(path)
    try:
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def partial_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """Turn a failure of the file system into an error that says what was being done."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot {doing}: {error.strerror or error}") from error


class FileLock:
    """Excludes other processes, and other instances in this one. The system frees it if its holder dies."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self, *, wait: bool = True) -> bool:
        if self._descriptor is None:
            descriptor = os.open(self._path, os.O_RDONLY | os.O_CREAT, 0o600)  # so a read-only store locks too
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                self._descriptor = descriptor
            except BlockingIOError:
                return False
            finally:
                if self._descriptor is None:
                    os.close(descriptor)
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)  # closing is not enough if a fork shares it
            os.close(self._descriptor)
            self._descriptor = None

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()


def shared_first_byte(path: Path) -> BinaryIO | None:
    """Hold a shared lock on a file's first byte until the result is closed. None where the system cannot.

    Unlike a classic record lock, it survives the closing of other descriptors of that file in this process.
    """
    if (command := getattr(fcntl, "F_OFD_SETLK", None)) is None:
        return None
    with suppress(OSError), ExitStack() as on_failure:
        file = on_failure.enter_context(path.open("rb", buffering=0))
        fcntl.fcntl(file, command, struct.pack("hhqqi0q", fcntl.F_RDLCK, os.SEEK_SET, 0, 1, 0))
        on_failure.pop_all()
        return file
    return None


def maintenance_lock(folder: Path) -> FileLock:
    """Held to grow or destroy keys, take a backup, or publish a snapshot."""
    return FileLock(folder / "maintenance.lock")
