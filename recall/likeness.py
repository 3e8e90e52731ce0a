"""Judges whether two memories restate, contradict or resemble each other, for the merge actor and `.similar`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ebbtide.events.content import Content
from ebbtide.events.errors import ModelError
from ebbtide.projections.energy import day_of
from ebbtide.projections.links import conflicts_of
from ebbtide.projections.state import CURRENT, State
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.recall.neighbours import (
    NEIGHBOURS,
    WORDS_APART,
    by_signs,
    same_words,
    sharing_words,
    word_overlap,
    words_apart,
)
from ebbtide.recall.records import Record, record_fields
from ebbtide.store.store import Store
from ebbtide.text import conflicts
from ebbtide.text.dates import has_date, without_dates
from ebbtide.text.languages import ENGLISH
from ebbtide.text.mentions import without_relative_mentions
from ebbtide.text.statements import Statement
from ebbtide.text.windows import windows
from ebbtide.text.words import packed_words, word_keys

_NEAR_IDENTICAL = 0.7
_WIDEST_VALUE = 7
_SIMILAR_WORDS = 0.5
_SIMILAR_MEANING = 0.7
_SHOWN = 5
_LABEL_WORDS = 3
_CITED_NOTE = re.compile(r"(.+\.(?:md|markdown|txt))(?::\d|$)", re.IGNORECASE)


class Similar(Record, frozen=True, kw_only=True):
    """A memory that resembles one just saved."""

    relation: str  # "restatement", "conflict" or "similar"
    similarity: float


class Likeness(NamedTuple):
    row: int
    content: Content
    same: bool  # the two texts have one form
    conflict: str | None


def near_identical(store: Store, row: int, among: Iterable[int] = (), *, search: bool = True) -> list[int]:
    """Current memories with this one's words, give or take a few: among those given, and by a search of its scope."""
    state, index = store.state, store.index()
    documents = index.documents
    twins = same_words(state, index, row)
    if len(twins) > NEIGHBOURS:
        alike = [documents[name].take(twins) == documents[name][row] for name in ("author", "conversation")]
        twins = twins[np.argsort(~(alike[0] & alike[1]), kind="stable")]
    close = [other for other in among if words_apart(index, row, other) <= WORDS_APART]
    if search and (content := store.content(row)):
        # One value is much of a short text, and more so if it is a time or an address, which is several words.
        language = ENGLISH if content.text.isascii() else None  # one plain word shows no other, so it is not asked
        value = min(max([len(packed_words(chunk, language)) for chunk in content.text.split()]) // 8, _WIDEST_VALUE)
        least = min(_NEAR_IDENTICAL, 1 - (value + 2) / max(documents.length[row], value + 3))
        close += sharing_words(state, index, row, content.text, least, max(WORDS_APART, value + 2))
    return list(dict.fromkeys((*twins[:NEIGHBOURS].tolist(), *close)))


def _subject(content: Content) -> set[int]:
    """The words of a context that names what a memory is about. A date says only when it was written.

    An imported note has its heading as both context and conversation. Any other context counts if it is a short
    label, since a longer one is a remark on how the memory came up.
    """
    context = without_relative_mentions(without_dates(content.context or ""))
    is_label = content.context == content.conversation or len(context.split()) <= _LABEL_WORDS
    return {key for key in word_keys(context) if not key & 1} if is_label else set()


def same_subject(first: Content, second: Content) -> bool:
    """Memories under two headings or labels are about two things, unless one only narrows the other.

    So are those under one heading in two notes, such as "Installation", unless a note is named for its day.
    """
    ours, theirs = _subject(first), _subject(second)
    notes = {cited[1] for each in (first, second) if (cited := _CITED_NOTE.match(each.source or ""))}
    if ours and theirs and len(notes) == 2 and not any(map(has_date, notes)):
        return False
    return ours <= theirs or theirs <= ours


def _is_series(state: State, rivals: list[int]) -> bool:
    """A log or a table arrives in runs. A fact that is disputed already is none, or its latest word would not count."""
    days = {day_of(state.memories.at[row]) for row in rivals}
    return len(rivals) >= max(NEIGHBOURS, 2 * len(days)) and not any(conflicts_of(state, row) for row in rivals)


def likenesses(store: Store, content: Content, rows: list[int]) -> list[Likeness]:
    own = Statement(content.text)
    found = []
    for other, theirs in zip(rows, store.contents(rows), strict=True):
        if theirs and conflicts.far_apart(content.text, theirs.text):
            found.append(Likeness(other, theirs, False, None))
        elif theirs:
            said = Statement(theirs.text)
            two_selves = theirs.author != content.author and conflicts.speaks_of_self(own.form)
            conflict = conflicts.conflict(own, said) if not two_selves and same_subject(content, theirs) else None
            found.append(Likeness(other, theirs, own.whole_form == said.whole_form, conflict))
    if _is_series(store.state, [likeness.row for likeness in found if likeness.conflict]):
        return [likeness._replace(conflict=None) for likeness in found]
    return found


def similar_to(store: Store, model: GuardedEmbedder, row: int, now: int) -> list[Similar]:
    """Conflicts first. Meaning counts only if the model is already loaded."""
    with store:
        content, meta = store.content(row), store.state.meta
    if content is None:
        return []
    try:
        vector = model.query(windows(content.text)[0], meta) if model.warm and meta.embedder else None
    except ModelError:
        vector = None
    with store:
        found: dict[int, tuple[str, float]] = {}
        m, table = store.state.memories, store.index().windows
        if vector is not None and table.dimensions == len(vector) and table.size:
            wanted = (m["scope"] == m.scope[row]) & (m["status"] == CURRENT)
            pool = np.flatnonzero(wanted.take(table["memory"]))
            close = by_signs(table, pool, vector, 16 * NEIGHBOURS)
            for other, cosine in zip(table["memory"][close], table.dots(close, vector[None])[:, 0], strict=True):
                if cosine >= _SIMILAR_MEANING and other != row:
                    found[int(other)] = "similar", min(float(cosine), 1.0)
        sharing = sharing_words(store.state, store.index(), row, content.text, _SIMILAR_WORDS - 0.15)
        for like in likenesses(store, content, list(dict.fromkeys(near_identical(store, row) + sharing))):
            overlap = word_overlap(content.text, like.content.text)
            if like.same or like.conflict or overlap >= _SIMILAR_WORDS:
                same_voice = (like.content.author, like.content.conversation) == (content.author, content.conversation)
                relation = "restatement" if like.same and same_voice else "conflict" if like.conflict else "similar"
                found[like.row] = relation, max(overlap, found.get(like.row, ("", 0.0))[1])
        order = sorted(found, key=lambda other: (found[other][0] != "conflict", -found[other][1], other))
        return [
            Similar(**record_fields(store, other, now), relation=found[other][0], similarity=found[other][1])
            for other in order[:_SHOWN]
        ]
