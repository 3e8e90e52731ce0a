"""Decides which memories bear on a prompt. A recall always gives its nearest hits; this usually gives none.

A memory's evidence is the cosine between the prompt and the memory, or its closest sentence, plus a little for each
telling word that they share. It must beat what chance gives among that many memories. The numbers suit the default
model, and were chosen without the test half of `bench/prompts.txt`.
"""

import math
import re
import string
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ebbtide.events.content import Content
from ebbtide.events.errors import ModelError
from ebbtide.projections.table import Array
from ebbtide.recall.conversations import CAPTURED
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.recall.keyword import Matches
from ebbtide.recall.meaning import closeness
from ebbtide.recall.population import Population
from ebbtide.recall.shortlist import Shortlist, distinct
from ebbtide.store.store import Store
from ebbtide.text.requests import sentences, share_asking, without_code
from ebbtide.text.words import MAX_TERMS, Term, word_keys

_ENOUGH, _PER_TENFOLD = 0.33, 0.06  # among 20 short memories, and the rise for each ten times as many
_WORD, _IDENTIFIER = 0.1, 0.1  # for each of two shared words, and for a shared name or number from code
_AGENT, _ASKING, _PART = 0.05, 0.15, 0.15  # off for the agent's words, a request, and one sentence of a long prompt
_PER_DOUBLING, _LONG_CHARACTERS = 0.06, 200  # off for a text that is twice, or four times, that long
_BEHIND = 0.2  # how far a memory may trail the best
_WITHIN_REACH = 0.22  # how much a sentence alone may add to its memory's cosine
_USUAL = 0.2  # where the prompt's mean cosine with all memories is higher, the excess says nothing about any one
_CANDIDATES, _CLOSELY_READ, _SENTENCES = 12, 3, 3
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
_FROM_CODE = re.compile(r"\d{3}|\w[._]\w|[a-z][A-Z]")


class Candidate(NamedTuple):
    row: int
    evidence: float
    passage: str = ""  # the sentence that fits best


class _Found(NamedTuple):
    row: int
    cosine: float
    content: Content


def _telling(text: str) -> list[int]:
    return [word for word in word_keys(text) if not word & 1 and word not in _EVERYDAY]


class Gate:
    """One prompt. `search` needs the store's lock; the other two use the model, and must not hold it."""

    def __init__(self, prompt: str, model: GuardedEmbedder) -> None:
        self._prompt, self._model = prompt, model
        prose = without_code(prompt)
        self._words = list(dict.fromkeys(_telling(prose) + _telling(prompt)))[: 2 * MAX_TERMS]
        self._identifiers = set(_telling(" ".join(filter(_FROM_CODE.search, prompt.split()))))
        self._vectors: Array | None = None
        self._found: list[_Found] = []
        self._enough = _ENOUGH
        self._excess = np.zeros(1)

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
        whole = prose if len(_telling(prose)) >= 3 else prompt
        each = list(dict.fromkeys(sentences(prose) + sentences(prompt)[-20:]))[:200]
        words = list({word: None for sentence in each for word in _telling(sentence)})
        holders = sum(np.array([len(rows) for rows, _ in people.index.find(scope, words)]) for scope in people.scopes)
        worth = {
            word: 1 / math.sqrt(count) for word, count in zip(words, np.atleast_1d(holders), strict=False) if count
        }
        each.sort(key=lambda sentence: -sum(worth.get(word, 0) for word in _telling(sentence)) / len(sentence) ** 0.25)
        ends = whole if len(whole) <= 2 * half else f"{whole[:half]} {whole[-half:]}"
        return [ends, *(sentence[:half] for sentence in each[:_PARTS])]

    def embed(self, parts: list[str]) -> None:
        vectors = self._model.embed(parts)
        self._vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)

    def search(self, store: Store, people: Population, allowed: Array) -> None:
        matches = Matches(people, allowed, [Term((word,)) for word in self._words[:MAX_TERMS]])
        vectors = self._vectors if len(people.windows) else None
        probes = [None] if vectors is None else list(vectors)
        rows = distinct(*(some for probe in probes for some in Shortlist(people, matches, probe).among(allowed)))
        embedded = (people.index.documents["windows"].take(rows) > 0) & (vectors is not None)
        cosines = 0.4 * matches.coverage(rows)  # without a vector, words stand in for meaning
        if vectors is not None and embedded.any():
            self._excess = np.maximum(vectors @ people.mean_vector - _USUAL, 0) + _PART * (np.arange(len(vectors)) > 0)
            each = np.array([closeness(people, rows[embedded], vector, 0, 0)[1] for vector in vectors])
            cosines[embedded] = (each - self._excess[:, None]).max(axis=0)
        best = np.argsort(-(cosines + 2 * _WORD * matches.bm25(rows)), kind="stable")[:_CANDIDATES]
        for place, content in zip(best, store.contents(rows[best].tolist()), strict=True):
            if content:
                self._found.append(_Found(int(rows[place]), float(cosines[place]), content))
        self._enough = _ENOUGH + _PER_TENFOLD * math.log10(max(len(people.rows), len(people.windows), 20) / 20)

    def passing(self) -> list[Candidate]:
        """The best first."""
        read = sorted((self._read(found) for found in self._found), key=lambda each: -each[0].evidence - each[1])
        candidates = []
        # The model's time is most of a hook's, so sentences are embedded only where that could change the outcome.
        short_by = [self._enough - candidate.evidence - cosine for candidate, cosine, _ in read[:_CLOSELY_READ]]
        in_doubt = (each for each, gap in zip(read, short_by, strict=False) if 0 < gap < _WITHIN_REACH)
        is_settled = min(short_by, default=0) < -_BEHIND / 2
        close = {} if is_settled else {sentence: 0.0 for _, _, some in in_doubt for sentence in some}
        if close and self._vectors is not None:
            with suppress(ModelError):
                vectors = self._model.embed([sentence[:_SHORT_CHARACTERS] for sentence in close])
                cosines = vectors @ self._vectors.T / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
                close = dict(zip(close, (cosines - self._excess).max(axis=1).tolist(), strict=True))
        for candidate, cosine, some in read:
            best = max((close.get(sentence, 0.0) for sentence in some), default=0.0)
            candidates.append(candidate._replace(evidence=candidate.evidence + max(cosine, best)))
        least = max([self._enough, *(each.evidence - _BEHIND for each in candidates)])
        return sorted((each for each in candidates if each.evidence >= least), key=lambda each: -each.evidence)

    def _read(self, found: _Found) -> tuple[Candidate, float, list[str]]:
        """The memory's evidence but for meaning, its cosine, and the sentences that are worth embedding alone."""
        content, wanted = found.content, set(self._words)
        each = [sentence for sentence in sentences(content.text) if " " in sentence] or [content.text]
        each.sort(key=lambda sentence: -len(wanted.intersection(word_keys(sentence))))
        # A long text shares a word or two with anything, so there they must stand in one sentence.
        is_short = len(content.text) <= _SHORT_CHARACTERS
        labels = " ".join((*content.tags, content.context or ""))
        shared = wanted.intersection(word_keys(f"{content.text if is_short else each[0]} {labels}"))
        # So does a long prompt.
        chance = len(self._words) > 20
        evidence = _WORD * min(max(len(shared) - chance, 0), 2) + _IDENTIFIER * bool(shared & self._identifiers)
        evidence -= _PER_DOUBLING * min(max(math.log2(len(content.text) / _LONG_CHARACTERS), 0), 2)
        if content.author == "assistant":
            evidence -= _AGENT
        elif content.metadata.get(CAPTURED):
            evidence -= _ASKING * share_asking(content.text)
        some = [] if len(each) == 1 else each[:_SENTENCES] if is_short else each[: bool(shared)]
        return Candidate(found.row, evidence, each[0] if shared else ""), found.cosine, some
