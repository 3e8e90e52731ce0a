"""`Partitions`: scopes spread over logs that have nothing to do with each other."""

from __future__ import annotations

import os
import threading
import weakref
from collections import OrderedDict, defaultdict, deque
from contextlib import ExitStack, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from ebbtide._memory import Memory
from ebbtide._settings import SETTINGS_FILE, load_settings, store_folder
from ebbtide._wiring import Common, open_runtime
from ebbtide.actors.runtime.system import Runtime
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError, RefusedError, StoreError
from ebbtide.store.files import FileLock, explained, replacing
from ebbtide.store.folder import COUNT_FILE
from ebbtide.store.lmdb_log import DATA_FILE

MAX_PARTITIONS = 65_536


class Partitions:
    """Spreads scopes over several stores, so that more writes can be made at once. `of` gives a scope's `Memory`."""

    def __init__(self, folder: Path, count: int, max_open: int, common: Common, options: dict[str, Any]) -> None:
        """Use `Partitions.open`."""
        self.path, self.count, self.read_only = folder, count, bool(options["read_only"])
        self._max_open, self._common, self._options = max_open, common, options
        self._recent: OrderedDict[int, Memory] = OrderedDict()
        self._in_use: weakref.WeakValueDictionary[int, Memory] = weakref.WeakValueDictionary()
        self._dropped: deque[Runtime] = deque()
        self._opening: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()
        self._is_closed = False

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        count: int,
        shared: str | None = None,
        max_open: int = 16,
        **options: Any,
    ) -> Self:
        """`count` is fixed by the first opening. The other options are those of `Memory.open`.

        At most `max_open` partitions stay open, besides those whose `Memory` you still hold.
        """
        folder, count = store_folder(path), limits.count(count, "count", least=1, most=MAX_PARTITIONS)
        most = limits.count(max_open, "max_open", least=1)
        if unknown := options.keys() - (Memory.open.__kwdefaults__ or {}).keys():
            raise TypeError(f"Partitions.open() got an unexpected keyword argument {min(unknown)!r}")
        settings = load_settings(folder, shared=shared, vault=options.get("vault"), replica=options.get("replica"))
        if settings.vault or settings.replica or settings.beads:
            raise InvalidInputError(
                f"a vault, beads or a replica follows one log, not partitions; unset it, here or in {SETTINGS_FILE}"
            )
        with ExitStack() as on_failure:
            common = Common(settings.shared, count, read_only=options.get("read_only", False))
            on_failure.callback(common.close)
            common.check_count(required=not (folder / COUNT_FILE).exists())
            _record_count(folder, count)
            on_failure.pop_all()
        return cls(folder, count, most, common, {**(Memory.open.__kwdefaults__ or {}), **options, "shared": shared})

    def number_of(self, scope: str) -> int:
        """The partition that holds a scope, from 0. It is the same on every machine and in every release."""
        return int.from_bytes(sha256(limits.name(scope, "scope").encode()).digest()[:8]) % self.count

    def of(self, scope: str) -> Memory:
        """The store that holds this scope, among others: so still give `scope=` in each call."""
        number = self.number_of(scope)
        with self._lock:
            opening = self._opening[number]
        with opening:  # opening one partition keeps nobody from using another
            memory = self._in_use.get(number)
            if memory is None or memory._store.closed():
                memory = self._open(number)
            with self._lock:
                self._in_use[number] = self._recent[number] = memory
                self._recent.move_to_end(number)
                if len(self._recent) > self._max_open:
                    self._recent.popitem(last=False)
        if self._is_closed:
            self.close()
            raise _closed()
        self._close_dropped()
        return memory

    def _open(self, number: int) -> Memory:
        if self._is_closed:
            raise _closed()
        runtime = open_runtime(self.path, partition=(self._common, number), **self._options)
        runtime.store.check_scope = partial(self._check_scope, number)
        memory = Memory(runtime)
        weakref.finalize(memory, self._dropped.append, runtime)
        return memory

    def _check_scope(self, number: int, scope: str) -> None:
        if self.number_of(scope) != number:
            raise RefusedError(
                f"the scope {scope!r} belongs to another partition; give the same scope to of() and to this call"
            )

    def _close_dropped(self) -> None:
        with suppress(IndexError):
            while True:
                self._dropped.popleft().close()

    def close(self) -> None:
        """Close every partition that is open."""
        with self._lock:
            self._is_closed, memories = True, list(self._in_use.values())
            self._recent.clear()
        for memory in memories:
            memory.close()
        self._close_dropped()
        self._common.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _closed() -> StoreError:
    return StoreError("these partitions have been closed; open them again with Partitions.open")


def _record_count(folder: Path, count: int) -> None:
    with explained(f"write to {folder}"):
        if (folder / DATA_FILE).exists():
            raise RefusedError(f"{folder} holds a store without partitions; name a new folder")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / "creation.lock"):
            if not (folder / COUNT_FILE).exists():
                with replacing(folder / COUNT_FILE) as file:
                    file.write(b"%d\n" % count)
        recorded = (folder / COUNT_FILE).read_text(errors="replace").strip()
    if recorded != str(count):
        raise RefusedError(f"{folder} holds {recorded[:20]} partitions, and cannot be opened as {count} partitions")
