"""Each memory's nearest neighbours by meaning, found for many memories at once."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from ebbtide.projections.state import CURRENT
from ebbtide.projections.table import Array
from ebbtide.recall.neighbours import NEIGHBOURS, nearest
from ebbtide.store.store import Store


class NeighbourCache:
    """The deciders of one round of `consolidate` share it, so that the search is done once."""

    def __init__(self) -> None:
        self._found: list[tuple[Array, Array, Array]] = []  # rows ascending, their neighbours, the cosines

    def prepare(self, store: Store, rows: Array, pause: Callable[[], None]) -> None:
        with store:
            m, index = store.state.memories, store.index()
            table, firsts = index.windows, index.documents["first_window"].copy()
            usable = (m["status"] == CURRENT) & (index.documents["windows"][: m.size] > 0)
            scopes, policy = m["scope"].copy(), store.state.meta.policy
            least = min(policy.cluster.similarity, policy.relate.similarity, policy.merge.ask_similarity)
            if len(rows) * 4 > m.size:
                index.postings.compacted()  # one segment answers the many look-ups to come more quickly
        for done, _, _ in self._found:
            rows = rows[~np.isin(rows, done)]
        rows = np.sort(rows[usable[rows]])
        if not len(rows):
            return
        neighbours = np.zeros((len(rows), NEIGHBOURS + 1), np.int32)
        cosines = np.zeros(neighbours.shape, np.float32)
        pool = np.flatnonzero(usable & np.isin(scopes, scopes[rows]))
        # The lock is free from here on: windows are only ever appended or zeroed.
        for places, members in zip(_by_scope(scopes[rows]), _by_scope(scopes[pool]), strict=True):
            peers = pool[members]
            closest, cosines[places] = nearest(table, firsts[peers], peers.searchsorted(rows[places]), least, pause)
            neighbours[places] = peers[closest]
        self._found.append((rows, neighbours, cosines))

    def __len__(self) -> int:
        return sum(len(rows) for rows, _, _ in self._found)

    def of(self, row: int, least: float) -> list[tuple[int, float]] | None:
        """None if the memory had no vector."""
        for rows, neighbours, cosines in self._found:
            place = bisect_left(rows.data, row)
            if place < len(rows) and rows.data[place] == row:
                pairs = zip(neighbours[place].tolist(), cosines[place].tolist(), strict=True)
                return [(other, min(cosine, 1.0)) for other, cosine in pairs if cosine >= least and other != row]
        return None


def _by_scope(scopes: Array) -> list[Array]:
    order = np.argsort(scopes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(scopes[order])) + 1)
