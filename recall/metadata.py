"""The language of metadata filters, such as `{"client": "north", "order.total": {"$gte": 100}}`.

A filter is parsed into a condition. That can check one dict, or find the memories that pass from the search index.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np

from ebbtide.events import limits
from ebbtide.events.content import Content
from ebbtide.events.errors import InvalidInputError
from ebbtide.events.units import to_datetime
from ebbtide.projections.search.index import Labels
from ebbtide.projections.search.keys import Field
from ebbtide.projections.search.metadata import amounts_key, fields_of, magnitude, path_key, value_key
from ebbtide.projections.table import Array
from ebbtide.text.unicode import normalized

ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
OPERATORS = ("$eq", "$ne", "$in", "$nin", *ORDERINGS, "$exists", "$contains", "$icontains")
CONNECTIVES = ("$and", "$or", "$not")
_EXACT_FLOATS = 2**53  # from here on, several integers share a float


class Lookup(NamedTuple):
    """What a condition may ask of a store."""

    holding: Callable[[list[int]], Array]  # a mask of the memories that have any of these keys
    labels: Labels
    contents: Callable[[list[int]], list[Content | None]]


class Condition(ABC):
    @abstractmethod
    def passes(self, metadata: Mapping[str, Any]) -> bool: ...

    @abstractmethod
    def among(self, mask: Array, lookup: Lookup) -> Array:
        """The masked memories that pass."""

    @property
    def reads(self) -> bool:
        """Whether the index cannot answer it alone, so that memories have to be read."""
        return False


@dataclass
class _Join(Condition):
    """All of its parts or any of them, or the opposite of that."""

    parts: list[Condition]
    any: bool = False
    negated: bool = False

    def passes(self, metadata: Mapping[str, Any]) -> bool:
        return (any if self.any else all)(part.passes(metadata) for part in self.parts) != self.negated

    def among(self, mask: Array, lookup: Lookup) -> Array:
        undecided = mask
        for part in sorted(self.parts, key=lambda part: part.reads):
            found = part.among(undecided, lookup)
            undecided = undecided ^ found if self.any else found
        return undecided if self.any == self.negated else np.asarray(mask ^ undecided)

    @property
    def reads(self) -> bool:
        return any(part.reads for part in self.parts)


@dataclass
class _Test(Condition):
    """Some value at the path passes a test."""

    path: int  # its key
    test: Callable[[Any], bool]

    def passes(self, metadata: Mapping[str, Any]) -> bool:
        return any(self.test(value) for path, value in fields_of(metadata) if path == self.path)

    def among(self, mask: Array, lookup: Lookup) -> Array:
        rows, found = np.flatnonzero(mask & lookup.holding([self.path])), np.zeros_like(mask)
        found[rows] = [bool(each and self.passes(each.metadata)) for each in lookup.contents(rows.tolist())]
        return found

    @property
    def reads(self) -> bool:
        return type(self) is _Test


@dataclass
class _Keyed(_Test):
    keys: list[int]

    def among(self, mask: Array, lookup: Lookup) -> Array:
        return np.asarray(mask & lookup.holding(self.keys))


@dataclass
class _Range(_Test):
    ordering: str
    field: Field
    bound: float

    def among(self, mask: Array, lookup: Lookup) -> Array:
        lowest, highest = lookup.labels.extremes(amounts_key(self.path, self.field), len(mask))
        values, bound = highest if self.ordering.startswith("$g") else lowest, float(self.bound)
        found: Array = mask & ORDERINGS[self.ordering](values, bound)
        if abs(bound) < _EXACT_FLOATS:
            return found
        return np.asarray(found & (values != bound) | super().among(mask & (values == bound), lookup))


def parsed(filter: object) -> Condition:
    """Check a filter, and give its condition."""
    if not isinstance(filter, Mapping):
        raise InvalidInputError(f"a metadata filter must be a dict, not {type(filter).__name__}")
    try:
        plain = _as_json(filter)
    except RecursionError:
        raise InvalidInputError("the metadata filter contains itself, or is nested too deeply") from None
    return _fields(limits.metadata(plain, "the metadata filter"), Field.PATH)


def _as_json(value: object) -> object:
    if isinstance(value, Mapping):
        return {name: _as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_as_json(item) for item in value]
    if isinstance(value, datetime):
        value = to_datetime(limits.moment(value, "a time in the metadata filter"))
    return value.isoformat() if isinstance(value, date) else value


def _composed(value: Any) -> Any:
    return normalized("NFC", value) if isinstance(value, str) else value


def _fields(filter: Mapping[str, Any], parent: int) -> Condition:
    parts: list[Condition] = []
    for name, wanted in filter.items():
        if name in CONNECTIVES:
            filters = [wanted] if name == "$not" and isinstance(wanted, dict) else wanted
            if not isinstance(filters, list) or not all(isinstance(each, dict) for each in filters):
                raise InvalidInputError(f"{name} takes a list of filters, not {limits.shown(wanted)}")
            parts.append(_Join([_fields(each, parent) for each in filters], name != "$and", name == "$not"))
        elif name.startswith("$"):
            known = f"filters are joined by {', '.join(CONNECTIVES)}, and the other operators go under a field's name"
            raise InvalidInputError(f"the metadata filter has {limits.shown(name)} where a field should be: {known}")
        else:
            parts.append(_field(path_key(name, parent), wanted))
    return _Join(parts)


def _field(path: int, wanted: Any) -> Condition:
    if not isinstance(wanted, dict):
        return _one_of(path, wanted if isinstance(wanted, list) else [wanted])
    if not any(name.startswith("$") or f"${name}" in OPERATORS for name in wanted):
        return _fields(wanted, path) if wanted else _exists(path)
    return _Join([_operation(path, name, operand) for name, operand in wanted.items()])


def _operation(path: int, given: str, operand: Any) -> Condition:
    name = f"${given.removeprefix('$')}"
    match name, operand:
        case "$eq" | "$ne", _:
            return _Join([_one_of(path, [operand])], negated=name == "$ne")
        case "$in" | "$nin", list():
            return _Join([_one_of(path, operand)], negated=name == "$nin")
        case "$exists", bool():
            return _Join([_exists(path)], negated=not operand)
        case "$contains" | "$icontains", str():
            form = _composed if name == "$contains" else lambda text: _composed(text.casefold())
            return _Test(path, lambda value: isinstance(value, str) and form(operand) in form(value))
        case _, str() | int() | float() if name in ORDERINGS and not isinstance(operand, bool):
            return _range(path, name, operand)
    if name not in OPERATORS:
        raise InvalidInputError(f"a filter's operators are {', '.join(OPERATORS)}; there is no {limits.shown(given)}")
    takes = {"$in": "a list", "$nin": "a list", "$exists": "true or false"}.get(name, "a string")
    takes = "a number, a time or a string" if name in ORDERINGS else takes
    raise InvalidInputError(f"{given} in a metadata filter takes {takes}, not {limits.shown(operand)}")


def _exists(path: int) -> Condition:
    return _Keyed(path, lambda value: True, [path])


def _comparable(value: Any) -> object:
    if isinstance(value, dict):
        return {_composed(name): _comparable(item) for name, item in value.items()}
    return list(map(_comparable, value)) if isinstance(value, list) else value_key(0, value)


def _one_of(path: int, values: list[Any]) -> Condition:
    """None also stands for a field that is missing."""
    wanted = _comparable(values)
    assert isinstance(wanted, list)

    def test(value: Any) -> bool:
        return _comparable(value) in wanted

    are_scalars = not any(isinstance(value, dict | list) for value in values)
    found = _Keyed(path, test, [value_key(path, value) for value in values]) if are_scalars else _Test(path, test)
    return _Join([found, _Join([_exists(path)], negated=True)], any=True) if None in values else found


def _range(path: int, name: str, operand: str | float) -> Condition:
    compare, bound = ORDERINGS[name], magnitude(operand)
    if bound is None:
        return _Test(path, lambda value: isinstance(value, str) and compare(_composed(value), _composed(operand)))

    def test(value: Any) -> bool:
        found = magnitude(value)
        return found is not None and found[0] == bound[0] and bool(compare(found[1], bound[1]))

    return _Range(path, test, name, *bound)
