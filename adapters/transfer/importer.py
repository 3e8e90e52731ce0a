"""Imports files and folders."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ebbtide.adapters.transfer.cortexgraph import leaves_relations_behind
from ebbtide.adapters.transfer.folders import File, Skipped, checked_path, files_in
from ebbtide.adapters.transfer.formats import FORMATS
from ebbtide.adapters.transfer.loader import Loader, Options, Target
from ebbtide.adapters.transfer.reading import Reading
from ebbtide.adapters.transfer.report import ImportReport
from ebbtide.adapters.transfer.source import Item
from ebbtide.adapters.transfer.sync import Sync
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError
from ebbtide.events.units import Progress

_PROGRESS_EVERY = 200


def checked_options(
    scope: str | None = None, tags: Iterable[str] = (), format: str | None = None, day_first: bool | None = None
) -> Options:
    if format is not None and format not in FORMATS:
        raise InvalidInputError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    return Options(
        None if scope is None else limits.name(scope, "scope"), limits.labels(tags, "tags"), format, day_first
    )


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
    sync: bool = False,
) -> ImportReport:
    """Import files, folders or zips. What cannot be read is in the report's `problems`, and the rest goes in.

    `scope` overrides the scopes that the files name, and `tags` are added to every memory. `day_first` says
    how to read 01/02/2026. A dry run needs no `memory`. With `sync`, the memories follow the files: an edited
    text keeps its id and energy, and a deleted one is forgotten.
    """
    options, paths = checked_options(scope, tags, format, day_first), [checked_path(each) for each in (path, *more)]
    if not limits.flag(dry_run, "dry_run") and not hasattr(memory, "writer"):
        raise InvalidInputError("import_path needs an open Memory, unless it is a dry run")
    if limits.flag(sync, "sync"):
        if dry_run or memory is None:
            raise InvalidInputError("a sync cannot be a dry run, as a dry run does not look at the store")
        return Sync(memory, paths, options).run(progress)
    loader = Loader(None if dry_run else memory, options)
    with ExitStack() as cleanup:
        _load(loader, [found for each in paths for found in files_in(each, cleanup)], progress)
    loader.finish()
    loader.fail_if_empty(paths)
    return loader.report


def _load(loader: Loader, found: list[File | Skipped], progress: Progress | None) -> None:
    files = [each for each in found if isinstance(each, File)]
    doing, all_bytes = "Checking" if loader.report.dry_run else "Importing", sum(file.status.st_size for file in files)
    paths: set[Path] = {file.path for file in files}
    lookups: dict[tuple[object, ...], Any] = {}
    seen = done_bytes = 0
    for skipped in found:
        if isinstance(skipped, Skipped):
            loader.take(skipped.shown, skipped.why)
    for file in files:
        reading = Reading(file, loader.options.format, loader.options.day_first, lookups)
        if reading.format == "cortexgraph" and leaves_relations_behind(file.path, paths):
            loader.report.note(file.shown, 0, "its links are in relations.jsonl; import the folder to have them too")
        for entry in loader.begin(file.shown, reading.format, reading.entries()):
            loader.take(file.shown, entry)
            seen += isinstance(entry, Item)
            if progress and isinstance(entry, Item) and seen % _PROGRESS_EVERY == 0:
                # The total is not known until the end, so the bytes still to come stand in for it.
                read = done_bytes + reading.source.bytes_read
                progress(doing, seen, max(seen + 1, seen * all_bytes // max(read, 1)))
        done_bytes += file.status.st_size
    if progress:
        progress(doing, seen, seen)
