"""Calls into a model's native code: the interpreter does not shut down during one, and one can be started early.

Python ends a daemon thread that comes back from such a call during shutdown, and onnxruntime then aborts the process.
"""

import atexit
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ebbtide.events.errors import ModelError


class _Calls:
    def __init__(self) -> None:
        self._ending = False
        self.forget()

    def forget(self) -> None:
        self._changed = threading.Condition()
        self._running: set[object] = set()

    @contextmanager
    def one(self) -> Iterator[None]:
        """Hold around each step that loads or runs a model. Exit waits for it, so leave downloads outside."""
        call = object()
        try:
            with self._changed:
                if self._ending and threading.current_thread().daemon:
                    raise ModelError("the program is ending")
                self._running.add(call)
            yield
        finally:
            with self._changed:
                self._running.discard(call)
                self._changed.notify_all()

    def finish(self) -> None:
        with self._changed:
            self._ending = True
            self._changed.wait_for(lambda: not self._running)


_calls = _Calls()
native_call = _calls.one
atexit.register(_calls.finish)  # at import, so that it runs after every store has closed
os.register_at_fork(after_in_child=_calls.forget)

_started: dict[tuple[object, Path], Future[Any]] = {}
os.register_at_fork(after_in_child=_started.clear)


def start_loading(load: Callable[[Path], Any], file: Path) -> None:
    """Native code frees the interpreter, so on a thread a file loads while the program gets on with other work."""
    future = Future[Any]()

    def run() -> None:
        try:
            future.set_result(load(file))
        except BaseException as error:
            future.set_exception(error)

    with suppress(RuntimeError):  # the system refused a thread
        threading.Thread(target=run, name="ebbtide-model", daemon=True).start()
        _started[load, file] = future


def loaded(load: Callable[[Path], Any], file: Path) -> Any:
    """`load(file)`, which may have been started already."""
    return future.result() if (future := _started.pop((load, file), None)) else load(file)
