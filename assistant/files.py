"""Reads and writes a workspace's files, keeping the encoding and line ends that their owner chose."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from ebbtide import InvalidInputError, RefusedError
from ebbtide.adapters.files.textfiles import open_text
from ebbtide.assistant import notes
from ebbtide.events import limits
from ebbtide.store.files import explained, replacing, sync_folder

MAX_FILE_BYTES = 10_000_000

_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "cp1252")
_CONTROLS = re.compile("[\x00-\x08\x0e-\x1b\x1f]")
_LINE_END = re.compile(r"\r\n?")
_TAKEN_FOR_UTF8 = re.compile(r"[^\x00-\x7f]{2}")


def writable(text: object, what: str = "text") -> str:
    """Control characters are replaced: enough of them would make the whole file read as binary."""
    return "\n".join(_CONTROLS.sub("\ufffd", limits.text(text, what)).splitlines()).strip("\n")


def _as_saved(path: Path) -> str:
    with explained(f"read {path}"):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InvalidInputError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB; split it")
        with open_text(path, keep_line_ends=True) as stream:
            return stream.read()


def read(path: Path) -> str:
    return _LINE_END.sub("\n", _as_saved(path))


def _target(root: Path, file: str) -> Path:
    path = root
    for name in file.split("/"):
        path.mkdir(exist_ok=True)
        parent, path = path, path / name
        if path.is_symlink():
            raise RefusedError(f"{path} is a symbolic link, and links are not followed; put the real thing there")
        is_a_users = parent.name == "users" and parent != root
        if is_a_users and path.exists() and all(other.name != name for other in parent.iterdir()):
            raise RefusedError(f"this file system takes {file} for another user's file; choose another username")
    return path


def create(root: Path, file: str, text: str) -> None:
    """Unless something is there already, or a link is in the way."""
    with explained(f"create {root / file}"), suppress(RefusedError):
        if not (path := _target(root, file)).exists():
            _append(path, text.encode())


def replace(root: Path, file: str, text: str) -> None:
    with explained(f"write {root / file}"):
        path = _target(root, file)
        if path.exists():
            _rewrite(path, f"{text}\n".encode())
        else:
            _append(path, f"{text}\n".encode())


def append(root: Path, file: str, text: str) -> None:
    """Add a paragraph in the file's own encoding and line ends. A new file gets its name as a title."""
    with explained(f"write {root / file}"):
        path = _target(root, file)
        if not path.exists():
            _append(path, f"# {path.stem}\n\n{text}\n".encode())
            return
        old = _as_saved(path)
        plain = _LINE_END.sub("\n", old)
        gap = "" if not old or plain.endswith("\n\n") else "\n" if plain.endswith("\n") else "\n\n"
        closing = f"{notes.END}\n\n" if notes.ends_inside_turn(plain) else ""
        line_end = found[0] if (found := _LINE_END.search(old)) else "\n"
        addition = f"{gap}{closing}{text}\n".replace("\n", line_end)
        if (encoded := _encoded_like(path.read_bytes(), old, addition)) is None:
            _rewrite(path, (old + addition).encode("utf-8-sig"))  # the mark tells Windows editors of the change
        else:
            _append(path, encoded)


def _encoded_like(raw: bytes, old: str, addition: str) -> bytes | None:
    for encoding in _ENCODINGS:
        with suppress(UnicodeError):
            if raw.decode(encoding).removeprefix("\ufeff") == old:
                ambiguous = encoding == "cp1252" and _TAKEN_FOR_UTF8.search(addition)
                return None if ambiguous else addition.encode(encoding)
    return None


def _append(path: Path, data: bytes) -> None:
    is_new = not path.exists()
    with path.open("ab") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if is_new:
        sync_folder(path.parent)


def _rewrite(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
        os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
