"""The limits on what callers supply, and the checks that refuse the rest."""

import math
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, date, datetime
from enum import Enum
from itertools import islice
from numbers import Integral, Real
from typing import Any, TypeVar

import msgspec

from ebbtide.events.errors import InvalidInputError
from ebbtide.events.units import fixed, to_us

MAX_TEXT = 1_000_000
MAX_LABELS = 100
MAX_NAME = 1_000
MAX_NOTE = 10_000
MAX_METADATA_BYTES = 64 * 1024
MAX_METADATA_DEPTH = 32

_EARLIEST_US = to_us(datetime.min.replace(tzinfo=UTC))
_LATEST_US = to_us(datetime.max.replace(tzinfo=UTC))
_Callback = TypeVar("_Callback")
_Choice = TypeVar("_Choice", bound=Enum)


def _wrong_type(what: str, wanted: str, value: object) -> InvalidInputError:
    return InvalidInputError(f"{what} must be {wanted}, not {type(value).__name__}")


def shown(value: object) -> str:
    """A refused value, short enough for a message. Python will not even print an integer of thousands of digits."""
    try:
        words = repr(value) if isinstance(value, str) else str(value)
    except (ValueError, RecursionError):
        return f"a huge {type(value).__name__}"
    return words if len(words) <= 200 else f"{words[:200]}…"


def string(value: object, what: str, limit: int = MAX_TEXT) -> str:
    """Any string that UTF-8 can hold, the empty one included."""
    if not isinstance(value, str):
        raise _wrong_type(what, "a string", value)
    if len(value) > limit:
        raise InvalidInputError(f"{what} has {len(value):,} characters; the limit is {limit:,}")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise InvalidInputError(
                f"{what} holds a lone surrogate at character {error.start}, which is not valid Unicode"
            ) from None
    return value if type(value) is str else "".join(value)


def text(value: object, what: str = "text", limit: int = MAX_TEXT) -> str:
    checked = string(value, what, limit)
    if not checked or checked.isspace():
        raise InvalidInputError(f"{what} is empty")
    return checked


def name(value: object, what: str) -> str:
    return text(value, what, MAX_NAME)


def optional(value: object, what: str, limit: int = MAX_NAME) -> str | None:
    """A string that may be left out. An empty one counts as left out."""
    return None if value is None else string(value, what, limit) or None


def one_of(value: object, what: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InvalidInputError(f"{what} must be one of {', '.join(choices)}, not {shown(value)}")
    return value


def labels(values: object, what: str) -> tuple[str, ...]:
    """Tags or entities: trimmed, distinct, in the order given (a set's are sorted)."""
    if values is None or (type(values) is tuple and not values):
        return ()
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise _wrong_type(what, "a list of strings", values)
    given = list(islice(values, MAX_LABELS + 1))
    if len(given) > MAX_LABELS:
        raise InvalidInputError(f"too many {what}: the limit is {MAX_LABELS}")
    checked = [name(value, f"one of the {what}").strip() for value in given]
    return tuple(dict.fromkeys(sorted(checked) if isinstance(values, set | frozenset) else checked))


def fraction(value: object, what: str) -> int:
    """A number from 0 to 1, in fixed point."""
    return fixed(number(value, what, 1))


def number(value: object, what: str, most: float) -> float:
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        raise _wrong_type(what, "a number", value)
    if not (value <= most and not value < 0):  # NaN fails both comparisons
        raise InvalidInputError(f"{what} must be between 0 and {most}, not {shown(value)}")
    return float(value)


def count(value: object, what: str, least: int = 0, most: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise _wrong_type(what, "a whole number", value)
    if int(value) < least:
        raise InvalidInputError(f"{what} must be at least {shown(least)}, not {shown(value)}")
    if int(value) > most:
        raise InvalidInputError(f"{what} must be at most {most:,}")
    return int(value)


def flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise _wrong_type(what, "True or False", value)
    return value


def callback(value: _Callback | None, what: str) -> _Callback | None:
    if value is not None and not callable(value):
        raise _wrong_type(what, "a function", value)
    return value


def choice(value: object, what: str, choices: type[_Choice]) -> _Choice:
    """The member of an enumeration whose lower-case name is `value`."""
    names = {member.name.lower(): member for member in choices if member.value}
    return names[one_of(value, what, names)]


def moment(value: object, what: str) -> int:
    """A datetime in microseconds. A naive one is local time."""
    if not isinstance(value, datetime):
        wanted = "a datetime (with a time of day)" if isinstance(value, date) else "a datetime"
        raise _wrong_type(what, wanted, value)
    try:
        us = to_us(value)
    except (OverflowError, ValueError, OSError):
        us = _LATEST_US + 1
    if not _EARLIEST_US <= us <= _LATEST_US:
        raise InvalidInputError(f"{what} is outside the years 1 to 9999 in UTC")
    return us


def metadata(value: object, what: str = "metadata") -> dict[str, Any]:
    """A private copy of a JSON object."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise _wrong_type(what, "a dict", value)
    too_large = f"{what} is larger than the limit of 64 KiB (as JSON)"
    budget = MAX_METADATA_BYTES

    def copy(item: object, depth: int) -> Any:
        nonlocal budget
        # A lower bound on the size, so that a huge value is refused before it is walked.
        budget -= 1 + (len(item) if isinstance(item, str) else 0)
        if budget < 0:
            raise InvalidInputError(too_large)
        if not isinstance(item, Mapping | list | tuple):
            return _scalar(item, what)
        if depth > MAX_METADATA_DEPTH:
            raise InvalidInputError(f"{what} is nested deeper than the limit of {MAX_METADATA_DEPTH} levels")
        if isinstance(item, Mapping):
            return {copy(string(k, f"a key in {what}"), depth): copy(v, depth + 1) for k, v in item.items()}
        return [copy(element, depth + 1) for element in item]

    copied: dict[str, Any] = copy(value, 1)
    if len(msgspec.json.encode(copied)) > MAX_METADATA_BYTES:
        raise InvalidInputError(too_large)
    return copied


def _scalar(item: object, what: str) -> object:
    if item is None or isinstance(item, bool):
        return item
    if isinstance(item, str):
        return string(item, f"a string in {what}")
    if isinstance(item, Integral):
        if not -(2**63) <= int(item) < 2**63:
            raise InvalidInputError(f"{what} holds an integer past 64 bits; pass it as a string")
        return int(item)
    if isinstance(item, Real):
        if not math.isfinite(item):
            raise InvalidInputError(f"{what} holds {item}: NaN and infinity are not JSON")
        return float(item)
    raise _wrong_type(f"a value in {what}", "a string, number, bool, None, list or dict", item)
