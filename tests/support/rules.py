"""For tests of the form "given these events, at this time, expect these decisions"."""

import math

import numpy as np
from msgspec.structs import replace

from ebbtide.actors.runtime.passes import RuleWorker
from ebbtide.actors.view import RuleView
from ebbtide.commands.deciding import Propose, Proposed
from ebbtide.commands.transaction import Committer, Transaction
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Basis
from ebbtide.events.content import Content, encode_content
from ebbtide.events.policy import Policy, amended
from ebbtide.events.units import DAY_US, ONE, to_us
from ebbtide.projections.search.vectors import quantised
from ebbtide.recall.neighbour_cache import NeighbourCache
from ebbtide.store.log import ScratchLog
from ebbtide.store.store import Store

from support import START

EARLIER = Basis(1, "earlier", ONE, {})  # for the decisions among the given events


class Day(float):
    """Among the given events: those that follow happen this many days after the start."""


def time_of(day):
    return to_us(START) + round(day * DAY_US)


class _NoKeys:
    def unseal(self, owner, sealed, position):
        return sealed

    def unseal_all(self, owners, seals, positions):
        return list(seals)


class Given:
    """A store in memory that holds these events. Memories are numbered from 0, and positions from 2."""

    def __init__(self, *events):
        self.store, self._now = Store(ScratchLog(), _NoKeys()), time_of(0)
        self.then(v.Created(bytes(16), Policy()), *events)

    def then(self, *events):
        for event in events:
            if isinstance(event, Day):
                self._now = time_of(event)
            else:
                Transaction(self.store, self._now, None).emit(event)
        return self

    def proposals(self, rule, day=0):
        """What the rule decides about the memories that wait for it. Each must pass the rule's own audit."""
        rows, neighbours = RuleWorker(rule).backlog(self.store, time_of(day)), NeighbourCache()
        neighbours.prepare(self.store, rows, lambda: None)
        view = RuleView(self.store, rows.tolist(), neighbours, lambda row: row in rows)
        decided = list(rule.decide(view, view.state.meta.policy, time_of(day)))
        for decision in decided:
            assert decision.basis.reason in rule.reasons
            assert rule.audits[decision.basis.rule](view, decision, decision.basis)
        return [Proposed(decision, view.position) for decision in decided]

    def decisions(self, rule, day=0):
        """The proposed events, each with just its reason in place of its basis."""
        return [replace(each.decision, basis=each.decision.basis.reason) for each in self.proposals(rule, day)]

    def accepted(self, rule, proposals, checkpoint=0):
        """For each proposal, whether the writer logs it."""
        command = Propose(rule.name, proposals, checkpoint, RuleWorker(rule)._is_premature)
        return [positions is not None for positions in Committer(self.store, lambda: self._now, None).submit(command)]


def saved(row, text=None, *, scope="default", day=0, strength=ONE, pinned=False, **content):
    sealed = encode_content(Content(text or f"note{row}", **content))
    return v.Remembered(row, scope, time_of(day), ONE // 2, strength, pinned, "key" in content, sealed, None)


def embedded(*vectors):
    """Memories with these vectors, and with no word in common."""
    return with_vectors([saved(row) for row in range(len(vectors))], vectors)


def with_vectors(saves, vectors):
    """These must be the first of the given events."""
    stored = quantised(np.array([np.pad(vector, (0, 16 - len(vector))) for vector in vectors], np.float32))
    parts = tuple(v.Vectors(row, row + 2, record.tobytes()) for row, record in enumerate(stored))
    return *saves, v.EmbedderChosen("by hand", 16), v.Embedded(parts)


def pair(similarity):
    """Two vectors with that cosine. Storing them moves it by less than 0.005."""
    return (1.0, 0.0), (similarity, math.sqrt(1 - similarity**2))


def touched(row, *days):
    return [event for day in days for event in (Day(day), v.Touched(row, 0))]


def policy(**sections):
    return v.PolicyChanged(amended(Policy(), sections))


def veto(action, row, other=None):
    """An undo that forbids the action from now on."""
    return v.Undone(1, (), (v.Veto(action, row, row if other is None else other),))
