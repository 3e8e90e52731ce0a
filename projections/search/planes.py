"""The signs of all vectors, stored by dimension, so that a search reads only the dimensions that matter to it.

A plane holds one dimension's sign for every window, 64 windows to a word. A query's few dozen largest components say
most about what is near it, and their planes are a tenth of all the signs. They are summed as a circuit would do it,
with `and`, `or` and `xor` on whole words, so each operation serves 64 windows.

A graph or a partition of the vectors would read less still. But its shape would depend on the order of saving and on
erased memories, so a rebuilt store or a past position would answer differently.
"""

from collections.abc import Iterator, Mapping
from itertools import zip_longest

import numpy as np

from ebbtide.projections.table import Array, Table, column

_CHECKED_AT_ONCE = 8192
_SHIFTS = np.arange(8, dtype=np.uint64)[:, None]


def bitmap(windows: Array, size: int) -> Array:
    """A plane for `size` windows, in which these are set."""
    flags = np.zeros(-(-size // 64) * 64, bool)
    flags[windows] = True
    return np.packbits(flags, bitorder="little").view(np.uint64)


def _carries(planes: Iterator[Array], digits: list[Array]) -> Iterator[Array]:
    """Add up planes. The lowest binary digit of their sum goes to `digits`, and the carries are passed on.

    Each carry is used before the next is made, so the few planes in use stay in the processor's cache.
    """
    total = next(planes).copy()
    for first, second in zip_longest(planes, planes, fillvalue=np.uint64(0)):
        carry = total ^ first
        total ^= second
        carry |= total  # where the three are not all alike
        total ^= first
        carry ^= total  # where two or three are set
        yield carry
    digits.append(total)


class Votes:
    """For every window, how many of some planes have it set."""

    def __init__(self, planes: Iterator[Array], count: int) -> None:
        self._digits: list[Array] = []
        for _ in range(count.bit_length()):
            planes = _carries(planes, self._digits)
        next(planes, None)  # the highest digit carries nothing, so this does all the work

    def leaders(self, eligible: Array, count: int) -> Array:
        """Of the windows in a bitmap, the `count` with the most votes and all that tie with the last, ascending."""
        ahead, tied = np.zeros(len(eligible), np.uint64), eligible
        for digit in reversed(self._digits):
            higher = tied & digit[: len(eligible)]
            if (found := int(np.bitwise_count(higher).sum(dtype=np.uint32))) >= count:
                tied = higher
            else:
                ahead |= higher
                tied, count = tied ^ higher, count - found
        ahead |= tied
        words = (ahead != 0).nonzero()[0]  # in a large store, most are empty
        bits = np.unpackbits(ahead.take(words).view(np.uint8), bitorder="little").view(bool).nonzero()[0]
        return np.asarray(words.take(bits >> 6) << 6 | bits & 63)


class Planes(Table):
    """The planes end to end, each with the same room to grow."""

    words = column("u8")

    def __init__(self, dimensions: int) -> None:
        self._dimensions = max(dimensions, 1)
        super().__init__()

    def adopt(self, arrays: Mapping[str, Array], size: int) -> None:
        super().adopt(arrays, size)
        # A row for each plane. It is replaced in one step, since the search for neighbours reads it without a lock.
        self.grid = self["words"].reshape(self._dimensions, size // self._dimensions)

    def put(self, first: int, positive: Array) -> None:
        """Set the signs of new windows, given as a row of flags for each."""
        count, dimensions = positive.shape
        needed, old = -(-(first + count) // 64), self.grid
        if needed > old.shape[1]:
            grown = np.zeros((dimensions, needed + needed // 8), np.uint64)
            grown[:, : old.shape[1]] = old
            self.adopt({"words": grown.reshape(-1)}, grown.size)
        # This is `packbits` along the first axis, which numpy does ten times slower.
        flags = np.zeros((-(-(first % 8 + count) // 8) * 8, -(-dimensions // 8) * 8), bool)
        flags[first % 8 : first % 8 + count, :dimensions] = positive
        octets = np.bitwise_or.reduce(flags.view(np.uint64).reshape(len(flags) // 8, 8, -1) << _SHIFTS, axis=1)
        self.grid.view(np.uint8)[:, first // 8 : first // 8 + len(octets)] |= octets.view(np.uint8).T[:dimensions]

    def clear(self, windows: Array) -> None:
        dropped = bitmap(windows, int(windows.max()) + 1)
        words = dropped.nonzero()[0]
        self.grid[:, words] &= ~dropped[words]

    def hold(self, vectors: Array) -> bool:
        """Whether these are the signs of those vectors, and of nothing else."""
        afresh = Planes(self._dimensions)
        for first in range(0, len(vectors), _CHECKED_AT_ONCE):
            afresh.put(first, vectors[first : first + _CHECKED_AT_ONCE] > 0)
        used = -(-len(vectors) // 64)
        return np.array_equal(afresh.grid[:, :used], self.grid[:, :used]) and not self.grid[:, used:].any()

    def votes(self, vector: Array, voters: int, size: int) -> Votes:
        """How often each of `size` windows has the vector's sign, in its `voters` largest components and their ties."""
        sizes = np.abs(vector)
        least = max(np.sort(sizes)[-min(voters, len(sizes))], 1e-30)
        chosen, grid = (sizes >= least).nonzero()[0].tolist(), self.grid[:, : -(-size // 64)]
        return Votes((grid[each] if vector.item(each) > 0 else ~grid[each] for each in chosen), len(chosen))
