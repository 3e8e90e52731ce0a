"""Parses Logseq's outlines: nested blocks, each with its text and its `key:: value` properties."""

import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ebbtide.adapters.transfer.frontmatter import front_matter
from ebbtide.adapters.transfer.wiki import values

_BULLET = re.compile(r"([ \t]*)-(?:\s+|$)")
_ORG_BULLET = re.compile(r"(\*+)(?:[ \t]+|$)")
_HEADING = re.compile(r"(#{1,6})(?: |$)")  # early versions nested blocks as headings
_PROPERTY = re.compile(r"\s*(?:([^\s:`]+)::(?:\s|$)|#\+(?!BEGIN_|END_)(\w+):)(.*)", re.IGNORECASE)
_IN_DRAWER = re.compile(r"\s*:([^\s:]+):(.*)")
_CLOSERS = {":LOGBOOK:": ":END:", ":PROPERTIES:": ":END:", "#+BEGIN_QUERY": "#+END_QUERY"}
_DEEPEST = 50


@dataclass
class Block:
    line: int
    depth: int
    lines: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    children: list["Block"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join([*self.lines[:1], textwrap.dedent("\n".join(self.lines[1:]))]).strip()

    @property
    def id(self) -> str:
        return self.properties.get("id") or self.properties.get("custom_id", "")

    def walk(self) -> Iterator["Block"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def drop(self, unwanted: Callable[["Block"], bool]) -> int:
        """Take such blocks out, with their children, and return how many."""
        kept = [child for child in self.children if not unwanted(child)]
        dropped, self.children = len(self.children) - len(kept), kept
        return dropped + sum(child.drop(unwanted) for child in kept)


def _start(line: str, *, is_org: bool) -> tuple[int, str] | None:
    """The depth and the first line of the block that begins here, if one does."""
    if is_org:
        return (len(found[1]), line[found.end() :]) if (found := _ORG_BULLET.match(line)) else None
    if found := _BULLET.match(line):
        return 7 + len(found[1].expandtabs(2)), line[found.end() :]
    return (len(found[1]), line if line[found.end() :] else "") if (found := _HEADING.match(line)) else None


def parsed(lines: list[str], *, is_org: bool) -> Block:
    """The page, as a block that has the page's properties and no text."""
    front = front_matter(lines)
    page = Block(1, 0, properties={name.casefold(): ", ".join(values(value)) for name, value in front.cells.items()})
    path, inside, fence = [page], "", None  # the open blocks; the open drawer; the indent of the open fence
    for number, line in enumerate(front.body, 1):
        start = _start(line := line.rstrip("\0\x1a").rstrip(), is_org=is_org)
        if start and (fence is None or len(line) - len(line.lstrip()) < fence):
            while path[-1].depth >= start[0] or len(path) > _DEEPEST:
                path.pop()
            path[-1].children.append(block := Block(number, start[0]))
            path.append(block)
            indent, line, inside, fence = len(line) - len(start[1]), start[1], "", None
        else:
            indent = len(line) - len(line.lstrip())
        block, bare = path[-1], line.strip()
        if bare.startswith("```") and bare.count("```") == 1:
            fence = indent if fence is None else None
        elif fence is not None:
            pass
        elif inside or bare.upper() in _CLOSERS:
            if inside == ":PROPERTIES:" and bare.upper() != ":END:" and (found := _IN_DRAWER.match(line)):
                block.properties[found[1].casefold()] = found[2].strip()
            inside = "" if bare.upper() == _CLOSERS.get(inside) else inside or bare.upper()
            continue
        elif found := _PROPERTY.match(line):
            block.properties[(found[1] or found[2]).casefold()] = found[3].strip()
            continue
        elif re.match(r"#\+(?:BEGIN|END)_", bare, re.IGNORECASE) or (block is page and not bare):
            continue
        if block is page:  # text before the first bullet
            page.children.append(block := Block(number, 7))
            path.append(block)
        block.lines.append(line)
    if not page.properties and page.children and not (first := page.children[0]).text and not first.children:
        page.properties, first.properties = first.properties, {}  # they may be written as the first block
    return page
