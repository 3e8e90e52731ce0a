"""Quick ways to pick the largest of many values."""

import numpy as np

from ebbtide.projections.table import Array

_ROW_BITS = 31


def best(values: Array, rows: Array, count: int) -> Array:
    """The rows that have the `count` largest of these integers, in no order. Among equals, the lowest rows."""
    if len(rows) <= count:
        return rows
    keys = np.left_shift(values, _ROW_BITS, dtype=np.int64)
    keys -= rows
    keys.partition(-count)
    return np.asarray(-keys[-count:] & (1 << _ROW_BITS) - 1)


def largest(values: Array, count: int) -> Array:
    """The places of at least `count` of the largest positive values, or of all, and of not many more."""
    least, groups = 0, 4 * count
    if len(values) >= 2 * groups:  # one quick pass gives each group's largest, and `count` of those give a safe cut
        peaks = values[: len(values) // groups * groups].reshape(-1, groups).max(axis=0)
        peaks.partition(-count)
        least = peaks[-count]
    found: Array = (values >= least if least > 0 else values > 0).nonzero()[0]
    if len(found) > count * 3 // 2:  # positive floats are in the order of their bits
        return best(values.take(found).astype(np.float32).view(np.int32), found, count)
    return found


def distinct(*parts: Array) -> Array:
    rows = np.concatenate(parts, dtype=np.int32, casting="unsafe")
    rows.sort()
    is_first = np.ones(len(rows), bool)
    np.not_equal(rows[1:], rows[:-1], is_first[1:])
    return rows[is_first].astype(np.intp)
