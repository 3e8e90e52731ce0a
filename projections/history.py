"""Moves what the folds have noted into the tables of changes and levels. No fold reads those, so they can wait."""

from struct import pack

import numpy as np

from ebbtide.projections.state import Change, QuickState, State
from ebbtide.projections.table import Array

_CHANGE = ("position", "memory", "change", "status", "tier")
_LEVEL = ("position", "memory", "uses", "strength", "used_at")
_MANY_VALUES = 64 * len(_CHANGE)


def write_history(state: State) -> None:
    """Writing whole columns costs a third as much for each row, but has a price of its own to start."""
    (_by_row if len(state.noted_changes) < _MANY_VALUES else _by_column)(state)
    state.noted_changes.clear()
    state.noted_levels.clear()


def _by_row(state: State) -> None:
    changes, levels, last_change = state.changes, state.levels, state.memories.last_change
    for start in range(0, len(state.noted_changes), len(_CHANGE)):
        at = changes.add()
        changes.position[at], row, changes.change[at], changes.status[at], changes.tier[at] = state.noted_changes[
            start : start + len(_CHANGE)
        ]
        changes.memory[at], changes.previous[at], last_change[row] = row, last_change[row], at + 1
    for start in range(0, len(state.noted_levels), len(_LEVEL)):
        at = levels.add()
        levels.position[at], levels.memory[at], levels.uses[at], levels.strength[at], levels.used_at[at] = (
            state.noted_levels[start : start + len(_LEVEL)]
        )


def _by_column(state: State) -> None:
    state.levels.extend(**_columns(_LEVEL, state.noted_levels))
    _extend_changes(state, **_columns(_CHANGE, state.noted_changes))


def _columns(names: tuple[str, ...], values: list[int]) -> dict[str, Array]:
    rows = np.frombuffer(pack(f"{len(values)}q", *values), np.int64).reshape(-1, len(names))
    return dict(zip(names, rows.T, strict=True))


def _extend_changes(state: State, position: Array, memory: Array, **columns: Array | int) -> None:
    entries = state.changes.size + np.arange(len(memory))
    previous = chained(np.asarray(state.memories.last_change), memory, entries)
    state.changes.extend(position, memory=memory, previous=previous, **columns)


def chained(last: Array, rows: Array, entries: Array) -> Array:
    """For new entries of a table, each about a memory: the one before it of that memory. It moves `last` on."""
    order = np.argsort(rows, kind="stable")
    previous, repeats = last[rows], np.flatnonzero(np.diff(rows[order]) == 0)
    previous[order[repeats + 1]] = entries[order[repeats]] + 1
    np.maximum.at(last, rows, (entries + 1).astype(last.dtype))
    return np.asarray(previous)


def note_all(state: State, positions: Array, rows: Array, change: Change) -> None:
    """`State.note_change` for many events, each of which left its memory as it is now. Nothing may be waiting."""
    if not isinstance(state, QuickState):
        m = state.memories
        _extend_changes(state, positions, rows, change=change, status=m["status"][rows], tier=m["tier"][rows])
        if change <= Change.AMENDED:
            state.levels.extend(positions, memory=rows, **{name: m[name][rows] for name in _LEVEL[2:]})
