"""How a hook finds the servers that have its store open, and talks to them.

A server greets with one byte. The hook sends its client's name, its $EBBTIDE_CAPTURE and the client's JSON, and gets
back a fault, or nothing, and what to print. Each part but the last ends with a line break.

A hook imports this at every prompt, so it uses only what Python has loaded anyway: `socket` and `pathlib` would
each cost more than Python's own start.
"""

# ruff: noqa: PTH108, PTH116, PTH118, PTH208
import _socket
import os
import select
import stat

GREETING = b"1"  # a server of a release that talks differently greets differently
_GREETING_SECONDS = 0.3


def socket_folder() -> str:
    """Not in the store, whose path may be too long for a socket. Nor by $TMPDIR, which clients do not pass on."""
    return f"/tmp/ebbtide-{os.getuid()}"


def is_private(folder: str) -> bool:
    found = os.lstat(folder)
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077


def socket_prefix(store: str) -> str:
    """The same by whichever path the store is reached, and another for a new store in its place."""
    found = os.stat(os.path.join(store, "data.mdb"))
    return f"{found.st_dev:x}-{found.st_ino:x}-"


def connections(prefix: str) -> "list[_socket.socket]":
    """One to each server whose socket's name begins so. The sockets of servers that were killed are removed."""
    folder, found = socket_folder(), []
    for name in os.listdir(folder) if is_private(folder) else ():
        if name.startswith(prefix):
            path, connection = os.path.join(folder, name), _socket.socket(_socket.AF_UNIX)
            connection.setblocking(False)
            try:
                connection.connect(path)
                found.append(connection)
            except OSError as error:
                connection.close()
                if isinstance(error, ConnectionRefusedError) and os.path.lexists(path):
                    os.unlink(path)
    return found


def server_for(store: str) -> "_socket.socket | None":
    """The first server to greet. One that was suspended with its client never does."""
    waiting, chosen = [], None
    try:
        waiting = connections(socket_prefix(store))
        for ready in select.select(waiting, [], [], _GREETING_SECONDS)[0] if waiting else ():
            if chosen is None and ready.recv(1) == GREETING:
                ready.setblocking(True)
                chosen = ready
    except OSError:
        pass
    for connection in waiting:
        if connection is not chosen:
            connection.close()
    return chosen


def received(connection: "_socket.socket") -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def exchange(connection: "_socket.socket", request: bytes) -> bytes:
    """Empty if the server stopped meanwhile."""
    try:
        connection.sendall(request)
        connection.shutdown(_socket.SHUT_WR)
        return received(connection)
    except OSError:
        return b""
    finally:
        connection.close()
