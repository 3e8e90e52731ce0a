"""Builds the brief: the memories that an agent should know before it starts, as lines for a prompt."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from ebbtide.events.base import Status
from ebbtide.projections.ids import row_of
from ebbtide.projections.links import conflicts_of
from ebbtide.projections.state import ARCHIVED
from ebbtide.recall.filters import in_scopes, scope_numbers, with_status
from ebbtide.recall.ordering import standing_out, with_conflicts
from ebbtide.recall.ranking import Ranked
from ebbtide.recall.records import Record, record
from ebbtide.store.store import Store

_PIECES = re.compile(r"[A-Za-z]{1,5}|\S|\n")
_SHORTEST_LINE_TOKENS = 12
_LONGEST_LINE_TOKENS = 120


def tokens_in(text: str) -> int:
    """An estimate that errs high for common tokenizers: they differ, and none is at hand."""
    pieces = sum(1 if piece.isascii() else 2 for piece in _PIECES.findall(text))
    return max(pieces, -(-len(text) // 4))


def _line(memory: Record, outdated: bool, most: int) -> str:
    notes = ["pinned"] * memory.pinned
    if memory.conflicts:
        notes.append(f"{memory.repeated or memory.at:%Y-%m-%d}, disputed{' by a newer one' * outdated}")
    about = f"{memory.context[:80]}: " if memory.context else ""
    text, suffix = " ".join(f"{about}{memory.text[: most * 8]}".split()), f" ({', '.join(notes)})\n" if notes else "\n"
    line = f"- {text}{suffix}"
    while text and tokens_in(line) > most:
        text = text[: len(text) * 9 // 10]
        line = f"- {text}…{suffix}"
    return line if text else ""


def brief_of(store: Store, scopes: tuple[str, ...], relevant: Sequence[Record], budget: int, now: int) -> str:
    state, m = store.state, store.state.memories
    mask = in_scopes(state, scope_numbers(state, scopes)) & with_status(state, Status.CURRENT)
    rows = np.flatnonzero(mask & ((m["tier"] != ARCHIVED) | (m["pinned"] > 0)))
    ranked = standing_out(state, rows, now, budget // 3 + 1).tolist()
    asked_for = (row_of(state, memory.id) for memory in relevant)
    wanted = (Ranked(row, 0, {}) for row in chain(filter(m.pinned.__getitem__, ranked), asked_for, ranked) if mask[row])
    lines: list[str] = []
    left = budget
    for row, _, _ in with_conflicts(state, mask, wanted):
        if left < 3:
            break
        memory = record(store, row, now)
        outdated = any(state.newness(rival) > state.newness(row) for rival in conflicts_of(state, row))
        line = _line(memory, outdated, max(_LONGEST_LINE_TOKENS, budget // 4))
        if tokens_in(line) > left:
            # Only the first line is cut to fit; after that, a shorter memory may fit whole.
            line = "" if lines or left < _SHORTEST_LINE_TOKENS else _line(memory, outdated, left)
        if line:
            lines.append(line)
            left -= tokens_in(line)
    return "".join(lines).rstrip("\n")
