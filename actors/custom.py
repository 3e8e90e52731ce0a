"""A user's own decider: what it sees, what it may propose, and how it becomes a rule like the built-in ones."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from ebbtide.actors.rule import Rule
from ebbtide.actors.view import RuleView
from ebbtide.commands.deciding import Proposed
from ebbtide.commands.editing import link_kind
from ebbtide.events import base, limits
from ebbtide.events.base import Decision
from ebbtide.events.errors import InvalidInputError
from ebbtide.events.policy import Policy
from ebbtide.events.units import to_datetime
from ebbtide.events.vocabulary import Archived, Asked, Flagged, Linked, Promoted
from ebbtide.projections.ids import row_of
from ebbtide.projections.state import Change
from ebbtide.recall.records import Link, Record, links_of, record

_CODE = re.compile(r"[\w .-]{1,64}")


class Proposal(Struct, frozen=True):
    """What a decider would like done: "promote", "archive" or "flag" a memory, "link" it to `other`, or
    "merge" the two, which always waits for a review.

    `reason` is a short code. It is not sealed, so it must not quote a memory.
    """

    action: str
    id: str
    reason: str
    confidence: float = 1.0
    other: str | None = None
    link_type: str = "related"


class View:
    """What a decider may read.

    `changed` lists up to 64 current memories that were saved, edited or used since the decider last ran.
    """

    def __init__(self, view: RuleView, now: int) -> None:
        self._store = view._store
        self._now = now
        with self._store:
            self.changed = [record(self._store, row, now) for row in view.rows]

    def get(self, id: str) -> Record:
        with self._store as store:
            return record(store, store.state.survivor(row_of(store.state, id)), self._now)

    def links(self, id: str) -> list[Link]:
        with self._store as store:
            return links_of(store, store.state.survivor(row_of(store.state, id)))


class Decider(Protocol):
    """An actor of your own, for `Memory.add_actor`. If it raises, it is tried again after a pause."""

    @property
    def name(self) -> str:
        """It names the decider's checkpoint and its events, so keep it the same from run to run."""

    def decide(self, view: View, policy: Policy, now: datetime, /) -> Iterable[Proposal]:
        """Runs on the decider's own thread. After a crash or a dropped proposal, it sees a memory again."""


def _code(value: object, what: str) -> str:
    if not isinstance(value, str) or not _CODE.fullmatch(value):
        raise InvalidInputError(f"{what} must be 1 to 64 letters, digits, spaces, dots, dashes or underscores")
    return value


def custom_rule(decider: Decider) -> Rule:
    if not callable(getattr(decider, "decide", None)):
        raise InvalidInputError("a decider needs a `name` and a method decide(view, policy, now)")

    def decide(view: RuleView, policy: Policy, now: int) -> list[Proposed]:
        public = View(view, now)
        proposals = list(decider.decide(public, policy, to_datetime(now)) or ()) if view.rows else []
        with public._store:
            return [_proposed(view, proposal) for proposal in proposals]

    name = _code(getattr(decider, "name", None), "a decider's name")
    return Rule(name, decide, consumes=(Change.WRITTEN, Change.AMENDED, Change.USED), is_custom=True)


def _proposed(view: RuleView, proposal: Proposal) -> Proposed:
    if not isinstance(proposal, Proposal):
        raise InvalidInputError(f"decide() must give Proposal objects, not {type(proposal).__name__}")
    sure = limits.fraction(proposal.confidence, "confidence")
    basis = base.Basis(0, _code(proposal.reason, "a proposal's reason"), sure, {})
    row = row_of(view.state, proposal.id)
    decision: Decision
    if proposal.action in ("promote", "archive"):
        decision = (Promoted if proposal.action == "promote" else Archived)(row, basis)
    elif proposal.action == "flag":
        decision = Flagged(row, base.Urgency.FADING, basis)
    elif proposal.action not in ("link", "merge"):
        raise InvalidInputError(
            f"action must be promote, archive, flag, link or merge, not {limits.shown(proposal.action)}"
        )
    elif (other := row_of(view.state, proposal.other)) == row:
        raise InvalidInputError(f"a proposal to {proposal.action} needs two different memories")
    elif proposal.action == "merge":
        decision = Asked(base.Question.DUPLICATE, base.Action.MERGE, max(row, other), min(row, other), basis)
    else:
        decision = Linked(row, (base.Link(other, link_kind(proposal.link_type), sure),), b"", basis)
    return Proposed(decision, view.position, proposal.link_type)
