"""The commands that read the log and take an event back."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click
import msgspec

from ebbtide import Event, Memory
from ebbtide.interfaces.cli.display import print_changed, told, when
from ebbtide.interfaces.cli.opening import open_for_reading, open_store
from ebbtide.interfaces.cli.options import TIME, UNTIL, common_options, tags_from
from ebbtide.interfaces.cli.output import notice, printable

_PAGE = 2000
_ON_A_SCREEN = 50
_POLL_SECONDS = 0.2


@click.command()
@click.option("--memory", "--id", "id", metavar="ID", help="Only the life of this memory.")
@click.option("--actor", "--origin", "origin", metavar="NAME", help='Only by this actor, or by "caller".')
@click.option("--kind", "kinds", multiple=True, help="Only of this kind, such as archived; repeatable.")
@click.option("--scope", help="Only about this scope.")
@click.option("--since", type=TIME, help="Only logged from this time on.")
@click.option("--until", type=UNTIL, help="Only logged up to this time, or the end of this day.")
@click.option("--after", type=click.IntRange(0), metavar="POSITION", help="Only after this position.")
@click.option("--limit", "-n", type=click.IntRange(0), help="The last so many; with --after, the first.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing new events. With --json, one object a line.")
@common_options
def log(
    kinds: tuple[str, ...],
    after: int | None,
    limit: int | None,
    follow: bool,
    store: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Print the events of the log, oldest first."""
    filters["kind"] = tags_from(kinds) or None
    to_fit = limit is None and after is None and not as_json and sys.stdout.isatty()
    with open_for_reading(store) as memory:
        end = memory.position
        if to_fit or limit is not None:
            most = _ON_A_SCREEN if limit is None else limit
            found = memory.events(after or 0, limit=most, newest_first=after is None, **filters)
            if to_fit and len(found) == most:
                notice(f"These are the last {most}; --after 0 prints all.")
            events = iter(sorted(found, key=lambda event: event.position))
        else:
            events = _all(memory, after or 0, filters)
        if as_json and not follow:
            _print_array(events)
            return
        last = _print_lines(events, as_json, 0)
        if not last and not follow:
            notice("No event matches.")
        seen = max(last, end, after or 0)
        with suppress(KeyboardInterrupt):
            while follow:
                time.sleep(_POLL_SECONDS)
                if (end := memory.position) > seen:
                    seen = _print_lines(_all(memory, seen, filters), as_json, end)


def _all(memory: Memory, after: int, filters: dict[str, Any]) -> Iterator[Event]:
    """The first page is read at once, so that a bad filter is refused before anything is printed."""

    def from_page(page: list[Event]) -> Iterator[Event]:
        yield from page
        while len(page) == _PAGE:
            yield from (page := memory.events(page[-1].position, limit=_PAGE, **filters))

    return from_page(memory.events(after, limit=_PAGE, **filters))


def _print_array(events: Iterator[Event]) -> None:
    """Streamed, since a log can be larger than memory."""
    click.echo("[", nl=False)
    for number, event in enumerate(events):
        click.echo((b",\n" if number else b"\n") + msgspec.json.encode(event), nl=False)
    click.echo("\n]")


def _print_lines(events: Iterator[Event], as_json: bool, seen: int) -> int:
    """Returns the last position that is dealt with, which is at least `seen`."""
    for event in events:
        seen = max(seen, event.position)
        if as_json:
            click.echo(msgspec.json.encode(event))
        else:
            origin, summary = printable(event.origin), " ".join(told(event).split())
            click.echo(f"{event.position:>6}  {when(event.at)}  {origin:<8}  {event.kind:<15}  {summary}")
    return seen


@click.command()
@click.argument("position", type=int)
@common_options
def undo(position: int, store: str | None, as_json: bool) -> None:
    """Take back the event at POSITION, by a new event."""
    with open_store(store) as memory:
        changed = memory.undo(position)
        (event,) = memory.events(position - 1, limit=1)
    print_changed(changed, f'Undid "{event.summary.removesuffix(".")}"', as_json)
