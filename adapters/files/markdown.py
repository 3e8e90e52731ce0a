"""Cuts Markdown into chunks: one for each paragraph, list item, table or fenced block.

markdown-it finds the headings, rules, fences and comments. The text between them is cut at blank lines and bullets,
more loosely than CommonMark would. Blocks are never packed together, or an edit would move every later boundary.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block

from ebbtide.events import limits

_ITEM = re.compile(r"[ \t]*(?:[-*+•]|\d{1,9}[.)])[ \t]+")
_FIELD = re.compile(r"[\w\"'][^:]*:(\s|$)")
_CUTS = tuple(map(re.compile, (r"\n\s*\n", r"\n(?=\s*[-*+|] )|[.!?]\s+|[。！？]", r"\n", r"\s+")))
_FRONT_MATTER_LINES = 1000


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


class _Span(NamedTuple):
    kind: str  # "h1" to "h6", "hr" for a rule, "code" for a fenced block, or "" for other text
    end: int = 0
    title: str = ""


def front_matter(lines: list[str]) -> list[str]:
    """The lines of the YAML at the top of a file, with the rules around it. They are in no block."""
    if not lines or lines[0].rstrip() != "---":
        return []
    end = next((n for n, line in enumerate(lines[1:_FRONT_MATTER_LINES], 1) if line.rstrip() in ("---", "...")), 0)
    first = next((line for line in lines[1:end] if line.strip() and not line.startswith("#")), "")
    return lines[: end + 1] if _FIELD.match(first) else []


@cache
def _parser() -> MarkdownIt:
    """Finds blocks only. Quotes, link definitions and any HTML other than a comment count as plain text."""

    def comment(state: StateBlock, line: int, end: int, silent: bool) -> bool:
        opens = state.src.startswith("<!--", state.bMarks[line] + state.tShift[line])
        return opens and not state.env["nested"] and html_block(state, line, end, silent)

    parser = MarkdownIt("commonmark", {"maxNesting": 200}).disable(["inline", "blockquote", "reference"])
    parser.block.ruler.at("html_block", comment, {"alt": ["paragraph"]})
    return parser


def _spans(lines: list[str], start: int, *, nested: bool = False) -> Iterator[tuple[int, _Span]]:
    """The headings, rules and fenced blocks, each with the index of its first line."""
    tokens = _parser().parse("\n".join(lines[start:]), {"nested": nested})
    for place, token in enumerate(tokens):
        first, end = (start + n for n in token.map or (0, 0))
        if token.type == "heading_open":
            underline = "" if "#" in token.markup else lines[end - 1].strip()
            if not _ITEM.match(lines[first]) and (not underline or (end - first == 2 and len(underline) > 2)):
                yield first, _Span(token.tag, end, tokens[place + 1].content)
            elif underline.startswith("---"):  # under several lines, people mean a rule
                yield end - 1, _Span("hr", end)
        elif token.type in ("hr", "fence"):
            yield first, _Span(token.tag, end)
        elif token.type in ("html_block", "code_block") and not nested:
            # A comment or an indented passage has no headings. A fence in it stays whole, but cannot outlast it.
            for at, span in _spans([line.lstrip() for line in lines[first:end]], 0, nested=True):
                if span.kind == "code" or (span.kind == "hr" and token.type == "html_block"):
                    yield first + at, _Span(span.kind, first + span.end)


def _starts(lines: list[str], start: int) -> Iterator[tuple[int, _Span]]:
    """Where each block begins, and then the end of the file. A list item keeps all that is indented under it."""
    spans, done, closed = dict(_spans(lines, start)), start, True
    item: int | None = None  # the indent of the list item that is open
    for number, line in enumerate(lines):
        if number < done or not line.strip():
            continue
        span, bullet = spans.get(number, _Span("")), _ITEM.match(line)
        indent = len(wide := line.expandtabs(4)) - len(wide.lstrip())
        inside = item is not None and indent > item + 1 and span.kind != "hr"
        if closed or (not inside and (span.kind or bullet or not lines[number - 1].strip())):
            yield number, span
            item = indent if bullet and span.kind != "hr" else None
        done, closed = span.end, bool(span.kind) and item is None
    yield len(lines), _Span("")


def blocks(lines: list[str]) -> Iterator[Block]:
    """The blocks of a file, given as lines without their line ends."""
    titles: dict[str, str] = {}
    lead, lead_line = "", 0
    for (first, span), (end, _) in pairwise(_starts(lines, len(front_matter(lines)))):
        is_heading = span.kind not in ("", "code", "hr")
        if lead and (span.kind == "hr" or (is_heading and span.kind <= max(titles))):
            yield Block(lead, "", lead_line, tuple(filter(None, titles.values())))
            lead = ""
        text, lead_line = "\n".join(lines[first:end]), lead_line if lead else first + 1
        if is_heading:
            titles = {outer: title for outer, title in titles.items() if outer < span.kind} | {span.kind: span.title}
            lead += text + "\n"
        elif span.kind != "hr":
            yield Block(lead, text.rstrip(), lead_line, tuple(filter(None, titles.values())))
            lead = ""
    if lead:
        yield Block(lead, "", lead_line, tuple(filter(None, titles.values())))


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
    found = []
    for block in blocks(re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))):
        # A block that fits is not cut for its heading's sake.
        apart = len(block.body) <= size < len(block.lead) + len(block.body)
        first, heading = block.first_line, " > ".join(block.headings)
        for part in (block.lead, block.body) if apart else (block.lead + block.body,):
            found += [Chunk(*piece, heading) for piece in pieces(part, size, first)]
            first += part.count("\n")
    return found
