"""The audit page's routes for the decision ledger: the agents' ratings and their debates."""

from typing import Annotated

from msgspec import Meta, Struct

from ebbtide import NotFoundError
from ebbtide.interfaces.web.calls import Call

_AGENTS = 100


class _Ledger(Struct):
    scope: str | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20


class _Debate(Struct):
    id: str


class _Rating(Struct):
    agent: str
    scope: str = "default"


def ledger(call: Call) -> object:
    wanted, decisions = call.arguments(_Ledger), call.memory.decisions
    scopes = call.each_scope(wanted.scope)
    agents = [agent for scope in scopes for agent in decisions.ratings(scope=scope)]
    debates = [debate for scope in scopes for debate in decisions.debates(scope=scope, limit=wanted.limit + 1)]
    return {
        "agents": sorted(agents, key=lambda agent: -agent.elo)[:_AGENTS],
        "omitted_agents": max(len(agents) - _AGENTS, 0),
        "debates": sorted(debates, key=lambda debate: debate.created_at, reverse=True)[: wanted.limit],
        "more": len(debates) > wanted.limit,
    }


def debate(call: Call) -> object:
    id, decisions = call.arguments(_Debate).id, call.memory.decisions
    try:
        found = decisions.get(id)
    except NotFoundError:
        found = None
    if found is None or not call.sees(found.scope):
        raise NotFoundError(f"there is no debate with the id {id!r}")
    return {"debate": found, "rounds": decisions.replay(found.id), "tally": decisions.tally(found.id)}


def rating(call: Call) -> object:
    wanted = call.arguments(_Rating)
    call.scopes(wanted.scope)
    return {"changes": call.memory.decisions.rating_history(wanted.agent, scope=wanted.scope)}
