"""The types that all importers share: the file being read, and the memories, links and complaints found in it."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from ebbtide.adapters.files.textfiles import open_text
from ebbtide.adapters.transfer.dates import Dates
from ebbtide.events.errors import InvalidInputError

Ref = tuple[Path, str]  # an id of another program, with the file or folder in which it has a meaning


class Item(NamedTuple):
    """A memory, as arguments of `remember_many`. Links find it by `ref`."""

    line: int
    fields: dict[str, Any]
    ref: Ref | None = None


class Relation(NamedTuple):
    """A link. Its ends may come later, or in another file."""

    line: int
    source: Ref
    target: Ref
    type: str = "related"
    strength: float = 1.0
    is_finding: bool = False  # that the source outdates the target; `strength` is then the confidence


class Bad(NamedTuple):
    """A row that cannot be read. It is `torn` if the file ends in the middle of it."""

    line: int
    message: str
    torn: bool = False


class Note(NamedTuple):
    """Something that is left out on purpose."""

    line: int
    message: str


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    item: int = 0  # its place in a JSON array, which may be all on one line


Entry = Item | Relation | Bad | Note


def nameable(path: str | os.PathLike[str]) -> str:
    """A path as text that can be stored and printed, whatever its bytes."""
    return os.fsencode(path).decode(errors="replace")


@dataclass
class Source:
    path: Path
    name: str  # the path below the folder that is being imported
    dates: Dates
    _stream: TextIO | None = None

    @contextmanager
    def open(self, *, keep_line_ends: bool = False) -> Iterator[TextIO]:
        outer = self._stream
        with open_text(self.path, keep_line_ends=keep_line_ends) as self._stream:
            try:
                yield self._stream
            finally:
                self._stream = outer

    def lines(self) -> Iterator[str]:
        with self.open() as stream:
            for line in stream:
                yield line.removesuffix("\n")

    @property
    def bytes_read(self) -> int:
        """Of the pass that is under way, if any."""
        return self._stream.buffer.tell() if self._stream and not self._stream.closed else 0


def each(rows: Iterable[Row | Bad | Note], convert: Callable[[Row], Iterable[Entry]]) -> Iterator[Entry]:
    """Convert every row. One that is refused yields only its complaint."""
    for row in rows:
        if not isinstance(row, Row):
            yield row
            continue
        try:
            entries = list(convert(row))
        except InvalidInputError as error:
            entries = [Bad(row.line, f"item {row.item}: {error}" if row.item else str(error))]
        yield from entries
