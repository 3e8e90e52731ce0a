"""`Workspace`: a folder of Markdown, mirrored in a store."""

import atexit
import logging
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from msgspec.structs import asdict, replace

from ebbtide import Erasure, Hit, InvalidInputError, Memory, StoreError, Task
from ebbtide._settings import folder_of
from ebbtide.adapters.files.folder import Piece, locked
from ebbtide.adapters.files.matching import body
from ebbtide.adapters.files.mirror import Mirror, Synced
from ebbtide.adapters.files.watcher import Watcher
from ebbtide.assistant import files, layout, notes
from ebbtide.assistant.folder import WorkspaceFolder
from ebbtide.assistant.hooks import Hooks
from ebbtide.assistant.pages import RULE, Passage
from ebbtide.assistant.search import SearchResult, by_headings, result_of
from ebbtide.events import limits
from ebbtide.store.files import explained

_RERANKED = 40

logger = logging.getLogger("ebbtide")


class Workspace:
    """A folder of Markdown files, mirrored in a store. The files decide the text, and the store makes it searchable.

    Without a `memory`, the store is the subfolder `.ebbtide`, and `options` go to `Memory.open`. With `watch`, edits
    are synced as they are saved. `clock` gives the local time, which names the day's notes. Every call is thread-safe,
    and several processes may have one workspace open.
    """

    folder: Path
    memory: Memory
    hooks: Hooks

    def __init__(
        self,
        folder: str | os.PathLike[str],
        memory: Memory | None = None,
        *,
        hooks: Hooks | None = None,
        watch: bool = True,
        clock: Callable[[], datetime] | None = None,
        **options: Any,
    ) -> None:
        if memory is not None and (options or not isinstance(memory, Memory)):
            raise InvalidInputError("give a workspace either an open Memory or options for opening its own")
        if hooks is not None and not isinstance(hooks, Hooks):
            raise InvalidInputError("hooks must be a Hooks")
        self.folder = folder_of(folder, "the workspace").resolve()
        self.hooks = hooks or Hooks(clock=clock)
        self._now = clock or (lambda: datetime.now().astimezone())
        self._closed = self._unembedded = False
        self._skipped: dict[str, str] = {}
        with explained(f"create the workspace {self.folder}"):
            self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as opened:
            self.memory = memory or opened.enter_context(
                Memory.open(self.folder / layout.STORE, clock=clock, **options)
            )
            unfollow = self.hooks.follow(self.memory)
            if memory is not None:  # a store of our own ends the subscription itself, after its last decision
                opened.callback(unfollow)
            self._mirror = Mirror(self.memory, WorkspaceFolder(self.memory, self.folder))
            with locked(self.folder):
                for file, text in layout.TEMPLATES.items():
                    files.create(self.folder, file, text)
                if memory is None:  # keys in version control would outlive an erase
                    files.create(self.folder, f"{layout.STORE}/.gitignore", "*\n")
            self._sync()
            if limits.flag(watch, "watch"):
                watcher = Watcher(self.folder, self._sync)
                watcher.start()
                opened.callback(watcher.stop)
            self._opened = opened.pop_all()
        atexit.register(self.close)

    def close(self) -> None:
        """Stop watching, and close the store unless it was given. It also happens at exit."""
        atexit.unregister(self.close)
        try:
            self._opened.close()
        finally:
            self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Files

    def sync(self) -> Synced:
        """Turn the edits since the last sync into events."""
        return self._sync(announce=True)

    def _sync(self, write: Callable[[], None] | None = None, *, announce: bool = False) -> Synced:
        if self._closed:
            raise StoreError(f"the workspace {self.folder} has been closed")
        with locked(self.folder):
            if write:
                write()
            synced = self._mirror.sync(self._now())
            for file, why in synced.skipped.items() - self._skipped.items():
                logger.warning("The workspace passes over %r: %s", file, why)
            self._skipped = dict(synced.skipped)
        self._unembedded |= synced.changed
        if announce or synced.changed:  # outside the lock, since a hook may use the workspace
            self.hooks.trigger("memory", "synced", asdict(synced))
        return synced

    def _write(self, file: str, text: str, append: bool) -> None:
        put = files.append if limits.flag(append, "append") else files.replace
        checked = notes.without_markers(files.writable(text))
        self._sync(lambda: put(self.folder, file, checked))

    def write_memory(self, text: str, daily: bool = True) -> None:
        """Add to the day's notes, or else to MEMORY.md. Every user can find it."""
        file = layout.daily_file(self._now().date()) if limits.flag(daily, "daily") else layout.MEMORY
        checked = notes.without_markers(files.writable(text))
        self._sync()
        last = [piece for passage in self._mirror.pages.get(file, ())[-1:] for piece in passage.pieces[-1:]]
        # Without a rule, it would be read as part of whichever section happens to be last.
        apart = last and last[0].heading and not checked.startswith("#")
        self._write(file, f"{RULE}\n\n{checked}" if apart else checked, True)

    def update_soul(self, text: str, append: bool = True) -> None:
        """Add to SOUL.md, or replace it."""
        self._write(layout.SOUL, text, append)

    def update_user(self, username: str, text: str, append: bool = True) -> None:
        """Add to a user's private file, or replace it."""
        self._write(layout.user_file(layout.username(username)), text, append)

    def erase(self, id: str, *, preview: bool = False) -> Erasure:
        """Destroy a chunk in the store. `unreached` names the files that still hold its text."""
        self._sync()
        repeats = self._repeats_of(limits.name(id, "the id"))
        erasure = self.memory.erase(id, preview=preview)
        self._sync()
        copies = (f"{each.id}, a chunk of {self.folder / each.file}, has the same text." for each in repeats)
        return replace(erasure, unreached=(*copies, *erasure.unreached))

    def _repeats_of(self, id: str) -> list[Piece]:
        """The other chunks that hold this one's text, among those that its readers can see."""
        placed = self._mirror.placed
        if (piece := placed.get(id)) is None:
            return []
        text, scopes = body(piece.text), (piece.scope, layout.SHARED_SCOPE)
        return [other for other in placed.values() if other.id != id and other.scope in scopes and text in other.text]

    # Search

    def search(self, query: str, max_results: int = 5) -> list[SearchResult]:
        """The best matches in what is shared and in what belongs to the user "default"."""
        return self.search_user(layout.DEFAULT_USER, query, max_results)

    def search_user(self, username: str, query: str, max_results: int = 5) -> list[SearchResult]:
        """The best matches in what is shared and in this user's own file, chat and facts."""
        scopes = self._searchable(layout.username(username))
        query = limits.text(query, "the query")
        best = self._best(query, scopes, limits.count(max_results, "max_results"), set())
        return [result for _, result in best]

    # Tasks

    def add_task(self, title: str, description: str = "", metadata: Mapping[str, Any] | None = None) -> str:
        """Add a pending task, and return its id."""
        id = self.memory.tasks.add(title, description=description, metadata=metadata).id
        self.hooks.trigger("task", "created", {"id": id, "title": title, "description": description})
        return id

    def update_task(self, id: str, status: str) -> None:
        """Make a task "pending", "in_progress" or "completed"."""
        before = self.memory.position
        if self.memory.tasks.update(id, status).position > before:
            self.hooks.trigger("task", "updated", {"id": id, "status": status})

    def get_tasks(self, status: str | None = None) -> list[Task]:
        """The tasks with that status, or all of them, oldest first."""
        return self.memory.tasks.list(status)

    # For the agent and the heartbeat

    def _searchable(self, user: str) -> list[str]:
        """Brings the store up to date, and returns the scopes that the user may see."""
        self._sync()
        if self._unembedded:
            self._unembedded = False
            self.memory.settle()
        return [layout.SHARED_SCOPE, layout.scope_of(user)]

    def _best(self, query: str, scopes: list[str], count: int, known: set[str]) -> list[tuple[Hit, SearchResult]]:
        """The best matches that are not among the `known` ids."""
        placed = self._mirror.placed
        hits = self.memory.recall(query, scope=scopes, limit=count + len(known) + _RERANKED, record=False)
        best = [hit for hit in by_headings(hits, placed, query) if hit.id not in known][:count]
        if best:  # counts the use, but not of those further down that only made room
            chosen = {hit.id for hit in best}
            self.memory.recall(query, scope=scopes, limit=max(n for n, hit in enumerate(hits, 1) if hit.id in chosen))
        return [(hit, result_of(hit, placed.get(hit.id), query)) for hit in best]

    def _passages(self, file: str) -> list[Passage]:
        """The plain text of a file as of the last sync. A name at the top level may be in any letter case."""
        pages = self._mirror.pages
        if "/" not in file and file not in pages:
            file = next((name for name in pages if name.casefold() == file.casefold()), file)
        return [passage for passage in pages.get(file, ()) if passage.role is None]

    def _turns(self, user: str, count: int) -> list[Passage]:
        """A user's last turns in the daily notes as of the last sync, oldest first."""
        days = (page for file, page in self._mirror.pages.items() if file.startswith("memory/") and layout.day_of(file))
        return [turn for page in days for turn in page if turn.role and turn.user == user and turn.ids][-count:]

    def _log_turn(self, user: str, role: str, text: str) -> None:
        now = self._now()
        turn = notes.turn(user, role, text, now)
        self._sync(lambda: files.append(self.folder, layout.daily_file(now.date()), turn))
