"""The index's keys for labels, such as a tag or an author. Like a stop word's, each has its lowest bit set."""

from enum import IntEnum

from xxhash import xxh3_64_intdigest


class Field(IntEnum):
    TAG = 1
    CONTEXT = 2
    ENTITY = 3
    AUTHOR = 4
    CONVERSATION = 5


def as_label(word: int) -> int:
    """The key of the same word when it is found in a tag or a context."""
    return word ^ 0x5851F42D4C957F2D | 1


def key(field: Field, value: str) -> int:
    return xxh3_64_intdigest(value.encode(), field) | 1


def scope_salt(scope: int) -> int:
    """Xor this into keys, so that each scope has postings and statistics of its own."""
    return scope * 0x9E3779B97F4A7C15 << 1 & 0xFFFFFFFFFFFFFFFF
