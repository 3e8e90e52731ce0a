"""Turns tags and entities into lists, in whichever form a person or a model sent them."""

from collections.abc import Iterable

import msgspec


def labels_from(value: str | Iterable[str] | None) -> list[str]:
    """A string is a JSON array or a list with commas. The items of a real list are taken as they are."""
    if isinstance(value, str):
        value = _split(value)
    # An item of the wrong type is left for the library, which refuses it by name.
    trimmed = (item.strip() if isinstance(item, str) else item for item in value or ())
    return [item for item in trimmed if item != ""]


def _split(text: str) -> list[str]:
    try:
        return [str(item) for item in msgspec.json.decode(text, type=list[str | int | float])]
    except (msgspec.MsgspecError, UnicodeError):
        return text.split(",")
