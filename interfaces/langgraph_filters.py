"""A search's filter. It is in the language of metadata filters, and compares as LangGraph's own stores do.

Those take True for 1 and "3" for a number, and a list equals only a list. So the index finds the items that may
pass, and each of them is then checked.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ebbtide import InvalidInputError
from ebbtide.recall.metadata import CONNECTIVES, ORDERINGS, parsed

Filter = Mapping[str, Any]

_OPPOSITES = {"$gt": "$lte", "$gte": "$lt", "$lt": "$gte", "$lte": "$gt"}


def narrowing(filter: Filter | None) -> Filter | None:
    """A metadata filter that lets through every item that passes this one, and few others."""
    if not filter:
        return None
    # A value that is not in the metadata is not in the index either.
    narrow = {"$or": [{"$and": _conditions(filter, "value")}, {"value": {"$exists": False}}]}
    try:
        parsed(narrow)
    except InvalidInputError:  # an operand that metadata cannot hold, such as a huge integer
        return None
    return narrow


def _conditions(filter: Filter, path: str) -> list[Filter]:
    found: list[Filter] = []
    for name, wanted in filter.items():
        inner = f"{path}.{name}"
        if _joins(name, wanted):
            parts = [{"$and": _conditions(each, path)} for each in wanted]
            found += [] if name == "$not" else [{name: parts}]
        elif not isinstance(wanted, dict):
            found += _condition(inner, "$eq", wanted)
        elif _has_operators(wanted):
            found += [each for operator, operand in wanted.items() for each in _condition(inner, operator, operand)]
        else:
            found += _conditions(wanted, inner)
    return found


def _condition(path: str, name: str, operand: Any) -> list[Filter]:
    if name == "$eq" and isinstance(operand, str | int | float):
        return [{path: [int(operand), bool(operand)] if operand in (0, 1) else operand}]
    if name in ORDERINGS and type(operand) in (int, float) and abs(operand) < 2**53:
        return [{path: {"$exists": True}, "$not": {path: {_OPPOSITES[name]: operand}}}]
    if name in ("$eq", "$ne", *ORDERINGS):
        return []
    parsed({"field": {"$exists": True} | {name: operand}})  # it refuses an unknown operator, even if there is no item
    return [{path: {name: operand}}] if name == "$in" and None not in operand else []


def _joins(name: str, wanted: Any) -> bool:
    return name in CONNECTIVES and isinstance(wanted, list) and all(isinstance(each, dict) for each in wanted)


def _has_operators(wanted: Filter) -> bool:
    return any(str(name).startswith("$") for name in wanted)


def passes(value: Mapping[str, Any], filter: Filter | None) -> bool:
    for name, wanted in (filter or {}).items():
        if _joins(name, wanted):
            holds = (all if name == "$and" else any)(passes(value, each) for each in wanted) != (name == "$not")
        else:
            holds = _matches(_field(value, name), wanted)
        if not holds:
            return False
    return True


def _field(value: Mapping[str, Any], name: str) -> Any:
    """The field of that very name, or else the one that a path such as "user.role" leads to."""
    if name in value:
        return value[name]
    found: Any = value
    for step in str(name).split("."):
        found = found.get(step) if isinstance(found, Mapping) else None
    return found


def _matches(found: Any, wanted: Any) -> bool:
    if isinstance(wanted, list | tuple):
        return isinstance(found, list) and len(found) == len(wanted) and all(map(_matches, found, wanted))
    if not isinstance(wanted, dict):
        return bool(found == wanted)
    if _has_operators(wanted):
        return all(_compares(found, name, operand) for name, operand in wanted.items())
    return isinstance(found, dict) and passes(found, wanted)


def _compares(found: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(found == operand) == (name == "$eq")
    if name not in ORDERINGS:
        return parsed({"field": {name: operand}}).passes({} if found is None else {"field": found})
    with suppress(TypeError, ValueError, OverflowError):
        return bool(ORDERINGS[name](float(found), float(operand)))
    # One item without the field must not fail the search. Strings, such as ISO dates, compare as text.
    return isinstance(found, str) and isinstance(operand, str) and bool(ORDERINGS[name](found, operand))
