"""How much each signal counts in a score."""

from dataclasses import dataclass


@dataclass
class Weights:
    keyword: float = 0.5  # of a memory's own relevance; the rest is meaning
    centre: float = 0.5
    spread: float = 0.5
    foreign: float = 0.3  # of meaning, from an English model, in another language that has Latin letters
    labels: float = 0.8
    answer: float = 0.3  # from the turn before, if that one asks something
    next_turn: float = 0.2
    earlier_turn: float = 0.2  # from two turns before: usually the same speaker
    conversation: float = 0.5  # from the conversation's best turn
    short_turn: float = 20  # meaningful words; a longer turn takes less from the others
    opening: float = 0.2  # a conversation's first turn says what is new
    author: float = 0.75
    date: float = 1.0
    importance: float = 0.2
    energy: float = 0.05


WEIGHTS = Weights()
