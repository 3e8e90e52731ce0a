"""Works out each agent's position after each round, and the weighted tally at the end."""

import math
from collections.abc import Callable, Iterable
from itertools import groupby

from msgspec import Struct

from ebbtide.recall.debates.records import Argument, camps, opinions


class Round(Struct, frozen=True, kw_only=True):
    number: int
    arguments: list[Argument]
    opinions: dict[str, str]  # the position of each agent once this round was over


class Vote(Struct, frozen=True, kw_only=True):
    position: str
    weight: float  # the sum of its backers' multipliers
    share: float
    agents: tuple[str, ...]


class Tally(Struct, frozen=True, kw_only=True):
    winner: str | None  # None if nobody holds a position, or on a tie
    votes: list[Vote]  # heaviest first


def rounds(arguments: list[Argument]) -> list[Round]:
    found, held = [], dict[str, str]()
    for number, group in groupby(arguments, lambda argument: argument.round):
        made = list(group)
        held = held | {agent: opinion.position or "" for agent, opinion in opinions(made).items()}
        found.append(Round(number=number, arguments=made, opinions=held))
    return found


def tally(held: Iterable[Argument], multiplier: Callable[[str], float]) -> Tally:
    """Stated confidence is left out on purpose: it costs nothing to claim, and counts once it is verified."""
    sides = [(math.fsum(multiplier(each.agent_id) for each in side), side) for side in camps(held).values()]
    sides.sort(key=lambda pair: -pair[0])
    total = sum(weight for weight, _ in sides)
    votes = [
        Vote(
            position=side[0].position or "", weight=weight, share=weight / total, agents=tuple(o.agent_id for o in side)
        )
        for weight, side in sides
    ]
    tied = len(votes) > 1 and math.isclose(votes[0].weight, votes[1].weight)
    return Tally(winner=votes[0].position if votes and not tied else None, votes=votes)
