"""The result of a workspace search: a recalled memory, with the file and lines that it came from."""

import re
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from ebbtide import Hit
from ebbtide.adapters.files.folder import Piece
from ebbtide.text.words import word_keys

_SNIPPET = 200


class SearchResult(Struct, frozen=True, kw_only=True):
    """`path` and `lines` are None for a memory that is in no file, such as a distilled fact."""

    id: str
    path: str | None  # within the workspace
    lines: tuple[int, int] | None  # the first and the last, counted from 1
    heading: str | None  # those above it, outermost first, joined by " > "
    snippet: str
    text: str
    score: float


def by_headings(hits: Iterable[Hit], placed: Mapping[str, Piece], query: str) -> list[Hit]:
    """A list item seldom repeats its heading, so the words of the query that only its heading has count for it."""
    asked = set(word_keys(query))

    def raised(hit: Hit) -> Hit:
        heading = piece.heading if (piece := placed.get(hit.id)) else ""
        gained = asked.intersection(word_keys(heading)).difference(word_keys(hit.text))
        return replace(hit, score=hit.score * (1 + len(gained) / len(asked)))

    return sorted(map(raised, hits), key=lambda hit: -hit.score) if asked else list(hits)


def result_of(hit: Hit, piece: Piece | None, query: str) -> SearchResult:
    return SearchResult(
        id=hit.id,
        path=piece.file if piece else hit.metadata.get("path") if "workspace_file" in hit.metadata else None,
        lines=piece.lines if piece else None,
        heading=(piece.heading or None) if piece else None,
        snippet=snippet(hit.text, query),
        text=hit.text,
        score=hit.score,
    )


def snippet(text: str, query: str) -> str:
    """One short line, around the longest word of the query that the text has."""
    line = " ".join(text.split())
    if len(line) <= _SNIPPET:
        return line
    words = sorted(re.findall(r"\w+", query), key=len, reverse=True)[:32]
    matches = (re.search(re.escape(word), line, re.IGNORECASE) for word in words)
    room = _SNIPPET - 2
    start = max(0, min(next((found.start() for found in matches if found), 0) - room // 3, len(line) - room))
    return "…" * (start > 0) + line[start : start + room].strip() + "…" * (start + room < len(line))
