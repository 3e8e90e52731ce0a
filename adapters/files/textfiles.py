"""Decodes text files as people save them: UTF-8, UTF-16 or UTF-32 with or without a mark, or Windows-1252."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from ebbtide.events.errors import InvalidInputError

_HEAD_BYTES = 8192
_BLOCK_BYTES = 1 << 20
_MARKS = (  # UTF-32's mark begins like UTF-16's, so it comes first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SIGNATURES = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"\x7fELF")
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]{4,}")
_AS_WINDOWS = "ebbtide-windows-1252"


class NotTextError(InvalidInputError):
    """The file is binary."""


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    """Reads stray bytes as Windows does, which is what a line added in an older editor leaves in a UTF-8 file."""
    assert isinstance(error, UnicodeDecodeError)
    stray = error.object[error.start : error.end]
    return "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in stray), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


def _is_binary(head: str) -> bool:
    head = head.rstrip("\0") or head  # a crash can leave zeros at the end of a text file
    return len(_CONTROL.findall(head)) > len(head) * (0.01 if "\0" in head else 0.05)


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if b"\0" not in head:
        return None
    # Without a mark, the right reading is the one in which most of the zeros belong to ASCII characters.
    as_utf8 = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(head)
    found, reads_as_utf8 = {}, not _STRAY_BYTE.search(as_utf8) and len(_CONTROL.findall(as_utf8)) < len(as_utf8) / 10
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(head)
        except UnicodeError:
            continue
        plain = len(text.encode("ascii", "ignore"))
        # Chinese or Russian has few of them, but then its line ends tell, and its bytes are not UTF-8.
        foreign = "\n" in text and 2 * plain > head.count(0) and not reads_as_utf8
        if (plain > len(text) / 4 or foreign) and not _is_binary(text):
            found[encoding] = plain
    return max(found, key=found.__getitem__, default=None)


def _narrow_encoding(file: BinaryIO, path: Path) -> str:
    """UTF-8, unless most of what is not ASCII is not UTF-8 either."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    wide = stray = in_runs = 0
    while block := file.read(_BLOCK_BYTES):
        text = decoder.decode(block)
        if not text.isascii():
            wide += len(text) - len(text.encode("ascii", "ignore"))
            stray += (found := len(_STRAY_BYTE.findall(text)))
            in_runs += sum(map(len, _HIGH_RUN.findall(block))) if found else 0
    if stray <= wide - stray:
        return "utf-8-sig"
    # Western languages scatter their accents; whole words of high bytes are another alphabet.
    if in_runs > max(wide / 2, 7):
        raise InvalidInputError(f"{path} is not in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return "cp1252"


def _encoding(file: BinaryIO, path: Path) -> str:
    head = file.read(_HEAD_BYTES)
    wide = _wide_encoding(head)
    if head.startswith(_SIGNATURES) or _is_binary(head.decode(wide or "latin-1", "replace")):
        raise NotTextError(f"{path} is a binary file, not text")
    if head.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    file.seek(0)
    return wide or _narrow_encoding(file, path)


@contextmanager
def open_text(path: str | os.PathLike[str], *, keep_line_ends: bool = False) -> Iterator[TextIO]:
    """A stream of the file's text. Every kind of line end reads as "\\n" unless `keep_line_ends`."""
    path = Path(path)
    try:
        if path.exists() and not path.is_file():
            raise InvalidInputError(f"{path} is {'a folder' if path.is_dir() else 'not a regular file'}")
        file = path.open("rb")
    except (OSError, ValueError) as error:
        if isinstance(error, InvalidInputError):
            raise
        raise InvalidInputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    with file:
        encoding = _encoding(file, path)
        file.seek(0)
        errors = _AS_WINDOWS if encoding in ("utf-8-sig", "cp1252") else "replace"
        with io.TextIOWrapper(file, encoding, errors, newline="" if keep_line_ends else None) as stream:
            yield stream


def read_text(path: str | os.PathLike[str]) -> str:
    """The whole text of a small file."""
    with open_text(path) as stream:
        return stream.read()
