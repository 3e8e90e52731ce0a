"""Where each debate stands, and each agent's record. What was said stays sealed in the log."""

from bisect import bisect_left

from ebbtide.events import debates as d
from ebbtide.events.units import ONE
from ebbtide.projections.ratings import FIRST_RATING
from ebbtide.projections.state import ERASED, Change, Owner, State
from ebbtide.projections.table import Array

_NOTED = int(Change.NOTED)


def entry_of(state: State, debate: int) -> int:
    return bisect_left(state.debates.owner, debate, hi=state.debates.size)


def held_in(state: State, scope: str | None) -> Array:
    """A mask over the debates: those of a scope, or of all, that are not erased."""
    owners, m = state.debates["owner"], state.memories
    mask: Array = m["status"][owners] != ERASED
    if scope is not None:
        mask &= m["scope"][owners].astype("i8") == state.meta.scopes.get(scope, -1)
    return mask


def opened(state: State, event: d.DebateOpened, at: int, origin: str) -> None:
    state.claim(event.debate, event.scope)
    state.memories.owner[event.debate] = Owner.DEBATE
    entry = state.debates.add()
    state.debates.owner[entry], state.debates.opened[entry] = event.debate, state.position
    state.note_change(event.debate, _NOTED)


def embedded(state: State, event: d.DebateEmbedded, at: int, origin: str) -> None:
    state.debates.vector[entry_of(state, event.debate)] = state.position
    state.note_change(event.debate, _NOTED)


def argued(state: State, event: d.Argued, at: int, origin: str) -> None:
    debates, agents, arguments, agent = state.debates, state.agents, state.arguments, event.agent
    if agent >= agents.size:
        agents.add(agent + 1 - agents.size)
    if not agents.arguments[agent]:
        agents.scope[agent], agents.rating[agent] = state.memories.scope[event.debate], FIRST_RATING
    row = arguments.add()
    arguments.position[row], arguments.debate[row] = state.position, event.debate
    arguments.previous[row], agents.last_argument[agent] = agents.last_argument[agent], row + 1
    agents.arguments[agent] += 1
    agents.confidence[agent] += event.confidence
    entry = entry_of(state, event.debate)
    debates.arguments[entry] += 1
    debates.round[entry] = max(debates.round[entry], event.round)
    state.note_change(event.debate, _NOTED)


def step_recorded(state: State, event: d.StepRecorded, at: int, origin: str) -> None:
    state.note_change(event.debate, _NOTED)


def decided(state: State, event: d.DebateDecided, at: int, origin: str) -> None:
    state.debates.decided[entry_of(state, event.debate)] = state.position
    state.note_change(event.debate, _NOTED)


def verified(state: State, event: d.OutcomeVerified, at: int, origin: str) -> None:
    state.debates.verified[entry_of(state, event.debate)] = state.position
    agents, contested = state.agents, len({score.right for score in event.scores}) == 2
    for score in event.scores:
        agent = score.agent
        agents.rating[agent] += score.points
        agents.matches[agent] += contested
        agents.verified[agent] += 1
        agents.right[agent] += score.right
        agents.staked[agent] += score.confidence
        agents.squared_error[agent] += (score.confidence - score.right * ONE) ** 2 // ONE
    state.note_change(event.debate, _NOTED)
