"""Which files below a folder are imported."""

from collections.abc import Iterator
from pathlib import Path

from ebbtide.adapters.transfer.formats import ENDINGS
from ebbtide.adapters.transfer.report import ImportReport
from ebbtide.adapters.transfer.source import nameable
from ebbtide.store.keys import KEY_FILE
from ebbtide.store.lmdb_log import DATA_FILE


def is_store(folder: Path) -> bool:
    return (folder / DATA_FILE).exists() and (folder / KEY_FILE).exists()


def _reason_to_skip(path: Path) -> str | None:
    if path.name.startswith(".") or path.name in ("node_modules", "__pycache__", "__MACOSX"):
        return "hidden, or a tool's own"
    if path.is_dir():
        return "a link to a folder" if path.is_symlink() else "an Ebbtide store" if is_store(path) else None
    if not path.is_file():
        return "not a regular file"
    if path.suffix and path.suffix.casefold() not in ENDINGS:
        return "not named as notes or data; name the file itself to import it"
    return None


def files_in(folder: Path, report: ImportReport) -> Iterator[Path]:
    """In the order of their names. Whatever is passed over goes into the report."""
    pending = [folder]
    while pending:
        path = pending.pop()
        try:
            if path != folder and (reason := _reason_to_skip(path)):
                report.note(nameable(path), 0, f"skipped: {reason}")
            elif path.is_dir():
                pending += sorted(path.iterdir(), reverse=True)
            else:
                yield path
        except OSError as error:
            report.fail(nameable(path), 0, f"cannot be read: {error.strerror}")
