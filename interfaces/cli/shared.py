"""The options and the output that all commands have in common."""

import re
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from typing import Any

import click
import msgspec

from ebbtide import DamagedStoreError, Memory, StoreError
from ebbtide.events.units import Progress
from ebbtide.interfaces.labels import labels_from

store_option = click.option(
    "--store", metavar="FOLDER", help="The store. Default: $EBBTIDE_STORE, else the user's data folder."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
scope_option = click.option("--scope", default="default", show_default=True, help="Whose memories.")

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class _Time(click.ParamType[Any]):
    """An ISO 8601 date or time, local unless it names a zone. With `positions`, a whole number is a position."""

    def __init__(self, name: str, time_of_day: time, positions: bool = False) -> None:
        self.name, self._time_of_day, self._positions = name, time_of_day, positions

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime | int:
        if isinstance(value, datetime | int):
            return value
        text = value.strip()
        with suppress(ValueError):
            if self._positions and text.isdecimal():
                return int(text)
        with suppress(ValueError):
            return datetime.combine(date.fromisoformat(text), self._time_of_day)
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper())
        wanted = "a position, or " if self._positions else ""
        examples = "2026-03-01 or 2026-03-01T14:30+01:00"
        raise click.BadParameter(f"{value!r} is not {wanted}a date or time such as {examples}", ctx, param)


TIME = _Time("time", time.min)
# Where a time is an upper bound, a bare date includes its whole day.
UNTIL = _Time("time", time.max)
POINT = _Time("position|time", time.max, positions=True)


def tags_from(values: Iterable[str]) -> list[str]:
    """The labels of a repeatable option. Each value is one label, several with commas, or a JSON array."""
    return [label for value in values for label in labels_from(value)]


def hand_down(group: click.Group, ctx: click.Context, options: dict[str, Any]) -> dict[str, Any]:
    """Make the options that were given before a subcommand's name its defaults, and return them."""
    given = {name: value for name, value in options.items() if value}
    ctx.default_map = dict.fromkeys(group.commands, given)
    return given


def open_store(store: str | None, **options: Any) -> Memory:
    """For a command that soon exits, and so leaves the actors alone."""
    return Memory.open(store, background=False, **options)


def open_for_reading(store: str | None, **options: Any) -> Memory:
    """Like `open_store`, but a store that cannot be written is opened read-only."""
    try:
        return open_store(store, **options)
    except DamagedStoreError:
        raise
    except StoreError as error:
        try:
            return open_store(store, read_only=True, **options)
        except StoreError as second:
            raise second if isinstance(second, DamagedStoreError) else error from None


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def printable(text: str) -> str:
    """A user's text with its control characters spelled out, so that it cannot drive the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def when(moment: datetime) -> str:
    """In local time, where the system can convert it."""
    try:
        moment = moment.astimezone()
    except (OverflowError, ValueError):
        return moment.isoformat()
    return f"{moment:%Y-%m-%d %H:%M}"


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns. On a terminal, the last one wraps to fit."""
    cells = [[" ".join(printable(str(cell)).split()) for cell in row] for row in (header, *rows)]
    widths = [max(_width(row[i]) for row in cells) for i in range(len(header) - 1)]
    indent = sum(widths) + 2 * len(widths)
    room = max(shutil.get_terminal_size().columns - indent, 30) if sys.stdout.isatty() else None
    for number, (*first, last) in enumerate(cells):
        if room:
            last = click.wrap_text(last, room).replace("\n", "\n" + " " * indent)
        line = "".join(cell + " " * (width + 2 - _width(cell)) for cell, width in zip(first, widths, strict=True))
        click.secho((line + last).rstrip(), bold=number == 0 or None)


@contextmanager
def progress_bars(worth_showing: int = 200) -> Iterator[Progress]:
    """Bars on standard error for work of at least that many steps. Off a terminal, each prints once it ends."""
    bars: Any = None
    tasks: dict[str, Any] = {}

    def report(what: str, done: int, total: int) -> None:
        nonlocal bars
        if max(done, total) < worth_showing:
            return
        if bars is None:
            from rich import console, progress

            columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
            bars = progress.Progress(*columns, console=console.Console(stderr=True), redirect_stdout=False)
            bars.start()
        if what not in tasks:
            tasks[what] = bars.add_task(what)
        bars.update(tasks[what], completed=done, total=total or None)

    try:
        yield report
    finally:
        if bars:
            bars.stop()
