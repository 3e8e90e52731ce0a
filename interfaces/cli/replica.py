"""`ebbtide replica`: a copy of the store in MongoDB."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ebbtide._settings import load_settings, store_folder
from ebbtide.adapters.mongodb.address import Address
from ebbtide.interfaces.cli.options import common_options, hand_down
from ebbtide.interfaces.cli.output import print_json, print_result, printable, progress_bars

if TYPE_CHECKING:
    from ebbtide.adapters.mongodb.operations import Transfer

_NOW_A_WRITER = (
    "This copy can now write. With the replica's URI in its settings, even a recall here is shipped, which locks out "
    "any other writer. To read beside a writer that is still in use, unset the URI or use `ebbtide replica follow`."
)


@click.group()
@common_options
@click.pass_context
def replica(ctx: click.Context, /, **options: Any) -> None:
    """Ship the store to MongoDB, or rebuild it from there.

    The URI is an argument, or better $EBBTIDE_REPLICA, which stays out of the list of processes.
    """
    hand_down(replica, ctx, options)


def _command(work: Callable[[Path, str, bool], None]) -> click.Command:
    @click.argument("uri", required=False)
    @click.option("--uri", "--replica", "named", metavar="URI", help="The same as the argument.")
    @common_options
    @wraps(work)
    def run(uri: str | None, named: str | None, store: str | None, as_json: bool) -> None:
        folder = store_folder(store)
        uri = uri or named or load_settings(folder).replica
        if not uri:
            raise click.UsageError("give the replica's URI, or set EBBTIDE_REPLICA")
        Address(uri)  # says what is missing before pymongo is imported
        work(folder, uri, as_json)

    return replica.command()(run)


def _report(done: "Transfer", verb: str, as_json: bool) -> None:
    words = f"{verb} {done.replica}: {done.events:,} events in {done.seconds:.1f} s, to position {done.position:,}."
    print_result(done, f"{words}\nDigest {done.digest}" if done.digest else words, as_json)


@_command
def push(folder: Path, uri: str, as_json: bool) -> None:
    """Ship everything that the replica lacks."""
    from ebbtide.adapters.mongodb import operations

    with progress_bars(worth_showing=20_000) as progress:
        done = operations.push(folder, uri, partial(progress, "push"))
    _report(done, "Pushed to", as_json)


@_command
def status(folder: Path, uri: str, as_json: bool) -> None:
    """Show how far the replica lags.

    In an outage, it shows the last known lag and still exits with 0.
    """
    from ebbtide.adapters.mongodb import operations

    found = operations.status(folder, uri)
    if as_json:
        print_json(found)
        return
    click.echo(f"Replica   {found.replica}")
    if found.problem:
        click.echo(f"Problem   {printable(found.problem)}; the figures are from when it last answered")
    click.echo(f"Position  {found.replica_position:,} there, {found.position:,} here")
    click.echo(f"Lag       {found.lag:,} events" + f", the oldest {found.lag_seconds:,.0f} s old" * (found.lag > 0))
    if found.readable_lag > found.lag:
        click.echo(f"Readable  {found.readable_lag:,} events behind")
    if found.behind:
        click.echo(f"This store lacks {found.behind:,} events that the replica has.")


@_command
def restore(folder: Path, uri: str, as_json: bool) -> None:
    """Rebuild the store in a new folder, or make a followed copy writable.

    It checks the hash chain and every key. If it is interrupted, run it again.
    """
    from ebbtide.adapters.mongodb import operations

    with progress_bars(worth_showing=20_000) as progress:
        done = operations.restore(folder, uri, partial(progress, "restore"))
    _report(done, "Restored from", as_json)
    click.echo(_NOW_A_WRITER, err=True)


@_command
def follow(folder: Path, uri: str, as_json: bool) -> None:
    """Keep a read-only copy live in a new folder, until interrupted.

    Meanwhile `ebbtide recall`, `mcp` and `serve` can use the same --store.
    """
    from ebbtide.adapters.mongodb import operations

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        for position in operations.follow(folder, uri, threading.Event()):
            click.echo(f'{{"position": {position}}}' if as_json else f"At position {position:,}.")
