"""`ebbtide capture`: switches the saving of coding agents' conversations on and off."""

from pathlib import Path

import click

from ebbtide._settings import SETTINGS_FILE, load_settings, store_folder
from ebbtide.adapters.agents.checks import stores_in_use
from ebbtide.adapters.agents.clients import clients
from ebbtide.adapters.agents.documents import TomlDocument
from ebbtide.adapters.agents.projects import scope_named, scopes_for
from ebbtide.adapters.files.textfiles import read_text
from ebbtide.interfaces.cli.options import folder_option
from ebbtide.interfaces.cli.output import printable
from ebbtide.interfaces.hooks.answering import is_capturing
from ebbtide.store.files import explained, replacing


@click.command()
@click.argument("switch", required=False, type=click.Choice(["on", "off"]))
@click.option("--project", is_flag=True, help="Only for the project that the current folder is in.")
@folder_option
def capture(switch: str | None, project: bool, store: str | None) -> None:
    """Show or switch whether hooks save prompts and replies.

    With capture off, the agent is still given memories. Without --store, this is for the stores that the clients use.
    """
    folders = [store_folder(store)]
    if not store:
        in_use = stores_in_use(clients().values())
        folders = list(dict.fromkeys(in_use + folders * (not in_use or folders[0].exists())))
    scopes = scopes_for(Path.cwd())
    for folder in folders:
        if switch:
            _switch(folder, switch == "on", scopes if project else None)
        state = f"{'on' if is_capturing(folder, scopes) else 'off'} here, in {scopes[-1]}"
        state = state if is_capturing(folder, ()) else "off everywhere"
        click.echo(printable(f"{f'{folder}: ' * (len(folders) > 1)}Capture is {state}."))


def _switch(folder: Path, is_on: bool, scopes: tuple[str, ...] | None) -> None:
    """For the project with these scopes, or else everywhere."""
    file, places = folder / SETTINGS_FILE, load_settings(folder).capture_off_in
    document = TomlDocument(read_text(file) if file.exists() else "")
    if scopes:
        places = (places,) if isinstance(places, str) else places
        others = [place for place in places if scope_named(place) not in (scopes[1:] or scopes)]
        document.put(("capture_off_in",), others if is_on else [*others, scopes[-1]])
    else:
        document.put(("capture",), is_on)
    with explained(f"write {file}"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(file) as written:
            written.write(document.text.encode())
