"""Plain text. A paragraph is one memory; in a list that has no blank lines, a line is."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from ebbtide.adapters.transfer.notes import cited, labels_by_name, without_bullet
from ebbtide.adapters.transfer.source import Entry, Item, Source

_HEAD_LINES = 200
_LONGEST_PARAGRAPH_LINES = 30
_SHORTEST_WRAPPED_LINE = 50
_LONGEST_PARAGRAPH = 1_000_000  # bounds memory
_SENTENCE_END = re.compile(r"[.!?] +[A-Z]")
_BULLET = re.compile(r"[-*+•] ")


def _is_list(lines: Iterable[str]) -> bool:
    head = "\n".join(line.strip() for line in islice(lines, _HEAD_LINES)).strip().split("\n")
    wrapped = any(
        len(line) >= _SHORTEST_WRAPPED_LINE and line[-1] not in ".!?" and after[:1].islower()
        for line, after in pairwise(head)
    )
    return all(head) and not (wrapped and (len(head) <= _LONGEST_PARAGRAPH_LINES or _is_prose(head)))


def _is_prose(lines: list[str]) -> bool:
    """A long list may look wrapped by chance. In prose, most lines go on with a sentence, and many end one."""
    going_on = sum(line[:1].islower() for line in lines)
    return 2 * going_on > len(lines) and 4 * sum(bool(_SENTENCE_END.search(line)) for line in lines) > len(lines)


def _paragraphs(lines: Iterable[str], *, by_line: bool) -> Iterator[tuple[int, str]]:
    held: list[str] = []
    first = length = 0
    for number, line in enumerate(lines, 1):
        line = line.rstrip("\0\x1a").rstrip()
        if held and (by_line or not line or _BULLET.match(line) or length > _LONGEST_PARAGRAPH):
            yield first, "\n".join(held)
            held, length = [], 0
        if line:
            first, length = first if held else number, length + len(line)
            held.append(line)
    if held:
        yield first, "\n".join(held)


def read(source: Source) -> Iterator[Entry]:
    shared = labels_by_name(source.path)
    for first, paragraph in _paragraphs(source.lines(), by_line=_is_list(source.lines())):
        if text := without_bullet(paragraph).strip():
            yield Item(first, shared | {"text": text, "source": cited(source, first, paragraph)})
