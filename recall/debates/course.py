"""How an agent's rating came about, one verified debate at a time. Call it with the store's lock held."""

from datetime import datetime

from msgspec import Struct

from ebbtide.events import debates as d
from ebbtide.events.units import ONE, to_datetime
from ebbtide.projections.debates import entry_of
from ebbtide.projections.ratings import FIRST_RATING
from ebbtide.recall.debates.records import Debate, debate_of, opinions, transcript
from ebbtide.store.store import Store


class RatingChange(Struct, frozen=True, kw_only=True):
    """What one outcome did to an agent's rating. An erased debate keeps its numbers, and loses its words."""

    debate: Debate
    at: datetime
    position: str | None  # the answer that the agent backed last
    confidence: float
    right: bool
    opponents: tuple[str, ...]  # those whom it beat or lost to; without any, no points move
    points: float
    elo: float  # afterwards


def course(store: Store, agent: int) -> list[RatingChange]:
    state, arguments = store.state, store.state.arguments
    debates, entry = set(), state.agents.last_argument[agent]
    while entry:
        debates.add(arguments.debate[entry - 1])
        entry = arguments.previous[entry - 1]
    found, rating = [], FIRST_RATING
    for verified, row in sorted((state.debates.verified[entry_of(state, row)], row) for row in debates):
        outcome = store.event_at(verified).body if verified else None
        scores = {score.agent: score for score in outcome.scores} if isinstance(outcome, d.OutcomeVerified) else {}
        if own := scores.get(agent):
            said, rating = transcript(store, row), rating + own.points
            held = {said.agents[name]: opinion for name, opinion in opinions(said.arguments).items()}
            others = (held[other] for other, score in scores.items() if score.right != own.right and other in held)
            found.append(
                RatingChange(
                    debate=debate_of(store, row),
                    at=to_datetime(state.times.at[verified - 1]),
                    position=held[agent].position if agent in held else None,
                    confidence=own.confidence / ONE,
                    right=own.right,
                    opponents=tuple(opinion.agent_id for opinion in others),
                    points=own.points / ONE,
                    elo=rating / ONE,
                )
            )
    return found
