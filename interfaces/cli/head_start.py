"""Starts `ebbtide recall` sooner: the embedding model loads on another core while this one imports the library."""

from contextlib import suppress

import click

from ebbtide import EbbtideError
from ebbtide._settings import folder_of, load_settings, store_folder


def load_the_embedder_ahead(arguments: list[str]) -> None:
    """It downloads nothing and reports nothing. If something is wrong, the command itself meets that and says so."""
    lenient = {"ignore_unknown_options": True, "allow_extra_args": True}
    store_only = click.Command(None, lenient, params=[click.Option(["--store"])], add_help_option=False)
    given = store_only.make_context(None, arguments.copy(), resilient_parsing=True)
    if not given.args or {"-h", "--help"}.intersection(given.args):
        return
    with suppress(EbbtideError, OSError):
        settings = load_settings(store_folder(given.params["store"]))
        if settings.embedder in ("default", "english"):
            from ebbtide.adapters.models import minilm

            minilm.load_ahead(folder_of(settings.model_dir, "model_dir") if settings.model_dir else None)
