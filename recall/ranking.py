"""From a query to an ordered list of memories, with each signal's part in each score."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ebbtide.events.units import ONE
from ebbtide.projections.energy import energies
from ebbtide.projections.table import Array
from ebbtide.recall.calibration import calibration_of
from ebbtide.recall.days import Days
from ebbtide.recall.filters import holding
from ebbtide.recall.keyword import Matches
from ebbtide.recall.meaning import closeness
from ebbtide.recall.population import SHORT_FACT, Population
from ebbtide.recall.query import Query
from ebbtide.recall.scoring import peak, weighed
from ebbtide.recall.selection import distinct, largest
from ebbtide.recall.shortlist import Shortlist
from ebbtide.recall.turns import REACH, Turns
from ebbtide.recall.weights import WEIGHTS
from ebbtide.text.languages import ENGLISH, OTHER

_LEADERS = 40
_WELL_FILLED, _LONGER = 50, 5  # hits, and how many times the second shortlist is as long as the first
_TERSE, _WORDY = 8, 12  # meaningful words, on average
_OF_OTHER_DAYS = 0.4  # what is left of a memory that says "tomorrow" of another day than the query does


class Ranked(NamedTuple):
    row: int
    score: float
    why: dict[str, float]


class _Own(NamedTuple):
    """What each candidate earns by itself."""

    rows: Array
    keyword: Array
    coverage: Array
    meaning: Array
    evidence: Array


class Ranking:
    """One query against one population. Nothing here depends on how many hits are wanted."""

    def __init__(self, population: Population, allowed: Array, query: Query, vector: Array | None, now: int) -> None:
        self._population = population
        self._allowed = allowed
        self._query = query
        self._vector = vector if population.window_count else None
        self._now = now
        self._matches = Matches(population, allowed, query.terms)
        self._model = calibration_of(population.state.meta.embedder)
        self.confidence = 0.0  # that the first hit answers the query; set as that hit is found
        self._by_author = self._author_mask()
        self._days = Days(population, query) if query.days else None
        self._in_days = self._days.within if self._days else None

    def _author_mask(self) -> Array | None:
        people = self._population
        mask = holding(people.state, people.index, people.scopes, self._query.authors) if self._query.authors else None
        return mask if mask is not None and mask.any() else None

    def _candidates(self, exact: bool, times: int = 1) -> Array:
        if exact:
            return np.flatnonzero(self._allowed)
        # The memories of a named author or day get a boost, and so a shortlist of their own.
        favoured = [self._allowed & mask for mask in (self._by_author, self._in_days) if mask is not None]
        shortlist = Shortlist(self._population, self._matches, self._vector, times)
        return distinct(*(rows for mask in (self._allowed, *favoured) for rows in shortlist.among(mask)))

    def _own(self, rows: Array) -> _Own:
        coverage = self._matches.coverage(rows)
        people, keyword = self._population, self._matches.bm25(rows)
        legibility = self._legibility(rows)
        if self._vector is not None and not len(people.unembedded) and isinstance(legibility, float):
            meaning, cosine = closeness(people, rows, self._vector, WEIGHTS.centre, WEIGHTS.spread)
            evidence = cosine + coverage / 2
        else:
            meaning, evidence = self._with_doubt(rows, keyword, coverage, legibility)
        if self._matches.labels is not None:
            evidence += np.minimum(self._matches.labels.take(rows), 1 - coverage) / 2
        if self._days:
            kept = np.where(self._days.elsewhere.take(rows), np.float32(_OF_OTHER_DAYS), 1)
            keyword, meaning, evidence = keyword * kept, meaning * kept, evidence * kept
        return _Own(rows, keyword, coverage, meaning, evidence)

    def _with_doubt(
        self, rows: Array, keyword: Array, coverage: Array, legibility: Array | float
    ) -> tuple[Array, Array]:
        """Meaning and evidence, where words must stand in for a meaning that is missing or could not be read."""
        meaning = np.zeros(len(rows), np.float32)
        by_words = np.where(coverage > 0, self._model.floor + coverage / 2, 0)  # with no vector, any word is evidence
        evidence = by_words.copy()
        if self._vector is not None:
            embedded = self._population.index.documents["windows"].take(rows) > 0
            meaning[embedded], cosine = closeness(
                self._population, rows[embedded], self._vector, WEIGHTS.centre, WEIGHTS.spread
            )
            evidence[embedded] = cosine + coverage[embedded] / 2
            doubt = 1 - embedded * legibility
            meaning += doubt * (keyword * coverage * (peak(meaning) if meaning.any() else 1) - meaning)
            evidence += doubt * (by_words - evidence)
        return meaning, evidence

    def _legibility(self, rows: Array) -> Array | float:
        """How far the model is believed about each. An English one gets a little from other Latin-script languages."""
        if not self._model.reads_only_english or not (self._query.language or self._population.languages):
            return 1.0
        languages = np.maximum(self._population.index.documents["language"].take(rows), self._query.language)
        return np.select([languages == ENGLISH, languages == OTHER], [1, 0], WEIGHTS.foreign).astype(np.float32)

    def _with_adjacent_turns(self, own: _Own) -> _Own:
        """Add the turns around the leading candidates, since they give and take a share of the score."""
        documents, size = self._population.index.documents, len(self._allowed)
        if not documents["conversation"].take(own.rows).any() or len(own.rows) == np.count_nonzero(self._allowed):
            return own
        around = own.rows[largest(own.keyword + own.meaning / peak(own.meaning), _LEADERS)]
        for _ in range(REACH):
            turns = np.concatenate([documents[side].take(around) for side in ("before", "after")]).astype(np.intp) - 1
            around = distinct(around, turns[(turns >= 0) & (turns < size)])
        missing = np.setdiff1d(around[self._allowed.take(around)], own.rows, assume_unique=True)
        joined = [np.concatenate(both) for both in zip(own, self._own(missing), strict=True)]
        order = np.argsort(joined[0])
        return _Own(*(values[order] for values in joined))

    def is_named(self, row: int) -> bool:
        """Whether the query is a bare term, and no question, and this memory holds it."""
        return self._query.is_a_term and bool(self._matches.sums[row])

    def keeps_its_place(self, row: int, version: int) -> bool:
        """Whether this memory is what the query asks for, and not that earlier or later version of it.

        The query may name its days, or a term that only it holds. A long text also says much that has not changed.
        """
        is_of_named_days = self._in_days is not None and bool(self._in_days[row] > self._in_days[version])
        own, others = self._matches.coverage(np.array([row, version]))
        is_asked_something_else = self._population.index.documents.length[row] > SHORT_FACT and others < own / 3
        return is_of_named_days or bool(is_asked_something_else) or self.is_named(row) > self.is_named(version)

    def hits(self, *, exact: bool = False) -> Iterator[Ranked]:
        """Best first. A reader who uses up a well-filled shortlist gets a longer one, and then a full scan."""
        seen, lowest = set[int](), math.inf
        for turn, (is_full, times) in enumerate(((exact, 1), (False, _LONGER), (True, 1)), 1):
            rows, ceiling = self._candidates(is_full, times), lowest
            for hit in self._ranked(rows):
                if hit.row not in seen:
                    seen.add(hit.row)
                    lowest = min(hit.score, ceiling)
                    yield hit if hit.score <= ceiling else hit._replace(score=ceiling)
            if len(seen) < turn * _WELL_FILLED or len(rows) == np.count_nonzero(self._allowed):
                return

    def _ranked(self, rows: Array) -> Iterator[Ranked]:
        if not len(rows):
            return
        own = self._with_adjacent_turns(self._own(rows))
        rows = own.rows
        keyword = WEIGHTS.keyword * self._trust_in_words(own) * own.keyword
        meaning = (1 - WEIGHTS.keyword) * own.meaning / peak(own.meaning)
        most = peak(keyword + meaning)
        keyword, meaning = keyword / most, meaning / most
        relevance, turns = keyword + meaning, Turns(self._population, rows)
        signals = {"keyword": keyword, "meaning": meaning} | self._signals(rows, relevance, turns)
        score, parts = weighed(signals, WEIGHTS)
        admitted = self._admitted(own, turns)
        score[~admitted] = 0

        # Context and importance never bury an exact match, nor push the most relevant memory below third.
        lift = peak(score) * ((own.coverage > 0.999) & (relevance >= 0.9))
        best = int(relevance.argmax())
        if len(rows) > 3 and admitted[best]:
            lift[best] += max(np.partition(score + lift, -3)[-3] - score[best] - lift[best], 0) * 1.001
        parts["exact"] = lift
        score += lift
        places = np.flatnonzero(admitted)
        if len(places) and not self.confidence:
            evidence = float(own.evidence[score.argmax()])
            self.confidence = (
                1.0
                if self._query.only_days or self._query.only_author
                else 1 / (1 + math.exp(self._model.doubt - self._model.trust * evidence))
            )
        for place in places[np.argsort(-score[places].round(6), kind="stable")].tolist():
            total = score.item(place)
            why = {name: share / total for name, part in parts.items() if (share := part.item(place)) > 0}
            yield Ranked(rows.item(place), round(total, 6), why)

    def _trust_in_words(self, own: _Own) -> float:
        """A word or two in common is often chance: across languages, and among terse facts, which the model reads well.

        Where memories are wordier, each says several things, and its vector blurs them.
        """
        if self._vector is None:
            return 1.0
        documents, place = self._population.index.documents, own.keyword.argmax()
        best, coverage = own.rows.item(place), float(own.coverage[place])
        if not self._model.reads_only_english and documents.language[best] != self._query.language:
            return coverage
        if documents.conversation[best] or documents.length[best] > SHORT_FACT:
            return 1.0
        return max(coverage**2, min((self._population.mean_fact_length - _TERSE) / (_WORDY - _TERSE), 1))

    def _signals(self, rows: Array, relevance: Array, turns: Turns) -> dict[str, Array]:
        """All but keyword and meaning."""
        state, query = self._population.state, self._query
        signals = {
            "importance": state.memories["importance"].take(rows) / ONE,
            "energy": np.minimum(energies(state, rows, self._now), 1),
        }
        if turns.any:
            signals |= turns.signals(relevance, *self._matches.held(rows), query)
        if self._matches.labels is not None:
            signals["labels"] = self._matches.labels.take(rows)
        if self._days:
            news = self._days.within.take(rows) * (1 + self._days.changed.take(rows))
            signals["only_date" if query.only_days else "date"] = news
        if self._by_author is not None:
            name = "author" if query.names_author or not turns.any else "implied_author"
            signals["only_author" if query.only_author else name] = self._by_author.take(rows)
        return signals

    def _admitted(self, own: _Own, turns: Turns) -> Array:
        """Which candidates are related to the query at all."""
        coverage, query = own.coverage, self._query
        admitted: Array = (
            (own.evidence >= self._model.floor) | (coverage >= 0.5) | ((own.keyword > 0.999) & (coverage >= 0.3))
        )
        if self._matches.labels is not None:
            labels = self._matches.labels.take(own.rows)
            admitted |= (labels > 0) & (labels + coverage >= 0.3)
        for mask, named in (
            (self._by_author, query.names_author),
            (self._in_days, query.names_days or query.only_days),
        ):
            if mask is not None and named:
                admitted |= mask.take(own.rows)
        # The best two need only beat what chance gives, which is less among few memories than among many.
        rest, chance = own.evidence.copy(), self._model.chance + 0.05 * math.log10(self._population.size)
        for _ in range(2):
            if rest[best := rest.argmax()] >= chance:
                admitted[best], rest[best] = True, -1
        if peak(own.evidence) >= self._model.on_topic or query.names_author:
            admitted |= turns.with_neighbours(own.evidence >= self._model.weak)
        return admitted
