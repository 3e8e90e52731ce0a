"""A Logseq graph, in Markdown or Org. A block is one memory, together with its children if they are short."""

import os
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from urllib.parse import unquote

from ebbtide.adapters.transfer import notes, outline, wiki
from ebbtide.adapters.transfer.dates import Dates, day
from ebbtide.adapters.transfer.outline import Block
from ebbtide.adapters.transfer.source import Entry, Item, Relation, Source, title_of
from ebbtide.events.errors import InvalidInputError

_JOURNAL = re.compile(r"(\d{4})[_-](\d\d)[_-](\d\d)")
_QUOTE = re.compile(
    r"\{\{embed \(\(([\da-f-]{36})\)\) ?\}\}|\[([^\[\]\n]+)\]\(\(\(([\da-f-]{36})\)\)\)|\(\(([\da-f-]{36})\)\)"
)
_VIEW = re.compile(
    r"\{\{(?:query|renderer|namespace|function|cards)\b[^\n]{0,500}?\}\}|!\[[^\]\n]{0,200}\]\([^()\n]{0,500}\)(?:\{:[^{}\n]*\})?"
)
_HOUSEKEEPING = re.compile(
    r"id|custom.id|collapsed|heading|(?:created|updated).at|background.color|(?:query|card|logseq|hl|ls)[.-].*|todo|doing|done|now|later"
)
_LONGEST_TOGETHER = 500
_LONGEST_HEADING = 80


def _graph(path: Path) -> Path | None:
    """The folder that holds `pages` and `journals`."""
    for folder in path.absolute().parents:
        graph = folder.parent
        if folder.name in ("pages", "journals") and not os.path.isdir(graph / ".obsidian"):  # noqa: PTH112
            names = [("logseq",), ("pages", "journals")]
            if any(all(os.path.isdir(graph / name) for name in needed) for needed in names):  # noqa: PTH112
                return graph
    return None


def claims(source: Source) -> bool:
    is_outline = re.match(r"\s*(?:[-*]+\s|[\w-]+:: |#\+)", source.head)
    telling = re.search(
        r"^[ \t]+(?:id:: [\da-f-]{36}|collapsed:: true)|\A[\w-]+:: .*\n(?:.*:: .*\n)*+\s*- ", source.head, re.M
    )
    is_journal = re.fullmatch(r"\d{4}_\d\d_\d\d", source.path.stem) and source.path.absolute().parent.name == "journals"
    in_vault = os.path.isdir(source.folder / ".obsidian")  # noqa: PTH112
    return bool(_graph(source.path) or (is_outline and not in_vault and (telling or is_journal)))


def skips(path: Path) -> str | None:
    if path.suffix == ".org" and not _graph(path):
        return "an Org file outside a Logseq graph; name the file itself to import it"
    return "Logseq's settings and backups" if path.name == "logseq" and (path / "config.edn").exists() else None


def _quotable(graph: Path) -> dict[str, str]:
    """The first line of each block that has an id."""
    found: dict[str, str] = {}
    for path in sorted(file for name in ("pages", "journals") for file in (graph / name).rglob("*.*")):
        with suppress(InvalidInputError, OSError):
            lines = list(Source(path, path.name, Dates()).lines()) if path.suffix in (".md", ".org") else []
            found |= _first_lines(outline.parsed(lines, is_org=path.suffix == ".org"))
    return found


def _first_lines(page: Block) -> dict[str, str]:
    return {block.id: block.text.partition("\n")[0].lstrip("# ") for block in page.walk() if block.id}


def _subject(source: Source, page: Block) -> str:
    if title := page.properties.get("title"):
        return title
    return (
        source.path.stem.replace("_", "-")
        if _JOURNAL.fullmatch(source.path.stem)
        else unquote(title_of(source.path.stem).replace("___", "/"))
    )


def _text(block: Block) -> str:
    facts = (
        f"{name}: {value}"
        for name, value in block.properties.items()
        if value and not _HOUSEKEEPING.fullmatch(name) and name != "tags"
    )
    return "\n".join(
        filter(
            None,
            [re.sub(r"\A#+ ", "", wiki.outside_code(block.text, lambda prose: _VIEW.sub("", prose)).strip()), *facts],
        )
    )


def _whole(block: Block) -> str:
    children = (textwrap.indent(text, "  ")[2:] for child in block.children if (text := _whole(child)))
    return "\n".join(filter(None, [_text(block), *(f"- {text}" for text in children)]))


def _memories(block: Block, headings: tuple[str, ...]) -> Iterator[tuple[list[Block], str, tuple[str, ...]]]:
    """The blocks of each memory, its text and its headings. A short line over much text is a heading too."""
    for child in block.children:
        text, is_heading = _text(child), re.match(r"#+ ", child.text)
        if not child.children or (text and not is_heading and len(_whole(child)) <= _LONGEST_TOGETHER):
            yield list(child.walk()), _whole(child), headings
            continue
        first = text.partition("\n")[0]
        is_short = len(first) <= _LONGEST_HEADING and "((" not in first
        if not (is_short and text == first and (is_heading or first.endswith(":"))):
            yield [child], text, headings
        yield from _memories(child, (*headings, first.rstrip(":")) if is_short else headings)


def read(source: Source) -> Iterator[Entry]:
    page = outline.parsed(list(source.lines()), is_org=source.path.suffix.casefold() == ".org")
    source.leave_out("template", page.drop(lambda block: "template" in block.properties))
    labels, graph = notes.labels_by_name(source.path), _graph(source.path)
    with suppress(ValueError):
        if named := _JOURNAL.match(source.path.stem):
            labels["at"] = day(date(*map(int, named.groups())))
    items, links, own = [], list[Relation](), _first_lines(page)

    def quoted(found: re.Match[str]) -> str:
        id = found[1] or found[3] or found[4]
        links.append(Relation(line, ref, (source.folder, id), "quotes", may_dangle=True))
        return found[2] or _QUOTE.sub("", own.get(id) or (source.shared(_quotable, graph) if graph else {}).get(id, ""))

    for blocks, text, headings in _memories(page, ()):
        line, ref = blocks[0].line, (source.path, f"line {blocks[0].line}")
        if text := re.sub(r"\{\{embed (\[\[[^\[\]\n]*\]\]) ?\}\}", r"!\1", _QUOTE.sub(quoted, text)).strip():
            tags = [block.properties["tags"] for block in blocks if "tags" in block.properties]
            fields = {
                "text": text,
                "context": " > ".join(headings),
                "tags": tags,
                "source": notes.cited(source, line, text),
            }
            items.append(Item(line, fields, ref, tuple((source.folder, block.id) for block in blocks if block.id)))
    properties = {name: value.split(",") if name == "alias" else value for name, value in page.properties.items()}
    yield from wiki.entries(source, _subject(source, page), properties, labels | {"metadata": page.properties}, items)
    yield from links
