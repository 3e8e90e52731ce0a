"""Reads and changes the memories that hold a workspace's text. Each holds one chunk, such as a paragraph."""

import uuid
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from ebbtide import Memory, NotFoundError, Record, RefusedError
from ebbtide.assistant import layout
from ebbtide.assistant.fingerprints import Fingerprints
from ebbtide.assistant.matching import file_of
from ebbtide.assistant.pages import Piece

_KEY = "workspace:"
_CHANGES = ("remembered", "edited", "forgotten", "superseded", "erased", "undone")


class Chunks:
    """Line numbers are not stored, so a line that moves costs no event."""

    def __init__(self, memory: Memory, root: Path) -> None:
        self.records: dict[str, Record] = {}
        self._memory = memory
        self._root = root
        self._position: int | None = None

    def catch_up(self, known: Fingerprints) -> set[str]:
        """Take in what any process has logged, and return the files whose chunks that touched."""
        memory, touched = self._memory, set()
        position = memory.position
        if self._position is None:
            scopes = [name for name in memory.scopes() if name == layout.SHARED_SCOPE or name.startswith("user/")]
            changed = list(memory.list(scopes, status=None, order="oldest")) if scopes else []
        else:
            ids = {id for event in memory.events(self._position, kind=_CHANGES) for id in event.ids}
            changed = [record for id in sorted(ids) if (record := self._get(id))]
        for record in sorted(changed, key=lambda record: record.id):
            if old := self.records.pop(record.id, None):
                touched.add(file_of(old))
            if self._is_ours(record, known):
                self.records[record.id] = record
                touched.add(file_of(record))
        self._position = position
        return touched

    def _get(self, id: str) -> Record | None:
        with suppress(NotFoundError):  # a task, or a chunk of another store
            return self._memory.get(id)
        return None

    def _is_ours(self, record: Record, known: Fingerprints) -> bool:
        if not (record.key or "").startswith(_KEY):
            return False
        root = record.metadata.get("workspace")
        if root == str(self._root) or self._memory.path.resolve() == self._root / layout.STORE:
            return True
        # Several workspaces may share a store, so a copy of a folder must not take its original's chunks.
        return record.id in known.chunks and not (isinstance(root, str) and Path(root).exists())

    def is_erased(self, id: str) -> bool:
        record = None if id in self.records else self._get(id)
        return record is not None and record.status == "erased"

    def _place(self, file: str) -> dict[str, str]:
        return {"workspace_file": str(self._root / file), "workspace": str(self._root), "path": file}

    def add(self, pieces: list[Piece], today: date) -> None:
        def item(piece: Piece) -> dict[str, Any]:
            day = layout.day_of(piece.file)
            return {
                "text": piece.text,
                "scope": piece.scope,
                "key": f"{_KEY}{uuid.uuid4().hex}",
                "source": str(self._root / piece.file),
                "metadata": self._place(piece.file),
                "author": piece.author,
                "conversation": piece.author and f"chat of {day or today}",
                "at": None if day in (None, today) else _noon(day or today),
            }

        for piece, saved in zip(pieces, self._memory.remember_many(map(item, pieces)), strict=True):
            piece.id = saved.id

    def restore(self, id: str) -> bool:
        """Bring back a chunk whose text had left the files, with the energy that it had."""
        for event in self._memory.events(id=id, kind="forgotten", newest_first=True, limit=1):
            with suppress(RefusedError):
                self._memory.undo(event.position)
        return self._memory.get(id).status == "current"

    def revise(self, record: Record, piece: Piece) -> bool:
        """Returns whether the memory differed. Tags, importance and pins that its owner gave it stay."""
        metadata = record.metadata | self._place(piece.file)
        if (record.text, record.metadata) == (piece.text, metadata):
            return False
        day = layout.day_of(piece.file)
        at = _noon(day) if day and day != layout.day_of(file_of(record)) else None
        self._memory.update(record.id, text=piece.text, source=metadata["workspace_file"], metadata=metadata, at=at)
        return True

    def remove(self, id: str) -> None:
        self._memory.forget(id)


def _noon(day: date) -> datetime:
    """Noon falls on the same date in the most time zones."""
    return datetime(day.year, day.month, day.day, 12, tzinfo=UTC)
