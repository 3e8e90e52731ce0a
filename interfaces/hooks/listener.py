"""Lets a server answer the hooks of its user's coding agents, which then need not open the store themselves."""

import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ebbtide import Memory
from ebbtide.interfaces.hooks import wire
from ebbtide.interfaces.hooks.answering import answer
from ebbtide.interfaces.hooks.entry import DEADLINE_SECONDS

_LOADING_SECONDS = 10


@contextmanager
def answering_hooks(memory: Memory) -> Iterator[None]:
    """Listen on a Unix socket that only this user can reach. If that fails, hooks still work, but more slowly."""
    with ExitStack() as stack:
        try:
            if not memory.read_only:
                _listen(memory, stack)
        except OSError as error:
            logging.getLogger("ebbtide").warning("Hooks will open the store themselves: %s", error)
        yield


def _listen(memory: Memory, stack: ExitStack) -> None:
    folder = Path(wire.socket_folder())
    folder.mkdir(mode=0o700, exist_ok=True)
    if not wire.is_private(str(folder)):
        raise PermissionError(f"{folder} is not a folder that only you can use")
    prefix = wire.socket_prefix(str(memory.path))
    for other in wire.connections(prefix):  # clears away the sockets of servers that were killed
        other.close()
    path = folder / f"{prefix}{os.urandom(6).hex()}"
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    # It gets its name only once it listens, or a hook could take it for a dead one.
    unready = path.with_name(f".{path.name}")
    listener.bind(str(unready))
    listener.listen()
    unready.rename(path)
    stack.callback(_stop, listener, path)
    threading.Thread(target=_accept, args=(memory, listener), name="ebbtide-hooks", daemon=True).start()


def _stop(listener: socket.socket, path: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)  # wakes the thread in `accept`


def _accept(memory: Memory, listener: socket.socket) -> None:
    model, loaded_by = memory._runtime.model, time.monotonic() + _LOADING_SECONDS
    with suppress(OSError):
        while True:
            connection, _ = listener.accept()
            if model.exists and not model.ready and time.monotonic() < loaded_by:
                connection.close()  # alone, the hook waits for its model, where this server would go by keyword
                continue
            threading.Thread(target=_converse, args=(memory, connection), name="ebbtide-hook", daemon=True).start()


def _converse(memory: Memory, connection: socket.socket) -> None:
    with connection, suppress(OSError):
        connection.settimeout(DEADLINE_SECONDS)
        connection.sendall(wire.GREETING)
        if request := wire.received(connection):
            connection.sendall(answer(memory, request))
