"""The types of tools' arguments, lenient in the ways that models get them wrong."""

from datetime import datetime, time
from typing import Annotated, Any, TypedDict

import msgspec
from pydantic import BeforeValidator

from ebbtide import InvalidInputError
from ebbtide.interfaces.labels import labels_from
from ebbtide.interfaces.times import EXAMPLES, time_from


class _Filters(TypedDict, total=False):
    min_importance: float
    metadata: dict[str, Any]
    author: str
    conversation: str
    entities: list[str]
    source: str


def filters_of(
    metadata: object, author: object, conversation: object, entities: object, source: object
) -> dict[str, Any]:
    """Those of a tool's filters that were given. A model may send an empty value for one that it does not want."""
    given = {
        "metadata": metadata,
        "author": author,
        "conversation": conversation,
        "entities": entities,
        "source": source,
    }
    return {name: value for name, value in given.items() if value}


def filters_from(text: str) -> dict[str, Any]:
    """The filters of a list, from the JSON in the URI that continues it."""
    try:
        return dict(msgspec.json.decode(text, type=_Filters))
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InvalidInputError(f"these are not the filters of a list ({error}); pass `next` unchanged") from None


def _tags(value: object) -> object:
    return labels_from(value) if isinstance(value, str | list) else value


def short_id(id: str) -> str:
    """An id without its leading zeros, as the compact tools show it. It keeps its check against typos."""
    return f"m{int(id[1:], 16):05x}"


def _number(value: object) -> object:
    """A number in a string is read as that number, but true is not read as 1."""
    if isinstance(value, bool):
        raise ValueError("give a number, not true or false")
    return value


def expiry(text: str) -> datetime:
    """A bare date includes its whole day."""
    if not (moment := time_from(text, time.max)):
        raise InvalidInputError(f"expires must be a date or time such as {EXAMPLES}, not {text!r:.100}")
    return moment


Tags = Annotated[list[str] | None, BeforeValidator(_tags)]
Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Count = Annotated[int, BeforeValidator(_number)]
Fraction = Annotated[float, BeforeValidator(_number)]
