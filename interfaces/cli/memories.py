"""The commands that save and change memories."""

from pathlib import Path
from typing import Any

import click

from ebbtide.adapters.agents.projects import PERSONAL_SCOPE, scopes_for
from ebbtide.interfaces.cli.display import excerpt, print_changed
from ebbtide.interfaces.cli.opening import open_store
from ebbtide.interfaces.cli.options import common_options, field_options, given, scope_option, tag_option, text_from
from ebbtide.interfaces.cli.output import notice, print_json, progress_bars
from ebbtide.text.secrets import secret_warning

_RELATIONS = {"conflict": "Conflicts with", "restatement": "Restates", "similar": "Is similar to"}


@click.command()
@click.argument("text", nargs=-1)
@scope_option
@click.option("--project", is_flag=True, help="Save to the scope of the project that the current folder is in.")
@field_options
@click.option("--author", help="Who said it.")
@click.option("--conversation", help="The conversation that it is a turn of.")
@click.option("--supersedes", metavar="ID", help="The memory that this one retires.")
@click.option("--key", help="Replace the memory that has this key.")
@click.option("--pin", "--pinned", "pinned", is_flag=True, help="Never archive it.")
@common_options
def remember(text: tuple[str, ...], scope: str, project: bool, store: str | None, as_json: bool, **fields: Any) -> None:
    """Save TEXT, or standard input, as a memory.

    It also prints the memories that the new one resembles, contradicts or may have outdated.
    """
    if project:
        if scope != PERSONAL_SCOPE:
            raise click.UsageError("--project and --scope rule each other out")
        scope = scopes_for(Path.cwd())[-1]
    content, fields["expires"] = text_from(text), fields["expires"] or None
    with open_store(store) as memory:
        saved = memory.remember(content, scope=scope, **given(fields))
        similar, may_outdate = saved.similar, saved.may_outdate
        if warning := saved.warning:
            notice(f"Warning: {warning}.")
        if any(other.relation == "conflict" for other in similar):
            # No actor runs between commands, and the next recall has to show the conflict.
            with progress_bars() as progress:
                memory.consolidate(scope=scope, actors="merge", progress=progress)
        in_conflict = bool(similar and memory.get(saved.id).conflicts)
    if as_json:
        result = {"id": saved.id, "position": saved.position, "repeat": saved.repeat}
        result |= {"similar": similar, "may_outdate": may_outdate}
        print_json(result | ({"warning": warning} if warning else {}))
        return
    click.echo(f"Already saved as {saved.id}." if saved.repeat else f"Saved {saved.id} (position {saved.position}).")
    relations = {other.id: (_RELATIONS[other.relation], other.text) for other in similar}
    certain = {other.id for other in similar if other.relation != "similar"}
    relations |= {other.id: ("May outdate", other.text) for other in may_outdate if other.id not in certain}
    for id, (relation, words) in relations.items():
        click.echo(f"  {relation} {id}: {excerpt(words, 120)}")
    if in_conflict:
        click.echo("Recall shows both until you settle it with `ebbtide review`.")
    elif may_outdate and not saved.repeat:
        click.echo("Run `ebbtide consolidate` to check whether a fact has changed.")


@click.command()
@click.argument("id")
@click.option("--boost", is_flag=True, help="Add to its strength as well.")
@tag_option("What it was used for; tags unlike its own add strength.")
@common_options
def touch(id: str, boost: bool, tags: list[str] | None, store: str | None, as_json: bool) -> None:
    """Count a use of a memory, which restores its energy."""
    with open_store(store) as memory:
        changed = memory.touch(id, boost=boost, tags=tags or ())
        print_changed(changed, f"Touched {changed.id}; its energy is {memory.get(id).energy:.2f}", as_json)


@click.command()
@click.argument("id")
@click.option("--text", help="The new text; - reads standard input.")
@field_options
@click.option("--pin/--unpin", "pinned", default=None, help="Whether it is kept from the archive.")
@common_options
def update(id: str, text: str | None, store: str | None, as_json: bool, **fields: Any) -> None:
    """Make a new version of a memory.

    Each option replaces its field. An empty --tag, --context, --source or --expires clears it.
    """
    changes = given(fields | {"text": None if text is None else text_from([text])})
    if not changes:
        raise click.UsageError("name at least one thing to change, such as --text or --tag")
    with open_store(store) as memory:
        before = memory.position
        changed = memory.update(id, **changes)
    if warning := secret_warning(changes.get("text", "")):
        notice(f"Warning: {warning}.")
    words = f"Updated {changed.id}" if changed.position > before else f"{changed.id} was like that already"
    print_changed(changed, words, as_json)


@click.command()
@click.argument("source")
@click.argument("target")
@click.argument("type", default="related")
@click.option("--strength", type=float, default=1.0, show_default=True, help="From 0 to 1.")
@common_options
def relate(source: str, target: str, type: str, strength: float, store: str | None, as_json: bool) -> None:
    """Link two memories, as "related" or any other TYPE."""
    with open_store(store) as memory:
        changed = memory.relate(source, target, type, strength=strength)
    print_changed(changed, f"Linked {source} to {target} as {type}", as_json)


@click.command()
@click.argument("id")
@common_options
def forget(id: str, store: str | None, as_json: bool) -> None:
    """Hide a memory; `undo` brings it back."""
    with open_store(store) as memory:
        before = memory.position
        changed = memory.forget(id)
    words = f"Forgot {changed.id}" if changed.position > before else f"{changed.id} was forgotten already"
    print_changed(changed, words, as_json)
