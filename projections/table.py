"""Growable columns that read quickly one value at a time, and as whole numpy arrays."""

from collections.abc import Mapping
from copy import copy
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_DOUBLED_UP_TO = 1 << 16  # rows


class Column(NamedTuple):
    dtype: str
    shape: tuple[int, ...] = ()


def column(dtype: str) -> memoryview:
    """Declare a column. On an instance it is a memoryview, which indexes to plain ints."""
    return cast(memoryview, Column(dtype))


class Table:
    """Rows start as zeros. Growing replaces the columns, so do not hold one across `add`."""

    _declared: ClassVar[dict[str, Column]]

    def __init_subclass__(cls) -> None:
        cls._declared = {name: spec for name, spec in vars(cls).items() if isinstance(spec, Column)}
        for name in cls._declared:
            delattr(cls, name)  # left on the class, it would keep Python from specialising the look-up

    def __init__(self, **more: Column) -> None:
        specs = self._declared | more
        self.adopt({name: np.zeros((16, *spec.shape), spec.dtype) for name, spec in specs.items()}, 0)

    def adopt(self, arrays: Mapping[str, Array], size: int) -> None:
        self.size = size
        self._arrays = dict(arrays)
        for name, array in arrays.items():
            self._capacity = len(array)
            setattr(self, name, array.data)

    def add(self, count: int = 1) -> int:
        """Append rows, and return the first."""
        first = self.size
        if first + count > self._capacity:
            self.adopt(self._copies(first + count + max(first // 2, min(first, _DOUBLED_UP_TO), 16)), first)
        self.size = first + count
        return first

    def extend(self, position: Array, **columns: Array | int) -> None:
        """Append a row for each position, to a table that has such a column."""
        first = self.add(len(position))
        for name, values in (columns | {"position": position}).items():
            self[name][first:] = values

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name][: self.size]

    def arrays(self) -> dict[str, Array]:
        return {name: self[name] for name in self._arrays}

    def fork(self) -> Self:
        forked = copy(self)
        forked.adopt(self._copies(self.size + 16), self.size)
        return forked

    def _copies(self, capacity: int) -> dict[str, Array]:
        copies = {}
        for name, array in self.arrays().items():
            copies[name] = np.zeros((capacity, *array.shape[1:]), array.dtype)
            copies[name][: self.size] = array
        return copies


def spans(starts: Array, counts: Array) -> Array:
    """The ranges `start … start + count` of each pair, end to end."""
    counts = counts.astype(np.int64)
    ends = np.cumsum(counts)
    return cast(Array, np.arange(ends[-1] if len(ends) else 0) + np.repeat(starts - (ends - counts), counts))
