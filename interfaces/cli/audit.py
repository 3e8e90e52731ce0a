"""`replay`, `verify` and `backup`."""

from collections.abc import Sequence
from datetime import datetime

import click

from ebbtide import Move, Replay, WhatIf
from ebbtide._settings import load_settings, store_folder
from ebbtide.audit.verify import parsed_head, verify_folder
from ebbtide.interfaces.cli.display import when
from ebbtide.interfaces.cli.opening import open_store
from ebbtide.interfaces.cli.options import POINT, UNTIL, common_options
from ebbtide.interfaces.cli.output import print_json, print_result, print_table, printable, progress_bars

_MOST_ROWS = 50
_WORTH_A_BAR = 20_000


@click.command()
@click.option("--to", type=POINT, help="Stop at this position or time.")
@click.option("--from", "--diff", "start", type=POINT, help="List what changed tier or status from here to --to.")
@click.option("--scope", help="With --from: only this scope.")
@click.option("--what-if", "policy", metavar="POLICY.toml", help="Run the callers' events under these policy changes.")
@click.option("--until", type=UNTIL, help="With --what-if: let time run on to here. Default: the last event.")
@common_options
def replay(
    to: int | datetime | None,
    start: int | datetime | None,
    scope: str | None,
    policy: str | None,
    until: datetime | None,
    store: str | None,
    as_json: bool,
) -> None:
    """Rebuild the state from the log, compare two points, or try another policy.

    None of these changes the store. A plain replay exits 1 if its digest is not the live one.
    """
    if policy is not None and (to is not None or start is not None):
        raise click.UsageError("--what-if runs the whole log, so it takes neither --to nor --from")
    if until is not None and policy is None:
        raise click.UsageError("--until goes with --what-if; to stop a replay early, use --to")
    if scope is not None and start is None:
        raise click.UsageError("--scope goes with --from")
    with open_store(store, read_only=True) as memory:
        if policy is not None:
            with progress_bars(2000) as progress:
                compared = memory.what_if(policy, until=until, progress=progress)
            (print_json if as_json else _print_what_if)(compared)
        elif start is not None:
            moves = memory.diff(start, to, scope=scope)
            print_json(moves) if as_json else _print_moves(moves, "before", "after")
        else:
            replayed = memory.replay(to)
            (print_json if as_json else _print_replay)(replayed)
            if replayed.matches is False:
                raise click.ClickException("the replay does not give the live state; run `ebbtide verify`")


def _print_replay(replayed: Replay) -> None:
    click.echo(f"Replayed {replayed.events:,} events in {replayed.seconds:.3f} s.")
    click.echo(", ".join(f"{count:,} {place}" for place, count in replayed.tiers.items() if count) or "No memories.")
    click.echo(f"replayed digest  {replayed.digest}")
    if replayed.live_digest:
        click.echo(f"live digest      {replayed.live_digest}")
        click.echo("They match." if replayed.matches else "They differ.")


def _print_moves(moves: Sequence[Move], before: str, after: str) -> None:
    if not moves:
        click.echo("No memory differs in tier or status.")
        return
    rows = [(move.id, move.before, move.after, _start_of(move.text)) for move in moves[:_MOST_ROWS]]
    print_table(("id", before, after, "text"), rows)
    if len(moves) > _MOST_ROWS:
        click.echo(f"... and {len(moves) - _MOST_ROWS:,} more; --json lists them all.")


def _start_of(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:77]}..."


def _print_what_if(found: WhatIf) -> None:
    first, second = found.original, found.what_if
    click.echo(f"Ran {found.events:,} callers' events under both policies, up to {when(found.until)}.\n")
    rows = [(place, count, second.tiers[place]) for place, count in first.tiers.items() if count or second.tiers[place]]
    rows.append(("events that no longer apply", first.inapplicable, second.inapplicable))
    print_table(("", "original", "what if"), rows)
    click.echo()
    for name, contrast in (("Archived", found.archived), ("Promoted", found.promoted), ("Merged", found.merged)):
        click.echo(f"{name}: {len(contrast.only_what_if):,} more, {len(contrast.only_original):,} fewer.")
    if found.erased:
        click.echo(f"Left out {found.erased:,} events about erased memories.")
    click.echo()
    _print_moves(found.moves, "original", "what if")
    click.echo("\nNothing was changed. `ebbtide policy` applies a policy for real.")


@click.command()
@click.option("--head", metavar="HEAD", help="What an earlier verify printed. The log must still contain it.")
@common_options
def verify(head: str | None, store: str | None, as_json: bool) -> None:
    """Check the log, keys, snapshot and every decision. Exits 1 on any problem."""
    if load_settings(store_folder(store)).shared:
        open_store(store, read_only=True).close()  # it brings the cache up to date
    with progress_bars(_WORTH_A_BAR) as progress:
        found = verify_folder(store_folder(store), parsed_head(head), progress)
    if as_json:
        print_json(found)
    else:
        for problem in found.problems:
            click.echo(printable(str(problem)))
        if found.ok:
            click.echo(f"OK: {found.position:,} events verified.")
            click.echo(f"Decisions: {found.checked:,} checked, {found.unchecked:,} unchecked.")
            click.echo(f"head {found.head}")
    if not found.ok:
        first = found.problems[0]
        where = f"the first bad position is {first.position}" if first.position else printable(first.message)
        raise click.ClickException(f"the store failed verification: {where}")


@click.command()
@click.argument("folder")
@common_options
def backup(folder: str, store: str | None, as_json: bool) -> None:
    """Copy the store to a new FOLDER that opens as a store. Other processes may keep using it."""
    with open_store(store, read_only=True) as memory, progress_bars(_WORTH_A_BAR) as progress:
        made = memory.backup(folder, progress=progress)
    words = f"Backed up {made.position:,} events to {made.path}.\nhead {made.head}"
    print_result(made, f"{words}\nA later erase does not reach this copy.", as_json)
