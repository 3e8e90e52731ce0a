"""Debates and agents as callers see them, read from the log. Call all of this with the store's lock held."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from ebbtide.events import debates as d
from ebbtide.events.units import ONE, to_datetime
from ebbtide.projections import ratings
from ebbtide.projections.debates import entry_of
from ebbtide.projections.ids import id_of
from ebbtide.projections.state import ERASED, State
from ebbtide.store.store import Store
from ebbtide.text.unicode import normalized

_Sealed = TypeVar("_Sealed", bound=d.Sealed)


class Debate(Struct, frozen=True, kw_only=True):
    """A debate with its decision, once it has one. An erased one has an empty problem and no other words."""

    id: str
    scope: str
    status: str  # "open", "decided", "verified" or "erased"
    problem: str = ""
    context_hash: str = ""
    workflow_id: str | None = None
    key: str | None = None
    arguments: int
    final_decision: str | None = None
    confidence: float | None = None
    rejected_alternatives: tuple[str, ...] = ()
    conflict_points: tuple[str, ...] = ()
    reasoning_trace: tuple[str, ...] = ()
    outcome_verified: bool = False
    outcome_correct: bool | None = None
    right_position: str | None = None
    outcome_note: str | None = None
    created_at: datetime
    decided_at: datetime | None = None
    verified_at: datetime | None = None


class Argument(Struct, frozen=True, kw_only=True):
    agent_id: str
    role: str | None
    content: str
    position: str | None  # the answer that it backs
    confidence: float
    round: int
    at: datetime
    log_position: int


class Step(Struct, frozen=True, kw_only=True):
    debate_id: str
    name: str
    status: str
    agent_id: str | None
    details: dict[str, Any]
    at: datetime
    log_position: int


class Reliability(Struct, frozen=True, kw_only=True):
    """An agent's record in one scope. The defaults are a newcomer's."""

    agent_id: str
    scope: str
    elo: float = ratings.FIRST_RATING / ONE
    matches: int = 0  # verified debates in which it had an opponent
    arguments: int = 0
    mean_confidence: float | None = None  # over all its arguments
    verified: int = 0  # outcomes that judged its last position; the next three are about these
    accuracy: float | None = None
    calibration: float | None = None  # 1 less the Brier score of its confidence
    overconfidence: float | None = None  # mean confidence less accuracy
    multiplier: float = 1.0  # the weight of its vote, from 0.5 to 1.5


class Transcript(NamedTuple):
    arguments: list[Argument]  # by round, and then as they were made
    steps: list[Step]
    agents: dict[str, int]  # their numbers


def normalised(text: str) -> str:
    """What problems and positions are compared by."""
    return " ".join(normalized("NFKC", text).casefold().split())


def sealed_at(store: Store, position: int, kind: type[_Sealed]) -> tuple[Any, _Sealed | None]:
    """The event at a position and what it seals, which is None once its debate is erased."""
    body: Any = store.event_at(position).body
    return body, _unsealed(store, position, body, kind)


def _unsealed(store: Store, position: int, body: Any, kind: type[_Sealed]) -> _Sealed | None:
    plain = store.unseal(body.debate, body.sealed, position)
    return None if plain is None else msgspec.msgpack.decode(plain, type=kind)


def _time(state: State, position: int) -> datetime:
    return to_datetime(state.times.at[position - 1])


def debate_of(store: Store, row: int) -> Debate:
    state, table, entry = store.state, store.state.debates, entry_of(store.state, row)
    fields: dict[str, Any] = {
        "id": id_of(state, row),
        "scope": state.scope_of(row),
        "arguments": table.arguments[entry],
        "created_at": _time(state, table.opened[entry]),
    }
    _, opening = sealed_at(store, table.opened[entry], d.Opening)
    if opening is None or state.memories.status[row] == ERASED:
        return Debate(status="erased", **fields)
    fields |= msgspec.structs.asdict(opening) | {"status": "open"}
    if position := table.decided[entry]:
        body, ruling = sealed_at(store, position, d.Ruling)
        fields |= {"status": "decided", "confidence": body.confidence / ONE, "decided_at": _time(state, position)}
        if ruling:
            fields |= {
                "final_decision": ruling.decision,
                "rejected_alternatives": ruling.rejected_alternatives,
                "conflict_points": ruling.conflict_points,
                "reasoning_trace": ruling.reasoning_trace,
            }
    if position := table.verified[entry]:
        body, finding = sealed_at(store, position, d.Finding)
        fields |= {"status": "verified", "outcome_verified": True, "outcome_correct": body.correct}
        fields["verified_at"] = _time(state, position)
        if finding:
            fields |= {"right_position": finding.position, "outcome_note": finding.note}
    return Debate(**fields)


def transcript(store: Store, row: int) -> Transcript:
    found, state = Transcript([], [], {}), store.state
    for position in sorted(state.positions_of(row)) if state.memories.status[row] != ERASED else ():
        body, at = store.event_at(position).body, _time(state, position)
        if isinstance(body, d.Argued) and (speech := _unsealed(store, position, body, d.Speech)):
            found.agents[speech.agent] = body.agent
            found.arguments.append(
                Argument(
                    agent_id=speech.agent,
                    role=speech.role,
                    content=speech.content,
                    position=speech.position,
                    confidence=body.confidence / ONE,
                    round=body.round,
                    at=at,
                    log_position=position,
                )
            )
        elif isinstance(body, d.StepRecorded) and (step := _unsealed(store, position, body, d.Activity)):
            found.steps.append(
                Step(
                    debate_id=id_of(state, row),
                    name=step.name,
                    status=step.status,
                    agent_id=step.agent,
                    details=step.details,
                    at=at,
                    log_position=position,
                )
            )
    found.arguments.sort(key=lambda argument: argument.round)
    return found


def opinions(arguments: Iterable[Argument]) -> dict[str, Argument]:
    """For each agent, its last argument that backs a position."""
    return {argument.agent_id: argument for argument in arguments if argument.position}


def camps(held: Iterable[Argument]) -> dict[str, list[Argument]]:
    """Opinions by their normalised position."""
    found: dict[str, list[Argument]] = {}
    for opinion in held:
        found.setdefault(normalised(opinion.position or ""), []).append(opinion)
    return found


def name_of(store: Store, agent: int) -> str | None:
    """None once all of the agent's debates are erased."""
    state, arguments = store.state, store.state.arguments
    row = state.agents.last_argument[agent]
    while row:
        if state.memories.status[arguments.debate[row - 1]] != ERASED and (
            speech := sealed_at(store, arguments.position[row - 1], d.Speech)[1]
        ):
            return speech.agent
        row = arguments.previous[row - 1]
    return None


def reliability_of(state: State, agent: int | None, name: str, scope: str) -> Reliability:
    if agent is None:
        return Reliability(agent_id=name, scope=scope)
    table = state.agents
    verified, right, error = table.verified[agent], table.right[agent], table.squared_error[agent]
    return Reliability(
        agent_id=name,
        scope=scope,
        elo=table.rating[agent] / ONE,
        matches=table.matches[agent],
        arguments=table.arguments[agent],
        mean_confidence=table.confidence[agent] / (ONE * table.arguments[agent]),
        verified=verified,
        accuracy=right / verified if verified else None,
        calibration=(ONE * verified - error) / (ONE * verified) if verified else None,
        overconfidence=(table.staked[agent] - ONE * right) / (ONE * verified) if verified else None,
        multiplier=ratings.multiplier(verified, right, error),
    )


def agents_in(store: Store, row: int) -> set[int]:
    """The numbers of those who argued in a debate, even an erased one."""
    bodies = (store.event_at(position).body for position in store.state.positions_of(row))
    return {body.agent for body in bodies if isinstance(body, d.Argued)}
