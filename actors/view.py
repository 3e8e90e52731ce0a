"""What a decider sees."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from ebbtide.commands.deciding import Proposed
from ebbtide.events.base import Basis
from ebbtide.events.content import Content
from ebbtide.events.policy import Policy
from ebbtide.events.units import ONE, fixed
from ebbtide.events.vocabulary import Decision
from ebbtide.projections.state import CURRENT, Change, State
from ebbtide.projections.table import Array
from ebbtide.recall.neighbours import NEIGHBOURS, nearest, sharing_words, word_overlap
from ebbtide.store.store import Store

_BULK = 10_000


class NeighbourCache:
    """Nearest neighbours by meaning, found in bulk once and shared by the deciders of one round."""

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


class Slice:
    """A few memories that need a look, and read access to everything else."""

    def __init__(self, store: Store, rows: list[int], nearby: NeighbourCache, to_come: Callable[[int], bool]) -> None:
        self.store = store
        self.state = store.state
        self.position = store.state.position
        self.rows = [row for row in rows if store.state.memories.status[row] == CURRENT]
        self.in_this_pass = to_come
        self._nearby = nearby

    def in_bulk(self, row: int) -> bool:
        """Whether this memory is one of very many whose neighbours by meaning have been found."""
        return len(self._nearby) > _BULK and self.store.index().documents.windows[row] > 0

    def content(self, row: int) -> Content:
        return self.store.content(row) or Content("")

    def neighbours(self, row: int, least: float) -> list[tuple[int, float]]:
        """Current memories at least that similar, closest first: by meaning, or without vectors by words."""
        found = self._nearby.of(row, least)
        if found is None:
            text = self.content(row).text
            others = sharing_words(self.state, self.store.index(), row, text, least - 0.1)
            overlaps = ((other, word_overlap(text, self.content(other).text)) for other in others)
            found = sorted((pair for pair in overlaps if pair[1] >= least), key=lambda pair: -pair[1])
        return [pair for pair in found if self.state.memories.status[pair[0]] == CURRENT]

    def similarities(self, rows: list[int]) -> list[list[float]]:
        index = self.store.index()
        if all(index.documents.windows[row] for row in rows):
            vectors = index.windows.floats(index.documents["first_window"].take(rows))
            cosines: list[list[float]] = np.minimum(vectors @ vectors.T, 1).tolist()
            return cosines
        texts = [self.content(row).text for row in rows]
        return [[word_overlap(a, b) for b in texts] for a in texts]


class Rule(Protocol):
    """One of the five deciders is a module with these members."""

    @property
    def NAME(self) -> str: ...

    @property
    def CONSUMES(self) -> tuple[Change, ...]: ...

    def decide(self, view: Slice, policy: Policy, now: int) -> Iterable[Decision | Proposed]: ...


class Checkable(Rule, Protocol):
    @property
    def VERSION(self) -> int: ...

    def holds(self, decision: Decision, basis: Basis, state: State) -> bool:
        """Whether a recorded decision follows from its inputs and the state before it, in integers."""


def confidence(value: float, threshold: float) -> int:
    """0.7 at the threshold, rising to 1 as the value does."""
    return min(fixed(0.7 + 0.3 * (value - threshold) / max(1 - threshold, 1e-6)), ONE)
