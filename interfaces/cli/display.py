"""Formats memories and events for the terminal."""

from datetime import UTC, datetime

from ebbtide import Changed, Event, Hit, Record
from ebbtide.interfaces.cli.output import print_result, printable

_EXCERPT, _PASSAGE = 300, 2100


def counted(count: int, one: str = "memory", many: str = "memories") -> str:
    return f"{count:,} {one if count == 1 else many}"


def when(moment: datetime) -> str:
    """In local time, where the system can convert it."""
    try:
        moment = moment.astimezone()
    except (OverflowError, ValueError):
        return moment.isoformat()
    return f"{moment:%Y-%m-%d %H:%M}"


def excerpt(text: str, most: int = _EXCERPT) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"


def expiry(record: Record) -> str | None:
    if record.expires is None:
        return None
    # A hit had not expired when it was asked for, which may be in the past.
    is_over = record.expires <= datetime.now(UTC) and not isinstance(record, Hit)
    return f"{'expired' if is_over else 'expires'} {when(record.expires)}"


def marked(record: Record) -> str:
    """A text's start, or what matched of it, with whatever a reader must know before relying on it."""
    marks = [f"[conflicts with {', '.join(record.conflicts)}]"] if record.conflicts else []
    if record.outdated_by:
        marks.append(f"[outdated by {record.outdated_by}]")
    if record.expires:
        marks.append(f"[{expiry(record)}]")
    if record.status != "current":
        marks.append(f"[{record.status}]")
    speaker = [f"{excerpt(record.author, 40)}:"] if record.author else []
    if not isinstance(record, Hit):
        return " ".join((*speaker, excerpt(record.text), *marks))
    around = [f"[in context: {_around(record)}]"] if record.surroundings else []
    part = ["[a part; `ebbtide show` gives the whole]"] * (record.passage != record.text)
    return " ".join((*speaker, excerpt(record.passage, _PASSAGE), *marks, *part, *around))


def _around(hit: Hit) -> str:
    """Its surroundings on one line, with "…" where its own text stands."""
    lines = f"\n{hit.surroundings}\n".replace(f"\n{hit.text}\n", "\n…\n", 1).splitlines()
    return excerpt(" / ".join(filter(str.strip, lines)), _PASSAGE)


def print_changed(changed: Changed, words: str, as_json: bool) -> None:
    print_result(changed, f"{words} (position {changed.position}).", as_json)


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
