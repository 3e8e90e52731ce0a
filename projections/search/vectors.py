"""Vectors: int8 codes with a scale, and their sign bits for a quick first scan."""

from typing import Self

import numpy as np

from ebbtide.projections.search.planes import Planes, Votes
from ebbtide.projections.table import Array, Column, Table, column

_VOTERS = 31  # the most that five binary digits can count


def _layout(dimensions: int) -> np.dtype[np.void]:
    return np.dtype([("scale", "<f4"), ("codes", "i1", (dimensions,))])


def quantised(vectors: Array) -> Array:
    """One stored record per vector, such that codes times scale has length 1."""
    peaks = np.abs(vectors).max(axis=1, keepdims=True)
    codes = np.rint(vectors / np.maximum(peaks, 1e-30) * 127)
    records = np.empty(len(vectors), _layout(vectors.shape[1]))
    records["codes"] = codes
    records["scale"] = 1 / np.maximum(np.linalg.norm(codes, axis=1), 1)
    return records


def unpacked(stored: bytes, dimensions: int) -> Array:
    return np.frombuffer(stored, _layout(dimensions))


def _packed_bits(flags: Array) -> Array:
    packed = np.packbits(flags, axis=1)
    return (np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))) if packed.shape[1] % 8 else packed).view(np.uint64)


class Windows(Table):
    """One row per embedded window of text. The windows of a memory are adjacent."""

    memory = column("u4")
    scale = column("f4")  # 0 once the window is dropped

    def __init__(self, dimensions: int) -> None:
        self.dimensions = dimensions
        self.planes = Planes(dimensions)  # the signs again: these are quick to scan, and those below to pick from
        super().__init__(codes=Column("i1", (max(dimensions, 1),)), signs=Column("u8", (-(-dimensions // 64) or 1,)))

    def fork(self) -> Self:
        forked = super().fork()
        forked.planes = self.planes.fork()
        return forked

    def append(self, memories: Array, records: Array) -> int:
        first, positive = self.add(len(records)), records["codes"] > 0
        self["memory"][first:] = memories
        self["scale"][first:] = records["scale"]
        self["codes"][first:] = records["codes"]
        self["signs"][first:] = _packed_bits(positive)
        self.planes.put(first, positive)
        return first

    def drop(self, windows: Array) -> None:
        if len(windows):
            self.planes.clear(windows)
            for array in self.arrays().values():
                array[windows] = 0

    def floats(self, windows: Array) -> Array:
        vectors: Array = self["codes"].take(windows, axis=0).astype(np.float32)
        vectors *= self["scale"].take(windows)[:, None]
        return vectors

    def dots(self, windows: Array, others: Array) -> Array:
        """The products of these windows with each row of `others`, one row per window."""
        products = np.empty((len(windows), len(others)), np.float32)
        codes, columns = self["codes"], np.ascontiguousarray(others.T, np.float32)
        for start in range(0, len(windows), 256):
            block = codes.take(windows[start : start + 256], axis=0).astype(np.float32)
            np.matmul(block, columns, out=products[start : start + 256])
        products *= self["scale"].take(windows)[:, None]
        return products

    def votes(self, vector: Array) -> Votes:
        """A rough measure of how close every window is."""
        return self.planes.votes(vector, _VOTERS, self.size)

    def distances(self, vector: Array, windows: Array) -> Array:
        """A finer one: how many signs differ, over the vector's larger components, as small ones are mostly noise."""
        sizes = np.abs(vector)
        cut = len(sizes) * 2 // 5
        signs, counted = _packed_bits(np.array((vector > 0, sizes >= np.partition(sizes, cut)[cut])))[:, :, None]
        # A row for each 64 signs, since numpy goes along long rows far faster than short ones.
        differing = np.bitwise_xor(self["signs"].take(windows, axis=0).T, signs, order="C")
        differing &= counted
        return np.asarray(np.bitwise_count(differing).sum(axis=0, dtype=np.uint16))
