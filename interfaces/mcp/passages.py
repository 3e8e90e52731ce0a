"""Picks what a reply shows of a text that is too long for it."""

import re
from collections import Counter

from ebbtide import Hit, Record
from ebbtide.text.words import word_keys

IN_PLACE = 3  # so many of the first hits are shown with their surroundings

_PIECES = re.compile(r"\S.{0,160}?(?:[.!?](?=\s)|[。\n]|$)|\S.{0,160}(?=\s)|\S.{0,160}", re.DOTALL)


def matching_part(record: Record, query: str, beginning: str) -> str | None:
    """A hit's passage, from the sentence with the query's rarest words on. None if the `beginning` shows as much."""
    if not (query and isinstance(record, Hit)) or beginning == record.text:
        return None
    passage, asked = record.passage, set(word_keys(query))
    pieces = [(piece, asked.intersection(word_keys(piece[0]))) for piece in _PIECES.finditer(passage)]
    counts = Counter(word for _, words in pieces for word in words)
    best, _ = max(pieces, key=lambda each: sum(1 / counts[word] for word in each[1]), default=(None, None))
    return None if best is None or best[0].strip() in beginning else passage[best.start() :]


def surroundings_of(record: Record, room: int) -> str | None:
    """An imported line among its neighbours, if they fit in so many bytes."""
    around = record.surroundings if isinstance(record, Hit) and record.source else None
    return around if around and len(around.encode()) <= room else None
