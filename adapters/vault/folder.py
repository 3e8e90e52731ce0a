"""The folder that holds a vault's notes. It writes and removes only what nobody has edited."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ebbtide.adapters.vault import notes
from ebbtide.store.files import replacing, sync_folder

_LARGEST_NOTE = 1 << 24


def _is_partial(path: Path) -> bool:
    """What a writer left when it was killed."""
    return path.name.startswith(".") and path.suffix == ".partial" and bool(notes.NAME.fullmatch(path.stem[1:]))


class NoteFolder:
    """The caller keeps other writers out."""

    def __init__(self, folder: Path, store: bytes) -> None:
        self.folder = folder
        self._store = store
        self._names: dict[str, list[str]] | None = None

    def stamp(self) -> int:
        """A number that changes when a file comes or goes; 0 while there is no folder."""
        try:
            return self.folder.stat().st_mtime_ns or 1
        except FileNotFoundError:
            return 0

    def forget_names(self) -> None:
        self._names = None

    @property
    def names(self) -> dict[str, list[str]]:
        """The files of each memory. There are several only after a copy or an interrupted renaming."""
        if self._names is None:
            found: dict[str, list[str]] = {}
            for name in sorted(os.listdir(self.folder)):  # noqa: PTH208 - a Path for each costs ten times as much
                if match := notes.NAME.fullmatch(name):
                    found.setdefault(match[1], []).append(name)
            self._names = found
        return self._names

    def _read(self, name: str) -> bytes | None:
        path = self.folder / name
        try:
            return b"" if path.is_symlink() or (not path.is_file() and path.exists()) else path.read_bytes()
        except FileNotFoundError:
            return None

    def edited(self, id: str) -> str | None:
        """The name of a memory's note, if a person has changed it."""
        for name in self.names.get(id, ()):
            if (note := self._read(name)) is not None and notes.untouched(note, self._store) != id:
                return name
        return None

    def put(self, id: str, name: str, note: bytes) -> None:
        there = self._read(name)
        if self.edited(id) or (there is not None and notes.untouched(there, self._store) != id):
            self.remove(id)
            return
        if there != note:
            # The old name goes first: where case is ignored, it may be the very file that is written next.
            self.remove(id, but=name)
            with replacing(self.folder / name) as file:
                file.write(note)
        self.names[id] = list({name, *self.names.get(id, ())})
        self.remove(id, but=name)

    def remove(self, id: str, but: str | None = None) -> None:
        for name in [name for name in self.names.get(id, ()) if name != but]:
            if (note := self._read(name)) is None or notes.untouched(note, self._store) == id:
                (self.folder / name).unlink(missing_ok=True)
                self.names[id].remove(name)

    def _mentioning(self, wanted: Callable[[str], bool]) -> Iterator[tuple[Path, bytes, set[str]]]:
        """The files that name any wanted id, at any depth: notes get moved, renamed and put in the trash."""
        failures: list[OSError] = []  # one unreadable corner must not shield the rest
        for parent, folders, files in os.walk(self.folder, onerror=failures.append):
            folders[:] = [name for name in folders if name != ".git"]
            for path in (Path(parent, name) for name in files if name.endswith((".md", ".md.partial"))):
                try:
                    if not path.is_file():
                        continue
                    with path.open("rb") as file:
                        note = file.read(_LARGEST_NOTE)
                except OSError as error:
                    failures.append(error)
                    continue
                if ids := set(filter(wanted, notes.ids_in(path.name, note))):
                    yield path, note, ids
        if failures:
            raise failures[0]

    def purge(self, is_erased: Callable[[str], bool]) -> None:
        """Remove the notes of erased memories, and the wikilinks that quote them."""
        self.forget_names()
        for path, note, ids in self._mentioning(is_erased):
            own = None if path.is_symlink() else notes.untouched(note, self._store)
            if own in ids or _is_partial(path):
                path.unlink(missing_ok=True)
                sync_folder(path.parent)
            elif own and (stripped := notes.without_links(note, ids, self._store)) != note:
                with replacing(path) as file:
                    file.write(stripped)

    def leftovers(self, ids: set[str], is_erased: Callable[[str], bool]) -> Iterator[str]:
        """In words: the files that hold something of these memories, and that a purge leaves or has left."""
        for path, note, named in self._mentioning(ids.__contains__):
            own = None if path.is_symlink() else notes.untouched(note, self._store)
            erased = set(filter(is_erased, named))
            if _is_partial(path) and not erased:
                continue
            if own is None:
                yield f"The note {path} was edited or written by a person, and may quote it: check it yourself."
            elif own in erased or notes.without_links(note, erased, self._store) != note:
                yield f"The note {path} could not be changed yet, and still quotes it."
