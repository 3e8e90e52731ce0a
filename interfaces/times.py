"""Reads a time as a person or a model writes it."""

from contextlib import suppress
from datetime import date, datetime, time

EXAMPLES = "2026-03-01 or 2026-03-01T14:30+01:00"


def time_from(text: str, time_of_day: time) -> datetime | None:
    """ISO 8601, and local unless it names a zone. A bare date gets `time_of_day`. None if it is no time."""
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text.strip()), time_of_day)
    with suppress(ValueError):
        return datetime.fromisoformat(text.strip().upper())
    return None
