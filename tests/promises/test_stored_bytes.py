"""The stored form of each kind of event, of each sealed content and of each code never changes.

`stored-bytes.json` holds an example of each, with another value in every field. Entries are only ever added:
`python tests/promises/test_stored_bytes.py` adds those that are missing.
"""

import json
from enum import Enum
from itertools import count
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect, msgpack

from ebbtide.events import base, codec, debates, tasks
from ebbtide.events.content import Content
from ebbtide.events.policy import Policy

FILE = Path(__file__).with_name("stored-bytes.json")
PINNED = json.loads(FILE.read_text()) if FILE.exists() else {"structs": {}, "codes": {}}
STRUCTS = {codec.kind_of(event): event for event in codec.EVENTS}
STRUCTS |= {
    each.__name__: each for each in (codec.Envelope, Content, tasks.TaskContent, *debates.Sealed.__subclasses__())
}
CODES = {
    each.__name__: {member.name: member.value for member in each}
    for each in (*vars(base).values(), tasks.TaskStatus)
    if isinstance(each, type) and issubclass(each, Enum) and len(each)
}


def example(shape, numbers):
    match shape:
        case inspect.StructType(cls=cls):
            return Policy() if cls is Policy else cls(*(example(field.type, numbers) for field in shape.fields))
        case inspect.UnionType(types=(first, *_)):
            return example(first, numbers)
        case inspect.VarTupleType(item_type=item):
            return (example(item, numbers),)
        case inspect.DictType():
            return {f"key {next(numbers)}": next(numbers)}
        case inspect.EnumType(cls=cls):
            return list(cls)[-1]
        case inspect.LiteralType(values=(first, *_)):
            return first
    number = next(numbers)
    plain = {inspect.BoolType: number % 2 == 0, inspect.StrType: f"text {number}", inspect.BytesType: b"%d" % number}
    return plain.get(type(shape), number)


def named(value):
    """The value as JSON, with the name of each field."""
    if isinstance(value, msgspec.Struct):
        return {name: named(field) for name, field in msgspec.structs.asdict(value).items()}
    return list(map(named, value)) if isinstance(value, tuple) else msgspec.to_builtins(value)


def test_everything_that_is_stored_is_pinned():
    assert set(STRUCTS) == set(PINNED["structs"])
    assert PINNED["codes"] == CODES


@pytest.mark.parametrize("name", PINNED["structs"])
def test_the_pinned_bytes_are_read_and_written_as_they_were(name):
    stored, fields = bytes.fromhex(PINNED["structs"][name]["bytes"]), PINNED["structs"][name]["fields"]
    value = msgpack.decode(stored, type=STRUCTS[name])
    assert named(value) == fields
    assert msgpack.encode(value) == stored


if __name__ == "__main__":
    for name, struct in STRUCTS.items():
        value = example(inspect.type_info(struct), count(1))
        PINNED["structs"].setdefault(name, {"bytes": msgpack.encode(value).hex(), "fields": named(value)})
    PINNED["codes"] = {name: members | PINNED["codes"].get(name, {}) for name, members in CODES.items()}
    parts = (",\n".join(f'  "{name}": {json.dumps(value)}' for name, value in part.items()) for part in PINNED.values())
    FILE.write_text('{{\n "structs": {{\n{}\n }},\n "codes": {{\n{}\n }}\n}}\n'.format(*parts))
