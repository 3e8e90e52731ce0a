"""The current memories of the scopes that a recall names, and the statistics that ranking takes from them."""

import numpy as np

from ebbtide.events.lazy import lazy
from ebbtide.events.units import to_datetime
from ebbtide.projections.search.index import Index
from ebbtide.projections.search.keys import as_label, scope_salt
from ebbtide.projections.search.planes import bitmap
from ebbtide.projections.state import CURRENT, Change, State
from ebbtide.projections.table import Array

SHORT_FACT = 25  # meaningful words

_SAMPLE = 1024
_PRIOR = 10  # the statistics of a scope this small count for half
_YEARS = 30
_CACHED = 16
_KEPT_POSTINGS = 64
_NARROW_FROM = 250_000
_SPARSE = 50  # with less than one row in so many, a scope is quicker to pick out than to sift
_RECENT, _MOST_RECENT = 256, 4096  # how many of the store's last rows count as recent, at first and at most


class _Part:
    """Some rows of a population, and the totals over them. Each is computed on first use."""

    def __init__(self, state: State, index: Index, rows: Array) -> None:
        self._memories, self._index, self.rows = state.memories, index, rows

    def _column(self, name: str) -> Array:
        return self._index.documents[name].take(self.rows)

    @lazy
    def length(self) -> int:
        return int(self._column("length").sum())

    @lazy
    def facts(self) -> tuple[int, int]:
        """How many are short and outside any conversation, and their length in all."""
        lengths = self._column("length")
        lengths = lengths[(lengths <= SHORT_FACT) & (self._column("conversation") == 0)]
        return len(lengths), int(lengths.sum())

    @lazy
    def has_authors(self) -> bool:
        return bool(self._column("author").any())

    @lazy
    def has_conversations(self) -> bool:
        return bool(self._column("conversation").any())

    @lazy
    def foreign(self) -> tuple[int, list[int]]:
        """How many are not in English, and which languages they are in."""
        languages = self._column("language")
        count = int(np.count_nonzero(languages))
        return count, np.unique(languages[languages > 0]).tolist() if count else []

    @lazy
    def windows(self) -> Array:
        return self._index.windows_of(self.rows)

    @lazy
    def window_bits(self) -> Array:
        return bitmap(self.windows, self._index.windows.size)

    @lazy
    def unembedded(self) -> Array:
        return np.asarray(self.rows[self._column("windows") == 0])

    @lazy
    def mentioning(self) -> Array:
        return np.asarray(self.rows[self._column("mention") > 0])

    @lazy
    def times(self) -> tuple[int, int]:
        at = self._memories["at"].take(self.rows)
        return int(at.min()), int(at.max())


class _Centre:
    """Where a sample of windows lies, on the whole."""

    def __init__(self, index: Index, windows: Array, trust: float) -> None:
        self._table, self.windows, self.trust = index.windows, windows, trust
        self._directions: dict[float, Array] = {}

    @lazy
    def _sample(self) -> Array:
        return self._table.floats(self.windows)

    @lazy
    def vector(self) -> Array:
        return np.asarray(np.full(len(self.windows), self.trust / len(self.windows), np.float32) @ self._sample)

    @lazy
    def balance(self) -> Array:
        signs = self._table["codes"].take(self.windows[::2], axis=0) > 0
        positive = signs.view(np.uint8).sum(axis=0, dtype=np.uint16) / np.float32(len(signs))
        return np.asarray(4 * positive * (1 - positive))

    def direction(self, share: float) -> Array:
        if share not in self._directions:
            mean = share * self.vector
            squares = 1 - 2 * (self._sample @ mean) + mean @ mean  # of the lengths, since each window has length 1
            weights = 1 / np.sqrt(np.maximum(squares, 1e-6)) / len(squares)
            self._directions[share] = weights @ self._sample - weights.sum() * mean
            del self._sample
        return self._directions[share]


class Population:
    """It holds while none of its memories changes, and each statistic is computed on first use.

    Agents save and recall by turns, and most changes are to the newest memories. So the totals over those are kept
    apart, and `updated` need not go through the older ones again.
    """

    def __init__(
        self,
        state: State,
        index: Index,
        scopes: tuple[int, ...],
        mask: Array | None = None,
        before: "Population | None" = None,
    ) -> None:
        """`mask` names the rows, where they are not the scopes' current memories. `before` lends its older part."""
        self.state = state
        self.index = index
        self.scopes = scopes
        self.mask = mask = _current(state, index, scopes) if mask is None else mask
        self._recent: int = before._recent if before else max(len(mask) - _RECENT, 0)  # the first such row
        self._older: _Part = before._older if before else _Part(state, index, mask[: self._recent].nonzero()[0])
        self._newer = _Part(state, index, mask[self._recent :].nonzero()[0] + self._recent)
        self._parts = [part for part in (self._older, self._newer) if len(part.rows)]
        self._last_centre: _Centre | None = before._last_centre if before else None
        self._postings: dict[int, tuple[Array, Array]] = {}
        self._table, self._position, self._changes = index.windows, state.position, state.changes.size
        self.size = len(self._older.rows) + len(self._newer.rows)
        self.trust = self.size / (self.size + _PRIOR)

    def updated(self, state: State, index: Index) -> "Population":
        """The current memories of the same scopes now: itself, if none of them has changed."""
        m, is_same_store = state.memories, state is self.state and index is self.index and index.windows is self._table
        if is_same_store and state.changes.size == self._changes and m.size == len(self.mask):
            return self
        if not is_same_store or m.size - self._recent > _MOST_RECENT or self._has_changed_below(self._recent):
            return Population(state, index, self.scopes)
        if m.size == len(self.mask) and not self._has_changed_below(m.size):
            self._position, self._changes = state.position, state.changes.size
            return self
        mask = np.concatenate((self.mask[: self._recent], _current(state, index, self.scopes, self._recent)))
        return Population(state, index, self.scopes, mask, self)

    def _has_changed_below(self, stop: int) -> bool:
        changes, m = self.state.changes, self.state.memories
        entries = (changes["memory"][self._changes :] < stop).nonzero()[0] + self._changes
        if not len(entries):
            return False
        rows = changes["memory"].take(entries)
        changed = (changes["change"].take(entries) <= Change.EMBEDDED.value) | (
            m["revised"].take(rows) > self._position
        )
        changed |= (m["status"].take(rows) == CURRENT) != self.mask.take(rows)
        return not set(self.scopes).isdisjoint(m["scope"].take(rows[changed]).tolist())

    @lazy
    def rows(self) -> Array:
        """In a large scope this is a long copy: `size` is quicker than its length."""
        return np.concatenate((self._older.rows, self._newer.rows))

    @lazy
    def mean_length(self) -> float:
        return max(sum(part.length for part in self._parts) / max(self.size, 1), 1.0)

    @lazy
    def mean_fact_length(self) -> float:
        return sum(part.facts[1] for part in self._parts) / max(sum(part.facts[0] for part in self._parts), 1)

    @lazy
    def lengths(self) -> Array:
        """By row. A very large scope gets a narrow copy, since BM25 reads all over it and that fits in the cache."""
        column = self.index.documents["length"].view(np.int32)
        return column.astype(np.min_scalar_type(column.max())) if self.size > _NARROW_FROM else column

    @lazy
    def has_authors(self) -> bool:
        return any(part.has_authors for part in self._parts)

    @lazy
    def has_conversations(self) -> bool:
        return any(part.has_conversations for part in self._parts)

    @lazy
    def languages(self) -> tuple[int, ...]:
        """Those other than English."""
        return tuple(sorted({language for part in self._parts for language in part.foreign[1]}))

    @lazy
    def is_foreign(self) -> bool:
        """Whether most of them, and more than a few, are not in English."""
        return 2 * sum(part.foreign[0] for part in self._parts) > max(self.size, _PRIOR)

    def postings(self, keys: list[int]) -> list[tuple[Array, Array]]:
        """For each key, the memories that hold it, and how often each does.

        The last few are kept, since a query's words are looked up to find its typos, and then to score them.
        """
        found, size, index = self._postings, len(self.mask), self.index
        if new := [key for key in keys if key not in found]:
            if len(found) > _KEPT_POSTINGS:
                found = self._postings = {key: found[key] for key in keys if key in found}
            for key, *parts in zip(new, *[index.find(scope, new) for scope in self.scopes], strict=True):
                rows, counts = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
                if len(rows) and self.size < index.documents.size:
                    current = self.mask.take(rows, mode="clip")
                    if size < index.documents.size:
                        current &= rows < size
                    if np.count_nonzero(current) < len(rows):
                        rows, counts = rows[current], counts[current]
                found[key] = rows, counts
        return [found[key] for key in keys]

    def may_hold(self, words: Array) -> Array:
        """The places of those keys that a text or a label may have. The others are in none."""
        forms = (words, as_label(words)) if self.index.labels.size else (words,)
        keys = np.concatenate([form ^ np.uint64(scope_salt(scope)) for scope in self.scopes for form in forms])
        return np.flatnonzero(self.index.postings.may_hold(keys).reshape(-1, len(words)).any(axis=0))

    @lazy
    def window_count(self) -> int:
        return sum(len(part.windows) for part in self._parts)

    @lazy
    def windows(self) -> Array:
        return np.concatenate((self._older.windows, self._newer.windows))

    @lazy
    def window_bits(self) -> Array:
        """The windows as a bitmap."""
        older, bits = self._older.window_bits, bitmap(self._newer.windows, self._table.size)
        bits[: len(older)] |= older
        return bits

    @lazy
    def unembedded(self) -> Array:
        return np.concatenate((self._older.unembedded, self._newer.unembedded))

    @lazy
    def mentioning(self) -> Array:
        """The memories that speak of a day."""
        return np.concatenate((self._older.mentioning, self._newer.mentioning))

    @lazy
    def _centre(self) -> _Centre:
        """The trust is rounded, so that in a large scope one more memory seldom moves the centre."""
        stride, older, trust = self.window_count // _SAMPLE + 1, self._older.windows, round(self.trust, 4)
        windows = np.concatenate((older[::stride], self._newer.windows[-len(older) % stride :: stride]))
        last = self._last_centre
        if not (last and last.trust == trust and np.array_equal(last.windows, windows)):
            last = self._last_centre = _Centre(self.index, windows, trust)
        return last

    @property
    def sampled_windows(self) -> Array:
        return self._centre.windows

    @property
    def balance(self) -> Array:
        """For each dimension: 1 if as many windows have one sign as the other, down to 0 if all have the same."""
        return self._centre.balance

    @lazy
    def mean_balance(self) -> float:
        return float(self.balance.mean())

    @property
    def mean_vector(self) -> Array:
        return self._centre.vector

    def mean_direction(self, share: float) -> Array:
        """The mean of the unit vectors that are left when that share of the mean vector is taken off."""
        return self._centre.direction(share)

    def years(self) -> range:
        years = [to_datetime(moment).year for part in self._parts for moment in part.times]
        return range(max(min(years), max(years) - _YEARS), max(years) + 1)


def _current(state: State, index: Index, scopes: tuple[int, ...], start: int = 0) -> Array:
    scope, status = state.memories["scope"][start:], state.memories["status"][start:]
    in_scope = scope == scopes[0] if len(scopes) == 1 else np.isin(scope, scopes)
    if np.count_nonzero(in_scope) * _SPARSE < len(in_scope) and index.documents.size >= state.memories.size:
        rows = in_scope.nonzero()[0]
        in_scope[rows] = (status.take(rows) == CURRENT) & (index.documents["bag"][start:].take(rows) != 0)
        return np.asarray(in_scope)
    return np.asarray((status == CURRENT) & in_scope & index.has_text(start, state.memories.size))


class Populations:
    """A small cache, since one scope is usually asked many times."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, ...], Population] = {}

    def of(self, state: State, index: Index, scopes: tuple[int, ...]) -> Population:
        if any(each.index is not index for each in self._kept.values()):
            self._kept.clear()  # they would keep the old index in memory
        kept = self._kept.pop(scopes, None)
        if len(self._kept) >= _CACHED:
            del self._kept[next(iter(self._kept))]
        self._kept[scopes] = kept.updated(state, index) if kept else Population(state, index, scopes)
        return self._kept[scopes]
