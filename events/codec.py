"""An event as stored: SHA-256 of the previous hash and the envelope, then the envelope in MessagePack."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from hashlib import sha256
from operator import add, itemgetter, or_
from typing import TYPE_CHECKING, Final, Literal

import msgspec

from ebbtide.events import debates, tasks, vocabulary
from ebbtide.events.base import Body, Part
from ebbtide.events.errors import DamagedStoreError, StoreError

FORMAT: Final = 1
HASH_BYTES = 32
GENESIS = bytes(HASH_BYTES)
CALLER = "caller"

EVENTS: list[type[Body]] = [
    each
    for module in (vocabulary, tasks, debates)
    for each in vars(module).values()
    if isinstance(each, type) and issubclass(each, Body) and each.__struct_config__.tag
]
if TYPE_CHECKING:
    AnyEvent = Body
else:
    AnyEvent = reduce(or_, EVENTS)  # the decoder picks one by its tag


class Envelope(Part, frozen=True):
    format: Literal[1]
    at: int
    origin: str  # "caller", an actor's name, or "judge:NAME"
    cause: int  # the position that led to this event, or 0
    body: AnyEvent


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Envelope).decode
_hash, _payload, _digest = itemgetter(slice(HASH_BYTES)), itemgetter(slice(HASH_BYTES, None)), type(sha256()).digest


def kind_of(body: Body | type[Body]) -> str:
    return str(body.__struct_config__.tag)


def seals(body: Body) -> list[tuple[int, bytes]]:
    """Each seal in an event with its owner, which is the first field of the array that holds it."""
    if isinstance(body, vocabulary.Embedded):
        return [(part.memory, part.sealed) for part in body.vectors if part.sealed]
    return [(getattr(body, body.__struct_fields__[0]), seal)] if (seal := getattr(body, "sealed", b"")) else []


def pack(envelope: Envelope, previous: bytes) -> bytes:
    payload = _encode(envelope)
    _decode(payload)  # encoding does not validate, and one bad event would stop every replay
    return sha256(previous + payload).digest() + payload


def check(position: int, record: bytes, previous: bytes) -> None:
    if sha256(previous + record[HASH_BYTES:]).digest() != record[:HASH_BYTES]:
        raise DamagedStoreError(f"the event at position {position} does not match its hash", position)


def unpack(position: int, record: bytes) -> Envelope:
    try:
        return _decode(record[HASH_BYTES:])
    except msgspec.ValidationError as error:
        problem = "has a newer format" if "`$[0]`" in str(error) else f"is of an unknown kind ({error})"
        raise StoreError(
            f"the event at position {position} {problem}: this Ebbtide reads format {FORMAT}; upgrade it"
        ) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OverflowError):
        raise DamagedStoreError(f"the event at position {position} cannot be decoded", position) from None


def unpack_all(first: int, records: list[bytes], previous: bytes | None = None) -> Iterator[Envelope]:
    """`unpack` for the records from a position on, and `check` too if the hash before them is given.

    There is no Python call for each record until one is bad. The events before that one are still given.
    """
    payloads, done = list(map(_payload, records)), 0
    hashes = [] if previous is None else [previous, *map(_hash, records)]
    if list(map(_digest, map(sha256, map(add, hashes, payloads)))) == hashes[1:]:
        rest = iter(payloads)
        with suppress(Exception):
            yield from map(_decode, rest)
            return
        done = len(records) - len(list(rest)) - 1
    for place in range(done, len(records)):
        if hashes:
            check(first + place, records[place], hashes[place])
        yield unpack(first + place, records[place])
