"""What a rule may read."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ebbtide.events.content import Content
from ebbtide.projections.search.index import Index
from ebbtide.projections.state import CURRENT
from ebbtide.recall.earlier import Pair, pair_of
from ebbtide.recall.likeness import Likeness, likenesses, near_identical
from ebbtide.recall.neighbour_cache import NeighbourCache
from ebbtide.recall.neighbours import sharing_words, word_overlap
from ebbtide.store.store import Store

_BULK = 10_000


class RuleView:
    """The folded state, the memories that need a look, and their texts and neighbours. It cannot write."""

    def __init__(
        self,
        store: Store,
        rows: Iterable[int] = (),
        neighbours: NeighbourCache | None = None,
        in_this_pass: Callable[[int], bool] = lambda row: False,
    ) -> None:
        self.state = store.state
        self.position = store.state.position
        self.rows = [row for row in rows if store.state.memories.status[row] == CURRENT]
        self.in_this_pass = in_this_pass
        self._store = store
        self._nearby = neighbours or NeighbourCache()

    @property
    def index(self) -> Index:
        return self._store.index()

    def in_bulk(self, row: int) -> bool:
        """Whether this memory is one of very many whose neighbours by meaning have been found."""
        return self._nearby.count > _BULK and self.index.documents.windows[row] > 0

    def is_unlike_any(self, row: int) -> bool:
        """Whether the search for many memories' neighbours has shown that nothing is nearly the same as this one."""
        return self._nearby.is_unlike_any(row)

    def content(self, row: int) -> Content:
        """Its text is empty once it is erased."""
        return self._store.content(row) or Content("")

    def contents(self) -> Iterator[tuple[int, Content]]:
        """Each of `rows` with its content, which is much quicker than asking for each."""
        found = zip(self.rows, self._store.contents(self.rows), strict=True)
        return ((row, content or Content("")) for row, content in found)

    def neighbours(self, row: int, least: float) -> list[tuple[int, float]]:
        """Current memories at least that similar, closest first: by meaning, or without vectors by words."""
        found = self._nearby.of(row, least)
        if found is None:
            text = self.content(row).text
            others = self.sharing_words(row, text, least - 0.1)
            overlaps = ((other, word_overlap(text, self.content(other).text)) for other in others)
            found = sorted((pair for pair in overlaps if pair[1] >= least), key=lambda pair: -pair[1])
        status = self.state.memories.status
        return found and [pair for pair in found if status[pair[0]] == CURRENT]

    def near_identical(self, row: int, among: Iterable[int] = (), *, search: bool = True) -> list[int]:
        """Those that are known to be no restatement and no conflict are left out."""
        close = near_identical(self._store, row, among, search=search)
        return close and self._nearby.maybe_alike(self._store, row, close)

    def likenesses(self, content: Content, rows: list[int]) -> list[Likeness]:
        return likenesses(self._store, content, rows) if rows else []

    def sharing_words(self, row: int, text: str, least: float) -> list[int]:
        return sharing_words(self.state, self.index, row, text, least)

    def pair(self, row: int, other: int) -> Pair | None:
        return pair_of(self._store, row, other)

    def similarities(self, rows: list[int]) -> list[list[float]]:
        index = self.index
        if all(index.documents.windows[row] for row in rows):
            vectors = index.windows.floats(index.documents["first_window"].take(rows))
            cosines: list[list[float]] = np.minimum(vectors @ vectors.T, 1).tolist()
            return cosines
        texts = [self.content(row).text for row in rows]
        return [[word_overlap(a, b) for b in texts] for a in texts]
