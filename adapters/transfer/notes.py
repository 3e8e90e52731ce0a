"""Markdown notes and workspaces. A paragraph, list item, table or fenced block is one memory."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from ebbtide.adapters.files import markdown
from ebbtide.adapters.transfer.dates import day
from ebbtide.adapters.transfer.fields import NAMES, labels_of
from ebbtide.adapters.transfer.source import Bad, Entry, Item, Note, Source, nameable
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError
from ebbtide.recall.records import Record

_ROLES = {"soul": "persona", "user": "profile", "heartbeat": "checklist"}
_FRONT_MATTER = {name: NAMES[name] for name in ("at", "tags", "importance", "pinned", "author", "scope")}
_DAY = re.compile(r"\d{4}-\d\d-\d\d(?!\d)")
_CHAT_TURN = re.compile(r"<!--\s*chat\s")
_PRIVATE = (
    "one user's own text goes into the same scope as the rest; open the folder as a Workspace to keep users apart"
)
_BULLET = re.compile(r"[-*+•][ \t]+")
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#$]")
_NOT_PROSE = re.compile(rf"{_MARKUP.pattern}|[\x00-\x1f]|^(?:\W|\d+[.)])|\s$")


def recognises(source: Source) -> bool:
    with source.open() as stream:
        return bool(re.search(r"\A---\n|^(?:#{1,6} \S|```)", stream.read(1 << 16), re.MULTILINE))


def labels_by_name(path: Path) -> dict[str, Any]:
    """What a workspace says by the name of a file."""
    found: dict[str, Any] = {}
    if role := "profile" if path.absolute().parent.name == "users" else _ROLES.get(path.stem.casefold()):
        found["tags"] = [role]
    if named := _DAY.match(path.stem):
        with suppress(ValueError):
            found["at"] = day(date.fromisoformat(named[0]))
    return found


def cited(source: Source, first: int, text: str) -> str:
    last = first + text.count("\n")
    return f"{source.name}:{first}" if first == last else f"{source.name}:{first}-{last}"


def without_bullet(text: str) -> str:
    first, _, rest = text.strip("\n").partition("\n")
    if not (bullet := _BULLET.match(first.lstrip() + " ")):
        return text
    return f"{first.lstrip()[bullet.end() :].rstrip()}\n{textwrap.dedent(rest)}".strip()


def _front_matter(lines: list[str]) -> dict[str, Any] | None:
    with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
        # BaseLoader builds only strings, lists and dicts.
        if isinstance(cells := yaml.load("\n".join(lines), yaml.BaseLoader), dict):
            return limits.metadata(cells)
    return None


def read(source: Source) -> Iterator[Entry]:
    front = markdown.front_matter(lines := list(source.lines()))
    shared = labels_by_name(source.path)
    if front and (cells := _front_matter(front[1:-1])) is None:
        yield Note(1, "the front matter is not YAML that can be kept as metadata, so it is a memory of its own")
        yield Item(2, shared | {"text": (text := "\n".join(front[1:-1])), "source": cited(source, 2, text)})
    elif front and cells:
        try:
            given = labels_of(cells, source.dates, _FRONT_MATTER)
        except InvalidInputError as error:
            yield Bad(1, f"in the front matter, {error}; the file is not imported")
            return
        shared |= given | {"tags": [*shared.get("tags", ()), *given.get("tags", ())]}
    person = (nameable(source.path.stem),) if source.path.absolute().parent.name == "users" else ()
    empty, private = True, False
    for block in markdown.blocks(lines):
        first, empty = block.first_line + (block.lead.count("\n") if block.body else 0), False
        if not (text := without_bullet(block.body) if block.body else "".join(block.headings[-1:])):
            continue
        if not private and (private := bool(person or _CHAT_TURN.search(text))):
            yield Note(first, _PRIVATE)
        if not text.startswith(("```", "~~~")):
            text = "\n".join(line.rstrip() for line in text.split("\n"))
        section = " > ".join(dict.fromkeys(person + block.headings))[: limits.MAX_NAME]
        # The same words under another heading are another fact, and a conversation keeps them apart.
        place = {"context": section, "conversation": section, "source": cited(source, first, block.body)}
        yield Item(first, shared | place | {"text": text})
    if front and empty:
        yield Note(1, "there is nothing but front matter, which gives no memory")


def _inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _literal(text: str) -> str:
    """The text as it is, fenced if any of it could be taken for markup."""
    if not _NOT_PROSE.search(text):
        return text
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def lines(records: Iterable[Record]) -> Iterator[str]:
    """The records must come scope by scope."""
    scope = None
    for record in records:
        if record.scope != scope:
            yield f"# {_inline(scope := record.scope)}\n\n"
        facts = (record.at.date().isoformat(), record.id, record.tier.replace("_", "-"), ", ".join(record.tags))
        ends = (
            record.outdated_by and f"outdated by {record.outdated_by}",
            f"expires {record.expires.date()}" if record.expires else None,
        )
        yield f"## {_inline(' · '.join(filter(None, facts + ends)))}\n\n{_literal(record.text)}\n\n"
