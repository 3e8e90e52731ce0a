"""Shortens memories and events to the fields that the audit page shows in its lists."""

from collections.abc import Iterable
from hashlib import sha256

import msgspec
from msgspec.structs import asdict

from ebbtide import Event, Hit, Record
from ebbtide.audit.versions import text_at
from ebbtide.interfaces.web.calls import Call, Opened, opened

_EXCERPT_CHARACTERS = 320
_CONTEXT_CHARACTERS = 60
_SUBJECTS = 3
_OF_A_HIT = ("score", "why", "passage", "surroundings")
_FIELDS = (
    *("id", "scope", "tags", "status", "tier", "energy", "pinned"),
    *("at", "repeated", "conflicts", "outdated_by", "expires", "source", "author"),
)
_EDITABLE = ("id", "status", "text", "tags", "context", "importance", "pinned", "expires")


def excerpt(text: str, most: int = _EXCERPT_CHARACTERS) -> str:
    return text if len(text) <= most else text[:most] + "…"


def card(record: Record) -> dict[str, object]:
    reasons = {name: getattr(record, name) for name in _OF_A_HIT} if isinstance(record, Hit) else {}
    context = record.context and excerpt(record.context, _CONTEXT_CHARACTERS)
    fields = {name: getattr(record, name) for name in _FIELDS}
    return {"text": excerpt(record.text), "context": context, **fields, **reasons}


def card_at(view: Opened, id: str, position: int) -> dict[str, object]:
    """With the text that the memory had at that position."""
    record, text = view.record(id), text_at(view.store, view.row(id), position)
    return card(record) | {"text": excerpt(text), "reworded_since": text != record.text}


def version(record: Record) -> str:
    """A change names the version that the page showed, and is refused if the memory has moved on since."""
    return sha256(msgspec.json.encode([getattr(record, name) for name in _EDITABLE])).hexdigest()[:16]


def entries(call: Call, events: Iterable[Event]) -> list[dict[str, object]]:
    """Each event with the first few of its memories, as they read then. One event can concern thousands."""
    found = []
    for event in events:
        ids = [id for id in event.ids if id.startswith("m")]  # not tasks or debates
        with opened(call.memory) as view:
            subjects = [card_at(view, id, event.position) for id in ids[:_SUBJECTS]]
            details = {name: event.details[name] for name in ("conversation",) if name in event.details}
            if event.kind == "edited" and "text" in event.details["changed"]:
                details["before"] = excerpt(text_at(view.store, view.row(ids[0]), event.position - 1))
        more = max(len(ids) - _SUBJECTS, 0)
        shown = {"ids": event.ids[:_SUBJECTS], "details": details, "memories": subjects, "more": more}
        found.append(asdict(event) | shown)
    return found
