"""Keeps a store in step with a workspace's files. The caller holds the workspace's lock."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ebbtide import EbbtideError, Memory, RefusedError
from ebbtide.assistant import files, fingerprints, layout
from ebbtide.assistant.chunks import Chunks
from ebbtide.assistant.fingerprints import Fingerprinted, Fingerprints
from ebbtide.assistant.matching import Matching, body, file_of
from ebbtide.assistant.pages import Passage, Piece, passages

_SETTLED_NS = 2 * 10**9  # the coarsest clock of a file system: a younger file can change and keep its times
_GRACE_SECONDS = 3600  # editors and version control take a file away, or empty it, and then put it back

logger = logging.getLogger("ebbtide")

Stamp = tuple[int, int, int, int]


class Synced(Struct, frozen=True, kw_only=True):
    """How many chunks a sync changed. `skipped` gives the reason for each file that it did not read."""

    added: int = 0
    updated: int = 0
    removed: int = 0
    skipped: dict[str, str] = {}

    @property
    def changed(self) -> bool:
        return bool(self.added or self.updated or self.removed)


def _stamp(stat: os.stat_result) -> Stamp | None:
    settled = time.time_ns() - stat.st_ctime_ns > _SETTLED_NS
    return (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) if settled else None


def _pieces(pages: Iterable[list[Passage]]) -> Iterator[Piece]:
    return (piece for page in pages for passage in page for piece in passage.pieces)


class Mirror:
    def __init__(self, memory: Memory, root: Path) -> None:
        # Both are replaced whole, so a reader needs no lock.
        self.pages: dict[str, list[Passage]] = {}
        self.placed: dict[str, Piece] = {}
        self._root = root
        self._chunks = Chunks(memory, root)
        self._stamps: dict[str, Stamp | None] = {}
        self._skipped: dict[str, str] = {}

    def sync(self, now: datetime) -> Synced:
        try:
            return self._sync(now)
        except RefusedError:  # a chunk was erased or forgotten under our hands
            return self._sync(now)

    def repeats_of(self, id: str) -> list[Piece]:
        """The other chunks that hold this one's text, among those that its readers can see."""
        placed = self.placed
        if (piece := placed.get(id)) is None:
            return []
        text, scopes = body(piece.text), (piece.scope, layout.SHARED_SCOPE)
        return [other for other in placed.values() if other.id != id and other.scope in scopes and text in other.text]

    def _sync(self, now: datetime) -> Synced:
        before = fingerprints.load(self._root)
        # Should this sync fail, the next one finds no stamps and reads every file.
        stamps, self._stamps = self._stamps, {}
        touched = self._chunks.catch_up(before)
        found, skipped = layout.scan(self._root)
        fresh = {}
        latest = {file: _stamp(stat) for file, stat in sorted(found.items())}
        for file, stamp in list(latest.items()):
            if file in touched or stamp is None or stamp != stamps.get(file):
                try:
                    fresh[file] = passages(file, files.read(self._root / file))
                except EbbtideError as error:
                    skipped[file], latest[file] = str(error), None
        pages = {file: fresh[file] if file in fresh else self.pages[file] for file in latest if file not in skipped}
        erased = before.erased + [each for id, each in before.chunks.items() if self._chunks.is_erased(id)]
        known = replace(before, erased=erased)
        synced = self._apply(fresh, set(found), known, now)
        self.pages, self.placed = pages, {piece.id: piece for piece in _pieces(pages.values()) if piece.id}
        after = self._fingerprints(known, set(found) - set(pages), now.timestamp())
        if after != before:
            fingerprints.save(self._root, after)
        for file, why in skipped.items() - self._skipped.items():
            logger.warning("The workspace passes over %r: %s", file, why)
        self._stamps, self._skipped = latest, skipped
        return replace(synced, skipped=skipped)

    def _apply(self, fresh: dict[str, list[Passage]], present: set[str], known: Fingerprints, now: datetime) -> Synced:
        chunks, records = self._chunks, self._chunks.records
        gone = {file_of(record) for record in records.values()} - present
        # A chunk that was forgotten while its file held it is in the fingerprints; one that a sync removed is not.
        removed = {id for id, record in records.items() if record.status != "current" and id not in known.chunks}
        at_stake = (r for r in records.values() if r.id not in removed and (file_of(r) in fresh or file_of(r) in gone))
        matching, pieces = Matching(at_stake), list(_pieces(fresh.values()))
        matching.identical(pieces)
        _leave_out_erased(pieces, known, present)
        pieces = [piece for piece in pieces if piece.text.strip()]
        matching.unchanged(pieces)
        if any(piece.id is None for piece in pieces):
            Matching(records[id] for id in sorted(removed) if records[id].status == "forgotten").unchanged(pieces)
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
        left = [record.id for record in matching.free.values() if record.status == "current"]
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
