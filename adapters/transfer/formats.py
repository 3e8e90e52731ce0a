"""Lists the formats that can be imported, and detects which one a file is in."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from ebbtide.adapters.transfer import chat, clp, cortexgraph, mem0, native, notes, plain, records, server_memory, table
from ebbtide.adapters.transfer.fields import has_text, names_in
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.source import Bad, Entry, Row, Source
from ebbtide.events.errors import InvalidInputError


class Format(NamedTuple):
    read: Callable[[Source], Iterator[Entry]]
    recognises: Callable[[set[str]], bool] | None = None  # by the field names of one JSON row


# Where two recognise as many rows, the first wins.
READERS = {
    "ebbtide": Format(native.read, native.recognises),
    "server-memory": Format(server_memory.read, server_memory.recognises),
    "mem0": Format(mem0.read, mem0.recognises),
    "clp": Format(clp.read, clp.recognises),
    "cortexgraph": Format(cortexgraph.read, cortexgraph.recognises),
    "chat": Format(chat.read, chat.recognises),
    "jsonl": Format(records.read),
    "json": Format(records.read),
    "csv": Format(table.read),
    "tsv": Format(table.read),
    "markdown": Format(notes.read),
    "text": Format(plain.read),
}
FORMATS = tuple(READERS)

ENDINGS = {".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "tsv", ".tab": "tsv"}
ENDINGS |= {".md": "markdown", ".markdown": "markdown", ".mdx": "markdown", ".txt": "text", ".text": "text"}

_SAMPLE_ROWS = 100


class UnrecognisedError(InvalidInputError):
    """The file is well formed, but holds something other than memories."""


def _json_format(source: Source, named: str | None) -> str | None:
    sample = list(islice(json_rows(source), _SAMPLE_ROWS))
    rows = [names_in(row.cells) for row in sample if isinstance(row, Row)]
    bad = sum(isinstance(row, Bad) for row in sample)
    if named is None and len(rows) < max(bad, 1):
        return None
    votes = {name: sum(map(format.recognises, rows)) for name, format in READERS.items() if format.recognises}
    best = max(votes, key=votes.__getitem__)
    if votes[best] and 2 * votes[best] >= sum(map(has_text, rows)):
        return best
    if rows and not bad and not any(map(has_text, rows)):
        raise UnrecognisedError("this JSON is in no known format, and has no text, content or memory field")
    return named or "jsonl"


def detect(source: Source) -> str:
    """By content. The file's ending only settles what the content leaves open."""
    named = ENDINGS.get(source.path.suffix.casefold())
    with source.open() as stream:
        head = stream.read(4096).lstrip("\ufeff").lstrip()
    if not head:
        return "text"
    if named in ("json", "jsonl"):
        return _json_format(source, named) or named
    if re.match(r'\{\s*"|\[\s*[{"]', head) and (found := _json_format(source, None)):
        return found
    if named in ("csv", "tsv"):
        if not table.has_text_column(source):
            raise UnrecognisedError("no column is named text, content or memory")
        return named
    if named != "markdown" and table.recognises(source):
        return "csv"
    return "markdown" if named == "markdown" or notes.recognises(source) else "text"
