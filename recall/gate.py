"""Decides which memories bear on a prompt. A recall always gives its nearest hits; this usually gives none.

A memory's evidence is the cosine between the prompt and the memory, or its closest sentence, plus a little for each
telling word that they share. It must beat what chance gives among that many memories. The numbers suit the default
model, and were chosen without the test half of `bench/prompts.txt`.
"""

import math
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ebbtide.events.content import Content
from ebbtide.events.errors import ModelError
from ebbtide.projections.table import Array
from ebbtide.recall.calibration import MULTILINGUAL, calibration_of
from ebbtide.recall.conversations import CAPTURED, reply_to
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.recall.keyword import Matches
from ebbtide.recall.meaning import closeness
from ebbtide.recall.passages import passage
from ebbtide.recall.population import Population
from ebbtide.recall.selection import distinct
from ebbtide.recall.shortlist import Shortlist
from ebbtide.store.store import Store
from ebbtide.text.languages import ENGLISH, language_of
from ebbtide.text.requests import only_acknowledges, sentences, share_asking, without_code
from ebbtide.text.words import MAX_TERMS, Term, packed_words, word_keys

_ENOUGH, _PER_TENFOLD = 0.32, 0.06  # among 20 short memories, and the rise for each ten times as many
_MORE_FOR_MULTILINGUAL = 0.06  # that model finds unrelated texts closer
_WORD, _IDENTIFIER = 0.1, 0.1  # for each of two shared words, and for a shared name or number from code
_BY_AGENT, _ASKING, _PART = 0.05, 0.15, 0.15  # off for the agent's words, a request, and one sentence of a long prompt
_PER_DOUBLING, _LONG_CHARACTERS = 0.06, 200  # off for a text that is twice, or four times, that long
_BEHIND = 0.2  # how far a memory may trail the best
_WITHIN_REACH = 0.22  # how much a sentence alone may add to its memory's cosine
_LOOKED_AT, _CANDIDATES, _CLOSELY_READ, _SENTENCES = 200, 12, 3, 3
_REPLIES = 2
_MANY_WORDS = 20  # a prompt with more shares one with anything
_SHORT_CHARACTERS, _EMBEDDED_CHARACTERS, _PARTS = 300, 500, 3

_EVERYDAY = frozenset(
    word_keys(
        """add change check clean create delete do explain find fix generate get give go help implement keep know let
        like look make mean move need put read refactor remove rename replace run say see set show start stop take tell
        think try turn update use want work write bug code error file folder function class method line module problem
        script variable value name thing way time day week new old first last next good best better right wrong simple
        small big different one two three also still already never always every without instead something anything
        everything ok yes masked"""
        + " ".join(["", *string.ascii_lowercase, *map(str, range(100))])
    )
)
# A prompt with no other telling words is a chore, such as "run the tests". How it went last time is no help.
_CHORES = frozenset(
    word_keys(
        """test build commit push pull pr request branch merge rebase revert undo git lint format import typo comment
        fail broken wrong open continue tidy sort unused"""
    )
)
_FROM_CODE = re.compile(r"\d{3}|\w[._]\w|[a-z][A-Z]")


class Candidate(NamedTuple):
    row: int
    evidence: float
    passage: str  # the start of the part that fits best, or empty
    rank: int  # a person's words go first, then the agent's, then its reply to a like request


class _Found(NamedTuple):
    candidate: Candidate  # with its evidence but for meaning
    cosine: float
    sentences: list[str]  # those that are worth embedding alone

    @property
    def evidence(self) -> float:
        return self.candidate.evidence + self.cosine


_PERSON, _AGENT, _REPLY = range(3)


class Gate:
    """One prompt. `parts` and `search` need the store's lock. `embed` and `passing` use the model, without it."""

    def __init__(self, prompt: str, model: GuardedEmbedder) -> None:
        self._prompt, self._model = prompt, model
        prose = without_code(prompt)
        self._language = language_of(prose)
        self._words = list(dict.fromkeys(self._telling(prose) + self._telling(prompt)))[: 2 * MAX_TERMS]
        self._terms = [Term((word,)) for word in self._words[:MAX_TERMS]]
        self._identifiers = set(self._telling(" ".join(filter(_FROM_CODE.search, prompt.split()))))
        self._vectors: Array | None = None
        self._found: list[_Found] = []
        self._enough = _ENOUGH
        self._handicaps: Array = np.zeros(1)

    @property
    def is_vague(self) -> bool:
        """A prompt such as "fix the bug" is about the conversation, and about nothing in the store."""
        return not self._words

    def parts(self, people: Population) -> list[str]:
        """What to embed: the prompt, and of a long one also the sentences with the rarest words that memories have."""
        prompt, half = self._prompt, _EMBEDDED_CHARACTERS // 2
        if len(prompt) <= _SHORT_CHARACTERS:
            return [prompt]
        prose = without_code(prompt)
        whole = prose if len(self._telling(prose)) >= 3 else prompt
        each = list(dict.fromkeys(sentences(prose) + sentences(prompt)[-20:]))[:200]
        words = list({word: None for sentence in each for word in self._telling(sentence)})
        holders = sum(np.array([len(rows) for rows, _ in people.index.find(scope, words)]) for scope in people.scopes)
        worth = {
            word: 1 / math.sqrt(count) for word, count in zip(words, np.atleast_1d(holders), strict=False) if count
        }
        each.sort(
            key=lambda sentence: -sum(worth.get(word, 0) for word in self._telling(sentence)) / len(sentence) ** 0.25
        )
        ends = whole if len(whole) <= 2 * half else f"{whole[:half]} {whole[-half:]}"
        return [ends, *(sentence[:half] for sentence in each[:_PARTS])]

    def _telling(self, text: str) -> list[int]:
        """The keys of its words, read in the prompt's language, but for those that any prompt may have."""
        keys = dict.fromkeys(memoryview(packed_words(text, self._language)).cast("Q"))
        return [word for word in keys if not word & 1 and word not in _EVERYDAY]

    def embed(self, parts: list[str]) -> None:
        self._vectors = _unit(self._model.embed(parts))

    def search(self, store: Store, people: Population, allowed: Array) -> None:
        matches = Matches(people, allowed, self._terms)
        # To an English model, all texts in another language are alike.
        is_english_only = calibration_of(people.state.meta.embedder).reads_only_english
        if is_english_only and self._language != ENGLISH:
            self._vectors = None
        vectors = self._vectors if people.window_count else None
        probes = [None] if vectors is None else list(vectors)
        rows = distinct(*(some for probe in probes for some in Shortlist(people, matches, probe).among(allowed)))
        embedded = (people.index.documents["windows"].take(rows) > 0) & (vectors is not None)
        if is_english_only:
            embedded &= people.index.documents["language"].take(rows) == ENGLISH
        cosines = 0.4 * matches.coverage(rows)  # without a vector, words stand in for meaning
        if vectors is not None and embedded.any():
            self._handicaps = _PART * (np.arange(len(vectors)) > 0)
            each = np.array([closeness(people, rows[embedded], vector, 0, 0)[1] for vector in vectors])
            cosines[embedded] = (each - self._handicaps[:, None]).max(axis=0)
        self._enough = _ENOUGH + _PER_TENFOLD * math.log10(max(people.size, people.window_count, 20) / 20)
        self._enough += _MORE_FOR_MULTILINGUAL * (people.state.meta.embedder == MULTILINGUAL)
        for place in np.argsort(-(cosines + 2 * _WORD * matches.bm25(rows)), kind="stable")[:_LOOKED_AT]:
            if len(self._found) < _CANDIDATES and (content := store.content(row := int(rows[place]))):
                self._found += self._candidates(store, allowed, row, content, float(cosines[place]))

    def passing(self) -> list[Candidate]:
        """In the order in which they are worth giving."""
        found = sorted(self._found, key=lambda each: -each.evidence)
        # The model's time is most of a hook's, so sentences are embedded only where that could change the outcome.
        best = [each for each in found if each.candidate.rank != _REPLY][:_CLOSELY_READ]
        is_settled = bool(best) and best[0].evidence > self._enough + _BEHIND / 2
        in_doubt = [each for each in best if 0 < self._enough - each.evidence < _WITHIN_REACH and not is_settled]
        close = self._closeness([sentence for each in in_doubt for sentence in each.sentences])
        scored = [
            candidate._replace(evidence=candidate.evidence + max([cosine, *(close.get(one, 0) for one in some)]))
            for candidate, cosine, some in found
        ]
        passing: dict[int, Candidate] = {}
        for each in sorted(scored, key=lambda each: (each.rank, -each.evidence)):
            leader = max(other.evidence for other in scored if other.rank <= each.rank)
            if each.evidence >= max(self._enough, leader - _BEHIND):
                passing.setdefault(each.row, each)
        return list(passing.values())

    def _closeness(self, some: list[str]) -> dict[str, float]:
        if some and self._vectors is not None:
            with suppress(ModelError):
                cosines = _unit(self._model.embed([one[:_SHORT_CHARACTERS] for one in some])) @ self._vectors.T
                return dict(zip(some, (cosines - self._handicaps).max(axis=1).tolist(), strict=True))
        return {}

    def _candidates(self, store: Store, allowed: Array, row: int, content: Content, cosine: float) -> Iterator[_Found]:
        """The memory itself, unless it only asks for something; and the reply to it, if it asks."""
        asking = share_asking(content.text) if content.author == "user" and content.metadata.get(CAPTURED) else 0
        is_chore = _CHORES.issuperset(self._words)
        reply = reply_to(store, row) if asking and not is_chore else None
        if asking == 1 and reply is None:
            return
        if content.author == "assistant" and (is_chore or only_acknowledges(content.text)):
            return
        wanted, is_short = set(self._words), len(content.text) <= _SHORT_CHARACTERS
        each = [sentence for sentence in sentences(content.text) if " " in sentence] or [content.text]
        each.sort(key=lambda sentence: -len(wanted.intersection(self._telling(sentence))))
        # A long text shares a word or two with anything, so there they must stand in one sentence.
        labels = " ".join((*content.tags, content.context or ""))
        shared = wanted.intersection(self._telling(f"{content.text if is_short else each[0]} {labels}"))
        by_chance = len(wanted) > _MANY_WORDS
        evidence = _WORD * min(max(len(shared) - by_chance, 0), 2) + _IDENTIFIER * bool(shared & self._identifiers)
        evidence -= _PER_DOUBLING * min(max(math.log2(len(content.text) / _LONG_CHARACTERS), 0), 2)
        if asking < 1:
            rank = _AGENT if content.author == "assistant" else _PERSON
            vector = None if self._vectors is None else self._vectors[0]
            part = each[0] if len(shared) > 1 else passage(store, row, content.text, self._terms, vector)[:100]
            own = Candidate(row, evidence - _ASKING * asking - _BY_AGENT * (rank == _AGENT), part, rank)
            yield _Found(own, cosine, [] if len(each) == 1 else each[: _SENTENCES if is_short else bool(shared)])
        replies = sum(found.candidate.rank == _REPLY for found in self._found)
        if reply is not None and allowed[reply] and replies < _REPLIES:
            yield _Found(Candidate(reply, evidence - _ASKING, "", _REPLY), cosine, [])


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30))
