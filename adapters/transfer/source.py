"""The types that all importers share: the file being read, and the memories, links and complaints found in it."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeVar

from ebbtide.adapters.files.textfiles import open_text
from ebbtide.adapters.transfer.dates import Dates
from ebbtide.events.errors import InvalidInputError
from ebbtide.events.lazy import lazy
from ebbtide.text.unicode import normalized

_T = TypeVar("_T")

Ref = tuple[Path, str]  # an id of another program, with the file or folder in which it has a meaning


class Item(NamedTuple):
    """A memory, as arguments of `remember_many`. Links find it by `ref`, or by one of its `aliases`.

    `former` has the fields of the memories that release 1.0, or a hook, made of the same lines, where they differ. It
    is not saved into a store that holds those.
    """

    line: int
    fields: dict[str, Any]
    ref: Ref | None = None
    aliases: tuple[Ref, ...] = ()
    former: tuple[dict[str, Any], ...] = ()
    said: bool = False  # it is from a chat, so secrets and binary data are taken out of it


class Relation(NamedTuple):
    """A link. Its ends may come later, or in another file."""

    line: int
    source: Ref
    target: Ref
    type: str = "related"
    strength: float = 1.0
    is_finding: bool = False  # that the source outdates the target; `strength` is then the confidence
    may_dangle: bool = False  # a link to a note that is not written yet is no fault


class Bad(NamedTuple):
    """A row that cannot be read. It is `torn` if the file ends in the middle of it."""

    line: int
    message: str
    torn: bool = False


class Note(NamedTuple):
    """Something that is left out on purpose. With `unread`, that is the whole file, as its content is of no use."""

    line: int
    message: str
    unread: bool = False


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    item: int = 0  # its place in a JSON array, which may be all on one line


Entry = Item | Relation | Bad | Note


def nameable(path: str | os.PathLike[str]) -> str:
    """A path as text that can be stored and printed, whatever its bytes."""
    return os.fsencode(path).decode(errors="replace")


def title_of(name: str) -> str:
    """A file's or a folder's name as a label. macOS stores accents apart from their letters."""
    return normalized("NFC", nameable(name))


@dataclass
class Source:
    path: Path
    name: str  # the path below the folder that is being imported
    dates: Dates
    lookups: dict[tuple[object, ...], Any] = field(default_factory=dict)  # one import's files share it
    left_out: Counter[str] = field(default_factory=Counter)
    stands_alone: bool = True  # nothing from another file has gone into what was read
    _stream: TextIO | None = None

    @property
    def folder(self) -> Path:
        """The one that is being imported. Links between notes have a meaning within it."""
        return self.path.absolute().parents[self.name.count("/")]

    @lazy
    def head(self) -> str:
        with self.open() as stream:
            return stream.read(1 << 16).lstrip("\ufeff")

    def leave_out(self, what: str, count: int = 1) -> None:
        """The report gets one note for the file, with a count of each kind."""
        if count > 0:
            self.left_out[what.encode(errors="replace").decode()[:60]] += count

    def shared(self, look_up: Callable[..., _T], *arguments: object) -> _T:
        """The result of a look-up in other files, which is made once in an import."""
        self.stands_alone = False
        if (key := (look_up, *arguments)) not in self.lookups:
            self.lookups[key] = look_up(*arguments)
        found: _T = self.lookups[key]
        return found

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
