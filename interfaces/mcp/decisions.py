"""The tools of the decision ledger. A docstring here is what the model is told.

Every call names the caller's scope, so that no id reaches a debate of another.
"""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

import msgspec
from mcp.server import MCPServer
from pydantic import BeforeValidator

from ebbtide import NotFoundError
from ebbtide.decisions import Decisions
from ebbtide.events import limits
from ebbtide.interfaces.mcp.arguments import Count, Fraction, Name
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.hints import ADDS, READS, REPLACES
from ebbtide.interfaces.mcp.replies import NOTE, REPLY_BYTES, Reply, clipped, encoded, fitting, size
from ebbtide.projections.ids import looks_like_id

_ENTRY_BYTES = REPLY_BYTES // 4
_LONGEST_TEXT_BYTES = 4_000
_MOST_DECISIONS = 100
_OTHER_PROBLEM = "This debate keeps the problem that it began with. For another problem, use another debate_id."
_WITHOUT_PROBLEM = "No debate had this id, so this is a new one, which searches find by the words of its decision."


def _sentence(item: object) -> object:
    if isinstance(item, Mapping):  # such as {"option": …, "reason": …}
        return "; ".join(f"{name}: {part if isinstance(part, str) else encoded(part)}" for name, part in item.items())
    return item


def _sentences(value: object) -> object:
    if isinstance(value, str | Mapping):
        return [_sentence(value)]
    return [_sentence(item) for item in value] if isinstance(value, list) else value


def _percentage(value: object) -> object:
    return float(value.strip()[:-1]) / 100 if isinstance(value, str) and value.strip().endswith("%") else value


Sentences = Annotated[list[str] | None, BeforeValidator(_sentences)]
Confidence = Annotated[Fraction, BeforeValidator(_percentage)]


def _cut(value: Any, room: int) -> Any:
    if isinstance(value, dict):
        return {name: _cut(item, room) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_cut(item, room) for item in value[: room // 20]]
    return clipped(value, room) if isinstance(value, str) else value


def _shown(record: object) -> Reply:
    """Without its empty fields, and cut to size. If it is cut, it says so."""
    fields = msgspec.json.decode(encoded(record))
    whole = {
        "debate_id" if name == "id" else name: round(value, 4) if isinstance(value, float) else value
        for name, value in fields.items()
        if value not in (None, [])
    }
    shown, room = whole, _LONGEST_TEXT_BYTES
    while size(shown) > _ENTRY_BYTES:
        shown, room = _cut(whole, room) | {"truncated": True}, room // 2
    return shown


def register(server: MCPServer[Any], binding: Binding) -> None:
    ledger = binding.memory.decisions
    if not binding.read_only:
        _register_writing(server, binding, ledger)

    @server.tool(annotations=READS)
    def search_similar_decisions(problem_statement: str, limit: Count = 3) -> Reply:
        """Before debating, find past decisions on similar problems and their outcomes."""
        limits.count(limit, "limit", most=_MOST_DECISIONS)
        found = ledger.similar(problem_statement, limit=limit, scope=binding.scope)
        hashed = ledger.context_hash(problem_statement)
        shown = fitting(_shown(each) | {"same_problem": ledger.context_hash(each.problem) == hashed} for each in found)
        reply = {"note": NOTE, "answered_by": found.answered_by, "count": len(shown), "decisions": shown}
        extras = {"fallback_reason": found.notice, "truncated": len(shown) < len(found)}
        return reply | {name: value for name, value in extras.items() if value}

    @server.tool(annotations=READS)
    def get_agent_reliability(agent_id: Name) -> Reply:
        """An agent's Elo (from 1200), confidence, accuracy, calibration and voting multiplier."""
        record = msgspec.structs.asdict(ledger.reliability(agent_id, scope=binding.scope))
        return {name: round(value, 4) if isinstance(value, float) else value for name, value in record.items()}

    @server.tool(annotations=READS)
    def get_debate(debate_id: Name, offset: Count = 0) -> Reply:
        """A debate's arguments, and its positions tallied by reliability."""
        debate, start = ledger.get(debate_id, scope=binding.scope), limits.count(offset, "offset")
        arguments = [argument for round in ledger.replay(debate.id) for argument in round.arguments]
        shown = fitting(map(_shown, arguments[start:]), REPLY_BYTES // 2)
        reply = {"note": NOTE, **_shown(debate), "tally": _shown(ledger.tally(debate.id)), "arguments": shown}
        return reply | ({"next_offset": start + len(shown)} if start + len(shown) < len(arguments) else {})


def _register_writing(server: MCPServer[Any], binding: Binding, ledger: Decisions) -> None:
    @server.tool(annotations=ADDS)
    def open_debate(
        problem_statement: str,
        debate_id: Name | None = None,
        workflow_id: Name | None = None,
        context_hash: str | None = None,
    ) -> Reply:
        """Begin a debate, optionally under your own id. Returns earlier decisions on the same problem."""
        scope = binding.scope
        opened = ledger.open(
            problem_statement, scope=scope, key=debate_id, workflow_id=workflow_id, context_hash=context_hash
        )
        earlier = ledger.history(context_hash=ledger.get(opened.id).context_hash, scope=scope, limit=3)
        reply: Reply = {"debate_id": opened.id, "log_position": opened.position}
        return reply | ({"note": NOTE, "earlier_decisions": list(map(_shown, earlier))} if earlier else {})

    @server.tool(annotations=ADDS)
    def add_argument(
        debate_id: Name,
        agent_id: Name,
        content: str,
        position: str | None = None,
        confidence: Confidence = 0.5,
        role: str | None = None,
        round: Count | None = None,
    ) -> Reply:
        """Record an argument. Its position is the answer it backs, in a few words; to agree with another
        agent, use its words. Confidence is 0-1."""
        details: dict[str, Any] = {"position": position, "confidence": confidence, "role": role, "round": round}
        argued = ledger.argue(debate_id, agent_id, content, scope=binding.scope, **details)
        return {"debate_id": argued.id, "log_position": argued.position}

    @server.tool(annotations=REPLACES)
    def store_debate_outcome(
        debate_id: Name,
        final_decision: str,
        confidence_score: Confidence,
        rejected_alternatives: Sentences = None,
        conflict_points: Sentences = None,
        reasoning_trace: Sentences = None,
        position: str | None = None,
        problem_statement: str | None = None,
    ) -> Reply:
        """Record or revise a decision, with confidence 0-1. Name the position that it adopts if worded
        differently. For a debate never opened, make up an id and state the problem."""
        decide = partial(
            ledger.decide,
            debate_id,
            final_decision,
            confidence_score,
            position=position,
            rejected_alternatives=rejected_alternatives,
            conflict_points=conflict_points,
            reasoning_trace=reasoning_trace,
            scope=binding.scope,
        )
        hint = None
        try:
            decided = decide()  # it checks its arguments first, so a refusal opens nothing
        except NotFoundError as error:
            if not problem_statement and looks_like_id(debate_id.strip()):
                raise NotFoundError(f"{error}; to record a new one, call again with problem_statement") from None
            ledger.open(problem_statement or final_decision, scope=binding.scope, key=debate_id)
            decided, hint = decide(), None if problem_statement else _WITHOUT_PROBLEM
        debate = ledger.get(decided.id)
        if problem_statement and ledger.context_hash(problem_statement) != ledger.context_hash(debate.problem):
            hint = _OTHER_PROBLEM
        reply = {"debate_id": decided.id, "log_position": decided.position, "status": debate.status}
        return reply | ({"hint": hint} if hint else {})

    @server.tool(annotations=REPLACES)
    def verify_outcome(
        debate_id: Name, correct: bool | None = None, right_position: str | None = None, note: str | None = None
    ) -> Reply:
        """Once known, say whether the decision was correct or which position was right. Moves ratings for good."""
        verified = ledger.verify(debate_id, correct, right_position=right_position, note=note, scope=binding.scope)
        agents = (ledger.reliability(name, scope=binding.scope) for name in ledger.opinions(verified.id))
        return {
            "debate_id": verified.id,
            "log_position": verified.position,
            "outcome_correct": ledger.get(verified.id).outcome_correct,
            "agents": fitting({"agent_id": agent.agent_id, "elo": round(agent.elo, 1)} for agent in agents),
        }

    @server.tool(annotations=ADDS)
    def record_workflow_step(
        debate_id: Name,
        name: str,
        status: str = "completed",
        agent_id: Name | None = None,
        details: dict[str, Any] | None = None,
    ) -> Reply:
        """Log a step of a debate's work."""
        step = ledger.step(debate_id, name, status=status, agent_id=agent_id, details=details, scope=binding.scope)
        return {"debate_id": step.id, "log_position": step.position}
