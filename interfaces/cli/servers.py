"""The commands that serve a store. The MCP SDK is slow to import, so `ebbtide --help` must not do it."""

import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

from ebbtide import Memory, Partitions
from ebbtide.events import limits
from ebbtide.interfaces.access import Access
from ebbtide.interfaces.cli.options import json_option, store_option, together
from ebbtide.interfaces.cli.output import print_result
from ebbtide.interfaces.mcp import PORT, RATE_LIMIT, require_sdk, tokens

_server_options = together(
    store_option,
    click.option("--scope", multiple=True, help="Serve this scope, and let nothing reach outside it."),
    click.option("--allow-erase", is_flag=True, help="Offer erasing, which cannot be undone."),
    click.option("--read-only", is_flag=True, help="Never write, and leave out the tools that do."),
    click.option("--decisions", is_flag=True, help="Add the tools of the decision ledger."),
    click.option("--compact", is_flag=True, help="Offer four tools, which reply in short lines of text."),
)


def _check(scopes: tuple[str, ...], allow_erase: bool, read_only: bool) -> None:
    if allow_erase and read_only:
        raise click.UsageError("--allow-erase and --read-only rule each other out")
    for scope in scopes:
        limits.name(scope, "--scope")
    require_sdk()


@click.command()
@_server_options
@click.option("--project", is_flag=True, help="Serve the current project's scope and the personal one.")
def mcp(store: str | None, scope: tuple[str, ...], allow_erase: bool, read_only: bool, **options: bool) -> None:
    """Run the MCP server on standard input and output.

    Repeat --scope to recall from several scopes. Saves go to the last, or with --project to the project.
    """
    _check(scope, allow_erase, read_only)
    from ebbtide.interfaces.mcp import stdio

    scopes = tuple(reversed(dict.fromkeys(reversed(scope))))  # one that is named twice counts where it is named last
    wire, access = stdio.claim_stdout(), Access(scopes or None, allow_erase)
    with Memory.open(store, read_only=read_only, wait_for_model=False) as memory:
        stdio.serve(memory, wire, access, **options)


@click.command()
@_server_options
@click.option("--host", default="127.0.0.1", show_default=True, help="Any interface but loopback needs a token.")
@click.option("--port", default=PORT, show_default=True, type=click.IntRange(0, 65_535), help="0 picks a free one.")
@click.option(
    "--token", multiple=True, metavar="TOKEN[:SCOPE,...]", help="A bearer token. Also read from $EBBTIDE_TOKEN."
)
@click.option("--token-file", type=click.Path(path_type=Path), metavar="FILE", help="Tokens in that form, one a line.")
@click.option("--allow-host", "allowed_hosts", multiple=True, metavar="NAME", help="Another name for this server.")
@click.option(
    "--rate-limit",
    default=RATE_LIMIT,
    show_default=True,
    type=click.IntRange(1),
    help="Requests a minute for each caller.",
)
@click.option(
    "--partitions", type=click.IntRange(1), metavar="COUNT", help="Serve this many partitions, by the caller's scope."
)
@json_option
def serve(store: str | None, token: tuple[str, ...], token_file: Path | None, as_json: bool, **options: Any) -> None:
    """Serve MCP over HTTP at /mcp, and the audit page at /."""
    _check(options["scope"], options["allow_erase"], options["read_only"])
    *others, options["scope"] = options["scope"] or (None,)
    if others:
        click.echo("Only the last --scope is served. To serve several, bind a token to them.", err=True)
    entries = [("--token", given) for given in token]
    if token_file is not None:
        entries += tokens.in_file(token_file.expanduser())
    if variable := os.environ.get("EBBTIDE_TOKEN"):
        entries += tokens.in_text(variable, "EBBTIDE_TOKEN")
    known = tokens.parsed(entries)
    from ebbtide.interfaces.hooks.listener import answering_hooks
    from ebbtide.interfaces.mcp import http

    def announce(url: str) -> None:
        hint = f"{'Callers need a bearer token. ' if known else ''}Press Ctrl-C to stop."
        words = f"Audit page  {url}/\nMCP         {url}/mcp\n{hint}"
        print_result({"page": f"{url}/", "mcp": f"{url}/mcp", "tokens": len(known)}, words, as_json)

    http.require_tokens(options["host"], known)
    # uvicorn raises the signal again once it has stopped, and the store must still get to close.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    opening = {"read_only": options["read_only"], "wait_for_model": False}
    with ExitStack() as stack:
        served: Memory | Partitions
        if count := options.pop("partitions"):
            served = stack.enter_context(Partitions.open(store, count=count, **opening))
        else:
            served = stack.enter_context(Memory.open(store, **opening))
            stack.enter_context(answering_hooks(served))
        with suppress(KeyboardInterrupt):
            http.serve(served, tokens=known, ready=announce, **options)
