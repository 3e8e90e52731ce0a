"""`ebbtide hook CLIENT [--store FOLDER]`: the process that a coding agent starts, with an event on standard input.

Whatever happens, it exits with 0 before its deadline. With a server running it imports next to nothing.
"""

import _thread
import os
import sys
import time

from ebbtide.interfaces.hooks import wire

DEADLINE_SECONDS = 7
_MOST_BYTES = 8 << 20
_USAGE = "usage: ebbtide hook CLIENT [--store FOLDER], with the client's JSON on standard input"


def run_hook(arguments: list[str]) -> None:
    """It never returns."""
    try:
        client = " ".join(arguments[0].split()) if arguments else ""
        output = os.dup(1)
        os.dup2(2, 1)  # clients read only JSON, and an embedder may print
        _thread.start_new_thread(_give_up, (client,))
        try:
            _answer(client, arguments[1:], output)
        except BaseException as error:
            _report(client, f"{type(error).__name__}: {error}")
    finally:
        os._exit(0)


def _give_up(client: str) -> None:
    time.sleep(DEADLINE_SECONDS)
    try:
        _report(client, f"gave up after {DEADLINE_SECONDS} seconds")
    finally:
        os._exit(0)


def _report(client: str, fault: str) -> None:
    from ebbtide.interfaces.hooks.faults import note_fault

    note_fault(client, fault)


def _answer(client: str, options: list[str], output: int) -> None:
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

    def deliver(reply: bytes) -> None:
        fault, _, printed = reply.partition(b"\n")
        with open(output, "wb") as file:
            file.write(printed)
        if fault:
            _report(client, fault.decode())

    if (server := wire.server_for(os.path.expanduser(store))) and (reply := wire.exchange(server, request)):  # noqa: PTH111
        return deliver(reply)
    from ebbtide.interfaces.hooks.alone import answer_alone

    return answer_alone(store, request, deliver)
