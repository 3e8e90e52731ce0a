"""Follows the log, and keeps a folder up to date with one Markdown note for each long-term memory."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np

from ebbtide.actors.runtime.system import Runtime
from ebbtide.adapters.vault import notes
from ebbtide.adapters.vault.folder import NoteFolder
from ebbtide.events.errors import InvalidInputError, NotFoundError, StoreError
from ebbtide.events.units import Progress
from ebbtide.projections.ids import id_of, row_of
from ebbtide.projections.links import family, own_edges
from ebbtide.projections.outdating import standing_edges
from ebbtide.projections.state import CURRENT, ERASED, LONG_TERM, Change, State
from ebbtide.projections.tiers import changes_until
from ebbtide.recall.records import link_type, record
from ebbtide.store.files import FileLock, explained, replacing

VAULT_FILE = "vault.json"

_UNSAVED_POSITIONS = 1000  # how much idle log the next process may have to look at again


class Checkpoint(msgspec.Struct):
    """How far one folder has followed the log. Nothing here comes from a memory's content."""

    written: int = 0  # positions
    purged: int = 0
    stamp: int = 0  # the folder's, when it was last written


class Rebuilt(msgspec.Struct, frozen=True):
    folder: str
    notes: int
    edited: list[str]


def _has_note(state: State, row: int) -> bool:
    return bool(state.memories.status[row] == CURRENT and state.memories.tier[row] == LONG_TERM)


def _with_notes(state: State) -> list[int]:
    m = state.memories
    rows: list[int] = np.flatnonzero((m["status"] == CURRENT) & (m["tier"] == LONG_TERM)).tolist()
    return rows


def _concerned(state: State, after: int) -> set[int]:
    """The memories whose notes the events after a position may add, change or remove."""
    changes = state.changes
    entries = np.arange(changes_until(state, after), changes.size)
    entries = entries[~np.isin(changes["change"][entries], (Change.USED, Change.EMBEDDED))]
    earlier = changes["previous"][entries].astype(np.int64)
    # A change with none before it stands for itself.
    earlier = np.where(earlier > 0, earlier - 1, entries)
    noted = [(changes["status"][each] == CURRENT) & (changes["tier"][each] == LONG_TERM) for each in (entries, earlier)]
    rows = set(changes["memory"][entries[noted[0] | noted[1]]].tolist())
    # Their neighbours quote their titles.
    near = {
        state.survivor(edge.other)
        for row in rows
        for member in family(state, row)
        for edge in own_edges(state, member, dead_too=True)
    }
    return rows | {row for row in near if _has_note(state, row)}


class Vault:
    """Without a folder it writes no notes, and only takes erased memories out of the folders used before."""

    name = "vault"
    local = True
    poll_seconds = 1.0

    def __init__(self, runtime: Runtime, folder: Path | None) -> None:
        self._store = runtime.store
        self._clock = runtime.clock
        self._file = runtime.store.folder / VAULT_FILE
        self._identity = runtime.store.state.meta.store
        if folder is not None and folder.exists() and not folder.is_dir():
            raise InvalidInputError(f"{folder} is a file; a vault is a folder")
        self._notes = None if folder is None else NoteFolder(folder.resolve(), self._identity)
        self._seen = self._stamp = 0  # the position and the folder's stamp when this object last followed
        self._saved: Checkpoint | None = None
        self._busy = threading.Lock()

    def follow(self) -> None:
        with self._store as store:
            position = store.state.position if self._notes else store.state.meta.last_erase
        with explained("write the vault's notes"):
            if (position, self._notes.stamp() if self._notes else 0) != (self._seen, self._stamp):
                with self._exclusively() as checkpoints:
                    try:
                        if self._notes:
                            self._update(self._notes, checkpoints)
                    finally:
                        self._purge(checkpoints)
                    self._seen = position

    def rebuild(self, progress: Progress | None = None) -> Rebuilt:
        """Check every note against the store, in this vault's folder or else the one that was written last."""
        with explained("write the vault's notes"), self._exclusively() as checkpoints:
            latest = max(checkpoints, key=lambda folder: checkpoints[folder].written, default=None)
            note_folder = self._notes or (NoteFolder(Path(latest), self._identity) if latest else None)
            if note_folder is None:
                raise InvalidInputError("this store has no vault yet; name a folder for it")
            self._update(note_folder, checkpoints, progress or (lambda *_: None))
            self._purge(checkpoints)
            with self._store as store:
                ids = [id_of(store.state, row) for row in _with_notes(store.state)]
            edited = [
                name for id in note_folder.names if self._row(id) is not None and (name := note_folder.edited(id))
            ]
            return Rebuilt(str(note_folder.folder), len(ids), edited)

    def unreached(self, ids: Sequence[str]) -> list[str]:
        found: list[str] = []
        try:
            folders = list(self._load()) if ids else []
        except (OSError, StoreError) as error:
            return [f"The vault's notes could not be checked: {error}."]
        for folder in folders:
            try:
                found += NoteFolder(Path(folder), self._identity).leftovers(set(ids), self._is_erased)
            except OSError as error:
                found.append(f"{error.filename or folder} cannot be read ({error.strerror}); notes there go later.")
        return found

    def close(self) -> None:
        return None

    @contextmanager
    def _exclusively(self) -> Iterator[dict[str, Checkpoint]]:
        """Texts are read under this lock only, so an eraser's purge comes after any note made from them."""
        with self._busy, FileLock(self._file.with_name("vault.lock")):
            yield self._load()

    def _load(self) -> dict[str, Checkpoint]:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=dict[str, Checkpoint])
        except FileNotFoundError:
            return {}
        except (msgspec.MsgspecError, UnicodeError):
            raise StoreError(f"{self._file} is damaged; delete it and run `ebbtide vault FOLDER`") from None

    def _save(self, checkpoints: dict[str, Checkpoint]) -> None:
        with replacing(self._file) as file:
            file.write(msgspec.json.format(msgspec.json.encode(checkpoints)))

    def _row(self, id: str) -> int | None:
        with self._store as store:
            try:
                return row_of(store.state, id)
            except NotFoundError:
                return None

    def _is_erased(self, id: str) -> bool:
        with self._store as store:
            return (row := self._row(id)) is not None and store.state.memories.status[row] == ERASED

    def _purge(self, checkpoints: dict[str, Checkpoint]) -> None:
        with self._store as store:
            last_erase = store.state.meta.last_erase
        failure = None
        for folder, checkpoint in checkpoints.items():
            note_folder = NoteFolder(Path(folder), self._identity)
            try:
                # A folder that is away, as on an unplugged drive, stays due.
                if checkpoint.purged != last_erase and note_folder.stamp():
                    note_folder.purge(self._is_erased)
                    checkpoint.purged = last_erase
                    self._save(checkpoints)
            except OSError as error:
                failure = error
        if failure:
            raise failure

    def _update(
        self, note_folder: NoteFolder, checkpoints: dict[str, Checkpoint], rebuilding: Progress | None = None
    ) -> None:
        if str(note_folder.folder) not in checkpoints:
            # On record before the first note is, so that any process that erases knows where to look.
            checkpoints[str(note_folder.folder)] = Checkpoint()
            self._save(checkpoints)
        checkpoint = checkpoints[str(note_folder.folder)]
        disturbed = note_folder.stamp() != checkpoint.stamp or not checkpoint.stamp
        if disturbed or rebuilding or checkpoint != self._saved:
            note_folder.forget_names()
        note_folder.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._store as store:
            state, position = store.state, store.state.position
            if rebuilding or not 0 < checkpoint.written <= position:
                rows = {*_with_notes(state), *(row for id in note_folder.names if (row := self._row(id)) is not None)}
            else:
                rows = _concerned(state, max(checkpoint.written, self._seen))
                if disturbed:
                    rows.update(row for row in _with_notes(state) if not note_folder.names.get(id_of(state, row)))
        self._write(note_folder, sorted(rows), rebuilding)
        if rows or disturbed or position - checkpoint.written > _UNSAVED_POSITIONS:
            checkpoint.written, checkpoint.stamp = position, note_folder.stamp()
            self._save(checkpoints)
        if note_folder is self._notes:
            self._saved, self._stamp = checkpoint, checkpoint.stamp

    def _write(self, note_folder: NoteFolder, rows: Sequence[int], progress: Progress | None) -> None:
        for done, row in enumerate(rows, 1):
            with self._store as store:
                id = id_of(store.state, row)
                memory = record(store, row, self._clock()) if _has_note(store.state, row) else None
                links = list(self._links(row)) if memory else []
            if memory and memory.status == "current":
                named = (link._replace(name=note_folder.edited(other) or link.name) for other, link in links)
                note = notes.rendered(memory, dict.fromkeys(named), self._identity)
                note_folder.put(id, notes.file_name(id, memory.text), note)
            else:
                note_folder.remove(id)
            if progress:
                progress("notes", done, len(rows))

    def _links(self, row: int) -> Iterable[tuple[str, notes.Wikilink]]:
        """Only to memories that have notes, so that every wikilink leads somewhere."""
        store, state = self._store, self._store.state
        for edge in sorted(standing_edges(state, row)):
            if _has_note(state, edge.other) and (content := store.content(edge.other)):
                id = id_of(state, edge.other)
                yield id, notes.Wikilink(link_type(store, edge.entry), edge.outgoing, notes.file_name(id, content.text))
