"""Pairs the chunks of a changed file with their stored memories, so that each keeps its id and energy."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable

from ebbtide import Record
from ebbtide.assistant.pages import Piece

_HEADINGS = re.compile(r"\A(?: {0,3}#{1,6}\s.*\n\s*)+")
_ALIKE = 0.5  # the share of their words that two versions of a chunk have in common
_MOST_COMPARISONS = 250_000


def file_of(record: Record) -> str:
    return str(record.metadata.get("path"))


def body(text: str) -> str:
    """A heading goes with whichever block follows it, so it says nothing about which block that is."""
    return _HEADINGS.sub("", text)


def _words(text: str) -> set[str]:
    # Characters beyond the alphabets count singly, since those scripts put no spaces between words.
    return set(re.findall(r"[\u2e80-\U0003ffff]|[^\W\u2e80-\U0003ffff]+", body(text).casefold()))


class Matching:
    def __init__(self, records: Iterable[Record]) -> None:
        self.free = {record.id: record for record in records}

    def _by(self, pieces: list[Piece], key: Callable[[str, str], Hashable]) -> None:
        waiting: dict[Hashable, deque[str]] = defaultdict(deque)
        for record in self.free.values():
            waiting[record.scope, record.author, key(file_of(record), record.text)].append(record.id)
        for piece in pieces:
            if piece.id is None and (ids := waiting.get((piece.scope, piece.author, key(piece.file, piece.text)))):
                piece.id = self.free.pop(ids.popleft()).id

    def identical(self, pieces: list[Piece]) -> None:
        self._by(pieces, lambda file, text: (file, text))

    def unchanged(self, pieces: list[Piece]) -> None:
        """The same text, perhaps under another heading or in another file."""
        self.identical(pieces)
        self._by(pieces, lambda file, text: (file, body(text)))
        self._by(pieces, lambda _, text: body(text))

    def edited(self, pieces: list[Piece], gone: set[str]) -> None:
        """An edit becomes a new version, so that erasing the chunk takes its earlier wording too."""
        new = [(piece, _words(piece.text)) for piece in pieces if piece.id is None]
        old = [(record, _words(record.text)) for record in self.free.values() if record.status == "current"]
        if len(new) * len(old) > _MOST_COMPARISONS:
            return
        pairs = [
            (share, piece, record)
            for piece, words in new
            for record, theirs in old
            if (piece.scope, piece.author) == (record.scope, record.author)
            and (file_of(record) == piece.file or file_of(record) in gone)
            and (share := len(words & theirs) / (len(words | theirs) or 1)) >= _ALIKE
        ]
        for _, piece, record in sorted(pairs, key=lambda pair: -pair[0]):
            if piece.id is None and record.id in self.free:
                piece.id = self.free.pop(record.id).id
