"""`ebbtide task`."""

from pathlib import Path
from typing import Any

import click

from ebbtide import Memory
from ebbtide.assistant.layout import STORE
from ebbtide.interfaces.cli.display import when
from ebbtide.interfaces.cli.opening import open_store
from ebbtide.interfaces.cli.options import common_options, hand_down, metadata_option, together
from ebbtide.interfaces.cli.output import print_json, print_result, print_table

_STATUS = click.Choice(["pending", "in_progress", "completed"])

_workspace_option = click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Use this workspace's own store, unless --store is given. Default: $EBBTIDE_WORKSPACE.",
)
_task_options = together(_workspace_option, common_options)


def _open(store: str | None, workspace: Path | None) -> Memory:
    return open_store(str(workspace / STORE) if store is None and workspace else store)


def _report(memory: Memory, id: str, as_json: bool) -> None:
    found = next(each for each in memory.tasks.list() if each.id == id)
    print_result(found, f"{found.id}  {found.status}  {found.title}", as_json)


@click.group(invoke_without_command=True)
@click.option("--workspace", envvar="EBBTIDE_WORKSPACE", metavar="FOLDER", help="As for the subcommands.")
@common_options
@click.pass_context
def task(ctx: click.Context, /, **options: Any) -> None:
    """Keep a to-do list in the store. Alone, it lists the tasks."""
    hand_down(task, ctx, options)
    if ctx.invoked_subcommand is None:
        list_.invoke(list_.make_context("list", [], ctx))


@task.command()
@click.argument("title")
@click.option("--description", default="", help="More about it.")
@metadata_option
@_task_options
def add(title: str, workspace: Path | None, store: str | None, as_json: bool, **details: Any) -> None:
    """Add a pending task."""
    with _open(store, workspace) as memory:
        _report(memory, memory.tasks.add(title, **details).id, as_json)


@task.command()
@click.argument("id")
@click.argument("status", type=_STATUS)
@_task_options
def update(id: str, status: str, workspace: Path | None, store: str | None, as_json: bool) -> None:
    """Give a task another status."""
    with _open(store, workspace) as memory:
        _report(memory, memory.tasks.update(id, status).id, as_json)


@task.command("list")
@click.option("--status", type=_STATUS, help="Only these.")
@_task_options
def list_(status: str | None, workspace: Path | None, store: str | None, as_json: bool) -> None:
    """List the tasks, oldest first."""
    with _open(store, workspace) as memory:
        tasks = memory.tasks.list(status)
    if as_json:
        print_json(tasks)
    elif tasks:
        rows = [
            (t.id, t.status, when(t.created), when(t.updated), ": ".join(filter(None, (t.title, t.description))))
            for t in tasks
        ]
        print_table(("id", "status", "created", "updated", "task"), rows)
    else:
        click.echo("No tasks.")
