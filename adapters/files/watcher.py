"""Watches a folder on a thread, and syncs the store when a file changes."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_STOP_SECONDS = 5

logger = logging.getLogger("ebbtide")


def is_ignored(name: str) -> bool:
    return name.startswith(".") or name == "node_modules"


class Watcher(threading.Thread):
    """A change is only a cue to compare the folder with the store, so it does not matter how an editor saves."""

    def __init__(self, root: Path, sync: Callable[[], object]) -> None:
        super().__init__(name="ebbtide-watcher", daemon=True)
        self._root = root
        self._sync = sync
        self._stopping = threading.Event()
        self._problem: str | None = None

    def run(self) -> None:
        try:
            self._watch(polling=None)
        except (OSError, RuntimeError) as error:  # such as the system's limit on watches
            logger.warning("Changes in %s cannot be watched (%s), so they are polled for.", self._root, error)
            try:
                self._watch(polling=True)
            except (OSError, RuntimeError) as error:
                logger.warning("The watcher of %s has stopped: %s", self._root, error)

    def _matters(self, _: object, path: str) -> bool:
        # Any name counts, as it may be a folder of Markdown that was moved.
        return not any(map(is_ignored, Path(path.removeprefix(str(self._root))).parts))

    def _identity(self) -> tuple[int, int] | None:
        with suppress(OSError):
            return (status := self._root.stat()).st_dev, status.st_ino
        return None

    def _watch(self, polling: bool | None) -> None:
        """A watch ends with the folder that it was set on, so one that is replaced or mounted again gets a new one."""
        while not self._stopping.is_set():
            with suppress(FileNotFoundError):
                self._watch_once(polling)
            if self._identity() is None and not self._stopping.wait(1):
                self._synced()  # which says that it is missing

    def _watch_once(self, polling: bool | None) -> None:
        from watchfiles import Change, watch

        owed, watched = True, self._identity()  # a sync is owed for whatever changed before the watch was in place
        for changes in watch(
            self._root,
            watch_filter=self._matters,
            debounce=1000,
            step=100,
            stop_event=self._stopping,
            rust_timeout=1000,
            yield_on_timeout=True,
            force_polling=polling,
            ignore_permission_denied=True,
        ):
            if self._identity() != watched or (Change.deleted, str(self._root)) in changes:
                return
            if changes or owed:
                owed = not self._synced()

    def _synced(self) -> bool:
        try:
            self._sync()
        except Exception as error:
            if str(error) != self._problem and not self._stopping.is_set():
                logger.warning("The sync of %s is behind, and will be tried again: %s", self._root, error)
            self._problem = str(error)
            return False
        self._problem = None
        return True

    def stop(self) -> None:
        self._stopping.set()
        if self.is_alive() and threading.current_thread() is not self:
            self.join(_STOP_SECONDS)
