"""`ebbtide vault`."""

import click

from ebbtide._followers import rebuild_vault
from ebbtide.interfaces.cli.display import counted
from ebbtide.interfaces.cli.opening import open_store
from ebbtide.interfaces.cli.options import common_options
from ebbtide.interfaces.cli.output import print_result, progress_bars


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False))
@common_options
def vault(folder: str | None, store: str | None, as_json: bool) -> None:
    """Rebuild the Markdown notes of the long-term memories.

    FOLDER defaults to the `vault` setting, else to the one used before. Edited notes are left alone.
    """
    with open_store(store, vault=folder) as memory, progress_bars() as progress:
        rebuilt = rebuild_vault(memory, progress)
    if rebuilt is None:
        raise click.UsageError("name a FOLDER for the notes, or set EBBTIDE_VAULT")
    edited = "".join(f"\n  Edited, and left alone: {name}" for name in rebuilt.edited)
    print_result(rebuilt, f"{rebuilt.folder} has the notes of {counted(rebuilt.notes)}.{edited}", as_json)
