"""`ebbtide capture`: switches the saving of coding agents' conversations on and off."""

from pathlib import Path

import click

from ebbtide._settings import SETTINGS_FILE, load_settings, store_folder
from ebbtide.adapters.agents.documents import TomlDocument
from ebbtide.adapters.agents.projects import scope_named, scopes_for
from ebbtide.adapters.files.textfiles import read_text
from ebbtide.interfaces.cli.options import store_option
from ebbtide.interfaces.cli.output import printable
from ebbtide.interfaces.hooks.answering import is_capturing
from ebbtide.store.files import explained, replacing


@click.command()
@click.argument("switch", required=False, type=click.Choice(["on", "off"]))
@click.option("--project", is_flag=True, help="Only for the project that the current folder is in.")
@store_option
def capture(switch: str | None, project: bool, store: str | None) -> None:
    """Show or switch whether hooks save prompts and replies.

    With capture off, the agent is still given memories.
    """
    folder, scopes = store_folder(store), scopes_for(Path.cwd())
    if switch:
        file, places = folder / SETTINGS_FILE, load_settings(folder).capture_off_in
        document = TomlDocument(read_text(file) if file.exists() else "")
        if project:
            places = (places,) if isinstance(places, str) else places
            others = [place for place in places if scope_named(place) not in (scopes[1:] or scopes)]
            document.put(("capture_off_in",), others + [scopes[-1]] * (switch == "off"))
        else:
            document.put(("capture",), switch == "on")
        with explained(f"write {file}"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(file) as written:
                written.write(document.text.encode())
    if not is_capturing(folder, ()):
        click.echo("Capture is off everywhere.")
    else:
        click.echo(printable(f"Capture is {'on' if is_capturing(folder, scopes) else 'off'} here, in {scopes[-1]}."))
