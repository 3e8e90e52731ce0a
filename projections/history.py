"""Moves what the folds have noted into the tables of changes and levels. No fold reads those, so they can wait."""

from struct import pack

import numpy as np

from ebbtide.projections.state import State
from ebbtide.projections.table import Table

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
    _extend(state.levels, _LEVEL, state.noted_levels)
    changes, last_change = state.changes, np.asarray(state.memories.last_change)
    first = _extend(changes, _CHANGE, state.noted_changes)
    # Each change names the one before it of the same memory.
    entries = first + np.argsort(changes["memory"][first:], kind="stable")
    rows = changes["memory"][entries]
    previous, repeats = last_change[rows], np.flatnonzero(rows[1:] == rows[:-1])
    previous[repeats + 1] = entries[repeats] + 1
    changes["previous"][entries] = previous
    np.maximum.at(last_change, rows, (entries + 1).astype(np.uint32))


def _extend(table: Table, names: tuple[str, ...], values: list[int]) -> int:
    rows = np.frombuffer(pack(f"{len(values)}q", *values), np.int64).reshape(-1, len(names))
    first = table.add(len(rows))
    for name, given in zip(names, rows.T, strict=True):
        table[name][first:] = given
    return first
