"""One memory as a Markdown note: its name, its bytes, and whether a person has changed them.

A note carries a checksum of itself, so the store needs no record of anything that came from a text.
"""

import re
import unicodedata
from collections.abc import Container, Iterable
from hashlib import blake2b
from typing import Any, NamedTuple

from ebbtide.recall.records import Record

ID = re.compile(r"m[0-9a-f]{11}")
NAME = re.compile(rf"(?:.* )?({ID.pattern})\.md")

_TITLE_BYTES = 72
_LINKS = "\n## Links\n\n"
_HEAD = re.compile(rf"---\nid: ({ID.pattern})\nchecksum: b2-([0-9a-f]{{16}})\n")
_LINK = re.compile(rf"^- .* \[\[(?:.* )?({ID.pattern})\]\]\n", re.MULTILINE)
_UNSAFE = frozenset('<>:"/\\|?*#^[]%`$')  # to a file system, or inside a wikilink
_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d) *\.", re.IGNORECASE)  # reserved on Windows


class Wikilink(NamedTuple):
    type: str
    outgoing: bool
    name: str


def _title(text: str) -> str:
    """The first words of a text, fit for a file name anywhere."""
    start = unicodedata.normalize("NFC", text.strip()[: 4 * _TITLE_BYTES])
    words = " ".join("".join(" " if c in _UNSAFE or unicodedata.category(c)[0] == "C" else c for c in start).split())
    if len(words.encode()) > _TITLE_BYTES:
        words = words.encode()[: _TITLE_BYTES + 1].decode(errors="ignore").rsplit(" ", 1)[0]
    return _DEVICE.sub(r"\1 ", words.lstrip(". -~").rstrip(". ,;"))


def file_name(id: str, text: str) -> str:
    """The id keeps names apart, and lets an erase find a note whose text can no longer be read."""
    return f"{_title(text)} {id}.md".lstrip()


def _tag(tag: str) -> str:
    """Obsidian's tags have no spaces or punctuation, and are not plain numbers."""
    kept = (
        c if c in "_-/" or unicodedata.category(c)[0] in "LMN" or unicodedata.category(c) == "So" else " " for c in tag
    )
    safe = "-".join("".join(kept).split())
    return f"_{safe}" if safe.isdecimal() else safe


def rendered(record: Record, links: Iterable[Wikilink], store: bytes) -> bytes:
    """Uses and energy are left out, or every recall would rewrite notes."""
    from ebbtide.adapters.vault import frontmatter  # PyYAML is slow to import

    properties: dict[str, Any] = {
        "scope": record.scope,
        "tags": list(dict.fromkeys(filter(None, map(_tag, record.tags)))),
        "entities": list(record.entities),
        "context": record.context,
        "source": record.source,
        "author": record.author,
        "importance": record.importance,
        "pinned": record.pinned,
        "at": record.at.isoformat(timespec="seconds"),
        "created": record.created.isoformat(timespec="seconds"),
        "expires": record.expires and record.expires.isoformat(timespec="seconds"),
        "outdated_by": record.outdated_by,
    }
    present = {name: value for name, value in properties.items() if value not in (None, [])}
    front = frontmatter.dumped(present)
    lines = "".join(
        f"- {_title(link.type) or 'linked'} {'→' if link.outgoing else '←'} [[{link.name.removesuffix('.md')}]]\n"
        for link in links
    )
    return _signed(record.id, f"{front}---\n\n{record.text}\n{_LINKS + lines if lines else ''}", store)


def _checksum(id: str, rest: str, store: bytes) -> str:
    """Keyed by the store, whose notes are then told from another's in the same folder."""
    return blake2b((id + rest).encode(errors="replace"), digest_size=8, key=store).hexdigest()


def _signed(id: str, rest: str, store: bytes) -> bytes:
    rest = _unix(rest)
    return f"---\nid: {id}\nchecksum: b2-{_checksum(id, rest, store)}\n{rest}".encode()


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decoded(note: bytes) -> str:
    """Git and sync tools change line ends and byte-order marks, which is not a person's edit."""
    return _unix(note.decode("utf-16" if note[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace"))


def untouched(note: bytes, store: bytes) -> str | None:
    """The id of the note's memory, if this store wrote the note and nobody has changed it since."""
    text = _decoded(note)
    head = _HEAD.match(text)
    return head[1] if head and head[2] == _checksum(head[1], text[head.end() :], store) else None


def ids_in(name: str, note: bytes) -> set[str]:
    return {*ID.findall(name), *ID.findall(_decoded(note))}


def without_links(note: bytes, ids: Container[str], store: bytes) -> bytes:
    """An untouched note, less its wikilinks to these memories."""
    text = _decoded(note)
    head = _HEAD.match(text)
    assert head
    rest, heading, links = text[head.end() :].rpartition(_LINKS)
    kept = _LINK.sub(lambda link: "" if link[1] in ids else link[0], links)
    return note if not heading or kept == links else _signed(head[1], rest + (heading + kept if kept else ""), store)
