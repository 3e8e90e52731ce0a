"""Runs the MCP server on standard input and output, and keeps any other output from reaching the client."""

import os
import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TextIO

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCError, JSONRPCRequest, JSONRPCResponse

from ebbtide import Memory
from ebbtide.interfaces.access import Access
from ebbtide.interfaces.hooks.listener import answering_hooks
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.roots import Project
from ebbtide.interfaces.mcp.server import Server

_LAST_REPLY_SECONDS = 5  # a request that was cancelled never gets one


def claim_stdout() -> TextIO:
    """A private copy of standard output. Whatever else is written there from now on goes to standard error.

    The SDK does the same only while it serves, and an embedder may print before that, or after.
    """
    wire = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return wire


def serve(
    memory: Memory,
    wire: TextIO,
    access: Access,
    *,
    decisions: bool = False,
    compact: bool = False,
    project: bool = False,
) -> None:
    """Answer until the client hangs up or sends a signal. Meanwhile, coding agents' hooks are answered too."""
    hooks = ExitStack()

    def stop(*_: object) -> None:
        # The thread that waits on standard input cannot be interrupted, and would hold up an ordinary exit.
        try:
            hooks.close()
            memory.close()
        finally:
            os._exit(0)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    binding = Binding(memory, access, project=Project(Path.cwd()) if project else None)
    server = Server(binding, allow_erase=access.allow_erase, decisions=decisions, compact=compact)
    try:
        with hooks:
            hooks.enter_context(answering_hooks(memory))
            anyio.run(_converse, server, wire)
    except* BrokenPipeError:
        stop()


async def _converse(server: Server, wire: TextIO) -> None:
    """The SDK drops the calls in hand when input ends. A script that pipes its requests in still wants the replies."""
    unanswered: set[object] = set()
    replied = anyio.Condition()
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    from_server, replies = anyio.create_memory_object_stream[SessionMessage]()

    async with stdio_server(stdout=anyio.wrap_file(wire)) as (incoming, outgoing), anyio.create_task_group() as tasks:

        async def pass_requests() -> None:
            async with incoming, to_server:
                async for item in incoming:
                    if isinstance(item, SessionMessage) and isinstance(item.message, JSONRPCRequest):
                        unanswered.add(item.message.id)
                    await to_server.send(item)
                with suppress(TimeoutError):
                    async with replied:
                        while unanswered:
                            with anyio.fail_after(_LAST_REPLY_SECONDS):
                                await replied.wait()

        async def pass_replies() -> None:
            async with replies, outgoing:
                async for item in replies:
                    await outgoing.send(item)
                    if isinstance(item.message, JSONRPCResponse | JSONRPCError):
                        async with replied:
                            unanswered.discard(item.message.id)
                            replied.notify()

        tasks.start_soon(pass_requests)
        tasks.start_soon(pass_replies)
        async with requests, from_server:
            await server.converse(requests, from_server)
