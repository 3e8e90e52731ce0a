"""Decisions that move a memory between tiers, or warn that it is about to move."""

from collections.abc import Iterable

from msgspec.structs import replace

from ebbtide.events import vocabulary as v
from ebbtide.events.base import Action, Standing, Tier
from ebbtide.events.units import to_datetime
from ebbtide.projections.kinds.base import DecisionKind, Replica, Sentence, Subject
from ebbtide.projections.kinds.context import Logged
from ebbtide.projections.state import ARCHIVED, LONG_TERM, SHORT_TERM, Change, State


def _may_decay(state: State, row: int) -> bool:
    return state.memories.tier[row] == SHORT_TERM and not state.memories.pinned[row]


class Flagged(DecisionKind[v.Flagged]):
    replica = Replica.LOG_ONLY
    undo_first = ()
    rests_on_energy, worth_a_review = True, False

    def fold(self, state: State, event: v.Flagged, at: int, origin: str) -> None:
        state.memories.urgency[event.memory] = event.urgency
        state.note_change(event.memory, Change.NOTED)

    def sentence(self, event: v.Flagged, logged: Logged) -> Sentence:
        urgency = event.urgency.name.lower()
        return f"Flagged {logged.ids(event.memory)} as {urgency}", {"urgency": urgency}

    def subjects(self, event: v.Flagged) -> list[Subject]:
        return [(Action.FLAG, event.memory, event.memory)]

    def fits(self, state: State, event: v.Flagged) -> bool:
        return _may_decay(state, event.memory) and state.memories.urgency[event.memory] < event.urgency


class Archived(DecisionKind[v.Archived]):
    undo_first = (v.Merged, v.Consolidated, v.Promoted, v.Archived)
    rests_on_energy = True

    def fold(self, state: State, event: v.Archived, at: int, origin: str) -> None:
        state.memories.tier[event.memory] = ARCHIVED
        state.note_change(event.memory, Change.NOTED)

    def sentence(self, event: v.Archived, logged: Logged) -> Sentence:
        return f"Archived {logged.ids(event.memory)}", {}

    def subjects(self, event: v.Archived) -> list[Subject]:
        return [(Action.ARCHIVE, event.memory, event.memory)]

    def fits(self, state: State, event: v.Archived) -> bool:
        return _may_decay(state, event.memory)

    def undone(self, event: v.Archived, logged: Logged) -> Iterable[Standing]:
        yield replace(logged.state.standing(event.memory), tier=Tier.SHORT_TERM)


class Promoted(DecisionKind[v.Promoted]):
    undo_first = (v.Merged, v.Consolidated)

    def fold(self, state: State, event: v.Promoted, at: int, origin: str) -> None:
        state.memories.tier[event.memory], state.memories.urgency[event.memory] = LONG_TERM, 0
        state.note_change(event.memory, Change.NOTED)

    def sentence(self, event: v.Promoted, logged: Logged) -> Sentence:
        return f"Promoted {logged.ids(event.memory)} to long-term", {}

    def subjects(self, event: v.Promoted) -> list[Subject]:
        return [(Action.PROMOTE, event.memory, event.memory)]

    def fits(self, state: State, event: v.Promoted) -> bool:
        return state.memories.tier[event.memory] != LONG_TERM

    def undone(self, event: v.Promoted, logged: Logged) -> Iterable[Standing]:
        yield replace(logged.state.standing(event.memory), tier=Tier.SHORT_TERM)


class TimeCorrected(DecisionKind[v.TimeCorrected]):
    undo_first = (v.Merged, v.Consolidated, v.Edited, v.Archived, v.Promoted, v.TimeCorrected)
    rests_on_energy, worth_a_review = True, False

    def fold(self, state: State, event: v.TimeCorrected, at: int, origin: str) -> None:
        row, m = event.memory, state.memories
        m.tier[row], m.at[row], m.said_at[row], m.used_at[row] = event.tier, event.at, event.said_at, event.used_at
        m.urgency[row], m.corrected[row] = 0, state.position
        state.note_change(row, Change.AMENDED)

    def sentence(self, event: v.TimeCorrected, logged: Logged) -> Sentence:
        return f"Put the tier and times of {logged.ids(event.memory)} right", {"at": to_datetime(event.at)}

    def subjects(self, event: v.TimeCorrected) -> list[Subject]:
        return [(Action.CORRECT_TIME, event.memory, event.memory)]

    def fits(self, state: State, event: v.TimeCorrected) -> bool:
        return event.before == state.standing(event.memory)

    def undone(self, event: v.TimeCorrected, logged: Logged) -> Iterable[Standing]:
        now = logged.state.standing(event.memory)
        is_unused = now.uses == event.before.uses
        yield replace(now, at=event.before.at, tier=event.before.tier if is_unused else now.tier)
