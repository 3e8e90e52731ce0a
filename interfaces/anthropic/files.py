"""The tool's files, kept as memories of one scope. No path here is ever a path on a disk.

A file's path is the memory's context, so that a rename is an edit and the file keeps its history. Folders are implied
by the paths, but one that was emptied is a memory of its own, whose path ends in a slash.
"""

import uuid
from collections.abc import Iterable

from ebbtide import Memory, Record

Path = tuple[str, ...]

ROOT = "/memories"
SOURCE = "memory tool"

_BLANK = "(empty file)"


def shown(path: Path, *, folder: bool = False) -> str:
    return "/".join((ROOT, *path)) + "/" * folder


def _path(record: Record) -> Path:
    return tuple(name for name in (record.context or "").removeprefix(ROOT).split("/") if name)


def _is_folder(record: Record) -> bool:
    return (record.context or "").endswith("/")


def content_of(record: Record) -> str:
    """A memory cannot be blank, so a blank file's content is in its metadata."""
    blank = record.metadata.get("blank")
    return blank if isinstance(blank, str) and record.text == _BLANK else record.text


class Files:
    """The files as they are when this is made. Make one for each command."""

    def __init__(self, memory: Memory, scope: str) -> None:
        self._memory, self._scope = memory, scope
        # An undo can bring a file back to a path that was taken since. The one changed last is the one shown.
        self._records = sorted(memory.list(scope, source=SOURCE, order="oldest"), key=lambda record: record.updated)
        self.files = {_path(record): record for record in self._records if not _is_folder(record)}
        self.folders = {()} | {_path(record) for record in self._records if _is_folder(record)}
        self.folders |= {_path(each)[:depth] for each in self._records for depth in range(len(_path(each)))}

    def __contains__(self, path: Path) -> bool:
        return path in self.files or path in self.folders

    def is_under_a_file(self, path: Path) -> bool:
        return any(path[:depth] in self.files for depth in range(len(path)))

    def write(self, path: Path, content: str) -> None:
        old = self.files.get(path)
        metadata = {name: value for name, value in old.metadata.items() if name != "blank"} if old else {}
        if not content.strip():
            content, metadata["blank"] = _BLANK, content
        if old:
            self._memory.update(old.id, text=content, metadata=metadata)
        else:
            self._add(content, shown(path), metadata)
            self._forget(each for each in self._records if _is_folder(each) and _path(each) == path[: len(_path(each))])

    def move(self, old: Path, new: Path) -> None:
        for record in self._under(old):
            self._memory.update(record.id, context=shown(new + _path(record)[len(old) :], folder=_is_folder(record)))
        if new[: len(old) - 1] != old[:-1]:
            self._keep_folder_of(old)

    def remove(self, path: Path) -> None:
        self._forget(self._under(path))
        self._keep_folder_of(path)

    def _under(self, path: Path) -> list[Record]:
        return [record for record in self._records if _path(record)[: len(path)] == path]

    def _keep_folder_of(self, gone: Path) -> None:
        if len(gone) > 1 and len(self._under(gone[:-1])) == len(self._under(gone)):
            self._add("(empty folder)", shown(gone[:-1], folder=True), {})

    def _add(self, text: str, path: str, metadata: dict[str, str]) -> None:
        """A key of its own keeps it from being taken for a repeat, or merged with a file that says the same."""
        key = uuid.uuid4().hex
        self._memory.remember(text, scope=self._scope, key=key, source=SOURCE, context=path, metadata=metadata)

    def _forget(self, records: Iterable[Record]) -> None:
        for record in records:
            self._memory.forget(record.id)
