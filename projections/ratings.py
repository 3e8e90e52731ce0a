"""Computes agents' Elo ratings and vote weights. Ratings are logged, so a replay does not compute them again."""

import math
from collections.abc import Mapping

from ebbtide.events.units import ONE

FIRST_RATING = 1200 * ONE
K = 32

_PRIOR_OUTCOMES = 3  # after this many verified outcomes, a record counts for half of what it shows
_COIN_MERIT = (2 * 0.5 + 0.75) / 3  # of an agent that is right half the time, and says so
_STEEPNESS = 4  # the range is narrow, so an agent that is right four times in five must get most of it


def expected(rating: int, opponent: int) -> float:
    return float(1 / (1 + 10 ** ((opponent - rating) / (400 * ONE))))


def exchanged(right: Mapping[int, int], wrong: Mapping[int, int]) -> dict[int, int]:
    """The points that each agent gains, given the ratings of both sides.

    Everyone who was right beats everyone who was wrong. The games share one K between them, so a debate
    moves a rating by K at most however many took part, and the points still sum to zero.
    """
    points = dict.fromkeys((*right, *wrong), 0)
    for winner, rating in right.items():
        for loser, opponent in wrong.items():
            won = round(K * ONE * (1 - expected(rating, opponent)) / max(len(right), len(wrong)))
            points[winner] += won
            points[loser] -= won
    return points


def multiplier(verified: int, right: int, squared_error: int) -> float:
    """From 0.5 to 1.5: two parts accuracy and one part calibration, drawn towards 1 while the record is short."""
    if not verified:
        return 1.0
    merit = (2 * right + verified - squared_error / ONE) / (3 * verified)
    edge = math.tanh(_STEEPNESS * (merit - _COIN_MERIT))
    return 1 + edge / 2 * verified / (verified + _PRIOR_OUTCOMES)
