"""Markdown notes and workspaces. A paragraph, list item, table or fenced block is one memory."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from ebbtide.adapters.files import markdown
from ebbtide.adapters.transfer.dates import day
from ebbtide.adapters.transfer.fields import NAMES, labels_of, plain_name
from ebbtide.adapters.transfer.frontmatter import as_yaml, front_matter
from ebbtide.adapters.transfer.source import Entry, Item, Note, Ref, Source, nameable, title_of
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError
from ebbtide.recall.records import Record

_ROLES = {"soul": "persona", "user": "profile", "heartbeat": "checklist"}
_FRONT_MATTER = {name: NAMES[name] for name in ("at", "tags", "importance", "pinned", "author", "scope")}
_NO_SUBJECT = ("stdin", "memory", "notes", "note", "readme", "index", "untitled")
_DAY = re.compile(r"\d{4}-\d\d-\d\d(?!\d)")
_CHAT_TURN = re.compile(r"<!--\s*chat\s")
_PRIVATE = (
    "one user's own text goes into the same scope as the rest; open the folder as a Workspace to keep users apart"
)
_BULLET = re.compile(r"[-*+•][ \t]+")
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#$]")
_NOT_PROSE = re.compile(rf"{_MARKUP.pattern}|[\x00-\x1f]|^(?:\W|\d+[.)])|\s$")


def recognises(source: Source) -> bool:
    return bool(re.search(r"\A---\n|^(?:#{1,6} \S|```)", source.head, re.MULTILINE))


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


def section(*names: str) -> str:
    """For example "Depot > Vans". A heading that only repeats the note's name is given once."""
    distinct = {name.casefold(): name for name in reversed(names) if name}
    return " > ".join(distinct[key] for key in dict.fromkeys(map(str.casefold, filter(None, names))))[: limits.MAX_NAME]


class Page(NamedTuple):
    """A note, as the readers of note-taking programs go on to refine it."""

    properties: dict[str, Any]
    labels: dict[str, Any]  # of all its memories
    items: list[Item]
    remarks: list[Note]


def _items(source: Source, lines: list[str], shared: dict[str, Any]) -> Iterator[Item]:
    person = (nameable(source.path.stem),) if source.path.absolute().parent.name == "users" else ()
    for block in markdown.blocks(lines):
        first = block.first_line + (block.lead.count("\n") if block.body else 0)
        if not (text := without_bullet(block.body) if block.body else "".join(block.headings[-1:])):
            continue
        if not text.startswith(("```", "~~~")):
            text = "\n".join(line.rstrip() for line in text.split("\n"))
        headings = " > ".join(dict.fromkeys(person + block.headings))[: limits.MAX_NAME]
        # The same words under another heading are another fact, and a conversation keeps them apart.
        place = {"context": headings, "conversation": headings, "source": cited(source, first, block.body)}
        yield Item(first, shared | place | {"text": text})


def _labels(source: Source, cells: dict[str, Any]) -> tuple[dict[str, Any], list[Note]]:
    """A field that cannot be read is kept as metadata."""
    unread, remarks = {}, []
    for name, value in cells.items():
        try:
            given = labels_of({name: value}, source.dates, _FRONT_MATTER) if plain_name(name) != "time" else {}
            limits.number(given.get("importance", 0), "importance", 1)
        except InvalidInputError as error:
            unread[name] = value
            remarks.append(Note(1, f"in the front matter, {error}; it is kept as metadata"))
    shared, rest = labels_by_name(source.path), {name: value for name, value in cells.items() if name not in unread}
    try:
        given = labels_of(rest, source.dates, _FRONT_MATTER)
    except InvalidInputError:  # a time of day without its date
        given = labels_of(rest, source.dates, _FRONT_MATTER | {"at": NAMES["at"][:-1]})
    tags = [*shared.get("tags", ()), *given.get("tags", ())]
    if len(tags) > limits.MAX_LABELS:
        remarks.append(Note(1, f"only the first {limits.MAX_LABELS} tags of the front matter are read"))
    return shared | given | {"tags": tags[: limits.MAX_LABELS], "metadata": given["metadata"] | unread}, remarks


def page(source: Source) -> Page:
    front = front_matter(lines := list(source.lines()))
    shared, remarks = _labels(source, front.cells)
    if not front.valid:
        remarks.append(Note(1, "the front matter is not valid YAML, so it was read line by line"))
    items = list(_items(source, front.body, shared))
    # Release 1.0 read one block of valid YAML. Any other changed the labels and headings of what follows.
    block = markdown.front_matter(lines)[1:-1]
    first = as_yaml(block) or {}
    released = items if first == front.cells else _items(source, lines, _labels(source, first)[0])
    former = {item.line: (item.fields,) for item in released}
    if block and not first:  # it made one memory of the whole block
        whole = labels_by_name(source.path) | {"text": "\n".join(block)}
        former |= dict.fromkeys(range(len(block) + 2), (whole,))
    return Page(front.cells, shared, [item._replace(former=former.get(item.line, ())) for item in items], remarks)


def note_ref(source: Source, name: str) -> Ref:
    """How a link finds a note: by its name, in any letter case and with any dashes."""
    return source.folder, re.sub(r"[\s_:-]+", " ", title_of(name).casefold().removesuffix(".md")).strip()


def _subject(source: Source, note: Page) -> str:
    """What a note without a title of its own is about. Some file names say only what kind of file it is."""
    if re.search(r"^# |^={3,}\s*$", source.head, re.MULTILINE):
        return ""
    if isinstance(title := note.properties.get("title"), str) and title.strip():
        return title.strip()
    says_nothing = labels_by_name(source.path) or source.path.stem.casefold() in _NO_SUBJECT
    return "" if says_nothing else title_of(source.path.stem)


def read(source: Source) -> Iterator[Entry]:
    note = page(source)
    yield from note.remarks
    subject, is_private = _subject(source, note), source.path.absolute().parent.name == "users"
    if private := next((item for item in note.items if is_private or _CHAT_TURN.search(item.fields["text"])), None):
        yield Note(private.line, _PRIVATE)
    ref = note_ref(source, source.path.stem)
    for item in note.items:
        context = section(subject, *item.fields["context"].split(" > ")) if subject else item.fields["context"]
        fields = item.fields | {"context": context}
        yield Item(item.line, fields, ref, former=item.former * (item.former != (fields,)))
    if note.properties and not note.items:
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
