"""Tells the mirror which memories came from a synced folder, and what each of its pieces becomes."""

import os
import re
import uuid
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from ebbtide.adapters.files.fingerprints import Fingerprints
from ebbtide.adapters.files.folder import SYNCED, OpenStore, Piece
from ebbtide.adapters.transfer.held import cited_file, with_zone
from ebbtide.adapters.transfer.loader import Options
from ebbtide.adapters.transfer.messages import text_at, value_at
from ebbtide.adapters.transfer.source import nameable
from ebbtide.events import limits
from ebbtide.recall.records import Record

_KEY = "sync:"


class Part(NamedTuple):
    pieces: list[Piece]


class SyncedFolder:
    """A single file or a zip counts as a folder too. Its fingerprints are kept in the store's folder.

    Each memory's metadata has, under "synced", its folder and file, and which tags and metadata the file gave it.
    One that was added above the end of its section also has the id of the line that it stands before.
    """

    def __init__(self, memory: OpenStore, root: Path, options: Options) -> None:
        self._scope = options.scope or "default"
        self.marks = memory.path / SYNCED / xxh3_128_hexdigest(ascii((str(root), self._scope)).encode())
        self._memory, self._root, self._tags = memory, nameable(root), options.tags
        self._pages: dict[str, list[dict[str, Any]]] = {}
        self._unread: dict[str, str] = {}
        self._files: dict[str, str] = {}  # by their whole paths
        self._listed: set[str] = set()
        self._adopted: dict[str, str] = {}
        self._read: dict[str, list[Piece]] = {}
        self._before: dict[Piece, str | None] = {}

    def hold(self, pages: dict[str, list[dict[str, Any]]], unread: dict[str, str]) -> None:
        """Give it the memories that each file has now, as arguments of `remember_many`."""
        self._pages, self._unread = pages, unread
        self._files = {self._path(file): file for file in pages}

    def _path(self, file: str) -> str:
        is_alone = len(self._pages) == 1 and self._root.endswith(f"/{file}") and os.path.isfile(self._root)  # noqa: PTH113
        return self._root if is_alone else f"{self._root}/{file}"

    def scan(self) -> tuple[dict[str, list[dict[str, Any]]], dict[str, str]]:
        return self._pages, dict(self._unread)

    def read(self, file: str) -> list[Part]:
        def piece(fields: dict[str, Any]) -> Piece:
            scope, author = fields.get("scope", "default"), fields.get("author") or None
            context, at = fields.get("context") or None, with_zone(fields.get("at"))
            return Piece(file, scope, author, fields["text"], (0, 0), context=context, at=at, fields=fields)

        self._read[file] = [piece(fields) for fields in self._pages[file]]
        return [Part([each]) for each in self._read[file]]

    def _line_below(self, piece: Piece) -> str | None:
        """The next line of a new one's section that is in the store already."""
        below: dict[str | None, str] = {}
        for each in reversed(self._read.pop(piece.file, [])):
            if each.id:
                below[each.context] = each.id
            elif not each.author:
                self._before[each] = below.get(each.context)
        return self._before.pop(piece, None)

    def stored(self, known: Fingerprints) -> list[Record]:
        scopes = {self._scope, *(each.scope for each in known.chunks.values())}
        scopes.update(fields.get("scope", "default") for page in self._pages.values() for fields in page)
        records = []
        for scope in sorted(scopes - self._listed):
            records += sorted(self._memory.list(scope, status=None), key=lambda record: record.id)
        self._listed |= scopes
        self._adopt(records)
        return records

    def _adopt(self, records: list[Record]) -> None:
        """Take over what a plain import saved, or a sync of this folder before it was moved.

        Those do not say which folder they are from. So a file's name is not enough: it must still have half of those
        texts, or no others.
        """
        texts = {file: {fields["text"] for fields in page} for file, page in self._pages.items()}
        holders = {text: file for file, held in reversed(texts.items()) for text in held}
        by_name = {file.rpartition("/")[2]: file for file in texts}
        for cited, run in _runs(records):
            if (file := cited if cited in texts else by_name.get(cited.rpartition("/")[2])) is not None:
                same = len(texts[file] & {record.text for record in run})
                if same and (2 * same >= len(run) or same == len(texts[file])):
                    self._adopted |= {record.id: file for record in run}
        # A row of a table, or a message of a chat that was renamed, is taken over only if it is exactly the same.
        exact = {
            (
                fields.get("scope", "default"),
                fields["text"],
                fields.get("author") or None,
                fields.get("conversation") or None,
            )
            for page in self._pages.values()
            for fields in page
        }
        for record in records:
            is_free = SYNCED not in record.metadata and not record.key and not _line(record)
            if is_free and (record.scope, record.text, record.author, record.conversation) in exact:
                self._adopted.setdefault(record.id, holders[record.text])

    def file_of(self, record: Record, known: Fingerprints) -> str | None:
        if record.status == "erased" or record.scope not in self._listed:
            return None
        path = text_at(record.metadata, SYNCED, "file")
        if text_at(record.metadata, SYNCED, "folder") == self._root:
            return self._files.get(path) or path.removeprefix(f"{self._root}/")
        # It may have been synced as a part of a folder above or below this one.
        placed = known.chunks.get(record.id)
        return self._files.get(path) or self._adopted.get(record.id) or (placed.file if placed and not path else None)

    def _metadata(self, piece: Piece, before: str | None) -> dict[str, Any]:
        given = piece.fields.get("metadata", {})
        tags = [tag for tag in piece.fields["tags"] if tag not in self._tags]
        own = {"folder": self._root, "file": self._path(piece.file), "tags": tags, "metadata": list(given)}
        return {**given, SYNCED: {name: value for name, value in (own | {"before": before}).items() if value}}

    def item(self, piece: Piece, today: date) -> dict[str, Any]:
        # A key keeps it from being merged with a memory of another file, which could then not be forgotten alone.
        key = piece.fields.get("key") or f"{_KEY}{uuid.uuid4().hex}"
        return {
            **piece.fields,
            "text": piece.text,
            "key": key,
            "metadata": self._metadata(piece, self._line_below(piece)),
        }

    def changes(self, record: Record, piece: Piece) -> dict[str, Any]:
        """What the file gave follows the file. The tags and metadata that its owner added stay."""
        old_tags, old_names = (value_at(record.metadata, SYNCED, name) or () for name in ("tags", "metadata"))
        tags = [*piece.fields["tags"], *(tag for tag in record.tags if tag not in old_tags)]
        metadata = {name: value for name, value in record.metadata.items() if name not in old_names}
        wanted = {
            "text": piece.text,
            "tags": limits.labels(list(dict.fromkeys(tags))[: limits.MAX_LABELS], "tags"),
            "context": piece.context,
            "source": piece.fields["source"],
            "metadata": metadata | self._metadata(piece, text_at(record.metadata, SYNCED, "before")),
            "at": piece.at or record.at,
            "importance": piece.fields.get("importance", record.importance),
            "pinned": piece.fields.get("pinned", record.pinned),
        }
        if set(wanted["tags"]) == set(record.tags):
            del wanted["tags"]
        if abs(wanted["importance"] - record.importance) < 1e-4:
            del wanted["importance"]
        return {
            name: "" if value is None else value for name, value in wanted.items() if value != getattr(record, name)
        }


def _line(record: Record) -> int:
    return int(found[1]) if (found := re.search(r":(\d{1,9})(?:-\d+)?$", record.source or "")) else 0


def _runs(records: list[Record]) -> Iterator[tuple[str, list[Record]]]:
    """The memories that one import made of one file, with its name, unless a sync of a folder that exists has them."""
    runs: list[tuple[tuple[str, str, str], list[Record]]] = []
    exists: dict[str, bool] = {"": False}
    for record in records:
        folder = text_at(record.metadata, SYNCED, "folder")
        if folder not in exists:
            exists[folder] = os.path.exists(folder)  # noqa: PTH110
        if record.source and not exists[folder] and (folder or not record.key):
            place = cited_file(record.source), folder, record.scope
            if not runs or runs[-1][0] != place or _line(record) < _line(runs[-1][1][-1]):
                runs.append((place, []))
            runs[-1][1].append(record)
    return ((place[0], run) for place, run in runs)
