"""Finds the turns before and after each turn of a conversation, which count towards its score."""

import numpy as np

from ebbtide.projections.table import Array
from ebbtide.recall.population import Population
from ebbtide.recall.weights import WEIGHTS


class Turns:
    """Where each candidate's neighbouring turns are among the candidates. One past the end means nowhere."""

    def __init__(self, population: Population, rows: Array) -> None:
        self._documents = documents = population.index.documents
        self._rows = rows
        self._conversation = documents["conversation"].take(rows)
        self.in_conversation = self._conversation > 0
        self.before = self.after = np.full(len(rows), len(rows))
        if self.in_conversation.any():
            self._previous = documents["before"].take(rows).astype(np.intp)
            self.before, self.after = self._places(self._previous), self._places(documents["after"].take(rows))
            self.opens = self.in_conversation & (self._previous == 0)

    def _places(self, links: Array) -> Array:
        wanted = links.astype(np.intp) - 1
        places = self._rows.searchsorted(wanted)
        return np.where(self._rows.take(places, mode="clip") == wanted, places, len(self._rows))

    def shared(self, relevance: Array) -> Array:
        """What each turn gains from those around it."""
        padded = np.append(relevance, 0)
        asking = padded * np.append(self._documents["asks"].take(self._rows), 0)
        earlier = self._places(self._documents["before"].take(self._previous - 1) * (self._previous > 0))
        _, talk = np.unique(self._conversation, return_inverse=True)
        best = np.zeros(len(relevance), relevance.dtype)
        np.maximum.at(best, talk, relevance)
        adjacent = WEIGHTS.answer * asking[self.before] + WEIGHTS.next_turn * padded[self.after]
        adjacent += WEIGHTS.earlier_turn * padded[earlier]
        # A short turn leans on its surroundings. A long one speaks for itself, like a memory that stands alone.
        leaning = np.minimum(WEIGHTS.short_turn / np.maximum(self._documents["length"].take(self._rows), 1), 1)
        surroundings = adjacent + WEIGHTS.conversation * best[talk]
        itself = WEIGHTS.conversation * relevance
        return np.asarray((leaning * surroundings + (1 - leaning) * itself) * self.in_conversation)
