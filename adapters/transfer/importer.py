"""Imports files and folders."""

import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pykka

from ebbtide.adapters.files.textfiles import NotTextError
from ebbtide.adapters.transfer.cortexgraph import leaves_relations_behind
from ebbtide.adapters.transfer.dates import Dates
from ebbtide.adapters.transfer.folders import files_in, is_store
from ebbtide.adapters.transfer.formats import FORMATS, READERS, UnrecognisedError, detect
from ebbtide.adapters.transfer.loader import Loader
from ebbtide.adapters.transfer.report import ImportReport
from ebbtide.adapters.transfer.source import Bad, Entry, Item, Note, Source, nameable
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError
from ebbtide.events.units import Progress

_PROGRESS_EVERY = 200


class Target(Protocol):
    """An open `Memory`."""

    @property
    def writer(self) -> pykka.ActorRef[Any]: ...


class _File(NamedTuple):
    path: Path
    name: str
    size: int
    named: bool  # by the caller, rather than found in a folder


def _files(given: object, report: ImportReport) -> Iterator[_File]:
    if not isinstance(given, str | os.PathLike) or not str(given) or "\0" in str(given):
        raise InvalidInputError(f"the path to import must name a file or a folder, not {given!r}")
    path = Path(given)
    try:
        if not stat.S_ISDIR((status := path.stat()).st_mode):
            yield _File(path, nameable(path.name), status.st_size, True)
        elif is_store(path):
            raise InvalidInputError(f"{path} is an Ebbtide store; export it, and import that file")
        else:
            for file in files_in(path, report):
                yield _File(file, nameable(file.relative_to(path)), file.stat().st_size, False)
    except OSError as error:
        raise InvalidInputError(f"cannot read {nameable(error.filename or path)}: {error.strerror}") from None


def _entries(source: Source, file: _File, format: str | None, day_first: bool | None) -> Iterator[Entry | str]:
    """The name of the file's format, then what it holds."""
    try:
        yield (format := format or detect(source))
        read = READERS[format].read

        def survey() -> set[bool]:
            deque(read(probe := Source(source.path, source.name, Dates())), maxlen=0)
            return probe.dates.proven

        source.dates = Dates(day_first, survey)
        yield from read(source)
    except InvalidInputError as error:
        reason = nameable(str(error).removeprefix(f"{file.path} "))
        passed_over = isinstance(error, NotTextError | UnrecognisedError) and not file.named
        yield Note(0, f"skipped: {reason}") if passed_over else Bad(0, reason)
    except OSError as error:
        yield Bad(0, f"cannot be read: {error.strerror}")


def import_path(
    memory: Target | None,
    path: str | os.PathLike[str],
    *more: str | os.PathLike[str],
    scope: str | None = None,
    tags: Iterable[str] = (),
    format: str | None = None,
    day_first: bool | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> ImportReport:
    """Import files or folders. What cannot be read is in the report's `problems`, and the rest goes in.

    `scope` overrides the scopes that the files name, and `tags` are added to every memory. `day_first` says
    how to read 01/02/2026. A dry run needs no `memory`.
    """
    if format is not None and format not in FORMATS:
        raise InvalidInputError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    report = ImportReport(limits.flag(dry_run, "dry_run"))
    if not dry_run and not hasattr(memory, "writer"):
        raise InvalidInputError("import_path needs an open Memory, unless it is a dry run")
    writer = memory.writer if memory and not dry_run else None
    loader = Loader(writer, report, None if scope is None else limits.name(scope, "scope"), limits.labels(tags, "tags"))
    files = [file for given in (path, *more) for file in _files(given, report)]
    doing, all_bytes = "Checking" if dry_run else "Importing", sum(file.size for file in files)
    paths = {file.path for file in files}
    seen = done_bytes = 0
    for file in files:
        source, shown = Source(file.path, file.name, Dates()), nameable(file.path)
        for entry in _entries(source, file, format, day_first):
            if isinstance(entry, str):
                report.files[shown] = entry
                if entry == "cortexgraph" and leaves_relations_behind(file.path, paths):
                    report.note(shown, 0, "its links are in relations.jsonl; import the folder to have them too")
                continue
            loader.take(shown, entry)
            seen += isinstance(entry, Item)
            if progress and isinstance(entry, Item) and seen % _PROGRESS_EVERY == 0:
                # The total is not known until the end, so the bytes still to come stand in for it.
                progress(doing, seen, max(seen + 1, seen * all_bytes // max(done_bytes + source.bytes_read, 1)))
        done_bytes += file.size
    loader.finish()
    if progress:
        progress(doing, seen, seen)
    return report
