"""Cuts a text into pieces short enough for an embedding model to read whole."""

import re

WINDOW_CHARACTERS = 500

_UNSPACED_WINDOW_CHARACTERS = 200  # where each character is a token
_LAST_WORDS_CHARACTERS = 100
_MOST_SENTENCES = 10  # more are a list, or code
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])\s+|\n|(?<=[。！？])")
_BREAK = re.compile(r"[.!?](?=\s)|[\n。！？]")


def _size(text: str) -> int:
    return WINDOW_CHARACTERS if text.isascii() or text.count(" ") * 20 > len(text) else _UNSPACED_WINDOW_CHARACTERS


def fits_a_window(text: str) -> bool:
    return len(text) <= _size(text)


def turn_windows(text: str, author: str | None) -> list[str]:
    """A short turn of a conversation comes whole, and then by sentence: its news is often one among pleasantries."""
    if not fits_a_window(text):
        return windows(text)
    sentences = [each for each in _BETWEEN_SENTENCES.split(text.removeprefix(f"{author}: ")) if each.strip()]
    return [text, *sentences] if 1 < len(sentences) <= _MOST_SENTENCES else [text]


def windows(text: str) -> list[str]:
    """Whole sentences where possible. A long text's last sentence comes once more, alone: it is often the point."""
    if len(text) <= (size := _size(text)):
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
