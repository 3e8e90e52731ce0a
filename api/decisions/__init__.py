"""The decision ledger, `memory.decisions`: what a team of agents decided, and whom to trust."""

from ebbtide.decisions._ledger import Decisions
from ebbtide.decisions._search import Precedent, Precedents
from ebbtide.decisions._votes import Round, Tally, Vote
from ebbtide.recall.debates.course import RatingChange
from ebbtide.recall.debates.records import Argument, Debate, Reliability, Step

__all__ = [
    "Argument",
    "Debate",
    "Decisions",
    "Precedent",
    "Precedents",
    "RatingChange",
    "Reliability",
    "Round",
    "Step",
    "Tally",
    "Vote",
]
