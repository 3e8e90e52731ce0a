"""How much each signal counts in a score. `python -m training.ranking` fits those that are named in FITTED."""

from dataclasses import dataclass


@dataclass
class Weights:
    keyword: float = 0.5  # of a memory's own relevance; the rest is meaning
    centre: float = 0.5  # of the mean vector is taken off
    spread: float = 0.5  # of a long text's meaning is that of its mean window, and the rest that of its best
    whole: float = 0.5  # of a short turn's meaning is that of all of it, and the rest that of its best sentence
    foreign: float = 0.3  # of meaning, from an English model, in another language that has Latin letters
    labels: float = 0.8
    importance: float = 0.2
    energy: float = 0.05
    date: float = 1.0  # not fitted, as only the sets of conversations ask about days, and facts need it more
    rerank: float = 0.07  # of the last reranked hit's score, for each unit of the cross-encoder's log of odds
    author: float = 0.57  # whom the query names
    implied_author: float = 0.07  # by "I", "my" or "did you", among turns, where `by_user` does most of that work

    # A turn's relevance is its own, plus these shares of other relevance.
    turn: float = 0.38  # times the sum, so that turns and other memories compare
    conversation: float = 0.5  # of the conversation's best turn
    question: float = 0.28  # of a question that someone else has just asked
    own_earlier: float = 0.13  # of what the same author has just said
    nearby: float = 0.38  # of the best turn on either side
    words_so_far: float = 0.2  # of the query's words, counting those in the turns before
    long_turn: float = 1.03  # of its own again, in place of what a short turn takes from its neighbours

    # That is multiplied by e to the power of these, for how the turn is worded.
    kind_wanted: float = 0.23  # it holds a name, a number or a day, and the query asks for one
    standing: float = 0.46  # an instruction or a preference
    first_person: float = 0.08
    past_tense: float = 0.04
    name: float = 0.07
    opening: float = 0.19  # a conversation's first turn says what is new
    by_user: float = 0.4  # rather than by the assistant
    asks: float = -0.06
    few_words: float = -0.46


WEIGHTS = Weights()

SURROUNDINGS = ("conversation", "question", "own_earlier", "nearby", "words_so_far")
WORDING = ("kind_wanted", "standing", "first_person", "past_tense", "name", "opening", "by_user", "asks", "few_words")
FITTED = ("author", "implied_author", "turn", "long_turn", *SURROUNDINGS, *WORDING)
