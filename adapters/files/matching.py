"""Pairs the chunks of a changed file with their stored memories, so that each keeps its id and energy."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping

from ebbtide.adapters.files.folder import Piece
from ebbtide.recall.records import Record

_HEADINGS = re.compile(r"\A(?: {0,3}#{1,6}\s.*\n\s*)+")
_ALIKE = 0.5  # the share of their words that two versions of a chunk have in common
_ALIKE_IF_ALONE = 0.3  # enough within a section, if neither is as like any other
_MOST_COMPARISONS = 250_000  # for one file


def body(text: str) -> str:
    """A heading goes with whichever block follows it, so it says nothing about which block that is."""
    return _HEADINGS.sub("", text)


def _words(text: str) -> set[str]:
    # Characters beyond the alphabets count singly, since those scripts put no spaces between words.
    return set(re.findall(r"[\u2e80-\U0003ffff]|[^\W\u2e80-\U0003ffff]+", body(text).casefold()))


def _share(words: set[str], others: set[str]) -> float:
    return len(words & others) / (len(words | others) or 1)


class Matching:
    def __init__(self, records: Iterable[Record], files: Mapping[str, str]) -> None:
        self.free = {record.id: record for record in sorted(records, key=lambda record: record.status != "current")}
        self._files = files

    def _by(self, pieces: list[Piece], key: Callable[[str, Record | Piece], Hashable]) -> None:
        waiting: dict[Hashable, deque[str]] = defaultdict(deque)
        for record in self.free.values():
            waiting[record.scope, record.author, key(self._files[record.id], record)].append(record.id)
        for piece in pieces:
            if piece.id is None and (ids := waiting.get((piece.scope, piece.author, key(piece.file, piece)))):
                piece.id = self.free.pop(ids.popleft()).id

    def identical(self, pieces: list[Piece]) -> None:
        """The same text in the same file. Where a file repeats a text, time and context tell which is which."""
        self._by(pieces, lambda file, each: (file, each.text, each.context, each.at))
        self._by(pieces, lambda file, each: (file, each.text, each.context))
        self._by(pieces, lambda file, each: (file, each.text))

    def unchanged(self, pieces: list[Piece]) -> None:
        """The same text, perhaps under another heading or in another file."""
        self.identical(pieces)
        self._by(pieces, lambda file, each: (file, body(each.text)))
        self._by(pieces, lambda _, each: (body(each.text), each.at))
        self._by(pieces, lambda _, each: body(each.text))

    def edited(self, pieces: list[Piece], gone: set[str]) -> None:
        """An edit becomes a new version, so that erasing the chunk takes its earlier wording too."""
        new: dict[str, list[tuple[Piece, set[str]]]] = defaultdict(list)
        old: dict[str | None, list[tuple[Record, set[str]]]] = defaultdict(list)  # under None if their file has gone
        for piece in pieces:
            if piece.id is None:
                new[piece.file].append((piece, _words(piece.text)))
        for record in self.free.values():
            if record.status == "current":
                file = self._files[record.id]
                old[None if file in gone else file].append((record, _words(record.text)))
        homeless = old[None] if len(old[None]) * sum(map(len, new.values())) <= _MOST_COMPARISONS else []

        def enough(piece: Piece, record: Record) -> float:
            is_near = (self._files[record.id], record.context) == (piece.file, piece.context)
            return _ALIKE_IF_ALONE if is_near else _ALIKE

        pairs = [
            (share, piece, record)
            for file, found in new.items()
            if len(found) * len(old[file]) <= _MOST_COMPARISONS
            for piece, words in found
            for record, theirs in old[file] + homeless
            if (piece.scope, piece.author) == (record.scope, record.author)
            and (share := _share(words, theirs)) >= enough(piece, record)
        ]
        rivals = Counter(each for _, piece, record in pairs for each in (piece, record.id))
        for share, piece, record in sorted(pairs, key=lambda pair: -pair[0]):
            is_clear = share >= _ALIKE or rivals[piece] == rivals[record.id] == 1
            if is_clear and piece.id is None and record.id in self.free:
                piece.id = self.free.pop(record.id).id
