"""Checks each proposal of an actor against the current state, and appends those that still hold."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ebbtide.commands.transaction import Command, Transaction
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Decision, LinkType, Question, basis_of
from ebbtide.events.units import fixed
from ebbtide.projections.kinds import decision_kind
from ebbtide.projections.state import State
from ebbtide.store.store import Store


class Proposed(NamedTuple):
    decision: Decision
    seen: int  # the position of the state that it was decided on
    link_name: str = ""  # the type of a custom link, which only the writer may seal


def _is_stale(state: State, decision: Decision, seen: int, grown: set[int]) -> bool:
    """`grown` are the memories that this batch has merged twins into. They may take more, if the rule still agrees."""
    m, kind = state.memories, decision_kind(decision)
    exempt = grown if isinstance(decision, v.Merged) else ()
    for row in kind.rows(decision):
        is_used = kind.rests_on_energy and m.last_use[row] > 0 and state.uses.position[m.last_use[row] - 1] > seen
        if (m.revised[row] > seen or m.edited[row] > seen or is_used) and row not in exempt:
            return True
    return state.meta.policy_position > seen


def allowed(state: State, decision: Decision) -> bool:
    return decision_kind(decision).allowed(state, decision)


def by_confidence(state: State, decision: Decision) -> list[Decision]:
    """The decision itself if it is confident enough, and otherwise the questions that stand for it."""
    basis = basis_of(decision)
    if isinstance(decision, v.Asked) or not basis or basis.confidence >= fixed(state.meta.policy.confidence.act_from):
        return [decision]
    kind = decision_kind(decision)
    questions = (v.Asked(Question.PROPOSAL, *subject, basis) for subject in kind.subjects(decision))
    return [question for question in questions if kind.worth_a_review and allowed(state, question)]


class Propose(Command[list[list[int] | None]], frozen=True):
    """An actor's batch and its new checkpoint, committed together.

    The result has, for each proposal, the positions of its events, or None if it was dropped. After a drop
    the checkpoint stays, since the actor has to decide afresh.
    """

    actor: str
    proposals: Sequence[Proposed]
    checkpoint: int = 0
    is_premature: Callable[[Store, Decision], bool] = lambda store, decision: False
    checkpoint_name: str = ""  # if it is not the actor's

    def apply(self, txn: Transaction) -> list[list[int] | None]:
        grown: set[int] = set()
        results = [self._decide(txn, proposed, grown) for proposed in self.proposals]
        name = self.checkpoint_name or self.actor
        if None not in results and self.checkpoint > txn.store.log.checkpoint(name):
            txn.store.log.set_checkpoint(name, self.checkpoint)
        return results

    def _decide(self, txn: Transaction, proposed: Proposed, grown: set[int]) -> list[int] | None:
        state, decision = txn.state, proposed.decision
        if (
            _is_stale(state, decision, proposed.seen, grown)
            or not allowed(state, decision)
            or self.is_premature(txn.store, decision)
        ):
            return None
        if isinstance(decision, v.Merged):
            decision = replace(decision, before=state.standing(decision.memory))
            grown.add(decision.memory)
        elif isinstance(decision, v.Linked) and decision.links[0].type == LinkType.CUSTOM:
            decision = replace(decision, sealed=txn.store.keys.seal(decision.memory, proposed.link_name.encode()))
        cause = state.last_position_of(decision_kind(decision).subjects(decision)[0][1])
        return [txn.emit(event, self.actor, cause) for event in by_confidence(state, decision)]
