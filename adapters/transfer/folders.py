"""Which files are imported, of a folder or a zip."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ebbtide.adapters.transfer import archives
from ebbtide.adapters.transfer.formats import ENDINGS, READERS
from ebbtide.adapters.transfer.source import Bad, Note, nameable
from ebbtide.events.errors import InvalidInputError
from ebbtide.store.keys import KEY_FILE
from ebbtide.store.lmdb_log import DATA_FILE


class File(NamedTuple):
    path: Path
    name: str  # the path below the folder that is being imported
    shown: str  # in the report
    status: os.stat_result
    named: bool  # by the caller, rather than found in a folder


class Skipped(NamedTuple):
    name: str
    shown: str
    why: Bad | Note


def is_store(folder: Path) -> bool:
    return (folder / DATA_FILE).exists() and (folder / KEY_FILE).exists()


def _reason_to_skip(path: Path) -> str | None:
    if path.name.startswith(".") or path.name in ("node_modules", "__pycache__", "__MACOSX"):
        return "hidden, or a tool's own"
    if path.is_dir():
        if path.is_symlink() or is_store(path):
            return "a link to a folder" if path.is_symlink() else "an Ebbtide store"
    elif not path.is_file():
        return "not a regular file"
    elif path.suffix and path.suffix.casefold() not in ENDINGS:
        return "not named as notes or data; name the file itself to import it"
    return next(filter(None, (format.skips(path) for format in READERS.values() if format.skips)), None)


def _below(folder: Path, shown_as: Path) -> Iterator[File | Skipped]:
    """In the order of their names."""
    pending = [folder]
    while pending:
        path = pending.pop()
        name, shown = nameable(path.relative_to(folder)), nameable(shown_as / path.relative_to(folder))
        try:
            if path != folder and (reason := _reason_to_skip(path)):
                yield Skipped(name, shown, Note(0, f"skipped: {reason}", unread=not path.exists()))
            elif path.is_dir():
                pending += sorted(path.iterdir(), reverse=True)
            else:
                yield File(path, name, shown, path.stat(), False)
        except OSError as error:
            yield Skipped(name, shown, Bad(0, f"cannot be read: {error.strerror}"))


def _is_wanted(member: PurePosixPath) -> bool:
    """What is read, and what tells whose export it is."""
    return member.suffix.casefold() in (*ENDINGS, "") or member.name in ("config.edn", "chat.html")


def _in_zip(path: Path, cleanup: ExitStack) -> Iterator[File | Skipped]:
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ebbtide-"))) / path.stem
    try:
        others = archives.unpack(path, folder, _is_wanted)
    except InvalidInputError as error:
        yield Skipped(".", nameable(path), Bad(0, nameable(str(error))))
        return
    if others:
        yield Skipped("", nameable(path), Note(0, f"skipped what is not named as notes or data ({others:,})"))
    yield from _below(folder, path)


def checked_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike) or not str(given) or "\0" in str(given):
        raise InvalidInputError(f"the path to import must name a file or a folder, not {given!r}")
    return Path(given)


def files_in(path: Path, cleanup: ExitStack) -> Iterator[File | Skipped]:
    """A zip's files last until `cleanup` is closed."""
    try:
        if stat.S_ISDIR((status := path.stat()).st_mode):
            if is_store(path):
                raise InvalidInputError(f"{path} is an Ebbtide store; export it, and import that file")
            yield from _below(path, path)
        elif archives.is_zip(path):
            yield from _in_zip(path, cleanup)
        else:
            yield File(path, nameable(path.name), nameable(path), status, True)
    except OSError as error:
        raise InvalidInputError(f"cannot read {nameable(error.filename or path)}: {error.strerror}") from None
