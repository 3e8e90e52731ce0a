"""`ebbtide doctor`: checks the store, the models, each client and the hooks' faults. It changes nothing."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import click
from msgspec import Struct

from ebbtide import DamagedStoreError, EbbtideError, Memory
from ebbtide._settings import load_settings, store_folder
from ebbtide.actors.detector import DetectorWorker
from ebbtide.adapters.agents import checks
from ebbtide.adapters.agents.clients import Client, clients
from ebbtide.adapters.agents.projects import scopes_for
from ebbtide.adapters.agents.registration import config_files
from ebbtide.adapters.models import changes
from ebbtide.interfaces.cli.options import common_options
from ebbtide.interfaces.cli.output import print_json, printable
from ebbtide.interfaces.hooks.answering import is_capturing
from ebbtide.interfaces.hooks.faults import faults_file, recent_faults
from ebbtide.interfaces.mcp import require_sdk

_FAULT_DAYS, _FAULTS_SHOWN = 7, 5
_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


class Finding(Struct):
    status: Literal["ok", "note", "problem"]
    subject: str
    message: str
    remedy: str | None = None


@click.command()
@common_options
def doctor(store: str | None, as_json: bool) -> None:
    """Check the store, the models and each client, and say how to mend what is wrong.

    Without --store, it checks the stores that the clients use. It exits with 1 if it finds a problem.
    """
    os.environ["HF_HUB_OFFLINE"] = "1"  # the question is what a hook would find, and a hook downloads nothing
    used: list[Path] = []
    of_clients = [finding for client in clients().values() for finding in _client(client, used)]
    stores = [store_folder(store)] if store or not used else dict.fromkeys(used)
    findings = [*(finding for folder in stores for finding in _store(folder, folder in used)), *of_clients, *_others()]
    if as_json:
        print_json(findings)
    for each in () if as_json else findings:
        status = click.style(f"{each.status:<8}", fg=_COLOURS[each.status])
        remedy = f"\n{'':25}{printable(each.remedy)}" if each.remedy else ""
        click.echo(f"{status} {each.subject:<15} {printable(each.message)}{remedy}")
    if any(each.status == "problem" for each in findings):
        raise click.exceptions.Exit(1)


def _store(folder: Path, is_used: bool) -> Iterator[Finding]:
    if not folder.exists() or (folder.is_dir() and not {"data.mdb", "keys"} & {each.name for each in folder.iterdir()}):
        remedy = "If it has moved, run `ebbtide setup --store FOLDER`." if is_used else "`ebbtide setup` creates it."
        yield Finding("problem" if is_used else "note", "Store", f"there is none in {folder}", remedy)
        return
    try:
        with Memory.open(folder, background=False, read_only=True) as memory:
            stats = memory.stats()
            yield Finding("ok", "Store", f"{folder} opens, and has {stats.memories:,} current memories")
            if not os.access(folder / "data.mdb", os.W_OK):
                yield Finding("problem", "Store", "it cannot be written to", "Check its owner and permissions.")
            scopes = scopes_for(Path.cwd())
            switch = "on" if is_capturing(folder, scopes) else "off"
            yield Finding("ok", "This folder", f"its scope is {scopes[-1]}, and capture is {switch}")
            yield from _models(memory, stats.embedder, stats.backlog)
    except DamagedStoreError as error:
        yield Finding("problem", "Store", str(error), "`ebbtide verify` says where the damage is.")
    except EbbtideError as error:
        yield Finding("problem", "Store", str(error), "Mend that, or choose another with `ebbtide setup --store`.")


def _models(memory: Memory, stored: str | None, backlog: dict[str, int]) -> Iterator[Finding]:
    model, subject = memory._runtime.model, "Embedding model"
    if model.exists:
        model.warm_up()
    if not model.exists:
        yield Finding("note", subject, "it is switched off, so memories are found by keyword")
    elif model.backoff.problem:
        remedy = "Run `ebbtide setup` while online. Until then, memories are found by keyword."
        yield Finding("problem", subject, str(model.backoff.problem), remedy)
    elif stored not in (None, name := model.embedder().name):
        yield Finding(
            "problem", subject, f"the store's vectors are from {stored}, not {name}", "Run `ebbtide reembed`."
        )
    else:
        yield Finding("ok", subject, f"{name} works; {backlog.get('embedder', 0):,} memories wait to be embedded")
    settings, published = load_settings(memory.path), changes.PUBLISHED
    if not any(isinstance(worker, DetectorWorker) for worker in memory._runtime.workers()):
        yield Finding("ok", "Change model", "it is switched off")
    elif (Path(settings.model_dir).expanduser() / "changes").exists() if settings.model_dir else published.cached():
        yield Finding("ok", "Change model", "it is on this machine")
    else:
        remedy = f"A server or `ebbtide consolidate` fetches it ({published.megabytes} MB). Hooks do not need it."
        yield Finding("note", "Change model", "it is not on this machine yet", remedy)


def _client(client: Client, stores: list[Path]) -> Iterator[Finding]:
    """Adds the stores that it uses to `stores`."""
    try:
        files = config_files(client)
    except EbbtideError as error:
        yield Finding("problem", client.title, str(error), f"Mend the file, and run `ebbtide setup {client.name}`.")
        return
    if checks.is_set_up(files):
        stores += checks.stores_in(files)
        found = [Finding("problem", client.title, *trouble) for trouble in checks.troubles(client, files)]
        if client.name == "codex" and not found and not checks.codex_trusts(*files):
            remedy = "Start Codex, and trust Ebbtide's hooks under /hooks."
            found.append(Finding("note", client.title, "it is set up, but runs no hook until you trust it", remedy))
        yield from found or [Finding("ok", client.title, "it is set up")]
    elif client.folder.exists():
        yield Finding("note", client.title, "it is not set up", f"Run `ebbtide setup {client.name}`.")
    else:
        yield Finding("ok", client.title, "it has not been used here")


def _others() -> Iterator[Finding]:
    try:
        require_sdk()
    except (EbbtideError, click.ClickException) as error:
        yield Finding("problem", "MCP server", str(error))
    if not (faults := recent_faults(_FAULT_DAYS)):
        yield Finding("ok", "Hooks", f"no fault in the last {_FAULT_DAYS} days")
        return
    yield from (Finding("note", "Hook fault", fault) for fault in faults[-_FAULTS_SHOWN:])
    remedy = f"No prompt was blocked. Mend what they name, and delete {faults_file()} to start afresh."
    yield Finding("note", "Hooks", f"faults in the last {_FAULT_DAYS} days: {len(faults):,}", remedy)
