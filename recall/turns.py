"""The signals of a turn in a conversation: the turns around it, and how it is worded.

"Yes, last May" answers "when did Ana move?" only because of the turn before it, and "Wow, great!" answers nothing.
"""

import numpy as np

from ebbtide.projections.search.keys import Field, key
from ebbtide.projections.table import Array
from ebbtide.recall.population import Population
from ebbtide.recall.query import Query
from ebbtide.text import traits

REACH = 4  # turns to either side, since people split one thought over several messages

_FADING = (0.8 ** np.arange(REACH, dtype=np.float32))[:, None]
_SHORT_TURN = 20  # meaningful words; a longer turn leans less on the others
_FEW_WORDS = 4
_USER = key(Field.AUTHOR, "user")


class Turns:
    """Where each candidate's neighbouring turns are among the candidates. One past the end means nowhere."""

    def __init__(self, population: Population, rows: Array) -> None:
        self._population, self._rows = population, rows
        self._conversation = self._column("conversation")
        self.any = bool(self._conversation.any())
        if self.any:
            self._earlier, self._later = self._places("before"), self._places("after")

    def _column(self, name: str) -> Array:
        return self._population.index.documents[name].take(self._rows)

    def _places(self, side: str) -> Array:
        """One row for each step to that side."""
        links, steps = self._population.index.documents[side], [self._rows + 1]
        for _ in range(REACH):
            steps.append(links.take(steps[-1] - 1).astype(np.intp) * (steps[-1] > 0))
        wanted = np.array(steps[1:]) - 1
        places = self._rows.searchsorted(wanted)
        return np.where(self._rows.take(places, mode="clip") == wanted, places, len(self._rows))

    def with_neighbours(self, mask: Array) -> Array:
        """The masked candidates, and the turns next to them."""
        if not self.any:
            return mask
        padded = np.append(mask, False)
        return np.asarray(mask | padded[self._earlier[0]] | padded[self._later[0]])

    def signals(self, relevance: Array, shares: Array, held: Array, query: Query) -> dict[str, Array]:
        """By the names of their weights.

        `held` has a row for each word of the query, of the candidates that hold it, and `shares` has their worth.
        """
        is_turn, length = self._conversation > 0, self._column("length").astype(np.float32)
        leaning = _SHORT_TURN / np.maximum(length, _SHORT_TURN) * is_turn
        leant_on = self._neighbours(relevance) | self._wording(traits.traits_wanted(query.about))
        leant_on["words_so_far"] = shares @ self._held_so_far(held)
        _, talk = np.unique(self._conversation, return_inverse=True)
        best = np.zeros(len(relevance), relevance.dtype)
        np.maximum.at(best, talk, relevance)
        return {name: values * leaning for name, values in leant_on.items()} | {
            "is_turn": is_turn,
            "conversation": best[talk] * is_turn,
            "long_turn": is_turn - leaning,
            "few_words": np.exp(length / -_FEW_WORDS) * is_turn,
            "by_user": (self._column("author") == _USER) & is_turn & (not query.asks_the_assistant),
        }

    def _neighbours(self, relevance: Array) -> dict[str, Array]:
        authors, padded = self._column("author"), np.append(relevance, np.float32(0))
        earlier, later = padded.take(self._earlier) * _FADING, padded.take(self._later) * _FADING
        is_own = authors.take(self._earlier, mode="clip") == authors
        asks = (self._column("traits") & traits.ASKS).take(self._earlier, mode="clip") > 0
        return {
            "question": (earlier * (asks & ~(is_own & (authors > 0)))).max(axis=0),
            "own_earlier": (earlier * is_own).max(axis=0),
            "nearby": np.maximum(earlier, later).max(axis=0),
        }

    def _held_so_far(self, held: Array) -> Array:
        """A word of the turns before counts for a turn too, since what was named is then called "it"."""
        earlier = held.take(self._earlier, axis=1, mode="clip")
        earlier *= _FADING * _FADING[1] * (self._earlier < len(self._rows))
        return np.asarray(np.maximum(held, earlier.max(axis=1)))

    def _wording(self, wanted: int) -> dict[str, Array]:
        held = self._column("traits") | (self._column("mention") > 0) * np.uint8(traits.DAY)
        named = {
            "asks": traits.ASKS,
            "first_person": traits.FIRST_PERSON,
            "past_tense": traits.PAST_TENSE,
            "name": traits.NAME,
            "standing": traits.STANDING,
            "kind_wanted": wanted,
        }
        return {name: held & trait > 0 for name, trait in named.items()} | {"opening": self._column("before") == 0}
