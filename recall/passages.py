"""What to show of a hit: the part of a long text that matched, and the lines around a line of a note."""

import re

import numpy as np

from ebbtide.events.content import Content
from ebbtide.events.errors import NotFoundError
from ebbtide.projections.ids import row_of
from ebbtide.projections.search.keys import Field, key
from ebbtide.projections.search.metadata import path_key
from ebbtide.projections.state import CURRENT
from ebbtide.projections.table import Array
from ebbtide.recall.weights import WEIGHTS
from ebbtide.store.store import Store
from ebbtide.text.languages import language_of
from ebbtide.text.sources import note_of
from ebbtide.text.windows import windows
from ebbtide.text.words import Term, packed_words

SHORT_CHARACTERS = 1000  # a text up to this long is its own passage

_LONG_CHARACTERS = 8000  # from here a passage is twice that, as it stands for what would be several memories
_SURROUNDING_CHARACTERS = 800
_SURROUNDING_LINES = 12
_TELLING = 0.25  # a window whose cosine is less far above the mean of its text may be so by chance
_GAP = " … "
_INSERTED = path_key("synced.before")
_QUESTION = re.compile(r"[?？؟]\W*$|^(?:what|when|where|which|who|why|how)\b[^.!\n]*$", re.IGNORECASE)


def passage(store: Store, row: int, text: str, terms: list[Term], vector: Array | None) -> str:
    """The windows that match best, the best first. Those that are next to each other in the text stay together."""
    if len(text) <= SHORT_CHARACTERS:
        return text
    pieces, index = windows(text), store.index()
    scores = _by_words(pieces, terms, language_of(text)) if terms else np.zeros(len(pieces))
    if vector is not None and index.documents.windows[row] == len(pieces):
        cosines = index.windows.dots(index.windows_of(np.array([row])), vector[None])[:, 0]
        closeness = np.maximum(cosines - cosines.mean(), 0)
        scores = WEIGHTS.keyword * scores + (1 - WEIGHTS.keyword) * closeness / max(closeness.max(), _TELLING)
    room, chosen = SHORT_CHARACTERS * (1 + (len(text) > _LONG_CHARACTERS)), list[int]()
    for place in np.argsort(-scores, kind="stable")[:8].tolist():
        if chosen and (len(pieces[place]) > room or scores[place] < scores.max() / 4):
            break
        if not any(pieces[place] in pieces[other] for other in chosen):  # the last sentence is a window twice
            chosen.append(place)
            room -= len(pieces[place])
    return _GAP.join(_joined(text, pieces, run) for run in _runs(chosen))


def _by_words(pieces: list[str], terms: list[Term], language: int) -> Array:
    """A word counts for more, the fewer windows hold it."""
    held = [set(memoryview(packed_words(piece, language)).cast("Q")) for piece in pieces]
    found = np.array([[not keys.isdisjoint(term.keys + term.guesses) for keys in held] for term in terms])
    scores = np.log((len(pieces) + 1) / (found.sum(axis=1) + 0.5)) @ found
    return np.asarray(scores / max(scores.max(), 1e-9))


def _runs(places: list[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for place in sorted(places):
        if runs and runs[-1][-1] == place - 1:
            runs[-1].append(place)
        else:
            runs.append([place])
    return sorted(runs, key=lambda run: min(map(places.index, run)))


def _joined(text: str, pieces: list[str], run: list[int]) -> str:
    """The stretch of the text that these windows cover, with its own line ends."""
    start = end = 0
    for place in range(run[-1] + 1):
        at = text.find(pieces[place], end)
        at = at if at >= 0 else text.rfind(pieces[place])
        start, end = at if place == run[0] else start, at + len(pieces[place])
    return text[start:end]


def section_rows(store: Store, row: int, content: Content) -> Array:
    """The current memories that have this one's note and context, in the note's order."""
    m = store.state.memories
    if not content.source or content.author:
        return np.array([row])
    labels = [key(Field.SOURCE, note_of(content.source))]
    labels += [key(Field.CONTEXT, content.context)] if content.context else []
    inserted, *postings = (rows for rows, _ in store.index().find(m.scope[row], [_INSERTED, *labels]))
    rows = np.union1d(np.intersect1d(postings[0], postings[-1]), [row]).astype(np.intp)
    rows = rows[rows < m.size]
    rows = _in_order(store, rows, np.intersect1d(rows, inserted).tolist())
    return np.asarray(rows[(m["status"].take(rows) == CURRENT) | (rows == row)])


def _in_order(store: Store, rows: Array, inserted: list[int]) -> Array:
    """That is the order of saving, but a line that a sync added in the middle names the line that it stands before."""
    if not inserted:
        return rows
    order = np.setdiff1d(rows, inserted).tolist()
    for row, content in zip(inserted, store.contents(inserted), strict=True):
        synced = content.metadata.get("synced") if content else None
        try:
            place = order.index(row_of(store.state, synced.get("before") if isinstance(synced, dict) else None))
        except (ValueError, NotFoundError):  # that line has left the section, or is of another store
            place = len(order)
        order.insert(place, row)
    return np.array(order)


def surroundings(store: Store, row: int, content: Content, allowed: Array, shown: set[int]) -> str | None:
    """A short line of a note with the lines around it, unless it is alone or among those `shown`, which it adds to.

    A question in a chat comes with its reply instead.
    """
    room = _SURROUNDING_CHARACTERS - len(content.text)
    if room <= 0 or row in shown:
        return None
    if content.author:
        return _with_reply(store, row, content, allowed, room)
    if not content.source:
        return None
    rows = section_rows(store, row, content)
    order = rows[allowed.take(rows) | (rows == row)].tolist()
    nearest = np.argsort(np.abs(np.arange(len(order)) - order.index(row) - 0.25))[1:_SURROUNDING_LINES]
    lines, others = {row: content.text}, [order[place] for place in nearest]
    for other, found in zip(others, store.contents(others), strict=True):
        if found and found.context == content.context and not found.author:
            lines[other] = _cut(found.text, room)
            if (room := room - len(found.text)) <= 0:
                break
    shown.update(lines)
    return "\n".join(lines[each] for each in order if each in lines) if len(lines) > 1 else None


def _with_reply(store: Store, row: int, content: Content, allowed: Array, room: int) -> str | None:
    after = int(store.index().documents["after"][row]) - 1
    if not (0 <= after < len(allowed) and allowed[after] and _QUESTION.search(content.text)):
        return None
    reply = store.content(after)
    # One that may be outdated is shown only as a hit of its own, which says so.
    if not reply or reply.author in (None, content.author) or store.state.memories.is_in_change[after]:
        return None
    return f"{content.text}\n{reply.author}: {_cut(reply.text, room)}"


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[:room]}…"
