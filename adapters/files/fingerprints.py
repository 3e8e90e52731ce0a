"""Keeps erased text from being indexed again while a file still holds it.

An erase leaves nothing in the store to recognise the text by, and can happen while no sync runs. So each
sync writes a fingerprint (a salted hash) of every sentence to a file of its own, and skips the sentences of
erased chunks. A fingerprint reveals nothing that the files do not, and is dropped once its sentence has gone.
"""

import re
import secrets
from collections.abc import Container, Iterator
from hashlib import blake2b
from pathlib import Path

import msgspec

from ebbtide.events.errors import StoreError
from ebbtide.events.lazy import lazy_pattern
from ebbtide.store.files import explained, replacing

_BULLET = lazy_pattern(r"[\s>#]*(?:(?:[-*+•]|\d{1,9}[.)])\s+(?:\[.\]\s+)?)?")
_SENTENCE = lazy_pattern(r".{1,12}.*?(?:[.!?]\s+|[。！？]|$)")  # a least length keeps "Dr." with its sentence


class Fingerprinted(msgspec.Struct, frozen=True, array_like=True):
    file: str
    scope: str
    fingerprints: tuple[str, ...]
    missing_since: float | None = None  # for erased text whose file has gone, perhaps only for a moment


class Fingerprints(msgspec.Struct, frozen=True):
    salt: str
    chunks: dict[str, Fingerprinted]  # by id, for all that the files held at the last sync
    erased: list[Fingerprinted]

    def _sentences(self, line: str) -> Iterator[tuple[str, str]]:
        for sentence in _SENTENCE.findall(_BULLET.sub("", line, count=1)):
            if words := " ".join(re.findall(r"\w+", sentence.casefold())) or sentence.strip():
                yield sentence, blake2b(f"{self.salt}{words}".encode(), digest_size=8).hexdigest()

    def of(self, text: str) -> tuple[str, ...]:
        return tuple(digest for line in text.split("\n") for _, digest in self._sentences(line))

    def without(self, text: str, erased: Container[str]) -> tuple[str, set[str]]:
        """What is left of a text without its erased sentences, and the fingerprints of those."""
        lines, met = [], set()
        for line in text.split("\n"):
            sentences = list(self._sentences(line))
            if found := {digest for _, digest in sentences if digest in erased}:
                met |= found
                if rest := "".join(sentence for sentence, digest in sentences if digest not in found).strip():
                    lines.append(rest)
            else:
                lines.append(line)
        return ("\n".join(lines).strip() if met else text), met


def load(path: Path) -> Fingerprints:
    with explained(f"read {path}"):
        if not path.exists():
            return Fingerprints(secrets.token_hex(16), {}, [])
        try:
            return msgspec.json.decode(path.read_bytes(), type=Fingerprints)
        except (msgspec.DecodeError, UnicodeError):
            raise StoreError(
                f"{path} is damaged. Take any erased text out of the synced files, as it would be read again, "
                "and then delete it"
            ) from None


def save(path: Path, fingerprints: Fingerprints) -> None:
    with explained(f"write {path}"), replacing(path) as file:
        file.write(msgspec.json.encode(fingerprints))
