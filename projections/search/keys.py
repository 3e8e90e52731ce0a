"""The index's keys for labels, such as a tag or an author. Like a stop word's, each has its lowest bit set."""

from enum import IntEnum
from typing import TypeVar

from xxhash import xxh3_64_intdigest

from ebbtide.projections.table import Array
from ebbtide.text.unicode import normalized

_Keys = TypeVar("_Keys", int, Array)


class Field(IntEnum):
    TAG = 1
    CONTEXT = 2
    ENTITY = 3
    AUTHOR = 4
    CONVERSATION = 5
    SOURCE = 6
    PATH = 7  # this and the rest are of metadata
    NUMBER = 8
    TIME = 9


def as_label(word: _Keys) -> _Keys:
    """The key of the same word when it is found in a tag or a context."""
    return word ^ 0x5851F42D4C957F2D | 1


def key(field: int, value: str) -> int:
    """It is the same for every Unicode form of the value. In metadata, the field is the key of the path so far."""
    return xxh3_64_intdigest((value if value.isascii() else normalized("NFC", value)).encode(), field) | 1


def scope_salt(scope: int) -> int:
    """Xor this into keys, so that each scope has postings and statistics of its own."""
    return scope * 0x9E3779B97F4A7C15 << 1 & 0xFFFFFFFFFFFFFFFF
