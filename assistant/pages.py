"""Splits a workspace file into passages (shared text, or one chat turn), and those into pieces of one memory each."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from ebbtide.adapters.files import markdown
from ebbtide.adapters.files.folder import Piece
from ebbtide.assistant import layout, notes
from ebbtide.events import limits

CHUNK_SIZE = 500
RULE = "---"


@dataclass
class Passage:
    """A stretch of a file with one audience: plain text, or one turn of a chat."""

    user: str | None
    role: str | None
    written: str
    pieces: list[Piece]

    @property
    def ids(self) -> list[str]:
        return [piece.id for piece in self.pieces if piece.id and not piece.hidden]

    @property
    def text(self) -> str:
        """As written, less whatever was erased or forgotten."""
        if not any(piece.erased or piece.hidden for piece in self.pieces):
            return self.written.strip()
        return "\n\n".join(piece.text for piece in self.pieces if piece.id and not piece.hidden)


def _below(title: str, heading: str) -> str:
    """Without a heading that only repeats the file's name."""
    first, _, rest = heading.partition(" > ")
    return (rest if first.casefold() == title else heading)[: limits.MAX_NAME]


def _until_rules(chunks: list[markdown.Chunk], text: str) -> Iterator[markdown.Chunk]:
    """A line of dashes ends the reach of the headings above it."""
    lines, done, ended = text.split("\n"), 0, None
    for chunk in chunks:
        if RULE in (line.strip() for line in lines[done : chunk.first_line - 1]) and not chunk.text.startswith("#"):
            ended = chunk.heading
        done, ended = chunk.last_line, ended if ended == chunk.heading else None
        yield chunk if ended is None else chunk._replace(heading="")


def passages(file: str, text: str) -> list[Passage]:
    owner, title = layout.owner_of(file), PurePosixPath(file).stem.casefold()
    found = []
    for section in notes.sections(text):
        user = section.user or owner
        if not section.text.strip() or owner not in (None, user):
            continue
        if section.role:
            cut = [(*piece, "") for piece in markdown.pieces(section.text, CHUNK_SIZE, section.first_line)]
        else:
            # Padding by one line keeps a rule in the middle of a file from being read as front matter.
            padding = "\n" if section.first_line > 1 else ""
            shift = section.first_line - 1 - len(padding)
            chunks = markdown.chunks(padding + section.text, CHUNK_SIZE)
            kept = (
                chunk for chunk in _until_rules(chunks, padding + section.text) if chunk.text.casefold() != f"# {title}"
            )
            cut = [(c.text, c.first_line + shift, c.last_line + shift, c.heading) for c in kept]
        author = user if section.role == "user" else section.role
        pieces = [
            Piece(file, layout.scope_of(user), author, part, (first, last), _below(title, heading))
            for part, first, last, heading in cut
        ]
        found.append(Passage(user, section.role, section.text, pieces))
    return found
