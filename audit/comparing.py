"""Checks that the state in a snapshot, or in memory, equals the state that a replay of the log gives."""

from collections.abc import Iterator

import numpy as np

from ebbtide.projections.search.index import Index
from ebbtide.projections.state import State
from ebbtide.projections.table import Array
from ebbtide.store.snapshot import Projections

_DESCRIBING = ("revised", "vector", "length", "traits", "bag", "sketch_low", "sketch_high", "author", "windows")
_THREADING = ("conversation", "before", "after")


def _in_order(*columns: Array) -> list[Array]:
    order = np.lexsort(columns)
    return [column[order] for column in columns]


def _contents(index: Index, state: State) -> Iterator[tuple[str, list[Array]]]:
    """What an index holds, without its layout, which depends on the order in which it was built."""
    labels, rows = index.labels, np.flatnonzero(state.memories["revised"])
    yield "descriptions of texts", [index.documents[name][rows] for name in _DESCRIBING]
    yield "conversations", [index.documents[name][rows] for name in _THREADING]
    held = labels["field"] > 0
    yield "labels", _in_order(*(column[held] for column in labels.arrays().values()))
    windows = index.windows_of(rows)
    yield "vectors", [column[windows] for column in index.windows.arrays().values()]
    yield "leftover vectors", [np.array(np.count_nonzero(index.windows["scale"]))]
    yield "signs", [np.array(index.windows.planes.hold(index.windows["codes"]))]
    words = []
    for keys, starts, holders, counts in index.postings.compacted():
        # Nearly all are in this order already, which a stable sort is quick to find.
        order = np.argsort(np.repeat(np.arange(len(keys)) << 32, np.diff(starts)) | holders, kind="stable")
        words += [keys, starts, holders[order], counts[order]]
    yield "words", words


def difference(kept: Projections, replayed: Projections) -> str | None:
    """The name of the first part that differs. Both stand at one position, with their indexes caught up."""
    state = replayed.state
    if (kept.state.meta, kept.state.queue) != (state.meta, state.queue):
        return "state"
    for name, table in state.tables().items():
        if not all(map(np.array_equal, table.arrays().values(), kept.state.tables()[name].arrays().values())):
            return "state"
    if kept.search.documents.size < replayed.search.documents.size:
        return "search index"
    for (name, ours), (_, theirs) in zip(_contents(kept.search, state), _contents(replayed.search, state), strict=True):
        if len(ours) != len(theirs) or not all(map(np.array_equal, ours, theirs)):
            return f"search index ({name})"
    # Fingerprints of earlier versions linger harmlessly, so only a missing one is a fault.
    return None if kept.identities.holds(*replayed.identities.arrays(state)) else "fingerprints"
