"""What the index holds of a memory's metadata: a key for each field and value, and the numbers and times."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from ebbtide.events.units import to_us
from ebbtide.projections.search.keys import Field, key

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def path_key(path: str, parent: int = Field.PATH) -> int:
    """The key of a dotted path. It is made name by name, so that a long name is read once however much it holds."""
    for name in path.split("."):
        parent = key(parent, f".{name}")
    return parent


def fields_of(metadata: Mapping[str, Any], parent: int = Field.PATH) -> Iterator[tuple[int, Any]]:
    """Each value at any depth, with its path's key. A list comes whole, and then its items under the same path."""
    for name, value in metadata.items():
        yield from _within(path_key(name, parent), value)


def _within(path: int, value: Any) -> Iterator[tuple[int, Any]]:
    yield path, value
    if isinstance(value, dict):
        yield from fields_of(value, path)
    elif isinstance(value, list):
        for item in value:
            yield from _within(path, item)


def value_key(path: int, value: str | float | None) -> int:
    """1 and 1.0 share a key. True and "1" have others."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return key(path, f"'{value}" if isinstance(value, str) else f"={value}")


def amounts_key(path: int, field: Field) -> int:
    """The key under which the numbers, or the times, at a path are kept."""
    return key(path, field.name)


def magnitude(value: object) -> tuple[Field, float] | None:
    """What a range compares: a number, or an ISO 8601 time in microseconds. A time without a zone is in UTC."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Field.NUMBER, value
    if isinstance(value, str) and _ISO_DATE.match(value):
        try:
            time = datetime.fromisoformat(value)
            return Field.TIME, to_us(time if time.tzinfo else time.replace(tzinfo=UTC))
        except (ValueError, OverflowError):
            return None
    return None


def metadata_keys(metadata: Mapping[str, Any]) -> set[int]:
    keys = set()
    for path, value in fields_of(metadata):
        keys.add(path)
        if not isinstance(value, dict | list):
            keys.add(value_key(path, value))
    return keys
