"""Cuts Markdown into chunks.

A chunk is one paragraph, list item, table or fenced block. Blocks are never packed together, since packing
would let an edit move every later boundary.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple
from zlib import crc32

from ebbtide.events import limits

_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]+(.*))?$")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})\s*$")
_RULE = re.compile(r" {0,3}([-*_])(?:[ \t]*\1){2,}\s*$")
_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d{1,9}[.)])\s+)?(`{3,}(?!.*`)|~{3,})")
_ITEM = re.compile(r"([ \t]*)(?:[-*+•]|\d{1,9}[.)])[ \t]+")
_FIELD = re.compile(r"[\w\"'][^:]*:(\s|$)")
_LINE_END = re.compile(r"\r\n?|\n")
_CUTS = tuple(map(re.compile, (r"\n\s*\n", r"\n(?=\s*[-*+|] )|[.!?]\s+|[。！？]", r"\n", r"\s+")))
_FRONT_MATTER_LINES = 1000
_LONGEST_BLOCK = 1_000_000  # bounds memory on a file without blank lines


class Chunk(NamedTuple):
    """Lines count from 1, in the whole file. The first chunk of a section begins with its heading."""

    text: str
    first_line: int
    last_line: int
    heading: str  # the headings above it, outermost first, joined by " > "


class Block(NamedTuple):
    lead: str  # the heading lines just before the body, as written
    body: str  # empty only under a heading that has nothing else
    first_line: int
    headings: tuple[str, ...]


def _lines(text: str) -> list[str]:
    return _LINE_END.split(text.removeprefix("\ufeff"))


def take_front_matter(lines: Iterable[str]) -> tuple[list[str], Iterator[str]]:
    """The lines of the YAML front matter, with both its rules, and the lines that follow."""
    rest = iter(lines)
    head = list(islice(rest, _FRONT_MATTER_LINES))
    if head and head[0].rstrip() == "---":
        end = next((n for n, line in enumerate(head[1:], 1) if line.rstrip() in ("---", "...")), 0)
        first = next((line for line in head[1:end] if line.strip() and not line.startswith("#")), "")
        if _FIELD.match(first):
            return head[: end + 1], chain(head[end + 1 :], rest)
    return [], chain(head, rest)


def front_matter(text: str) -> str:
    """The YAML between the rules at the top of a text, if any. It is in no chunk."""
    return "\n".join(take_front_matter(_lines(text))[0][1:-1])


def _indent(line: str) -> int:
    wide = line.expandtabs(4)
    return len(wide) - len(wide.lstrip())


def _runs(lines: Iterable[str], start: int) -> Iterator[tuple[int, int, list[str]]]:
    """Each block as its first line's number, its heading level or 0, and its lines with the blank ones after."""
    run: list[str] = []
    first = level = length = 0
    fence, closed = "", True
    item: int | None = None  # the indent of the list item that this run is
    for number, line in enumerate(lines, start):
        if fence and length < _LONGEST_BLOCK:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence, closed = "", item is None
        elif not line.strip():
            closed = closed or item is None
        elif len(run) == 1 and not closed and item is None and (underline := _UNDERLINE.match(line)):
            level, closed = 1 if "=" in underline[1] else 2, True
        elif _RULE.match(line):
            closed = True
            if run:
                yield first, level, run
            run = []
            continue
        else:
            heading, bullet, opening = _HEADING.match(line), _ITEM.match(line), _FENCE.match(line)
            inside = item is not None and _indent(line) > item + 1
            breaks = heading or bullet or opening or not run or not run[-1].strip()
            if closed or length >= _LONGEST_BLOCK or (breaks and not inside):
                if run:
                    yield first, level, run
                run, first, length = [], number, 0
                level, item = len(heading[1]) if heading else 0, _indent(line) if bullet else None
                closed = bool(heading)
            fence = fence or (opening[1] if opening else "")
        if run or line.strip():
            run.append(line)
            length += len(line) + 1
    if run:
        yield first, level, run


def _title(line: str) -> str:
    if not (heading := _HEADING.match(line)):
        return line.strip()
    title = (heading[2] or "").strip()
    bare = title.rstrip("#")
    return bare.strip() if bare.endswith((" ", "\t")) else title


def blocks(lines: Iterable[str], start: int = 1) -> Iterator[Block]:
    """The blocks of a stream of lines that have no line ends. `start` is the first one's number."""
    titles: dict[int, str] = {}
    lead: list[str] = []
    lead_line = 0

    def block(body: str, first: int) -> Block:
        return Block("".join(line + "\n" for line in lead), body, first, tuple(filter(None, titles.values())))

    for first, level, run in _runs(lines, start):
        if lead and (0 < level <= max(titles) or lead_line + len(lead) != first):
            yield block("", lead_line)
            lead = []
        if not lead:
            lead_line = first
        if level:
            titles = {outer: title for outer, title in titles.items() if outer < level} | {level: _title(run[0])}
            lead += run
        else:
            yield block("\n".join(run).rstrip(), lead_line)
            lead = []
    if lead:
        yield block("", lead_line)


def _cut(text: str, start: int, size: int) -> int:
    """The words before a cut choose it, not its offset, so cuts fall back into step soon after an edit."""
    for pattern in _CUTS:
        if ends := [found.end() for found in pattern.finditer(text, start + size // 2, start + size)]:
            return min(reversed(ends), key=lambda end: crc32(text[max(end - 24, 0) : end].encode(errors="replace")))
    return start + size


def pieces(text: str, size: int, first_line: int = 1) -> Iterator[tuple[str, int, int]]:
    """A text in parts of at most `size` characters, each with its first and last line."""
    start = 0
    while start < len(text):
        end = len(text) if len(text) - start <= size else _cut(text, start, size)
        part = text[start:end]
        if kept := part.lstrip("\n").rstrip():
            first = first_line + len(part) - len(part.lstrip("\n"))
            yield kept, first, first + kept.count("\n")
        start, first_line = end, first_line + part.count("\n")


def chunks(text: str, size: int = 500) -> list[Chunk]:
    """The text without its front matter, in chunks of at most `size` characters."""
    size = limits.count(size, "size", least=1)
    front, lines = take_front_matter(_lines(text))
    found = []
    for block in blocks(lines, len(front) + 1):
        # A block that fits is not cut for its heading's sake.
        apart = len(block.body) <= size < len(block.lead) + len(block.body)
        first, heading = block.first_line, " > ".join(block.headings)
        for part in (block.lead, block.body) if apart else (block.lead + block.body,):
            found += [Chunk(*piece, heading) for piece in pieces(part, size, first)]
            first += part.count("\n")
    return found
