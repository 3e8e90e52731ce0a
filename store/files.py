"""Durable files and cross-process locks."""

import fcntl
import os
import struct
import threading
import time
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


def fill_to(path: Path, size: int) -> None:
    """Give a file room on the disk, by adding zeros to its end. What it holds is never overwritten."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
        file.write(bytes(max(size - file.tell(), 0)))


_descriptors: dict[object, int] = {}  # of every `FileLock` that is held or waited for
_opening = threading.RLock()  # keeps a fork from coming between the opening of a descriptor and its listing
_waiting_since: dict[int | None, float] = {}  # by thread


def seconds_waited(thread: threading.Thread) -> float:
    """How long a thread has been waiting for a `FileLock`, or 0."""
    now = time.monotonic()
    return now - _waiting_since.get(thread.ident, now)


def _disown_locks() -> None:
    """A child that kept its parent's descriptors would keep the locks after the parent's death."""
    _opening.release()
    _waiting_since.clear()
    while _descriptors:
        os.close(_descriptors.popitem()[1])


os.register_at_fork(before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_disown_locks)


class FileLock:
    """Excludes other processes, and other instances in this one. A forked child does not inherit it.

    It is freed if its holder dies, or drops it without releasing it, as Ctrl-C at the edge of a `with` can cause.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._token = object()

    def acquire(self, *, wait: bool = True) -> bool:
        try:
            with _opening:
                if self._token not in _descriptors:  # opened for reading, so that a read-only store locks too
                    _descriptors[self._token] = os.open(self._path, os.O_RDONLY | os.O_CREAT, 0o600)
            _waiting_since[threading.get_ident()] = time.monotonic()
            fcntl.flock(_descriptors[self._token], fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BaseException as error:
            self.release()
            if isinstance(error, BlockingIOError):
                return False
            raise
        finally:
            _waiting_since.pop(threading.get_ident(), None)
        return True

    def acquire_again(self) -> bool:
        """After `unlock`, take it back if it is free. This costs a write far less than opening the file anew."""
        try:
            fcntl.flock(_descriptors[self._token], fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (KeyError, OSError):
            return False
        return True

    def unlock(self) -> None:
        """Like `release`, but the file stays open."""
        if (descriptor := _descriptors.get(self._token)) is not None:
            fcntl.flock(descriptor, fcntl.LOCK_UN)

    def release(self) -> None:
        if (descriptor := _descriptors.get(self._token)) is not None:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough while a child that is starting shares it
            if _descriptors.pop(self._token, None) is not None:
                os.close(descriptor)

    def __del__(self) -> None:
        self.release()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    @contextmanager
    def if_free(self) -> Iterator[bool]:
        """Hold it unless another does, and say which. It never waits."""
        try:
            yield self.acquire(wait=False)
        finally:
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
    """Held to publish or remove a snapshot. Nobody waits for it while holding the state's lock."""
    return FileLock(folder / "maintenance.lock")
