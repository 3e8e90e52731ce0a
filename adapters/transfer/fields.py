"""Turns a row of named values into the arguments of `remember_many`. What has no place there becomes metadata."""

import json
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ebbtide.adapters.transfer.dates import Dates
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError
from ebbtide.text.unicode import normalized

Names = Mapping[str, tuple[str, ...]]

TEXT_NAMES = ("text", "content", "memory")
# Each field with the names that it goes by, best first.
NAMES: Names = {
    "text": TEXT_NAMES,
    "at": ("at", "createdat", "created", "timestamp", "datetime", "date", "time"),
    "tags": ("tags", "tag", "labels"),
    "author": ("author", "speaker", "role"),
    "uses": ("uses", "usecount"),
    "accesses": ("accesses", "accesscount"),
    "last_used": ("lastused", "lastaccessed"),
} | {
    name: (name,)
    for name in (
        *("scope", "context", "importance", "metadata", "entities", "source", "conversation", "key", "pinned"),
        *("strength", "tier", "status"),
    )
}

_RESTORED = ("uses", "accesses", "last_used", "strength", "tier", "status")
_CHOICES = {"tier": ("short_term", "long_term", "archived"), "status": ("current", "superseded", "forgotten")}
_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "x", "wahr", "vrai", "verdadero"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "0", "falsch", "faux", "falso"), False)
_NOTHING = frozenset(("", "-", "n/a", "#n/a", "na", "null", "none", "nan", "\\n"))
_TYPED = frozenset(("at", "last_used", "importance", "strength", "uses", "accesses", "pinned"))
_CLOCK = re.compile(r"\d\d?:\d\d.*")
_THOUSANDS = re.compile(r"\d{1,3}(?:[,.'\s]\d{3})+")


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """`Created At`, `created_at` and `createdAt` are one name."""
    return re.sub(r"[\W_]+", "", name).casefold()


def names_in(cells: Iterable[str]) -> set[str]:
    return set(map(plain_name, cells))


def has_text(cells: Iterable[str]) -> bool:
    return not names_in(cells).isdisjoint(TEXT_NAMES)


def is_message(cells: Iterable[str]) -> bool:
    return not names_in(cells).isdisjoint(("role", "speaker", "sender", "sessionid"))


def by_plain_name(cells: Mapping[str, Any]) -> dict[str, Any]:
    return {plain_name(name): value for name, value in cells.items()}


def _wrong(what: str, value: object, wanted: str) -> InvalidInputError:
    return InvalidInputError(f"{what} is {reprlib.repr(value)}, which is not {wanted}")


def string(value: object, what: str) -> str:
    """Ids and names are often numbers."""
    if value is None:
        raise InvalidInputError(f"{what} is missing")
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise _wrong(what, value, "text")
    return str(value)


def tidy(value: object, what: str) -> str:
    """A name, spelled one way: scopes, authors and tags are matched whole."""
    return normalized("NFC", string(value, what)).replace("\xa0", " ").strip()


def number(value: object, what: str) -> float:
    with suppress(ValueError, OverflowError):
        if isinstance(value, str):
            digits = normalized("NFKC", value).strip().removeprefix("'").replace(",", ".")
            return float(digits[:-1]) / 100 if digits.endswith("%") else float(digits)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return float(value)
    raise _wrong(what, value, "a number")


def _count(value: object, what: str) -> int:
    grouped = isinstance(value, str) and _THOUSANDS.fullmatch(value.strip())
    found = number(re.sub(r"\D", "", grouped[0]) if grouped else value, what)
    if not found.is_integer():
        raise _wrong(what, value, "a whole number")
    return int(found)


def _flag(value: object, what: str) -> bool:
    if not isinstance(value, str | int) or (found := _FLAGS.get(str(value).strip().casefold())) is None:
        raise _wrong(what, value, "true or false")
    return found


def _decoded(value: object, kind: type) -> object:
    """A cell that holds JSON of this kind, decoded; any other as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(value), kind):
                return found
    return value


def labels(value: object, what: str) -> list[str]:
    value = _decoded(value, list)
    if isinstance(value, str):
        listed = value.startswith("['") and value.endswith("']")  # as pandas writes a list
        value = value[2:-2].split("', '") if listed else re.split(r"[,;|\n]", value)
    given = value if isinstance(value, list) else [value]
    found = (string(label, f"one of the {what}").strip() for label in given if label is not None)
    return list(filter(None, found))


def _metadata(value: object, what: str) -> dict[str, Any]:
    value = _decoded(value, dict)
    return value if isinstance(value, dict) else {what: value}


def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise _wrong(what, value, "text")
    return value


_READERS: dict[str, Callable[[object, str], object]] = {
    "text": _text,
    "tags": labels,
    "entities": labels,
    "importance": number,
    "strength": number,
    "uses": _count,
    "accesses": _count,
    "pinned": _flag,
    "metadata": _metadata,
}


def _is_blank(field: str, value: object) -> bool:
    if not isinstance(value, str):
        return value is None
    return value.strip().casefold() in _NOTHING if field in _TYPED else not value.strip()


def labels_of(cells: Mapping[str, Any], dates: Dates, names: Names = NAMES, *, exact: bool = False) -> dict[str, Any]:
    """The arguments that a row gives, which need not include a text. Names are tidied unless `exact`."""
    rest = {name: value for name, value in cells.items() if value is not None and value != ""}
    spelled = {plain_name(name): name for name in reversed(rest)}
    if "date" in spelled and _CLOCK.fullmatch(str(rest.get(spelled.get("time", ""))).strip()):
        rest[spelled["date"]] = f"{rest[spelled['date']]} {rest.pop(spelled.pop('time'))}"
    found: dict[str, Any] = {}
    for field, aliases in names.items():
        for alias in aliases:
            if (name := spelled.get(alias)) is None:
                continue
            value = rest[name]
            if field in _CHOICES:
                value = re.sub("[ -]", "_", str(value).strip().casefold())
                if value not in _CHOICES[field]:
                    continue  # a column of the user's own, such as a status of "done"
            elif field not in _READERS and field not in _TYPED and isinstance(value, dict | list):
                continue
            del rest[name]
            if not _is_blank(field, value):
                read = dates.read if field in ("at", "last_used") else _READERS.get(field, string if exact else tidy)
                found[field] = read(value, name)
                break
    if "tags" in found and not exact:
        found["tags"] = [tidy(tag, "a tag") for tag in found["tags"]]
    found["metadata"] = rest | found.get("metadata", {})
    found["restore"] = {field: found.pop(field) for field in _RESTORED if field in found}
    return found


def fields_of(cells: Mapping[str, Any], dates: Dates, names: Names = NAMES, *, exact: bool = False) -> dict[str, Any]:
    found = labels_of(cells, dates, names, exact=exact)
    if "text" not in found:
        raise InvalidInputError("the text is empty" if has_text(cells) else "no text, content or memory field")
    return found


def link_strength(value: object) -> float:
    return 1.0 if value is None else limits.number(number(value, "strength"), "strength", 1)
