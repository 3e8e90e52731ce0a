"""The dicts that mem0 takes and gives. What mem0 calls a memory's payload is the memory's metadata here."""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from typing import Any, NamedTuple

from ebbtide import InvalidInputError, Record
from ebbtide.events import limits
from ebbtide.interfaces.mem0.filters import IDS

_TOP_LEVEL = (*IDS, "actor_id", "role", "attributed_to", "expiration_date")
_RESERVED = (*_TOP_LEVEL, "id", "data", "hash", "created_at", "updated_at", "text_lemmatized")


class Message(NamedTuple):
    text: str
    role: str | None = None
    name: str | None = None


def messages_in(given: object) -> Iterator[Message]:
    """Those that say something, less the system's."""
    messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
    messages = [messages] if isinstance(messages, Mapping) else messages
    if not isinstance(messages, list) or not all(isinstance(message, Mapping) for message in messages):
        raise InvalidInputError("messages must be str, dict, or list[dict]")
    for message in messages:
        role, content = message.get("role"), message.get("content")
        if isinstance(content, list | Mapping):
            parts = content if isinstance(content, list) else [content]
            content = " ".join(
                each["text"] for each in parts if isinstance(each, Mapping) and each.get("type") == "text"
            )
        if role not in (None, "system") and content is not None and str(content).strip():
            yield Message(content, role, message.get("name") or None)


def own_fields(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    """A caller's metadata, which cannot say whose a memory is."""
    if metadata is not None and not isinstance(metadata, Mapping):
        raise InvalidInputError(f"metadata must be a dict, not {type(metadata).__name__}")
    return {name: value for name, value in (metadata or {}).items() if name not in (*IDS, "actor_id")}


def last_day(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, date):
        return (value.date() if isinstance(value, datetime) else value).isoformat()
    try:
        return date.fromisoformat(value).isoformat()  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise InvalidInputError("expiration_date must be a valid date in YYYY-MM-DD format.") from None


def hash_of(text: str) -> str:
    return hashlib.md5(limits.text(text).encode(), usedforsecurity=False).hexdigest()


def item(record: Record, **score: float | None) -> dict[str, Any]:
    payload = record.metadata
    return {
        "id": record.id,
        "memory": record.text,
        "hash": hash_of(record.text),
        "metadata": {name: value for name, value in payload.items() if name not in _RESERVED} or None,
        **score,
        "created_at": payload.get("created_at", record.created.isoformat()),
        "updated_at": payload.get("updated_at", record.updated.isoformat()),
        **{name: payload[name] for name in _TOP_LEVEL if name in payload},
    }


def change(record: Record, position: int, at: datetime, old: str | None, new: str | None) -> dict[str, Any]:
    """A row of a memory's history."""
    created = item(record)["created_at"]
    return {
        "id": f"{record.id}@{position}",
        "memory_id": record.id,
        "old_memory": old,
        "new_memory": new,
        "event": "DELETE" if new is None else "ADD" if old is None else "UPDATE",
        "created_at": created,
        "updated_at": created if at == record.created and old is None else at.isoformat(),
        "is_deleted": new is None,
        "actor_id": record.metadata.get("actor_id"),
        "role": record.metadata.get("role"),
    }
