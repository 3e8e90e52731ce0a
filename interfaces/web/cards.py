"""Shortens memories and events to the fields that the audit page shows in its lists."""

from collections.abc import Iterable

from msgspec.structs import asdict

from ebbtide import Event, Hit, Record
from ebbtide.interfaces.web.calls import Call

_EXCERPT_CHARACTERS = 320
_CONTEXT_CHARACTERS = 60
_SUBJECTS = 3
_OF_A_HIT = ("score", "why", "passage", "surroundings")
_FIELDS = ("id", "scope", "tags", "status", "tier", "energy", "pinned", "at", "conflicts", "outdated_by", "expires")


def excerpt(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


def card(record: Record) -> dict[str, object]:
    text = excerpt(record.text, _EXCERPT_CHARACTERS)
    reasons = {name: getattr(record, name) for name in _OF_A_HIT} if isinstance(record, Hit) else {}
    context = record.context and excerpt(record.context, _CONTEXT_CHARACTERS)
    return {"text": text, "context": context, **{name: getattr(record, name) for name in _FIELDS}, **reasons}


def entries(call: Call, events: Iterable[Event]) -> list[dict[str, object]]:
    """Each event with the first few of its memories. One event can concern thousands."""
    found = []
    for event in events:
        ids = [id for id in event.ids if id.startswith("m")]  # not tasks or debates
        subjects = {record.id: card(record) for record in map(call.record, ids[:_SUBJECTS])}
        more = max(len(ids) - _SUBJECTS, 0)
        shown = {"ids": event.ids[:_SUBJECTS], "details": {}, "memories": list(subjects.values()), "more": more}
        found.append(asdict(event) | shown)
    return found
