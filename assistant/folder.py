"""Tells the mirror which memories are a workspace's, and what each of its chunks becomes."""

import uuid
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from ebbtide import Memory, Record
from ebbtide.adapters.files.fingerprints import Fingerprints
from ebbtide.adapters.files.folder import Piece, stamp
from ebbtide.assistant import files, layout
from ebbtide.assistant.pages import Passage, passages

_KEY = "workspace:"


class WorkspaceFolder:
    def __init__(self, memory: Memory, root: Path) -> None:
        self.marks = root / layout.MARKS
        self._memory = memory
        self._root = root
        self._listed = False

    def scan(self) -> tuple[dict[str, object], dict[str, str]]:
        found, skipped = layout.scan(self._root)
        return {file: stamp(stat) for file, stat in sorted(found.items())}, skipped

    def read(self, file: str) -> list[Passage]:
        return passages(file, files.read(self._root / file))

    def stored(self, known: Fingerprints) -> list[Record]:
        if self._listed:
            return []
        scopes = [name for name in self._memory.scopes() if name == layout.SHARED_SCOPE or name.startswith("user/")]
        records = list(self._memory.list(scopes, status=None, order="oldest")) if scopes else []
        self._listed = True
        return records

    def file_of(self, record: Record, known: Fingerprints) -> str | None:
        if not (record.key or "").startswith(_KEY):
            return None
        root = record.metadata.get("workspace")
        is_ours = root == str(self._root) or self._memory.path.resolve() == self._root / layout.STORE
        # Several workspaces may share a store, so a copy of a folder must not take its original's chunks.
        if is_ours or (record.id in known.chunks and not (isinstance(root, str) and Path(root).exists())):
            return str(record.metadata.get("path"))
        return None

    def _place(self, file: str) -> dict[str, str]:
        return {"workspace_file": str(self._root / file), "workspace": str(self._root), "path": file}

    def item(self, piece: Piece, today: date) -> dict[str, Any]:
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

    def changes(self, record: Record, piece: Piece) -> dict[str, Any]:
        """Tags, importance and pins that its owner gave it stay."""
        metadata = record.metadata | self._place(piece.file)
        if (record.text, record.metadata) == (piece.text, metadata):
            return {}
        day = layout.day_of(piece.file)
        at = _noon(day) if day and day != layout.day_of(str(record.metadata.get("path"))) else None
        return {"text": piece.text, "source": metadata["workspace_file"], "metadata": metadata, "at": at}


def _noon(day: date) -> datetime:
    """Noon falls on the same date in the most time zones."""
    return datetime(day.year, day.month, day.day, 12, tzinfo=UTC)
