"""Folds a long run of like events a column at a time, which takes a third as long as an event at a time.

The kinds say what events mean. Each function here covers only the plainest case of one kind, gives exactly what that
kind's fold would, and otherwise returns False before it has changed anything.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ebbtide.events import vocabulary as v
from ebbtide.events.base import Body, LinkType
from ebbtide.projections.history import chained, note_all
from ebbtide.projections.state import ARCHIVED, CURRENT, SHORT_TERM, Change, State
from ebbtide.projections.table import Array


def values(items: Sequence[object], field: str, dtype: str = "u4") -> Array:
    """It raises OverflowError for a number that its column could not hold."""
    return np.fromiter(map(attrgetter(field), items), dtype, len(items))


def _remembered(state: State, events: list[v.Remembered], positions: Array, times: Array) -> bool:
    m, scopes, rows = state.memories, state.meta.scopes, values(events, "memory")
    given = {
        name: values(events, name, m[name].dtype.str) for name in ("at", "importance", "strength", "pinned", "keyed")
    }
    if any(map(attrgetter("carried"), events)) or not np.array_equal(rows, np.arange(m.size, m.size + len(rows))):
        return False
    first = m.add(len(rows))
    given |= dict.fromkeys(("born", "content", "text", "revised"), positions) | {"used_at": times}
    for name, column in given.items():
        m[name][first:] = column
    m["scope"][first:] = [scopes.setdefault(event.scope, len(scopes)) for event in events]
    m["status"][first:], m["tier"][first:] = CURRENT, SHORT_TERM
    note_all(state, positions, rows, Change.WRITTEN)
    return True


def _touched(state: State, events: list[v.Touched], positions: Array, times: Array) -> bool:
    m, rows = state.memories, values(events, "memory")
    if rows.max() >= m.size or values(events, "step").any() or m["uses"][rows].max() > 1 << 31:
        return False
    order = np.argsort(rows, kind="stable")
    uses = m["uses"][rows] + 1
    uses[order] += (np.arange(len(rows)) - rows[order].searchsorted(rows[order])).astype(np.uint32)
    previous = chained(m["last_use"], rows, state.uses.size + np.arange(len(rows)))
    state.uses.extend(
        position=positions, at=times, touched=1, uses=uses, strength=m["strength"][rows], previous=previous
    )
    np.maximum.at(m["uses"], rows, uses)
    np.maximum.at(m["used_at"], rows, times)
    m["tier"][rows[m["tier"][rows] == ARCHIVED]] = SHORT_TERM
    m["urgency"][rows] = m["dismissed"][rows] = m["dismissed_at"][rows] = 0
    note_all(state, positions, rows, Change.USED)
    return True


def _linked(state: State, events: list[v.Linked], positions: Array, times: Array) -> bool:
    m, rows, links = state.memories, values(events, "memory"), [link for event in events for link in event.links]
    counts, strengths = np.array([len(event.links) for event in events]), values(links, "strength")
    sources, targets = rows.repeat(counts), values(links, "other")
    ends = np.stack((sources, targets), axis=1).ravel()
    is_plain = all(map(attrgetter("basis"), events)) and set(map(attrgetter("type"), links)) == {LinkType.RELATED}
    if not (is_plain and counts.all() and ends.max() < m.size and (sources != targets).all()):
        return False
    if int(m["automatic_links"][ends].max()) + len(links) >= 1 << 16:
        return False
    previous = chained(m["last_link"], ends, state.links.size + np.arange(len(ends)) // 2)
    state.links.extend(
        position=positions.repeat(counts),
        source=sources,
        target=targets,
        type=LinkType.RELATED,
        strength=strengths,
        automatic=1,
        live=1,
        previous_of_source=previous[::2],
        previous_of_target=previous[1::2],
    )
    np.add.at(m["automatic_links"], ends, np.uint16(1))
    note_all(state, positions.repeat(counts + 1), np.insert(targets, counts.cumsum(), rows), Change.NOTED)
    return True


RUNS: dict[type[Body], Callable[[State, list[Any], Array, Array], bool]] = {
    v.Remembered: _remembered,
    v.Touched: _touched,
    v.Linked: _linked,
}
