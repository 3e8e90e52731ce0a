"""Events about debates, which update each debate's status and each agent's record. The texts stay in the log."""

from ebbtide.events import debates as d
from ebbtide.events.units import ONE
from ebbtide.projections.debates import entry_of
from ebbtide.projections.kinds.base import E, InWhatIf, Kind, Replica, Sentence
from ebbtide.projections.kinds.context import Logged
from ebbtide.projections.ratings import FIRST_RATING
from ebbtide.projections.state import Change, Owner, State

_NOTED = int(Change.NOTED)


class _DebateKind(Kind[E]):
    replica = Replica.DOCUMENTS
    in_what_if = InWhatIf.LEFT_OUT
    undo_first = None


class DebateOpened(_DebateKind[d.DebateOpened]):
    def fold(self, state: State, event: d.DebateOpened, at: int, origin: str) -> None:
        state.claim(event.debate, event.scope)
        state.memories.owner[event.debate], state.memories.revised[event.debate] = Owner.DEBATE, state.position
        entry = state.debates.add()
        state.debates.owner[entry], state.debates.opened[entry] = event.debate, state.position
        state.note_change(event.debate, _NOTED)

    def sentence(self, event: d.DebateOpened, logged: Logged) -> Sentence:
        return f"Opened debate {logged.ids(event.debate)}", {}


class DebateEmbedded(_DebateKind[d.DebateEmbedded]):
    def fold(self, state: State, event: d.DebateEmbedded, at: int, origin: str) -> None:
        state.debates.vector[entry_of(state, event.debate)] = state.position
        state.note_change(event.debate, _NOTED)

    def sentence(self, event: d.DebateEmbedded, logged: Logged) -> Sentence:
        return f"Embedded the problem of debate {logged.ids(event.debate)}", {}


class Argued(_DebateKind[d.Argued]):
    def fold(self, state: State, event: d.Argued, at: int, origin: str) -> None:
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

    def sentence(self, event: d.Argued, logged: Logged) -> Sentence:
        details = {"agent": event.agent, "round": event.round, "confidence": event.confidence / ONE}
        return f"Agent {event.agent} argued in round {event.round} of debate {logged.ids(event.debate)}", details


class StepRecorded(_DebateKind[d.StepRecorded]):
    def fold(self, state: State, event: d.StepRecorded, at: int, origin: str) -> None:
        state.note_change(event.debate, _NOTED)

    def sentence(self, event: d.StepRecorded, logged: Logged) -> Sentence:
        return f"Recorded a workflow step of debate {logged.ids(event.debate)}", {}


class DebateDecided(_DebateKind[d.DebateDecided]):
    def fold(self, state: State, event: d.DebateDecided, at: int, origin: str) -> None:
        state.debates.decided[entry_of(state, event.debate)] = state.position
        state.note_change(event.debate, _NOTED)

    def sentence(self, event: d.DebateDecided, logged: Logged) -> Sentence:
        confidence = event.confidence / ONE
        return f"Decided debate {logged.ids(event.debate)} with confidence {confidence:g}", {"confidence": confidence}


class OutcomeVerified(_DebateKind[d.OutcomeVerified]):
    def fold(self, state: State, event: d.OutcomeVerified, at: int, origin: str) -> None:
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

    def sentence(self, event: d.OutcomeVerified, logged: Logged) -> Sentence:
        scores = [{"agent": s.agent, "right": s.right, "points": s.points / ONE} for s in event.scores]
        words = f"The decision of debate {logged.ids(event.debate)} proved {'right' if event.correct else 'wrong'}"
        return words, {"correct": event.correct, "scores": scores}
