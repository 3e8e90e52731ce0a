"""`ebbtide setup`: connects coding agents to a store."""

import os
import shlex
from difflib import unified_diff
from pathlib import Path

import click

from ebbtide import EbbtideError
from ebbtide._settings import store_folder
from ebbtide.adapters.agents.checks import stores_in_use
from ebbtide.adapters.agents.clients import NAMES, Client, clients
from ebbtide.adapters.agents.registration import ConfigFile, config_files
from ebbtide.interfaces.cli.opening import open_store
from ebbtide.interfaces.cli.options import folder_option
from ebbtide.interfaces.cli.output import heading, notice, printable
from ebbtide.text.secrets import mask_secrets


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES), metavar="[CLIENT]...")
@folder_option
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
@click.option("--remove", is_flag=True, help="Put the client's files back. The memories stay.")
def setup(names: tuple[str, ...], store: str | None, dry_run: bool, remove: bool) -> None:
    """Give a coding agent memory: register the MCP server and hooks.

    CLIENT is claude-code, codex, gemini, cursor, claude-desktop or vscode. Without one, it is each of those that has
    been used on this machine. Without --store, a client keeps the store that it has, or shares the other clients'.

    For a store in MongoDB, first put shared = "URI" in the settings.toml of the --store folder.
    """
    known = clients()
    chosen = [known[name] for name in dict.fromkeys(names)] or [each for each in known.values() if each.folder.exists()]
    if not chosen:
        raise click.ClickException(f"found no client's settings; name one of {', '.join(NAMES)}")
    is_named = store or os.environ.get("EBBTIDE_STORE")
    folders = [[*stores_in_use([] if is_named else [each, *known.values()]), store_folder(store)][0] for each in chosen]
    for folder in () if dry_run or remove else dict.fromkeys(folders):
        _prepare(folder)
    if os.environ.get("EBBTIDE_SHARED") and not remove:
        notice("""An agent may not see EBBTIDE_SHARED, so put shared = "URI" in the store's settings.toml.""")
    failed = False
    for client, folder in zip(chosen, folders, strict=True):
        heading(client.title)
        try:
            _set_up(client, folder, dry_run, remove)
        except EbbtideError as error:
            notice(f"Error: {error}. That file was left alone; mend it and run this again.")
            failed = True
    if dry_run:
        click.echo("\nThis was a dry run, and nothing was changed.")
    elif not remove:
        places = " and ".join(map(str, dict.fromkeys(folders)))
        click.echo(printable(f"\nMemories are kept in {places}. `ebbtide doctor` checks that all is well."))
        if any(client.hooks_file for client in chosen):
            click.echo("Prompts and final replies are saved, with secrets masked. `ebbtide capture off` stops that.")
    if failed:
        raise click.exceptions.Exit(1)


def _prepare(folder: Path) -> None:
    """A hook downloads nothing, so the embedding model is fetched now. If it cannot be, that is only a warning."""
    with open_store(str(folder), detector="none") as memory:
        model = memory._runtime.model
        if model.exists:
            model.warm_up()
        if model.backoff.problem:
            notice(f"Until the embedding model can be had, memories are found by keyword: {model.backoff.problem}.")


def _set_up(client: Client, store: Path, dry_run: bool, remove: bool) -> None:
    files = config_files(client)
    for file in files:
        file.remove() if remove else file.add(store)
    changed = [file for file in files if file.text != file.before]
    for file in changed:
        _print_changes(file)
        if not dry_run:
            file.save()
    if not changed:
        click.echo("There is nothing to remove." if remove else "It is set up already.")
    elif not dry_run:
        click.echo("Removed. Restart it." if remove else f"Done. {client.next_step}")
    if client.transcripts and not remove:
        command = shlex.join(["ebbtide", "import", str(client.transcripts), "--store", str(store)])
        click.echo(printable(f"To bring in your earlier conversations, run: {command}"))


def _print_changes(file: ConfigFile) -> None:
    verb = "Create" if file.before is None else "Delete" if file.text is None else "Change"
    click.echo(printable(f"{verb} {file.path}"))
    # Only the lines that change, and those masked: these files hold other programs' keys.
    for line in list(unified_diff((file.before or "").splitlines(), (file.text or "").splitlines(), n=0))[2:]:
        if not line.startswith("@@"):
            shown = mask_secrets(line[1:2000]).text
            click.secho(printable(f"  {line[0]} {shown}"), fg="green" if line[0] == "+" else "red")
