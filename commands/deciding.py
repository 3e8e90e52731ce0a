"""Actors propose; here each proposal is checked again, against the state as it is now."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ebbtide.commands.transaction import Command, Transaction
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Action, LinkType, Question
from ebbtide.events.units import fixed
from ebbtide.projections import clusters
from ebbtide.projections.links import edges, kept_apart
from ebbtide.projections.reviews import was_asked
from ebbtide.projections.state import CURRENT, LONG_TERM, SHORT_TERM, State


class Proposed(NamedTuple):
    decision: v.Decision
    seen: int  # the position of the state that it was decided on
    link_name: str = ""  # the type of a custom link, which only the writer may seal


def subjects(decision: v.Decision) -> list[tuple[Action, int, int]]:
    """What a decision does, and to whom: the form in which it can be vetoed or asked about."""
    match decision:
        case v.Flagged(memory=row):
            return [(Action.FLAG, row, row)]
        case v.Archived(memory=row):
            return [(Action.ARCHIVE, row, row)]
        case v.Promoted(memory=row):
            return [(Action.PROMOTE, row, row)]
        case v.Clustered():
            return [(Action.CLUSTER, row, row) for row in decision.members]
        case v.Linked():
            return [(Action.LINK, decision.memory, link.other) for link in decision.links]
        case v.Merged():
            return [(Action.MERGE, decision.memory, decision.twin)]
        case v.Asked():
            return [(decision.action, decision.memory, decision.other)]


def allowed(state: State, decision: v.Decision) -> bool:
    """The preconditions of a decision. Deciders use this too, so as not to propose in vain."""
    m, policy = state.memories, state.meta.policy
    for action, row, other in subjects(decision):
        if not (m.status[row] == m.status[other] == CURRENT and m.scope[row] == m.scope[other]):
            return False
        if state.vetoed(action, row, other):
            return False
    match decision:
        case v.Flagged(memory=row):
            return m.tier[row] == SHORT_TERM and not m.pinned[row] and m.urgency[row] < decision.urgency
        case v.Archived(memory=row):
            return m.tier[row] == SHORT_TERM and not m.pinned[row]
        case v.Promoted(memory=row):
            return m.tier[row] != LONG_TERM
        case v.Clustered(cluster=cluster, members=rows):
            size = clusters.size(state, cluster) if cluster else 0
            return size + len(rows) <= policy.cluster.max_members and not any(m.cluster[row] for row in rows)
        case v.Linked(memory=row, links=links):
            most = policy.relate.max_links
            taken = {(edge.other, state.links.type[edge.entry]) for edge in edges(state, row)}
            return m.automatic_links[row] + len(links) <= most and not any(
                m.automatic_links[link.other] >= most or (link.other, link.type) in taken for link in links
            )
        case v.Merged(memory=row, twin=twin):
            return not (m.keyed[row] or m.keyed[twin] or kept_apart(state, row, twin))
        case v.Asked():
            return not was_asked(state, decision.action, decision.memory, decision.other)


def _is_stale(state: State, decision: v.Decision, seen: int) -> bool:
    m = state.memories
    if state.meta.policy_position > seen:
        return True
    rows = {row for _, *both in subjects(decision) for row in both}
    if any(max(m.revised[row], m.edited[row]) > seen for row in rows):
        return True
    # A use overtakes a decision about energy, and no other kind.
    last_use = m.last_use[decision.memory] if isinstance(decision, v.Flagged | v.Archived) else 0
    return bool(last_use) and state.uses.position[last_use - 1] > seen


def by_confidence(state: State, decision: v.Decision) -> list[v.Decision]:
    """The decision itself if it is confident enough, and otherwise the questions that stand for it."""
    basis = decision.basis
    if isinstance(decision, v.Asked) or not basis or basis.confidence >= fixed(state.meta.policy.confidence.act_from):
        return [decision]
    if isinstance(decision, v.Flagged | v.Clustered):
        return []  # they change nothing that is worth a person's time
    questions = (v.Asked(Question.PROPOSAL, *subject, basis) for subject in subjects(decision))
    return [question for question in questions if allowed(state, question)]


class Propose(Command[list[list[int] | None]], frozen=True):
    """An actor's batch and its new checkpoint, committed together.

    The result has, for each proposal, the positions of its events, or None if it was dropped. After a drop
    the checkpoint stays, since the actor has to decide afresh.
    """

    actor: str
    proposals: Sequence[Proposed]
    checkpoint: int = 0

    def apply(self, txn: Transaction) -> list[list[int] | None]:
        results = [self._decide(txn, proposed) for proposed in self.proposals]
        if None not in results and self.checkpoint > txn.store.log.checkpoint(self.actor):
            txn.store.log.set_checkpoint(self.actor, self.checkpoint)
        return results

    def _decide(self, txn: Transaction, proposed: Proposed) -> list[int] | None:
        state, decision = txn.state, proposed.decision
        if _is_stale(state, decision, proposed.seen) or not allowed(state, decision):
            return None
        if isinstance(decision, v.Merged):
            decision = replace(decision, before=state.standing(decision.memory))
        elif isinstance(decision, v.Linked) and decision.links[0].type == LinkType.CUSTOM:
            decision = replace(decision, sealed=txn.store.keys.seal(decision.memory, proposed.link_name.encode()))
        cause = state.last_position_of(subjects(decision)[0][1])
        return [txn.emit(event, self.actor, cause) for event in by_confidence(state, decision)]
