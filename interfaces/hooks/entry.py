"""`ebbtide hook CLIENT [--store FOLDER]`: the process that a coding agent starts, with an event on standard input.

Whatever happens, it exits with 0 before its deadline. With a server running it imports next to nothing.
"""

import _signal  # type: ignore[import-not-found]
import os
import sys

from ebbtide.interfaces.hooks import wire

DEADLINE_SECONDS = 6
_MOST_BYTES = 8 << 20
_USAGE = "usage: ebbtide hook CLIENT [--store FOLDER], with the client's JSON on standard input"


class _TooLateError(Exception):
    """Not a TimeoutError, which would pass for a failure of the socket."""


def run_hook(arguments: list[str]) -> None:
    """It never returns."""

    def give_up(*_: object) -> None:
        raise _TooLateError(f"gave up after {DEADLINE_SECONDS} seconds; the machine is busy, or the store is locked")

    client = " ".join(arguments[0].split()) if arguments else ""
    try:
        _signal.signal(_signal.SIGALRM, give_up)
        _signal.alarm(DEADLINE_SECONDS)
        _answer(client, arguments[1:])
    except BaseException as error:
        _signal.alarm(1)
        _report(client, str(error) or type(error).__name__)
    finally:
        os._exit(0)


def _report(client: str, fault: str) -> None:
    from ebbtide.interfaces.hooks.faults import note_fault

    note_fault(client, fault)


def _answer(client: str, options: list[str]) -> None:
    options = options[0].split("=", 1) if len(options) == 1 else options
    if not client or client.startswith("-") or (options and (len(options) != 2 or options[0] != "--store")):
        print(_USAGE, file=sys.stderr)
        return None if client in ("-h", "--help") else _report(client, _USAGE)
    store = options[1] if options else os.environ.get("EBBTIDE_STORE")
    if not store:
        from platformdirs import user_data_dir

        store = user_data_dir("ebbtide")
    if len(event := sys.stdin.buffer.read(_MOST_BYTES + 1)) > _MOST_BYTES:
        return _report(client, f"the event is larger than {_MOST_BYTES >> 20} MB, and was left out")
    request = os.fsencode(f"{client}\n{os.environ.get('EBBTIDE_CAPTURE', '').strip()}\n") + event
    output = os.dup(1)
    os.dup2(2, 1)  # clients read only JSON, and an embedder may print

    def deliver(reply: bytes) -> None:
        fault, _, printed = reply.partition(b"\n")
        with os.fdopen(output, "wb") as file:
            file.write(printed)
        if fault:
            _report(client, fault.decode())

    server = wire.server_for(os.path.expanduser(store))  # noqa: PTH111
    if server and (reply := wire.exchange(server, request)):
        return deliver(reply)
    # The store is opened in a child, since only a kill ends a wait inside LMDB. Nor can a crash there fail the hook.
    if not (child := os.fork()):
        _signal.signal(_signal.SIGALRM, _signal.SIG_DFL)
        _signal.alarm(DEADLINE_SECONDS + 1)  # in case the client kills the parent
        from ebbtide.interfaces.hooks.alone import answer_alone

        return answer_alone(store, request, deliver)
    try:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except BaseException:
        os.kill(child, _signal.SIGKILL)
        os.waitpid(child, 0)
        raise
    return _report(client, f"crashed with status {status}; run `ebbtide verify`") if status else None
