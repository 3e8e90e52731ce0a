"""Vectors: int8 codes with a scale, and their sign bits for a quick first scan."""

import numpy as np

from ebbtide.projections.table import Array, Column, Table, column

Probe = list[tuple[str, np.uint64, np.uint64]]  # for each column of signs: its name, the signs, and which count

_SCAN_BLOCK = 16_384  # keeps the scan's temporaries in the cache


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
    packed = np.zeros((len(flags), -(-flags.shape[1] // 64) * 8), np.uint8)
    packed[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1)
    return packed.view(np.uint64)


def bits_in(probe: Probe) -> int:
    return sum(int(mask).bit_count() for _, _, mask in probe)


class Windows(Table):
    """One row per embedded window of text. The windows of a memory are adjacent."""

    memory = column("u4")
    scale = column("f4")  # 0 once the window is dropped

    def __init__(self, dimensions: int) -> None:
        self.dimensions = dimensions
        # A column for each 64 signs, since numpy scans long columns far faster than short rows.
        self._signs = [f"signs{word}" for word in range(-(-dimensions // 64))]
        super().__init__(codes=Column("i1", (max(dimensions, 1),)), **dict.fromkeys(self._signs, Column("u8")))

    def append(self, memories: Array, records: Array) -> int:
        first = self.add(len(records))
        self["memory"][first:] = memories
        self["scale"][first:] = records["scale"]
        self["codes"][first:] = records["codes"]
        for name, signs in zip(self._signs, _packed_bits(records["codes"] > 0).T, strict=True):
            self[name][first:] = signs
        return first

    def drop(self, windows: Array) -> None:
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

    def probe(self, vector: Array) -> Probe:
        """A vector's signs over its larger components, since small ones are mostly noise. The most telling first."""
        sizes = np.abs(vector)
        cut = len(sizes) * 2 // 5
        signs, masks = _packed_bits(np.stack((vector > 0, sizes >= np.partition(sizes, cut)[cut])))
        weights = np.add.reduceat(sizes * sizes, np.arange(0, len(sizes), 64))
        return [(self._signs[word], signs[word], masks[word]) for word in np.argsort(-weights, kind="stable").tolist()]

    def distances(self, probe: Probe, windows: Array | None = None) -> Array:
        """How many signs differ from those of a probe, or of a part of one."""
        count = self.size if windows is None else len(windows)
        found: Array = np.zeros(count, np.uint8 if bits_in(probe) < 255 else np.uint16)
        columns = [self[name] if windows is None else self[name].take(windows) for name, _, _ in probe]
        for start in range(0, len(found), _SCAN_BLOCK):
            total = found[start : start + _SCAN_BLOCK]
            scratch = np.empty(len(total), np.uint64)
            for stored, (_, sign, mask) in zip(columns, probe, strict=True):
                np.bitwise_xor(stored[start : start + _SCAN_BLOCK], sign, out=scratch)
                scratch &= mask
                total += np.bitwise_count(scratch)
        return found
