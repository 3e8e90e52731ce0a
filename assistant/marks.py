"""What keeps an erased chunk out of the store while a file still holds its text.

An erase leaves nothing in the store to know the text by, and it can happen where no workspace is open. So each
sync notes a salted hash of every sentence in a file beside the Markdown, outside the store. There a hash tells
nothing that the files do not, and it is dropped once its sentence has left them.
"""

import re
import secrets
from collections.abc import Container, Iterator
from hashlib import blake2b
from pathlib import Path

import msgspec

from ebbtide import StoreError
from ebbtide.store.files import explained, replacing

MARKS_FILE = ".ebbtide-marks"

_BULLET = re.compile(r"[\s>#]*(?:(?:[-*+•]|\d{1,9}[.)])\s+(?:\[.\]\s+)?)?")
_SENTENCE = re.compile(r".{1,12}.*?(?:[.!?]\s+|[。！？]|$)")  # a least length keeps "Dr." with its sentence


class Marked(msgspec.Struct, frozen=True, array_like=True):
    file: str
    scope: str
    marks: tuple[str, ...]
    missing_since: float | None = None  # for erased text whose file has gone, perhaps only for a moment


class Marks(msgspec.Struct, frozen=True):
    salt: str
    chunks: dict[str, Marked]  # by id, for all that the files held at the last sync
    erased: list[Marked]

    def _sentences(self, line: str) -> Iterator[tuple[str, str]]:
        for sentence in _SENTENCE.findall(_BULLET.sub("", line, count=1)):
            if words := " ".join(re.findall(r"\w+", sentence.casefold())) or sentence.strip():
                yield sentence, blake2b(f"{self.salt}{words}".encode(), digest_size=8).hexdigest()

    def of(self, text: str) -> tuple[str, ...]:
        return tuple(mark for line in text.split("\n") for _, mark in self._sentences(line))

    def without(self, text: str, erased: Container[str]) -> tuple[str, set[str]]:
        """What is left of a text without its erased sentences, and the marks of those."""
        lines, met = [], set()
        for line in text.split("\n"):
            sentences = list(self._sentences(line))
            if found := {mark for _, mark in sentences if mark in erased}:
                met |= found
                if rest := "".join(sentence for sentence, mark in sentences if mark not in found).strip():
                    lines.append(rest)
            else:
                lines.append(line)
        return ("\n".join(lines).strip() if met else text), met


def load(root: Path) -> Marks:
    path = root / MARKS_FILE
    with explained(f"read {path}"):
        if not path.exists():
            return Marks(secrets.token_hex(16), {}, [])
        try:
            return msgspec.json.decode(path.read_bytes(), type=Marks)
        except (msgspec.DecodeError, UnicodeError):
            raise StoreError(
                f"{path} is damaged. Take any erased text out of the Markdown files, as it would be read again, "
                "and then delete it"
            ) from None


def save(root: Path, marks: Marks) -> None:
    with explained(f"write {root / MARKS_FILE}"), replacing(root / MARKS_FILE) as file:
        file.write(msgspec.json.encode(marks))
