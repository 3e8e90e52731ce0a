"""What a `Mirror` needs to know of a folder and of a store. A workspace is one such folder, and a synced import is
another."""

import builtins
import fcntl
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ebbtide.adapters.files.fingerprints import Fingerprints
from ebbtide.recall.records import Record
from ebbtide.store.files import explained

SYNCED = "synced"  # the key in a memory's metadata, and the folder in a store, that a sync keeps for itself

_SETTLED_NS = 2 * 10**9  # the coarsest clock of a file system: a younger file can change and keep its times


@dataclass(eq=False)
class Piece:
    """The text of one memory, as a file has it now."""

    file: str
    scope: str
    author: str | None
    text: str
    lines: tuple[int, int]
    heading: str = ""  # those above it. They are not stored with it, where an erase of their own chunk would miss them
    context: str | None = None
    at: datetime | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)  # whatever else its reader gave it
    id: str | None = None
    fingerprints: tuple[str, ...] = ()
    erased: set[str] = field(default_factory=set)  # the fingerprints of the sentences that were left out of `text`
    hidden: bool = False  # its memory was forgotten or superseded while the file kept the text


class Pieces(Protocol):
    """A stretch of a file, such as a section or a message."""

    @property
    def pieces(self) -> list[Piece]: ...


Stretch = TypeVar("Stretch", bound=Pieces, covariant=True)


class Folder(Protocol[Stretch]):
    @property
    def marks(self) -> Path:
        """The file that keeps its fingerprints."""

    def scan(self) -> tuple[Mapping[str, object], dict[str, str]]:
        """Each file with a stamp that changes when it does, and the files and folders that cannot be read, with why.

        A stamp of None has the file read every time. Nothing is forgotten of what cannot be read.
        """

    def read(self, file: str) -> Sequence[Stretch]: ...

    def stored(self, known: Fingerprints) -> Iterable[Record]:
        """The memories that may have come from it, unless an earlier call gave them."""

    def file_of(self, record: Record, known: Fingerprints) -> str | None:
        """The file that a memory came from, or None if it is not of this folder."""

    def item(self, piece: Piece, today: date) -> dict[str, Any]:
        """A new memory, for `remember_many`."""

    def changes(self, record: Record, piece: Piece) -> dict[str, Any]:
        """The arguments of `update` that make a memory match its piece. There are none if it does."""


class OpenStore(Protocol):
    """An open `Memory`, which lives in a higher layer."""

    @property
    def path(self) -> Path: ...
    @property
    def position(self) -> int: ...
    @property
    def get(self) -> Callable[[str], Record]: ...
    @property
    def list(self) -> Callable[..., builtins.list[Record]]: ...
    @property
    def events(self) -> Callable[..., builtins.list[Any]]: ...
    @property
    def remember_many(self) -> Callable[..., builtins.list[Any]]: ...
    @property
    def update(self) -> Callable[..., object]: ...
    @property
    def forget(self) -> Callable[[str], object]: ...
    @property
    def undo(self) -> Callable[[int], object]: ...


def stamp(stat: os.stat_result) -> tuple[int, int, int, int] | None:
    """It changes when the file does. A file that has only just changed has none."""
    settled = time.time_ns() - stat.st_ctime_ns > _SETTLED_NS
    return (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) if settled else None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One writer or sync at a time, across processes. Locking the folder itself leaves no file behind."""
    with explained(f"open the folder {folder}"):
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough if a fork shares it
        os.close(descriptor)
