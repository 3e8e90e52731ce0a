"""Formats memories and events for the terminal."""

from collections.abc import Iterable

import click

from ebbtide import Changed, Event, Record
from ebbtide.interfaces.cli.shared import print_json, printable

_EXCERPT = 300


def notice(text: str) -> None:
    """An aside, kept out of the output that scripts read."""
    click.echo(printable(text), err=True)


def heading(text: str) -> None:
    click.secho(f"\n{printable(text)}", bold=True)


def counted(count: int, one: str = "memory", many: str = "memories") -> str:
    return f"{count:,} {one if count == 1 else many}"


def excerpt(text: str, most: int = _EXCERPT) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"


def marked(record: Record) -> str:
    """The start of a memory's text, with whatever a reader must know before relying on it."""
    marks = [f"[conflicts with {', '.join(record.conflicts)}]"] if record.conflicts else []
    if record.status != "current":
        marks.append(f"[{record.status}]")
    return " ".join((excerpt(record.text), *marks))


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """Names and values in two columns, without the empty ones."""
    shown = [(name, " ".join(printable(str(value)).split())) for name, value in fields if value not in (None, "")]
    width = max(len(name) for name, _ in shown)
    for name, value in shown:
        click.echo(f"{name:<{width}}  {value}")


def print_changed(changed: Changed, words: str, as_json: bool) -> None:
    if as_json:
        print_json(changed)
    else:
        click.echo(printable(f"{words} (position {changed.position})."))


def told(event: Event) -> str:
    """An event's sentence, and what has become of it."""
    flagged = " [flagged: not sure]" if event.flagged else ""
    undone = f" [undone at {event.undone_at}]" if event.undone_at else ""
    return printable(f"{event.summary}{flagged}{undone}")


def grounds(event: Event) -> str | None:
    """What an actor's decision rested on; None for any other event."""
    if event.confidence is None:
        return None
    rule = f"rule version {event.rule_version}" if event.rule_version else "a third party's rule"
    inputs = ", ".join(_input(name, value) for name, value in event.inputs.items()) or "none"
    return f"confidence {event.confidence:.2f}; inputs: {inputs}; {rule}; policy of position {event.policy_position}"


def _input(name: str, value: float) -> str:
    if name.endswith("_us"):
        return f"{name.removesuffix('_us')} {value / 86_400e6:.1f} days"
    return f"{name.replace('_', ' ')} {round(value, 3):g}"
