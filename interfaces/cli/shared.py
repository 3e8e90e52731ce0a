"""`ebbtide shared`: moves a store to MongoDB, where several machines can write it, and back."""

from typing import Any

import click

from ebbtide._settings import load_settings, store_folder
from ebbtide.adapters.mongodb.address import Address
from ebbtide.interfaces.cli.options import common_options, hand_down
from ebbtide.interfaces.cli.output import print_result, progress_bars


@click.group()
@common_options
@click.pass_context
def shared(ctx: click.Context, /, **options: Any) -> None:
    """Move a local store to MongoDB, for several machines to write, or move it back.

    The URI is an argument, or better $EBBTIDE_SHARED, which stays out of the list of processes.
    """
    hand_down(shared, ctx, options)


def _move(direction: str, uri: str | None, store: str | None, as_json: bool, words: str) -> None:
    folder = store_folder(store)
    if not (uri := uri or load_settings(folder).shared):
        raise click.UsageError("give the shared store's URI, or set EBBTIDE_SHARED")
    Address(uri, "shared store")  # says what is missing before pymongo is imported
    from ebbtide.adapters.mongodb import moving

    with progress_bars(worth_showing=20_000) as progress:
        done = getattr(moving, direction)(folder, uri, progress)
    summary = f"Copied {done.position:,} events.\nDigest {done.digest}\n"
    print_result(done, summary + words.format(folder=folder, shared=done.shared), as_json)


@shared.command()
@click.argument("uri", required=False)
@common_options
def upload(uri: str | None, store: str | None, as_json: bool) -> None:
    """Copy the local store to an empty database. Stop whatever writes to the store first."""
    words = "Open {shared} with a new folder as --store. {folder} is now a backup, which no erase will reach."
    _move("upload", uri, store, as_json, words)


@shared.command()
@click.argument("uri", required=False)
@common_options
def download(uri: str | None, store: str | None, as_json: bool) -> None:
    """Copy the shared store to a new folder, named by --store, that opens as a local store."""
    _move("download", uri, store, as_json, "Open {folder} without the URI. {shared} is left as it was.")
