"""Reads and changes the memories that hold a folder's text. Each holds one chunk, such as a paragraph."""

from contextlib import suppress
from datetime import date

from msgspec.structs import replace

from ebbtide.adapters.files.fingerprints import Fingerprints
from ebbtide.adapters.files.folder import Folder, OpenStore, Piece, Pieces
from ebbtide.events.errors import NotFoundError, RefusedError
from ebbtide.recall.records import Record

_CHANGES = ("remembered", "edited", "forgotten", "superseded", "merged", "erased", "undone")


class Chunks:
    """Line numbers are not stored, so a line that moves costs no event."""

    def __init__(self, memory: OpenStore, folder: Folder[Pieces]) -> None:
        self.records: dict[str, Record] = {}
        self.files: dict[str, str] = {}  # of each of those
        self._memory = memory
        self._folder = folder
        self._position: int | None = None

    def catch_up(self, known: Fingerprints) -> set[str]:
        """Take in what any process has logged, and return the files whose chunks that touched."""
        position, touched = self._memory.position, set()
        changed = list(self._folder.stored(known))
        if self._position is not None:
            ids = {id for event in self._memory.events(self._position, kind=_CHANGES) for id in event.ids}
            changed += [record for id in sorted(ids) if (record := self._get(id))]
        for record in sorted(changed, key=lambda record: record.id):
            if self.records.pop(record.id, None):
                touched.add(self.files.pop(record.id))
            if (file := self._folder.file_of(record, known)) is not None:
                self.records[record.id], self.files[record.id] = record, file
                touched.add(file)
        self._position = position
        return touched

    def _get(self, id: str) -> Record | None:
        with suppress(NotFoundError):  # a task, or a chunk of another store
            record = self._memory.get(id)
            return replace(self.records[id], status="merged") if record.id != id and id in self.records else record
        return None

    def is_erased(self, id: str) -> bool:
        record = None if id in self.records else self._get(id)
        return record is not None and record.status == "erased"

    def add(self, pieces: list[Piece], today: date) -> None:
        items = (self._folder.item(piece, today) for piece in pieces)
        for piece, saved in zip(pieces, self._memory.remember_many(items), strict=True):
            piece.id = saved.id

    def restore(self, id: str) -> bool:
        """Bring back a chunk whose text had left the files, with the energy that it had."""
        for event in self._memory.events(id=id, kind="forgotten", newest_first=True, limit=1):
            with suppress(RefusedError):
                self._memory.undo(event.position)
        return self._memory.get(id).status == "current"

    def revise(self, record: Record, piece: Piece) -> bool:
        """Returns whether the memory differed."""
        if changes := self._folder.changes(record, piece):
            self._memory.update(record.id, **changes)
        return bool(changes)

    def remove(self, id: str) -> None:
        self._memory.forget(id)
