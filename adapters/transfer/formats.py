"""Lists the formats that can be imported, and detects which one a file is in."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ebbtide.adapters.transfer import (
    basic_memory,
    chat,
    chatgpt,
    claude_ai,
    claude_code,
    clp,
    codex,
    cortexgraph,
    letta,
    logseq,
    mem0,
    native,
    notes,
    obsidian,
    openclaw,
    openmemory,
    plain,
    records,
    server_memory,
    slack,
    table,
    whatsapp,
)
from ebbtide.adapters.transfer.fields import has_text, names_in
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.source import Bad, Entry, Row, Source
from ebbtide.events.errors import InvalidInputError


class Format(NamedTuple):
    read: Callable[[Source], Iterator[Entry]]
    recognises: Callable[[dict[str, Any]], bool] | None = None  # by one JSON row
    claims: Callable[[Source], bool] | None = None  # a Markdown file, as its own program's
    skips: Callable[[Path], str | None] | None = None  # says why a file or folder beside its own is not read
    named_after_file: bool = False  # a chat has no name or id of its own


def _by_names(recognises: Callable[[set[str]], bool]) -> Callable[[dict[str, Any]], bool]:
    return lambda cells: recognises(names_in(cells))


# Where two recognise as many rows, or both claim a file, the first wins.
READERS = {
    "ebbtide": Format(native.read, _by_names(native.recognises)),
    "chatgpt": Format(chatgpt.read, chatgpt.recognises, skips=chatgpt.skips),
    "claude-ai": Format(claude_ai.read, claude_ai.recognises),
    "claude-code": Format(claude_code.read, claude_code.recognises, skips=claude_code.skips),
    "codex": Format(codex.read, codex.recognises),
    "slack": Format(slack.read, slack.recognises, skips=slack.skips),
    "openmemory": Format(openmemory.read, openmemory.recognises),
    "server-memory": Format(server_memory.read, _by_names(server_memory.recognises)),
    "mem0": Format(mem0.read, _by_names(mem0.recognises)),
    "clp": Format(clp.read, _by_names(clp.recognises)),
    "cortexgraph": Format(cortexgraph.read, _by_names(cortexgraph.recognises)),
    "chat": Format(chat.read, _by_names(chat.recognises), named_after_file=True),
    "letta": Format(letta.read),
    "whatsapp": Format(whatsapp.read, named_after_file=True),
    "openclaw": Format(openclaw.read, claims=openclaw.claims),
    "logseq": Format(logseq.read, claims=logseq.claims, skips=logseq.skips),
    "basic-memory": Format(basic_memory.read, claims=basic_memory.claims),
    "obsidian": Format(obsidian.read, claims=obsidian.claims, skips=obsidian.skips),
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
ENDINGS |= {".af": "letta", ".org": "text"}

_SAMPLE_ROWS = 100


class UnrecognisedError(InvalidInputError):
    """The file is well formed, but holds something other than memories."""


def _json_format(source: Source, named: str | None) -> str | None:
    sample = list(islice(json_rows(source), _SAMPLE_ROWS))
    rows = [row.cells for row in sample if isinstance(row, Row)]
    bad = sum(isinstance(row, Bad) for row in sample)
    if named is None and len(rows) < max(bad, 1):
        return None
    votes = {name: sum(map(format.recognises, rows)) for name, format in READERS.items() if format.recognises}
    best = max(votes, key=votes.__getitem__)
    if votes["codex"] and best == "chat":  # early versions of Codex logged plain messages between lines of their own
        return "codex"
    if votes[best] and 2 * votes[best] >= sum(map(has_text, rows)):
        return best
    if rows and not bad and not any(map(has_text, rows)):
        raise UnrecognisedError("this JSON is in no known format, and has no text, content or memory field")
    return named or "jsonl"


def detect(source: Source) -> str:
    """By content. The file's ending only settles what the content leaves open."""
    named = ENDINGS.get(source.path.suffix.casefold())
    head = source.head.lstrip()[:4096]
    if not head and named in ("json", "letta"):
        raise UnrecognisedError("it is empty, as a failed export leaves it")
    if not head:
        return "text"
    if named == "letta" or (head.startswith("{") and letta.claims(source)):
        return "letta"
    if named in ("json", "jsonl"):
        return _json_format(source, named) or named
    if re.match(r'\{\s*"|\[\s*[{"]', head) and (found := _json_format(source, None)):
        return found
    if named in ("csv", "tsv"):
        if not table.has_text_column(source):
            raise UnrecognisedError("no column is named text, content or memory")
        return named
    if named != "markdown" and whatsapp.claims(source):
        return "whatsapp"
    if source.path.suffix.casefold() == ".org" and logseq.claims(source):
        return "logseq"
    if named != "markdown" and table.recognises(source):
        return "csv"
    if named != "markdown" and not notes.recognises(source):
        return "text"
    return next((name for name, format in READERS.items() if format.claims and format.claims(source)), "markdown")
