"""The current memories of the scopes that a recall names, and the statistics that ranking takes from them."""

import numpy as np

from ebbtide.events.base import Status
from ebbtide.events.lazy import lazy
from ebbtide.events.units import to_datetime
from ebbtide.projections.search.index import Index
from ebbtide.projections.state import CURRENT, State
from ebbtide.projections.table import Array
from ebbtide.recall.filters import in_scopes, with_status

_SAMPLE = 1024
_PRIOR = 10  # the statistics of a scope this small count for half
_YEARS = 30
_CACHED = 16


class Population:
    """It holds until the index changes or a memory is retired, and each part is computed on first use."""

    def __init__(self, state: State, index: Index, scopes: tuple[int, ...], mask: Array | None = None) -> None:
        """`mask` names the rows, where they are not the scopes' current memories."""
        self.state = state
        self.index = index
        self.scopes = scopes
        self.mask = in_scopes(state, scopes) & with_status(state, Status.CURRENT) if mask is None else mask
        self.rows = np.flatnonzero(self.mask)
        self._marks = state.changes.size
        self.trust = len(self.rows) / (len(self.rows) + _PRIOR)

    def still_holds(self) -> bool:
        """Whether nothing has been added or retired since it was taken. Anything revived changes the index."""
        changes, since, self._marks = self.state.changes, self._marks, self.state.changes.size
        retired = since < changes.size and (changes["status"][since:] != CURRENT).any()
        return len(self.mask) == self.state.memories.size and not retired

    @lazy
    def mean_length(self) -> float:
        return max(float(self.index.documents["length"].take(self.rows).mean()), 1.0)

    @lazy
    def has_authors(self) -> bool:
        return bool(self.index.documents["author"].take(self.rows).any())

    @lazy
    def languages(self) -> tuple[int, ...]:
        """Those other than English."""
        languages = self.index.documents["language"][: len(self.mask)]
        return tuple(np.unique(languages[self.mask & (languages > 0)]).tolist())

    @lazy
    def is_foreign(self) -> bool:
        """Whether most of them, and more than a few, are not in English."""
        foreign = np.count_nonzero(self.index.documents["language"].take(self.rows)) if self.languages else 0
        return bool(2 * foreign > max(len(self.rows), _PRIOR))

    def postings(self, keys: list[int]) -> list[tuple[Array, Array]]:
        """For each key, the memories that hold it, and how often each does."""
        size, index, found = len(self.mask), self.index, []
        for parts in zip(*(index.find(scope, keys) for scope in self.scopes), strict=True):
            rows, counts = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
            if len(rows):
                rows = rows.astype(np.intp)
            if len(rows) and len(self.rows) < index.documents.size:
                current = self.mask.take(rows, mode="clip")
                if size < index.documents.size:
                    current &= rows < size
                if not current.all():
                    rows, counts = rows[current], counts[current]
            found.append((rows, counts))
        return found

    @lazy
    def windows(self) -> Array:
        return self.index.windows_of(self.rows).astype(np.intp)

    @lazy
    def unembedded(self) -> Array:
        return np.asarray(self.rows[self.index.documents["windows"].take(self.rows) == 0])

    @lazy
    def sample(self) -> Array:
        return self.index.windows.floats(self.windows[:: len(self.windows) // _SAMPLE + 1])

    @lazy
    def mean_vector(self) -> Array:
        return np.asarray(self.sample.mean(axis=0) * np.float32(self.trust))

    def mean_direction(self, share: float) -> Array:
        """The mean of the unit vectors that are left when that share of the mean vector is taken off."""
        if share not in self._directions:
            centred = self.sample - share * self.mean_vector
            lengths = np.maximum(np.linalg.norm(centred, axis=1), 1e-6)
            self._directions[share] = (1 / lengths) @ centred / len(centred)
            del self.sample
        return self._directions[share]

    @lazy
    def _directions(self) -> dict[float, Array]:
        return {}

    def years(self) -> range:
        at = self.state.memories["at"].take(self.rows)
        first, last = (to_datetime(int(moment)).year for moment in (at.min(), at.max()))
        return range(max(first, last - _YEARS), last + 1)


class Populations:
    """A small cache, since one scope is usually asked many times between changes."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, ...], Population] = {}
        self._version = -1

    def of(self, state: State, index: Index, scopes: tuple[int, ...]) -> Population:
        if self._version != index.version:
            self._kept, self._version = {}, index.version
        kept = self._kept.get(scopes)
        if not (kept and kept.state is state and kept.index is index and kept.still_holds()):
            if len(self._kept) >= _CACHED:
                del self._kept[next(iter(self._kept))]
            kept = self._kept[scopes] = Population(state, index, scopes)
        return kept
