"""Opens text files as people save them: UTF-8, UTF-16 or UTF-32 with or without a byte-order mark, or Windows-1252."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from ebbtide.events.errors import InvalidInputError

_SAMPLE_BYTES = 1 << 20
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_SIGNATURES = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"\x7fELF")
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_OTHER_ALPHABET = re.compile(rb"[\x80-\xff]{4,}")  # Western languages scatter their accents


class NotTextError(InvalidInputError):
    """The file is binary."""


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    """Reads stray bytes as Windows does, which is what a line added in an older editor leaves in a UTF-8 file."""
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


codecs.register_error("ebbtide-windows-1252", _as_windows)


def _is_binary(text: str) -> bool:
    text = text.rstrip("\0") or text  # a crash can leave zeros at the end of a text file
    return len(_CONTROL.findall(text)) > len(text) * (0.01 if "\0" in text else 0.05)


def _encoding(file: BinaryIO, path: Path) -> str:
    head = sample = file.read(_SAMPLE_BYTES)
    while sample.isascii() and b"\0" not in head and (more := file.read(_SAMPLE_BYTES)):
        sample = more  # a long file may begin with plain ASCII, which tells nothing
    text, encoding = sample.decode(errors="ignore"), "utf-8-sig"
    stray, sound = len(sample) - len(text.encode()), len(text) - len(text.encode("ascii", "ignore"))
    if (stray > sound or _is_binary(text)) and not head.startswith(codecs.BOM_UTF8):
        from charset_normalizer import from_bytes  # slow to import, and most files are UTF-8

        # As it comes, it takes "café" for Chinese, and refuses a short note with many symbols. So it may choose a wide
        # form only by its mark or by the zero beside each space, and the reading that is shortest in UTF-8 wins.
        is_wide = 2 * head.partition(bytes(4))[0].count(0) > sum(map(head.count, b" ,\n"))
        readings = from_bytes(sample, cp_isolation=_WIDE if is_wide else ["utf_16", "utf_32", "cp1252"], threshold=99)
        found = min(readings, key=lambda reading: len(reading.output()), default=None)
        text, encoding = (str(found), found.encoding) if found else (text, "")
    if head.startswith(_SIGNATURES) or _is_binary(text):
        raise NotTextError(f"{path} is a binary file, not text")
    if not encoding or (encoding == "cp1252" and len(b"".join(_OTHER_ALPHABET.findall(sample))) > max(stray / 2, 7)):
        raise InvalidInputError(f"{path} is not in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return encoding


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
        errors = "ebbtide-windows-1252" if encoding == "utf-8-sig" else "replace"
        with io.TextIOWrapper(file, encoding, errors, newline="" if keep_line_ends else None) as stream:
            yield stream


def read_text(path: str | os.PathLike[str]) -> str:
    """The whole text of a small file."""
    with open_text(path) as stream:
        return stream.read()
