"""The commands that look after a whole store."""

import json
from typing import Any

import click
import msgspec

from ebbtide import Report
from ebbtide._followers import sync_beads
from ebbtide.interfaces.cli.display import counted, marked, told, when
from ebbtide.interfaces.cli.opening import open_for_reading, open_store
from ebbtide.interfaces.cli.options import common_options, tags_from
from ebbtide.interfaces.cli.output import (
    heading,
    notice,
    print_fields,
    print_json,
    print_result,
    print_table,
    printable,
    progress_bars,
)

_SHOWN_OF_A_KIND = 10


@click.command()
@click.option(
    "--actor",
    "actors",
    multiple=True,
    help="Only this one: embedder, merge, revise, cluster, relate, promote, rewind or decay.",
)
@click.option("--scope", help="Only this scope.")
@click.option("--context", help="Narrow the recurring tags and most important memories to this context.")
@click.option("--dry-run", is_flag=True, help="Show what would be decided, and change nothing.")
@click.option("--all", "everything", is_flag=True, help=f"Print every decision, not {_SHOWN_OF_A_KIND} of each kind.")
@common_options
def consolidate(
    actors: tuple[str, ...], dry_run: bool, everything: bool, store: str | None, as_json: bool, **narrowing: Any
) -> None:
    """Run the actors until they have nothing left to decide.

    No actor runs between commands. So run this now and then, unless a server has the store open.
    """
    with (open_for_reading if dry_run else open_store)(store) as memory:
        with progress_bars() as progress:
            report = memory.consolidate(dry_run, actors=tags_from(actors) or None, progress=progress, **narrowing)
        if not dry_run:
            sync_beads(memory)
    if as_json:
        print_json(report)
    else:
        _print_report(report, everything)


def _print_report(report: Report, everything: bool) -> None:
    tally = ", ".join(f"{count:,} {kind}" for kind, count in report.counts.items())
    click.echo(f"{'Would decide' if report.dry_run else 'Decided'}: {tally}." if tally else "Nothing to decide.")
    shown = []
    for kind in report.counts:
        alike = sorted((each for each in report.decisions if each.kind == kind), key=lambda each: not each.flagged)
        shown += alike if everything else alike[:_SHOWN_OF_A_KIND]
    if shown:
        # The positions of a dry run exist in no log, and must not be taken for ones to undo.
        rows = [
            ("-" if report.dry_run else each.position, each.origin, f"{each.confidence or 1:.2f}", told(each))
            for each in sorted(shown, key=lambda each: each.position)
        ]
        click.echo()
        print_table(("position", "actor", "confidence", "decision"), rows)
    if hidden := sum(report.counts.values()) - len(shown):
        click.echo(f"… and {hidden:,} more, which {'are in the log' if everything else '--all prints'}.")
    if report.recurring_tags:
        heading("Recurring tags")
        click.echo(printable(", ".join(f"{tag} ({count:,})" for tag, count in report.recurring_tags.items())))
    if report.most_important:
        heading("Most important")
        important = [(record.id, f"{record.importance:g}", marked(record)) for record in report.most_important]
        print_table(("id", "importance", "text"), important)
    if report.reviews:
        would = " would be" if report.dry_run else ""
        click.echo(f"\n{counted(report.reviews, 'review', 'reviews')}{would} waiting: see `ebbtide review`.")
    for name, problem in report.problems.items():
        notice(f"The {name} is failing: {problem}")


@click.command()
@click.option("--scope", help="Only this scope.")
@common_options
def status(scope: str | None, store: str | None, as_json: bool) -> None:
    """Show the tiers, and each actor's backlog."""
    with open_for_reading(store) as memory:
        stats = memory.stats(scope)
    if as_json:
        print_json(stats)
        return
    retired = ", ".join(f"{count:,} {name}" for name, count in stats.statuses.items() if count and name != "current")
    print_fields(
        {
            "store": memory.path,
            "position": stats.position,
            "memories": f"{stats.memories:,} in {counted(stats.scopes, 'scope', 'scopes')}",
            "not current": retired,
            "dated": stats.oldest and stats.newest and f"{when(stats.oldest)} to {when(stats.newest)}",
            "tags": f"{stats.tags:,}",
            "links": f"{stats.links:,}",
            "clusters": f"{stats.clusters:,}",
            "reviews": f"{stats.reviews:,} waiting",
            "embedder": stats.embedder or "none yet",
        }
    )
    for header, counts in (("tier", "memories"), stats.tiers), (("actor", "backlog"), stats.backlog):
        click.echo()
        print_table(header, [(name, f"{count:,}") for name, count in counts.items()])
    for name, problem in stats.problems.items():
        notice(f"The {name} is failing: {problem}")


@click.command()
@click.option("--embedder", type=click.Choice(["english", "multilingual"]), help="Switch the store to this model.")
@common_options
def reembed(embedder: str | None, store: str | None, as_json: bool) -> None:
    """Embed everything with the configured embedder, or with another."""
    with open_store(store, embedder=embedder or "default") as memory:
        with progress_bars(worth_showing=1) as progress:
            memory.reembed(progress=progress)
        stats = memory.stats()
    if left := stats.backlog["embedder"]:
        why = stats.problems.get("embedder", "they are newer than this run")
        raise click.ClickException(printable(f"{counted(left)} could not be embedded: {why}"))
    result = {"embedder": stats.embedder, "memories": stats.memories, "position": stats.position}
    print_result(result, f"Vectors from {stats.embedder} cover {counted(stats.memories)}.", as_json)


@click.command()
@click.argument("file", required=False, type=click.Path())
@common_options
def policy(file: str | None, store: str | None, as_json: bool) -> None:
    """Print the policy as TOML, or apply the values in FILE.

    Try a file first with `ebbtide replay --what-if FILE`.
    """
    with (open_for_reading if file is None else open_store)(store) as memory:
        before = msgspec.to_builtins(memory.policy)
        position = None if file is None else memory.set_policy(file)
        after = msgspec.to_builtins(memory.policy)
    if file is None:
        print_result(after, _toml(after), as_json)
        return
    old = _flat(before)
    changes = {name: {"from": old[name], "to": new} for name, new in _flat(after).items() if new != old[name]}
    if as_json:
        print_json({"position": position, "changes": changes, "policy": after})
    elif changes:
        click.echo(f"The policy is changed from position {position} on.")
        rows = [(name, *map(json.dumps, pair.values())) for name, pair in changes.items()]
        print_table(("setting", "was", "is"), rows)
    else:
        click.echo("That is the policy in force already.")


def _flat(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in table.items():
        flat |= _flat(value, f"{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _toml(table: dict[str, Any]) -> str:
    """A policy holds only numbers, flags and plain words, which JSON and TOML spell alike."""
    lines = [f"{name} = {json.dumps(value)}" for name, value in table.items() if not isinstance(value, dict)]
    sections = [f"\n[{name}]\n{_toml(value)}" for name, value in table.items() if isinstance(value, dict)]
    return "\n".join(lines + sections)
