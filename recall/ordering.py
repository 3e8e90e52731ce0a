"""Sorts memories when there is no query, and keeps contradicting memories next to each other."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ebbtide.events.units import DAY_US, ONE
from ebbtide.projections.energy import energies
from ebbtide.projections.links import conflicts_of
from ebbtide.projections.outdating import later_versions, predecessor_of
from ebbtide.projections.state import LONG_TERM, State
from ebbtide.projections.table import Array
from ebbtide.recall.ranking import Ranked
from ebbtide.text.tense import asks_about_the_past

ORDERS = ("newest", "oldest", "important", "energetic")

_RIVALS_SHOWN = 7
_LONGEST_CHAIN = 500


def _descending(values: Array, count: int | None) -> Array:
    """The places of the `count` largest values, in order. Ties keep their order."""
    places = np.arange(len(values))
    if count is not None and 0 < count < len(values):
        places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")][:count]


def listed(state: State, rows: Array, order: str, now: int, count: int | None) -> Array:
    if order == "oldest":
        return np.asarray(rows[_descending(-state.memories["at"].take(rows), count)])
    rows = rows[::-1]  # among equals, the last saved comes first
    if order == "energetic":
        return np.asarray(rows[_descending(energies(state, rows, now), count)])
    values = state.memories["at" if order == "newest" else "importance"].take(rows).astype(np.int64)
    return np.asarray(rows[_descending(values, count)])


def browsed(state: State, rows: Array, now: int, count: int) -> Iterator[Ranked]:
    """Recall without a query."""
    m = state.memories
    parts = {
        "recency": 0.4 * 0.5 ** (np.maximum(now - m["at"].take(rows), 0) / (7 * DAY_US)),
        "importance": 0.4 * m["importance"].take(rows) / ONE,
        "accesses": 0.2 * np.minimum(m["accesses"].take(rows) / 10, 1),
    }
    score = parts["recency"] + parts["importance"] + parts["accesses"]
    for place in _descending(score, count):
        why = {name: float(part[place] / score[place]) for name, part in parts.items() if part[place] > 0}
        yield Ranked(int(rows[place]), float(score[place]), why)


def by_worth(state: State, rows: Array, now: int, count: int) -> Array:
    """For a brief: pinned memories, and then the rest by importance, which outweighs tier and energy together."""
    m, rows = state.memories, rows[::-1]  # among equals, the last saved comes first
    life = np.minimum(energies(state, rows, now), 1) + (m["tier"].take(rows) == LONG_TERM)
    worth = 10.0 * m["pinned"].take(rows) + 3.0 * m["importance"].take(rows) / ONE + life / 2
    return np.asarray(rows[_descending(worth, count)])


def with_versions(
    state: State,
    allowed: Array,
    hits: Iterable[Ranked],
    now: int,
    *,
    question: str = "",
    keeps_its_place: Callable[[int, int], bool] = lambda row, version: False,
) -> Iterator[Ranked]:
    """An outdated memory lends its place to the end of its chain, and comes just after it.

    For a `question` about the past that is turned round: a memory comes just after the one that it outdated.
    """
    shown: set[int] = set()
    past: bool | None = None  # most recalls meet no change, and need not know
    for hit in hits:
        if not state.memories.is_in_change[hit.row] and hit.row not in shown:
            shown.add(hit.row)
            yield hit
            continue
        past = asks_about_the_past(question) if past is None else past
        latest = [row for row in later_versions(state, hit.row, now) if allowed[row]][-1:]
        successors = [Ranked(row, hit.score, {"successor": 1.0}) for row in latest]
        group = [hit, *successors] if past or (latest and keeps_its_place(hit.row, latest[0])) else [*successors, hit]
        earlier = predecessor_of(state, hit.row, now) if past and not latest else None
        if earlier is not None and allowed[earlier] and not keeps_its_place(hit.row, earlier):
            group.insert(0, Ranked(earlier, hit.score, {"predecessor": 1.0}))
        yield from (each for each in group if each.row not in shown)
        shown.update(each.row for each in group)


def with_conflicts(
    state: State, allowed: Array, hits: Iterable[Ranked], is_named: Callable[[int], bool] = lambda _: False
) -> Iterator[Ranked]:
    """A memory brings those that contradict it to its own place, the newest first, all with its score.

    Only a memory that the query names goes before a newer one.
    """
    shown: set[int] = set()
    for hit in hits:
        if hit.row in shown:
            continue
        if not state.memories.is_in_conflict[hit.row]:
            shown.add(hit.row)
            yield hit
            continue
        chain = [hit.row]
        for row in chain:
            rivals = conflicts_of(state, row) if len(chain) < _LONGEST_CHAIN else ()
            chain += [other for other in rivals if allowed[other] and other not in shown and other not in chain]
        group = dict.fromkeys((*sorted(chain, key=state.newness)[-_RIVALS_SHOWN:], hit.row))
        shown.update(group)
        for row in sorted(group, key=lambda row: (is_named(row), state.newness(row)), reverse=True):
            yield hit if row == hit.row else Ranked(row, hit.score, {"conflict": 1.0})
