"""Builds the brief: the memories that an agent should know before it starts, as lines for a prompt."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from ebbtide.events.base import Status
from ebbtide.events.units import ONE
from ebbtide.projections.ids import row_of
from ebbtide.projections.links import conflicts_of
from ebbtide.projections.outdating import later_versions
from ebbtide.projections.state import ARCHIVED
from ebbtide.projections.table import Array
from ebbtide.recall.filters import in_scopes, scope_numbers, unexpired, with_status
from ebbtide.recall.ordering import by_worth, with_conflicts
from ebbtide.recall.ranking import Ranked
from ebbtide.recall.recaller import Hit
from ebbtide.recall.records import Record, record
from ebbtide.store.store import Store
from ebbtide.text.small_talk import is_small_talk

_PIECES = re.compile(r"[A-Za-z]{1,5}|\S|\n")
_MOST_CONSIDERED = 5000
_SHORTEST_LINE_TOKENS = 24
_LONGEST_LINE_TOKENS = 120


def tokens_in(text: str) -> int:
    """An estimate that errs high for common tokenizers: they differ, and none is at hand."""
    pieces = sum(1 if piece.isascii() else 2 for piece in _PIECES.findall(text))
    return max(pieces, -(-len(text) // 4))


def _line(memory: Record, text: str, has_newer_rival: bool, most: int) -> str:
    notes = [f"{memory.repeated or memory.at:%Y-%m-%d}", *["pinned"] * memory.pinned]
    if memory.conflicts:
        notes.append(f"disputed{' by a newer one' * has_newer_rival}")
    elif memory.outdated_by:
        notes.append("seems outdated")
    if memory.expires:
        notes.append(f"until {memory.expires:%Y-%m-%d}")
    about = f"{memory.context[:80]}: " if memory.context else ""
    text, suffix = " ".join(f"{about}{text[: most * 8]}".split()), f" ({', '.join(notes)})\n"
    line = f"- {text}{suffix}"
    while text and tokens_in(line) > most:
        text = text[: len(text) * 9 // 10]
        line = f"- {text}…{suffix}"
    return line if text else ""


def _wanted(store: Store, mask: Array, relevant: Sequence[Record], now: int) -> Iterator[Ranked]:
    """Pinned memories, then those that the query found, then the rest by worth. The outdated give up their places."""
    state, m = store.state, store.state.memories
    lasting = (m["tier"] != ARCHIVED) | (m["pinned"] > 0) | (m["importance"] > ONE // 2)
    ranked = by_worth(state, np.flatnonzero(mask & lasting), now, _MOST_CONSIDERED).tolist()
    asked_for = (row_of(state, memory.id) for memory in relevant)
    for row in filter(mask.__getitem__, chain(filter(m.pinned.__getitem__, ranked), asked_for, ranked)):
        yield from (Ranked(each, 0, {}) for each in (*later_versions(state, row, now)[-1:], row))


def brief_of(store: Store, scopes: tuple[str, ...], relevant: Sequence[Hit], budget: int, now: int) -> str:
    state = store.state
    mask = unexpired(state, in_scopes(state, scope_numbers(state, scopes)) & with_status(state, Status.CURRENT), now)
    wanted = with_conflicts(state, mask, _wanted(store, mask, relevant, now))
    found = ((row, record(store, row, now)) for row, _, _ in wanted)
    worthy = ((row, each) for row, each in found if each.pinned or not (each.outdated_by or is_small_talk(each.text)))
    lines: list[str] = []
    left, passages = budget, {hit.id: hit.surroundings or hit.passage for hit in relevant}
    for row, memory in islice(worthy, budget // 3 + 1):
        if left < 3:
            break
        has_newer_rival = any(state.newness(rival) > state.newness(row) for rival in conflicts_of(state, row))
        text, is_best = passages.get(memory.id, memory.text), bool(relevant) and memory.id == relevant[0].id
        line = _line(memory, text, has_newer_rival, max(_LONGEST_LINE_TOKENS, budget // (2 if is_best else 4)))
        if tokens_in(line) > left:
            # Only the first line is cut to fit; after that, a shorter memory may fit whole.
            line = "" if lines or left < _SHORTEST_LINE_TOKENS else _line(memory, text, has_newer_rival, left)
        if line:
            lines.append(line)
            left -= tokens_in(line)
    return "".join(lines).rstrip("\n")
