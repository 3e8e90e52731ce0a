"""`Decisions`, the class behind `memory.decisions`: it records debates and reads them back."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from itertools import islice
from typing import Any

import numpy as np

from ebbtide.actors.runtime.system import Runtime
from ebbtide.commands.debating import Argue, Decide, OpenDebate, RecordStep, Target, Verify
from ebbtide.commands.transaction import Changed
from ebbtide.decisions import _votes
from ebbtide.decisions._search import Precedents, Search
from ebbtide.events import debates as d
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError
from ebbtide.projections.debates import held_in
from ebbtide.recall.debates import records as reading
from ebbtide.recall.debates.course import RatingChange, course
from ebbtide.recall.debates.directory import Directory
from ebbtide.recall.debates.records import Argument, Debate, Reliability, Step
from ebbtide.recall.filters import scopes_in_use

MAX_ROUND = 1_000_000
_STATUSES = ("open", "decided", "verified")


def _label(value: object, what: str, limit: int = limits.MAX_NAME) -> str | None:
    return (limits.optional(value, what, limit) or "").strip() or None


def _agent(value: object) -> str:
    return limits.name(value, "agent_id").strip()


def _statements(values: object, what: str) -> tuple[str, ...]:
    """A list of strings, of which a lone string is one."""
    if values is None or isinstance(values, str):
        values = [values] if values else []
    if isinstance(values, bytes | Mapping) or not isinstance(values, Iterable):
        raise InvalidInputError(f"{what} must be a list of strings, not {type(values).__name__}")
    given = [limits.string(value, f"one of {what}", limits.MAX_NOTE) for value in islice(values, limits.MAX_LABELS + 1)]
    if len(given) > limits.MAX_LABELS:
        raise InvalidInputError(f"{what} has too many items: the limit is {limits.MAX_LABELS}")
    return tuple(value for value in given if value.strip())


class Decisions:
    """Debates, their decisions, and the agents' records. `Memory.erase` takes a debate's id.

    Wherever a `debate` is asked for, its id will do, and so will the `key` that it was opened with. A key is
    looked up in `scope`, or in "default"; an id is found in any scope unless `scope` is given.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._directory = Directory()
        self._search = Search(runtime)

    @staticmethod
    def context_hash(problem: str) -> str:
        """SHA-256 of the problem in NFKC, case-folded, with its spacing collapsed."""
        return sha256(reading.normalised(limits.text(problem, "the problem")).encode()).hexdigest()

    # Recording

    def open(
        self,
        problem: str,
        *,
        scope: str = "default",
        workflow_id: str | None = None,
        context_hash: str | None = None,
        key: str | None = None,
    ) -> Changed:
        """Begin a debate. Opening it again under the same `key` gives the first id."""
        problem = limits.text(problem, "the problem")
        hashed = _label(context_hash, "context_hash") or self.context_hash(problem)
        opening = d.Opening(problem, hashed, _label(workflow_id, "workflow_id"), _label(key, "key"))
        opened = self._runtime.call(OpenDebate(self._directory, limits.name(scope, "scope"), opening))
        self._search.embed_soon(opened.id)
        return opened

    def argue(
        self,
        debate: str,
        agent_id: str,
        content: str,
        *,
        position: str | None = None,
        confidence: float = 0.5,
        role: str | None = None,
        round: int | None = None,
        scope: str | None = None,
    ) -> Changed:
        """Record an argument for a position, or a remark that backs none. `round` defaults to the latest."""
        backed = _label(position, "position", limits.MAX_NOTE)
        speech = d.Speech(_agent(agent_id), _label(role, "role"), limits.text(content, "content"), backed)
        number = None if round is None else limits.count(round, "round", most=MAX_ROUND)
        target = Target(self._directory, debate, scope)
        return self._runtime.call(Argue(target, speech, number, limits.fraction(confidence, "confidence")))

    def step(
        self,
        debate: str,
        name: str,
        *,
        status: str = "completed",
        agent_id: str | None = None,
        details: Mapping[str, Any] | None = None,
        scope: str | None = None,
    ) -> Changed:
        """Record a step of the workflow around a debate, before or after its decision."""
        name, status = limits.name(name, "the step's name"), limits.name(status, "status")
        activity = d.Activity(name, status, _label(agent_id, "agent_id"), limits.metadata(details, "details"))
        return self._runtime.call(RecordStep(Target(self._directory, debate, scope), activity))

    def decide(
        self,
        debate: str,
        final_decision: str,
        confidence: float,
        *,
        position: str | None = None,
        rejected_alternatives: Iterable[str] | None = (),
        conflict_points: Iterable[str] | None = (),
        reasoning_trace: Iterable[str] | None = (),
        scope: str | None = None,
    ) -> Changed:
        """Close a debate, or revise a decision that is not verified yet.

        `position` is the one that the decision adopts, if `final_decision` words it differently.
        """
        ruling = d.Ruling(
            limits.text(final_decision, "final_decision"),
            _label(position, "position", limits.MAX_NOTE),
            _statements(rejected_alternatives, "rejected_alternatives"),
            _statements(conflict_points, "conflict_points"),
            _statements(reasoning_trace, "reasoning_trace"),
        )
        target = Target(self._directory, debate, scope)
        decided = self._runtime.call(Decide(target, ruling, limits.fraction(confidence, "confidence")))
        self._search.embed_soon(decided.id)
        return decided

    def verify(
        self,
        debate: str,
        correct: bool | None = None,
        *,
        right_position: str | None = None,
        note: str | None = None,
        scope: str | None = None,
    ) -> Changed:
        """Say whether the decision proved correct, or which position did, or both. Ratings move, once."""
        right = _label(right_position, "right_position", limits.MAX_NOTE)
        finding = d.Finding(right, _label(note, "note", limits.MAX_NOTE))
        if correct is None and finding.position is None:
            raise InvalidInputError("say whether the decision was correct, or which position was right")
        correct = None if correct is None else limits.flag(correct, "correct")
        return self._runtime.call(Verify(Target(self._directory, debate, scope), correct, finding))

    # One debate

    def get(self, debate: str, *, scope: str | None = None) -> Debate:
        """The debate, with its decision and outcome if it has them."""
        with self._runtime.priority, self._runtime.store as store:
            return reading.debate_of(store, self._directory.find(store, debate, scope))

    def _transcript(self, debate: str, scope: str | None) -> reading.Transcript:
        with self._runtime.priority, self._runtime.store as store:
            return reading.transcript(store, self._directory.find(store, debate, scope))

    def replay(self, debate: str, *, scope: str | None = None) -> list[_votes.Round]:
        """Each round's arguments, and who held what after it."""
        return _votes.rounds(self._transcript(debate, scope).arguments)

    def opinions(self, debate: str, *, scope: str | None = None) -> dict[str, Argument]:
        """For each agent, the argument with its last position."""
        return reading.opinions(self._transcript(debate, scope).arguments)

    def steps(self, debate: str, *, scope: str | None = None) -> list[Step]:
        """The steps that were recorded for a debate, in order."""
        return self._transcript(debate, scope).steps

    def tally(self, debate: str, *, scope: str | None = None) -> _votes.Tally:
        """The opinions, each weighted by its agent's present multiplier."""
        with self._runtime.priority, self._runtime.store as store:
            said = reading.transcript(store, self._directory.find(store, debate, scope))
            return _votes.tally(
                reading.opinions(said.arguments).values(),
                lambda name: reading.reliability_of(store.state, said.agents[name], name, "").multiplier,
            )

    # Many debates

    def debates(
        self,
        *,
        scope: str | None = "default",
        limit: int | None = None,
        status: str | None = None,
        workflow_id: str | None = None,
    ) -> list[Debate]:
        """Newest first. A scope of None means every scope."""
        status = None if status is None else limits.one_of(status, "status", _STATUSES)
        scope = None if scope is None else limits.name(scope, "scope")
        most = None if limit is None else limits.count(limit, "limit")
        with self._runtime.priority, self._runtime.store as store:
            table, wanted = store.state.debates, held_in(store.state, scope)
            if status:
                wanted &= np.sign(table["decided"]) + np.sign(table["verified"]) == _STATUSES.index(status)
            if workflow_id is not None:
                name = limits.name(workflow_id, "workflow_id").strip()
                scopes = {store.state.scope_of(row) for row in table["owner"][wanted].tolist()}
                entries = [e for each in scopes for e in self._directory.debates(store, each).workflows.get(name, ())]
                wanted &= np.isin(np.arange(table.size), entries)
            return [reading.debate_of(store, row) for row in table["owner"][wanted][::-1][:most].tolist()]

    def workflow(self, workflow_id: str, *, scope: str = "default") -> list[Step]:
        """The steps of all of a workflow's debates, in order."""
        debates = self.debates(scope=scope, workflow_id=limits.name(workflow_id, "workflow_id"))
        steps = (step for debate in debates for step in self.steps(debate.id))
        return sorted(steps, key=lambda step: step.log_position)

    def history(
        self,
        problem: str | None = None,
        *,
        context_hash: str | None = None,
        scope: str = "default",
        limit: int | None = None,
    ) -> list[Debate]:
        """Decisions, the latest first: all, or exactly those with a context hash, or with a problem's."""
        scope, most = limits.name(scope, "scope"), None if limit is None else limits.count(limit, "limit")
        if context_hash is not None:
            wanted = [limits.name(context_hash, "context_hash").strip()]
        else:
            wanted = [] if problem is None else [self.context_hash(problem), problem.strip()]  # or a hash in its place
        with self._runtime.priority, self._runtime.store as store:
            table = store.state.debates
            if wanted:
                hashes = self._directory.debates(store, scope).hashes
                entries = next(filter(None, map(hashes.get, wanted)), [])
            else:
                entries = np.flatnonzero(held_in(store.state, scope)).tolist()
            decided = sorted((e for e in entries if table.decided[e]), key=lambda e: -table.decided[e])
            return [reading.debate_of(store, table.owner[entry]) for entry in decided[:most]]

    def similar(self, problem: str, *, limit: int = 3, scope: str = "default") -> Precedents:
        """The past decisions whose problems are nearest in meaning. The result says what answered."""
        problem, scope = limits.text(problem, "the problem"), limits.name(scope, "scope")
        with self._runtime.priority:
            return self._search.similar(problem, scope, limits.count(limit, "limit"))

    # Agents

    def reliability(self, agent_id: str, *, scope: str = "default") -> Reliability:
        """An agent's Elo, accuracy, calibration and voting multiplier; the starting values for a newcomer."""
        name, scope = _agent(agent_id), limits.name(scope, "scope")
        with self._runtime.priority, self._runtime.store as store:
            return reading.reliability_of(store.state, self._directory.agents(store, scope).get(name), name, scope)

    def rating_history(self, agent_id: str, *, scope: str = "default") -> list[RatingChange]:
        """Each verified debate that judged an agent, oldest first, with the points that it won or lost there."""
        name, scope = _agent(agent_id), limits.name(scope, "scope")
        with self._runtime.priority, self._runtime.store as store:
            agent = self._directory.agents(store, scope).get(name)
            return [] if agent is None else course(store, agent)

    def ratings(self, *, scope: str | None = "default") -> list[Reliability]:
        """Every agent that has argued, the highest Elo first. A scope of None means every scope."""
        with self._runtime.priority, self._runtime.store as store:
            found = [
                reading.reliability_of(store.state, agent, name, each)
                for each in (scopes_in_use(store.state) if scope is None else [limits.name(scope, "scope")])
                for name, agent in self._directory.agents(store, each).items()
            ]
        return sorted(found, key=lambda agent: (-agent.elo, agent.agent_id, agent.scope))
