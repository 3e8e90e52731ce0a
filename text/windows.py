"""Cuts a text into pieces short enough for an embedding model to read whole."""

import re

WINDOW_CHARACTERS = 500

_UNSPACED_WINDOW_CHARACTERS = 200  # where each character is a token
_LAST_WORDS_CHARACTERS = 100
_BREAK = re.compile(r"[.!?](?=\s)|[\n。！？]")


def windows(text: str) -> list[str]:
    """Whole sentences where possible. A long text's last sentence comes once more, alone: it is often the point."""
    size = WINDOW_CHARACTERS if text.isascii() or text.count(" ") * 20 > len(text) else _UNSPACED_WINDOW_CHARACTERS
    if len(text) <= size:
        return [text]
    text = text.strip()
    pieces, start = [], 0
    while len(text) - start > size:
        half, end = start + size // 2, start + size
        breaks = [found.end() for found in _BREAK.finditer(text, half, end)]
        cut = breaks[-1] if breaks else space if (space := text.rfind(" ", half, end)) > 0 else end
        pieces.append(text[start:cut])
        start = cut
    ending = text[-_LAST_WORDS_CHARACTERS:]
    last_words = ending.find(" ", -_LAST_WORDS_CHARACTERS * 2 // 5) + 1
    last_sentence = max((found.end() for found in _BREAK.finditer(ending[:-1])), default=last_words)
    return list(filter(None, map(str.strip, (*pieces, text[start:], ending[last_sentence:]))))
