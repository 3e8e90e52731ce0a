"""Writes the memories of a store to a JSON Lines, CSV or Markdown file, all as of one position in the log."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Protocol

from ebbtide.adapters.transfer import full, native, notes, table
from ebbtide.adapters.transfer.folders import is_store
from ebbtide.adapters.transfer.formats import ENDINGS
from ebbtide.events.errors import InvalidInputError
from ebbtide.recall.records import Link, Record
from ebbtide.store.files import explained, replacing

EXPORT_FORMATS = ("jsonl", "markdown", "csv", "full")

_PAGE = 10_000
_MERGES = ("restated_by", "consolidated_from")


class View(Protocol):
    def scopes(self) -> Sequence[str]: ...

    def get(self, id: str) -> Record: ...

    def links(self, id: str) -> Sequence[Link]: ...

    def list(self, scope: str | None, *, limit: int, offset: int, order: str, status: str) -> Sequence[Record]: ...


class Origin(full.Source, Protocol):
    """An open `Memory`."""

    @property
    def position(self) -> int: ...

    def as_of(self, point: int) -> View: ...


def export(memory: Origin, write: Callable[[str], object], *, format: str = "jsonl", scope: str | None = None) -> int:
    """Pass the export to `write` piece by piece, and return the number of memories in it.

    JSON Lines holds superseded and forgotten memories too; Markdown and CSV hold the current ones. "full" is JSON
    Lines followed by every version, event, task and debate, as a person's request for their data needs.
    """
    if format not in EXPORT_FORMATS:
        raise InvalidInputError(f"format must be one of {', '.join(EXPORT_FORMATS)}, not {format!r}")
    position, written = memory.position, 0
    view = memory.as_of(position)  # pages of the present would shift under other writers
    scopes = view.scopes() if scope is None else [scope]

    def records(scopes: Sequence[str | None], *statuses: str) -> Iterator[Record]:
        nonlocal written
        for name, status in ((name, status) for name in scopes for status in statuses):
            for offset in count(0, _PAGE):
                page = view.list(name, limit=_PAGE, offset=offset, order="oldest", status=status)
                kept = [record for record in page if record.status != "erased"]
                written += len(kept)
                yield from kept
                if len(page) < _PAGE:
                    break

    def line(record: Record) -> str:
        outgoing = (link for link in view.links(record.id) if link.source == record.id)
        # What was merged into this memory travels inside it, so links to that stay behind.
        kept = (link for link in outgoing if link.type not in _MERGES or view.get(link.target).id != record.id)
        return native.line(record, kept)

    if format in ("jsonl", "full"):
        # Current ones first: on import, a retired memory with the same words would hold a later one back.
        pieces: Iterator[str] = map(line, records([scope], "current", "superseded", "forgotten"))
        if format == "full":
            pieces = chain(pieces, full.lines(memory, scope, scopes, position))
    elif format == "csv":
        pieces = table.lines(records([scope], "current"))
    else:
        pieces = notes.lines(records(scopes, "current"))
    for piece in pieces:
        write(piece)
    return written


def format_for(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix
    if (format := ENDINGS.get(suffix.casefold()) if suffix else "jsonl") not in EXPORT_FORMATS:
        raise InvalidInputError(f"name the file .jsonl, .md or .csv, or choose a format: {', '.join(EXPORT_FORMATS)}")
    return str(format)


def export_path(
    memory: Origin, path: str | os.PathLike[str], *, format: str | None = None, scope: str | None = None
) -> int:
    """Write a file that appears whole or not at all. Without `format`, its ending chooses."""
    format = format or format_for(path)
    with explained(f"write {path}"):
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise InvalidInputError(f"{path} is a folder or a device; name a file")
        if is_store(target.parent):
            raise InvalidInputError(f"{path} is inside a store, where an erase would miss it; export somewhere else")
        with replacing(target) as file:
            return export(memory, lambda piece: file.write(piece.encode()), format=format, scope=scope)
