"""How a LangGraph item's value is kept in a memory."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from langgraph.store.base import get_text_at_path

from ebbtide import InvalidInputError, Record
from ebbtide.events import limits

_PROSE = ("text", "content", "memory", "data")  # field names that say nothing about the text under them


def packed(key: str, value: object, index: Literal[False] | Sequence[str] | None) -> tuple[str, dict[str, Any]]:
    """The text and metadata of the memory. What metadata cannot hold exactly is kept as JSON in the text."""
    if not isinstance(value, Mapping):
        raise InvalidInputError(f"the value of {key!r} must be a dict, not {type(value).__name__}")
    try:
        plain = _plain(value, key)
    except RecursionError:
        raise InvalidInputError(f"the value of {key!r} contains itself, or is nested too deeply") from None
    if index is False:
        lines = []
    elif index is None or "$" in index:
        lines = list(_lines(plain))
    else:
        lines = [
            line for path in ([index] if isinstance(index, str) else index) for line in get_text_at_path(plain, path)
        ]
    text = "\n".join(lines).strip()[: limits.MAX_TEXT]
    marks = {} if text else {"indexed": False}
    with suppress(InvalidInputError):
        return text or f"Item {key}", limits.metadata({"value": plain, **marks})
    # A lone surrogate becomes the escape that JSON has for it.
    text = json.dumps(plain, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace").decode()
    return limits.text(text, f"the value of {key!r}, as JSON,"), {"value_in_text": True, **marks}


def unpacked(record: Record) -> dict[str, Any]:
    """A keyed memory that was written by other means is still an item: its text is its value."""
    value = record.metadata.get("value")
    if record.metadata.get("value_in_text"):
        with suppress(ValueError):
            value = json.loads(record.text)
    return value if isinstance(value, dict) else {"text": record.text}


def is_indexed(record: Record) -> bool:
    return record.metadata.get("indexed") is not False


def _plain(value: object, key: str) -> Any:
    """A copy. `json` alone would turn a numeric key into a string without a word."""
    if isinstance(value, Mapping):
        if not all(isinstance(name, str) for name in value):
            raise InvalidInputError(f"the value of {key!r} has a key that is not a string")
        return {name: _plain(item, key) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, key) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise InvalidInputError(f"the value of {key!r} holds a {type(value).__name__}, which is not JSON; convert it first")


def _lines(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _lines(item, name if field in _PROSE else field.replace("_", " "))
    elif isinstance(value, list):
        for item in value:
            yield from _lines(item, name)
    elif value is not None and value != "":
        yield f"{name}: {value}" if name else str(value)
