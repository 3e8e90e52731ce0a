"""Keeps the memories from files in step with those files, by the mirror that a workspace uses."""

import os
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ebbtide.adapters.files.folder import SYNCED, locked, stamp
from ebbtide.adapters.files.mirror import Mirror
from ebbtide.adapters.transfer.folders import File, Skipped, files_in
from ebbtide.adapters.transfer.held import cited_file
from ebbtide.adapters.transfer.loader import Loader, Options, Target
from ebbtide.adapters.transfer.reading import Reading
from ebbtide.adapters.transfer.report import ImportReport
from ebbtide.adapters.transfer.source import Bad, Entry, Item, Note, Ref, nameable
from ebbtide.adapters.transfer.synced_folder import SyncedFolder
from ebbtide.events.errors import InvalidInputError
from ebbtide.events.units import Progress
from ebbtide.recall.conversations import CAPTURED
from ebbtide.store.files import explained

_EMPTY = (
    "it holds no files to import, so nothing was forgotten: its disk may not be mounted. "
    "To forget all that came from it, leave an empty note in it and sync again"
)


class Sync:
    """Each `run` reads only the files that have changed since the last."""

    def __init__(self, memory: Target, paths: list[Path], options: Options) -> None:
        self._memory, self._options = memory, options
        self._folders = {path: SyncedFolder(memory, Path(os.path.realpath(path)), options) for path in paths}
        self._mirrors = {path: Mirror(memory, folder) for path, folder in self._folders.items()}
        self._read: dict[Path, tuple[object, str | None, list[Entry]]] = {}  # the stamp, the format and the content

    def run(self, progress: Progress | None = None) -> ImportReport:
        loader, own = Loader(self._memory, self._options), self._memory.path / SYNCED
        with explained(f"create {own}"):
            own.mkdir(mode=0o700, exist_ok=True)
        with locked(own), ExitStack() as cleanup:
            found = {path: list(files_in(path, cleanup)) for path in self._folders}
            earlier, self._read = self._read, {}
            for path, files in found.items():
                self._sync(path, files, loader, earlier, progress)
        loader.finish()
        loader.fail_if_empty(list(found))
        return loader.report

    def _sync(
        self,
        path: Path,
        found: list[File | Skipped],
        loader: Loader,
        earlier: dict[Path, tuple[object, str | None, list[Entry]]],
        progress: Progress | None,
    ) -> None:
        folder, mirror, report = self._folders[path], self._mirrors[path], loader.report
        pages: dict[str, list[dict[str, Any]]] = {}
        unread: dict[str, str] = {}
        places: dict[tuple[object, ...], tuple[str, int]] = {}
        ends: list[tuple[Ref, str, int]] = []
        lookups: dict[tuple[object, ...], Any] = {}
        for done, file in enumerate(found, 1):
            entries = [file.why] if isinstance(file, Skipped) else self._entries(file, loader, earlier, lookups)
            failed, page = report.failed, pages.setdefault(file.name, []) if isinstance(file, File) else []
            for entry in entries:
                # Agents delete their old transcripts, and what was said in those must not go with them.
                if not isinstance(entry, Item) or CAPTURED in entry.fields.get("metadata", ()):
                    loader.take(file.shown, entry)
                    if isinstance(entry, Note) and entry.unread:
                        unread[file.name] = entry.message
                    continue
                try:
                    parts = [fields for fields, _ in loader.checked(file.shown, entry)]
                except InvalidInputError as error:
                    loader.take(file.shown, Bad(entry.line, str(error)))
                    continue
                for fields in parts:
                    # What a plain import takes for a repeat is one memory here too, and belongs to the first file.
                    if (place := places.setdefault(_identity(fields), (file.name, len(page)))) == (
                        file.name,
                        len(page),
                    ):
                        page.append(fields | {"source": cited_file(fields.get("source")) or file.name})
                    ends += [(ref, *place) for ref in (entry.ref, *entry.aliases) if ref]
            if report.failed > failed:  # it may be half written
                unread[file.name] = "a part of it cannot be read"
            if progress:
                progress("Reading", done, len(found))
        if not pages and not unread:
            report.fail(nameable(path), 0, _EMPTY)
            return
        folder.hold(pages, unread)
        synced = mirror.sync(datetime.now(UTC))
        report.imported += synced.added
        report.updated += synced.updated
        report.forgotten += synced.removed
        report.repeats += len(mirror.placed) - synced.added - synced.updated
        if erased := len(places) - len(mirror.placed):
            report.note(
                nameable(path), 0, f"left out what was erased from the store, though the files have it ({erased:,})"
            )
        for ref, name, index in ends:
            if (piece := mirror.pages[name][index].pieces[0]).id and not piece.hidden:
                loader.found(ref, piece.id, piece.scope)

    def _entries(
        self,
        file: File,
        loader: Loader,
        earlier: dict[Path, tuple[object, str | None, list[Entry]]],
        lookups: dict[tuple[object, ...], Any],
    ) -> list[Entry]:
        seen, format, entries = earlier.get(file.path, (None, None, []))
        if seen is None or seen != stamp(file.status):
            reading = Reading(file, self._options.format, self._options.day_first, lookups)
            format, entries = reading.format, list(reading.entries())
            # One that was read soon after a change has no stamp yet. Nor does it help if other files went into it.
            seen = stamp(file.status) if reading.source.stands_alone else None
        self._read[file.path] = seen, format, entries
        return list(loader.begin(file.shown, format, entries))


def _identity(fields: dict[str, Any]) -> tuple[object, ...]:
    place = fields.get("conversation") or fields.get("context")
    return (*(fields.get(name) for name in ("scope", "key", "text", "author", "at")), place)
