"""The undo event. It records the resulting state of its memories, so applying it needs no history."""

from collections.abc import Iterable

from msgspec.structs import replace

from ebbtide.events import vocabulary as v
from ebbtide.events.base import Action, Standing, Status
from ebbtide.events.codec import kind_of
from ebbtide.projections import clusters, links, reviews
from ebbtide.projections.kinds.base import MemoryKind, Sentence
from ebbtide.projections.kinds.changes import restore_expiry
from ebbtide.projections.kinds.context import Logged, Rerun
from ebbtide.projections.kinds.saves import set_text
from ebbtide.projections.state import CURRENT, Change, State, pair


def _restore(state: State, to: Standing) -> Change:
    row, m = to.memory, state.memories
    rewritten = to.text != m.text[row] or (to.status == CURRENT and m.status[row] != CURRENT)
    if to.text != m.text[row]:
        set_text(state, row, to.text)
    if to.status == CURRENT:
        m.successor[row] = 0
    m.status[row], m.tier[row], m.content[row], m.revised[row] = to.status, to.tier, to.content, state.position
    m.at[row], m.importance[row], m.strength[row], m.pinned[row] = to.at, to.importance, to.strength, to.pinned
    m.uses[row], m.accesses[row], m.used_at[row] = to.uses, to.accesses, to.used_at
    return Change.WRITTEN if rewritten else Change.AMENDED


class Undone(MemoryKind[v.Undone]):
    undo_first = ()

    def fold(self, state: State, event: v.Undone, at: int, origin: str) -> None:
        state.meta.undone[event.target] = state.position
        reviews.reopen(state, event.target)
        for veto in event.vetoes:
            state.meta.vetoes[pair(veto.action, veto.memory, veto.other)] = state.position
            if veto.action == Action.CLUSTER:
                clusters.leave(state, veto.memory)
            elif veto.action == Action.FLAG:
                state.memories.urgency[veto.memory] = 0
        for standing in event.standings:
            restore_expiry(state, standing.memory)
            if state.memories.dismissed_at[standing.memory] == event.target:
                state.memories.dismissed_at[standing.memory] = 0
            links.set_links_made_at(state, standing.memory, event.target, live=False)
            state.note_change(standing.memory, _restore(state, standing))

    def sentence(self, event: v.Undone, logged: Logged) -> Sentence:
        kind = kind_of(logged.store.event_at(event.target).body)
        return f"Undid position {event.target} ({kind})", {"target": event.target}

    def can_undo(self, state: State, event: v.Undone) -> bool:
        """Only an undo that hid a memory by taking back its save."""
        return not event.vetoes and any(state.memories.born[to.memory] == event.target for to in event.standings[:1])

    def undone(self, event: v.Undone, logged: Logged) -> Iterable[Standing]:
        yield replace(logged.state.standing(event.standings[0].memory), status=Status.CURRENT)

    def rerun(self, event: v.Undone, run: Rerun) -> None:
        run.undo(event.target)
