"""A text's words as 256 bits, which prove of most pairs that neither restates nor contradicts the other.

Texts in conflict have the same words but for one value, which is two words at most besides its numbers. So half of an
outline has a bit for each word that the other text would need, and half has a bit for each word that this one offers.
"""

import re
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from ebbtide.events.lazy import lazy_pattern
from ebbtide.text.conflicts import OVERLOOKED
from ebbtide.text.statements import has_markup
from ebbtide.text.values import WIDEST_VALUE
from ebbtide.text.words import stem

OUTLINE_BYTES = 32

_HALF = 4 * OUTLINE_BYTES
_OFFERED = (1 << _HALF) - 1
_OVERLOOKED = frozenset(map(stem, OVERLOOKED))
_ONE_WORD = lazy_pattern(r'["(]?[a-z]+[").,;:!?]{0,4}')
_LETTERS = lazy_pattern("[a-z]+")
_CACHED_CHUNKS, _LONGEST_CHUNK = 50_000, 64


class _Chunks(dict[str, int]):
    def __missing__(self, chunk: str) -> int:
        stems = set(map(stem, _LETTERS.findall(re.sub("n['’]t", " ", chunk) + " " + chunk))) - _OVERLOOKED
        bits = reduce(or_, (1 << xxh3_64_intdigest(each.encode()) % _HALF for each in stems), 0)
        if _ONE_WORD.fullmatch(chunk):
            bits |= bits << _HALF
        if len(self) >= _CACHED_CHUNKS:
            self.clear()
        if len(chunk) <= _LONGEST_CHUNK:
            self[chunk] = bits
        return bits


_chunks = _Chunks()


def outline(text: str) -> bytes:
    """A text with markup needs no word, since only a part of it is compared."""
    bits = reduce(or_, map(_chunks.__getitem__, text.lower().split()), 0)
    return (bits & _OFFERED if has_markup(text) else bits).to_bytes(OUTLINE_BYTES)


def may_be_alike(first: int, second: int) -> bool:
    """False only if the texts of these outlines, read as numbers, have different forms and no conflict."""
    return (first >> _HALF & ~second).bit_count() <= WIDEST_VALUE >= (second >> _HALF & ~first).bit_count()


def all_may_be_alike(outlines: NDArray[Any], firsts: NDArray[Any], seconds: NDArray[Any]) -> NDArray[Any]:
    """`may_be_alike` for many pairs of places among outlines that lie end to end."""
    halves = outlines.view(np.uint64).reshape(-1, 2, _HALF // 64)
    pair = np.stack((halves[firsts], halves[seconds]))
    lacking = np.bitwise_count(pair[:, :, 0] & ~pair[::-1, :, 1]).sum(axis=2)
    return np.asarray(lacking.max(axis=0) <= WIDEST_VALUE)
