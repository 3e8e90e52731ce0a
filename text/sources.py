"""Reads a memory's source, which for an imported note is its file and lines."""

import re

_LINES = re.compile(r"(\.(?:md|markdown|mdx|txt|text|org)):\d+(?:-\d+)?$", re.IGNORECASE)


def note_of(source: str) -> str:
    """For "boat.md:3-5" it is "boat.md". Any other source, such as "ticket:12", stays whole."""
    return _LINES.sub(r"\1", source) if source[-1:].isdigit() else source
