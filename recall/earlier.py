"""The memories that one may outdate, or be outdated by. This cheap gate keeps the change model off most pairs."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ebbtide.events.content import Content
from ebbtide.events.errors import ModelError
from ebbtide.projections.table import Array
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.recall.keyword import Matches
from ebbtide.recall.likeness import same_subject
from ebbtide.recall.meaning import closeness
from ebbtide.recall.population import Population
from ebbtide.recall.records import Record, record
from ebbtide.recall.selection import distinct
from ebbtide.recall.shortlist import Shortlist
from ebbtide.store.store import Store
from ebbtide.text import conflicts, wording
from ebbtide.text.languages import language_of
from ebbtide.text.requests import sentences
from ebbtide.text.small_talk import is_small_talk
from ebbtide.text.tense import announces_a_change
from ebbtide.text.windows import windows
from ebbtide.text.words import terms_of, word_keys

_NEAREST = 5
_LONGEST_STATEMENT = 1000  # characters; more than this is a document, of which a later remark outdates only a part
_WORDS_WEIGHT = 0.5
_FLOOR = 0.2  # of a cosine plus the weighted share of words
_WITHIN_BEST = 0.4
_SHORT = 200  # characters
_RARE_WORDS = 1.5
_SHOWN = 3
_MACHINES = ("assistant", "system", "tool")


class Pair(NamedTuple):
    older: int
    newer: int
    older_text: str
    newer_text: str


def is_statement(content: Content) -> bool:
    """A keyed memory is replaced through its key, and code, documents and small talk state no one fact.

    The change model and the wording rule read only English.
    """
    text = content.text
    return not (
        content.key or len(text) > _LONGEST_STATEMENT or "```" in text or is_small_talk(text) or language_of(text)
    )


def pair_of(store: Store, row: int, other: int) -> Pair | None:
    """None if the newer of the two could not outdate the older, whatever it says."""
    first, second = rows = sorted((row, other), key=store.state.newness)
    older, newer = store.contents(rows)
    if not (older and newer and is_statement(older) and is_statement(newer) and same_subject(older, newer)):
        return None
    at = store.state.memories.at
    if older.source and (older.source, at[row]) == (newer.source, at[other]) and not older.author:
        return None  # two parts of one document
    if older.author and newer.author and older.author != newer.author:
        selves = all(conflicts.speaks_of_self(wording.form(each.text)) for each in (older, newer))
        if selves or newer.author in _MACHINES:
            return None
    return Pair(first, second, older.text, newer.text) if older.text != newer.text else None


def _earlier_than(people: Population, row: int) -> Array:
    """`State.newness`, compared for all memories at once."""
    m, (at, position) = people.state.memories, people.state.newness(row)
    times, positions = np.where(m["said"] > 0, m["said_at"], m["at"]), np.where(m["said"] > 0, m["said"], m["born"])
    return np.asarray((times < at) | ((times == at) & (positions < position)))


def nearest_pairs(
    store: Store, people: Population, row: int, vector: Array | None, later: Array | None = None
) -> Iterator[Pair]:
    """Pairs of a memory with the nearest earlier ones, and then with the nearest later ones that a mask allows."""
    content = store.content(row)
    if not content or not is_statement(content):
        return
    earlier, others = _earlier_than(people, row), people.mask & (people.state.memories["keyed"] == 0)
    others[row] = False
    for allowed in (others & earlier, *([] if later is None else [others & later & ~earlier])):
        if allowed.any():
            close = _closest(people, allowed, content.text, vector if people.window_count else None)
            for rank, other in enumerate(close):
                if (pair := pair_of(store, row, other)) and (pair := _narrowed(people, pair, rank)):
                    yield pair


def _narrowed(people: Population, pair: Pair, rank: int) -> Pair | None:
    """Turns of a conversation and long texts are near to many others, and change few.

    So two of them count only if a sentence of each has the same rare words, or if they are among the very nearest and
    are short or announce a change. Of a long text, the model is given that sentence and the next.
    """
    size, talks = len(pair.older_text) + len(pair.newer_text), people.index.documents.conversation
    if size <= 2 * _SHORT and not (talks[pair.older] and talks[pair.newer]):
        return pair
    older, newer = ([(each, set(word_keys(each))) for each in sentences(text)] for text in pair[2:])
    shared = list(set(word_keys(pair.older_text)).intersection(word_keys(pair.newer_text)))
    count = people.size + 1
    rarity = {
        word: math.log(count / max(len(rows), 2)) / math.log(count / 2)  # 1 for a word that only these two have
        for word, (rows, _) in zip(shared, people.postings(shared), strict=True)
    }
    weight, first, second = max(
        (sum(rarity.get(word, 0) for word in ours & theirs), first, second)
        for first, (_, ours) in enumerate(older)
        for second, (_, theirs) in enumerate(newer)
    )
    if weight < _RARE_WORDS and not (rank < 2 and (size <= _SHORT or announces_a_change(newer[second][0]))):
        return None

    def part(text: str, each: list[tuple[str, set[int]]], place: int) -> str:
        both = " ".join(sentence for sentence, _ in each[place : place + 2])
        return text if len(text) <= _SHORT else both if len(both) <= 1.25 * _SHORT else each[place][0]

    return pair._replace(
        older_text=part(pair.older_text, older, first), newer_text=part(pair.newer_text, newer, second)
    )


def _closest(people: Population, allowed: Array, text: str, vector: Array | None) -> list[int]:
    matches = Matches(people, allowed, terms_of(text, people.languages))
    rows = distinct(*Shortlist(people, matches, vector).among(allowed))
    score = matches.coverage(rows) * (1 + _WORDS_WEIGHT)  # where there is no vector, words stand in for meaning
    embedded = people.index.documents["windows"].take(rows) > 0
    if vector is not None and embedded.any():
        cosines = closeness(people, rows[embedded], vector, centre=0, spread=0)[1]
        score[embedded] = cosines + _WORDS_WEIGHT * matches.coverage(rows[embedded])
    best = np.argsort(-score, kind="stable")[:_NEAREST]
    found: list[int] = rows[best[score[best] >= max(_FLOOR, score.max(initial=0) - _WITHIN_BEST)]].tolist()
    return found


def maybe_outdated(store: Store, model: GuardedEmbedder, row: int, now: int) -> list[Record]:
    """Meaning counts only if the embedder is already loaded."""
    with store:
        content, meta, vector = store.content(row), store.state.meta, None
    with suppress(ModelError):
        vector = model.query(windows(content.text)[0], meta) if content and model.warm and meta.embedder else None
    with store:
        people = Population(store.state, store.index(), (store.state.memories.scope[row],))
        pairs = nearest_pairs(store, people, row, vector)
        return [record(store, pair.older, now) for pair in pairs if not store.state.is_expired(pair.older, now)][
            :_SHOWN
        ]
