"""Prints JSON, tables, notices and progress bars, and keeps a user's text from driving the terminal."""

import re
import shutil
import sys
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click
import msgspec

from ebbtide.events.units import Progress

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def printable(text: str) -> str:
    """A user's text with its control characters spelled out, so that it cannot drive the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def print_result(result: object, words: str, as_json: bool) -> None:
    """The result as JSON, or else the words that tell it to a person."""
    if as_json:
        print_json(result)
    else:
        click.echo(printable(words))


def notice(text: str) -> None:
    """An aside, kept out of the output that scripts read."""
    click.echo(printable(text), err=True)


def heading(text: str) -> None:
    click.secho(f"\n{printable(text)}", bold=True)


def _one_line(value: object) -> str:
    return " ".join(printable(str(value)).split())


def print_fields(fields: Mapping[str, object]) -> None:
    """Names and values in two columns, without the empty ones."""
    shown = {name: _one_line(value) for name, value in fields.items() if value not in (None, "")}
    width = max(map(len, shown))
    for name, value in shown.items():
        click.echo(f"{name:<{width}}  {value}")


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns. On a terminal, the last one wraps to fit."""
    cells = [[_one_line(cell) for cell in row] for row in (header, *rows)]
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
        # The change model reports once a second, so work that it has not finished is long, however few its steps.
        if max(done, total) < worth_showing and what not in tasks and not (what == "revise" and done < total):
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
