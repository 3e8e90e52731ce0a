"""Keeps a store in step with a folder's files, and never writes to them. The caller holds a lock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import PurePosixPath
from typing import Generic

from msgspec import Struct
from msgspec.structs import replace

from ebbtide.adapters.files import fingerprints
from ebbtide.adapters.files.chunks import Chunks
from ebbtide.adapters.files.fingerprints import Fingerprinted, Fingerprints
from ebbtide.adapters.files.folder import Folder, OpenStore, Piece, Pieces, Stretch
from ebbtide.adapters.files.matching import Matching
from ebbtide.events.errors import EbbtideError, RefusedError

_GRACE_SECONDS = 3600  # editors and version control take a file away, or empty it, and then put it back


class Synced(Struct, frozen=True, kw_only=True):
    """How many chunks a sync changed. `skipped` gives the reason for each file that it did not read."""

    added: int = 0
    updated: int = 0
    removed: int = 0
    skipped: dict[str, str] = {}

    @property
    def changed(self) -> bool:
        return bool(self.added or self.updated or self.removed)


def _pieces(pages: Iterable[Sequence[Pieces]]) -> Iterator[Piece]:
    return (piece for page in pages for stretch in page for piece in stretch.pieces)


def _within(files: Iterable[str], places: Iterable[str]) -> set[str]:
    """The files that are one of these places, or lie below one."""
    paths = set(map(PurePosixPath, places))
    return {file for file in files if paths and paths & {PurePosixPath(file), *PurePosixPath(file).parents}}


class Mirror(Generic[Stretch]):
    def __init__(self, memory: OpenStore, folder: Folder[Stretch]) -> None:
        # Both are replaced whole, so a reader needs no lock.
        self.pages: dict[str, Sequence[Stretch]] = {}
        self.placed: dict[str, Piece] = {}
        self._folder = folder
        self._chunks = Chunks(memory, folder)
        self._stamps: Mapping[str, object] = {}

    def sync(self, now: datetime) -> Synced:
        try:
            return self._sync(now)
        except RefusedError:  # a chunk was erased or forgotten under our hands
            return self._sync(now)

    def _sync(self, now: datetime) -> Synced:
        folder, chunks = self._folder, self._chunks
        before = fingerprints.load(folder.marks)
        # Should this sync fail, the next one finds no stamps and reads every file.
        stamps, self._stamps = self._stamps, {}
        found, skipped = folder.scan()
        touched, fresh, latest = chunks.catch_up(before), {}, {}
        for file, stamp in found.items():
            try:
                if file in touched or stamp is None or stamp != stamps.get(file):
                    fresh[file] = folder.read(file)
                latest[file] = stamp
            except EbbtideError as error:
                skipped[file] = str(error)
        pages = {file: fresh[file] if file in fresh else self.pages[file] for file in latest}
        unread = _within({*found, *chunks.files.values(), *(each.file for each in before.erased)}, skipped)
        erased = before.erased + [each for id, each in before.chunks.items() if chunks.is_erased(id)]
        known = replace(before, erased=erased)
        synced = self._apply(fresh, set(found) | unread, unread, known, now)
        self.pages, self.placed = pages, {piece.id: piece for piece in _pieces(pages.values()) if piece.id}
        after = self._fingerprints(known, unread, now.timestamp())
        if after != before:
            fingerprints.save(folder.marks, after)
        self._stamps = {file: stamp for file, stamp in latest.items() if file not in unread}
        return replace(synced, skipped=skipped)

    def _apply(
        self,
        fresh: Mapping[str, Sequence[Pieces]],
        present: set[str],
        unread: set[str],
        known: Fingerprints,
        now: datetime,
    ) -> Synced:
        chunks, records, files = self._chunks, self._chunks.records, self._chunks.files
        gone = set(files.values()) - present
        # A chunk that was forgotten while its file held it is in the fingerprints; one that a sync removed is not.
        # Without fingerprints there is no telling, and what was forgotten stays so.
        retired = {id for id, record in records.items() if record.status != "current"}
        removed = retired - set(known.chunks) if self._folder.marks.exists() else set()
        at_stake = (r for id, r in records.items() if id not in removed and (files[id] in fresh or files[id] in gone))
        matching, pieces = Matching(at_stake, files), list(_pieces(fresh.values()))
        matching.identical(pieces)
        _leave_out_erased(pieces, known, present)
        pieces = [piece for piece in pieces if piece.text.strip()]
        matching.unchanged(pieces)
        if any(piece.id is None for piece in pieces):
            forgotten = (records[id] for id in sorted(removed) if records[id].status == "forgotten")
            Matching(forgotten, files).unchanged(pieces)
            matching.edited(pieces, gone)

        restored = updated = 0
        for piece in pieces:
            if piece.id in removed:
                piece.id = piece.id if piece.id and chunks.restore(piece.id) else None
                restored += piece.id is not None
            elif piece.id:
                piece.hidden = records[piece.id].status != "current"
            if piece.id and not piece.hidden:
                updated += chunks.revise(records[piece.id], piece) and piece.id not in removed
            piece.fingerprints = known.of(records[piece.id].text if piece.id and piece.hidden else piece.text)
        new = [piece for piece in pieces if piece.id is None]
        chunks.add(new, now.date())
        rewritten = {piece.id for piece in new}  # through a key that the file gave them
        free = (id for id, record in matching.free.items() if record.status == "current")
        left = [id for id in free if files[id] not in unread and id not in rewritten]
        for id in left:
            chunks.remove(id)
        return Synced(added=len(new) + restored, updated=updated, removed=len(left))

    def _fingerprints(self, known: Fingerprints, unread: set[str], now: float) -> Fingerprints:
        chunks = {id: each for id, each in known.chunks.items() if each.file in unread and id in self._chunks.records}
        chunks |= {id: Fingerprinted(piece.file, piece.scope, piece.fingerprints) for id, piece in self.placed.items()}
        met: dict[tuple[str, str], set[str]] = defaultdict(set)
        for piece in _pieces(self.pages.values()):
            if piece.erased:
                met[piece.file, piece.scope] |= piece.erased
        erased = [Fingerprinted(file, scope, tuple(sorted(found))) for (file, scope), found in met.items()]
        for each in known.erased:
            since = now if each.missing_since is None else each.missing_since
            if each.file in unread:
                erased.append(each)
            elif not self.pages.get(each.file) and now - since < _GRACE_SECONDS:
                erased.append(replace(each, missing_since=since))
        return Fingerprints(known.salt, chunks, erased)


def _leave_out_erased(pieces: list[Piece], known: Fingerprints, present: set[str]) -> None:
    """An erase holds in its own scope and, as its file may have been renamed, anywhere once that file has gone."""
    homeless = {digest for each in known.erased if each.file not in present for digest in each.fingerprints}
    by_scope: dict[str, set[str]] = defaultdict(homeless.copy)
    for each in known.erased:
        by_scope[each.scope].update(each.fingerprints)
    for piece in pieces:
        if erased := by_scope[piece.scope]:
            headings = (known.without(heading, erased)[0] for heading in piece.heading.split(" > "))
            piece.heading = " > ".join(filter(None, headings))
            if piece.id is None:
                piece.text, piece.erased = known.without(piece.text, erased)
