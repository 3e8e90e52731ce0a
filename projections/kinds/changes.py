"""A fact stops being true: at a time that its caller gave, or because a later memory outdates it."""

from ebbtide.events import vocabulary as v
from ebbtide.events.base import Action, LinkType
from ebbtide.events.units import ONE, to_datetime
from ebbtide.projections import links
from ebbtide.projections.kinds.base import DecisionKind, InWhatIf, MemoryKind, Replica, Sentence, Subject
from ebbtide.projections.kinds.context import Logged, Rerun
from ebbtide.projections.outdating import is_refuted
from ebbtide.projections.state import Change, State


def restore_expiry(state: State, row: int) -> None:
    """Go back to the last expiry that has not been undone."""
    table = state.expiries
    entries = (table["memory"] == row).nonzero()[0].tolist()
    standing = [table.expires[entry] for entry in entries if table.position[entry] not in state.meta.undone]
    state.memories.expires[row] = standing[-1] if standing else 0


class ExpirySet(MemoryKind[v.ExpirySet]):
    undo_first = (v.ExpirySet,)

    def fold(self, state: State, event: v.ExpirySet, at: int, origin: str) -> None:
        table, entry = state.expiries, state.expiries.add()
        table.position[entry], table.memory[entry] = state.position, event.memory
        table.expires[entry] = state.memories.expires[event.memory] = event.expires or 0
        state.memories.edited[event.memory] = state.position
        state.note_change(event.memory, Change.AMENDED)

    def sentence(self, event: v.ExpirySet, logged: Logged) -> Sentence:
        expires = None if event.expires is None else to_datetime(event.expires)
        when = f"expires on {expires:%Y-%m-%d} at {expires:%H:%M} UTC" if expires else "no longer expires"
        return f"{logged.ids(event.memory)} {when}", {"expires": expires}

    def rerun(self, event: v.ExpirySet, run: Rerun) -> None:
        run.emit(v.ExpirySet(run.current(event.memory), event.expires))


class Outdated(DecisionKind[v.Outdated]):
    replica = Replica.LOG_ONLY
    in_what_if = InWhatIf.GIVEN  # what a model gave is never recomputed
    undo_first = ()
    in_quick_replay = False

    def fold(self, state: State, event: v.Outdated, at: int, origin: str) -> None:
        links.add_link(state, event.by, event.memory, LinkType.OUTDATES, event.basis.confidence, automatic=True)
        for row in (event.memory, event.by):
            state.memories.is_in_change[row] = True
            state.note_change(row, Change.NOTED)

    def sentence(self, event: v.Outdated, logged: Logged) -> Sentence:
        by, sure = logged.ids(event.by), event.basis.confidence / ONE
        return f"{by} outdates {logged.ids(event.memory)}, with confidence {sure:.2f}", {"by": by}

    def subjects(self, event: v.Outdated) -> list[Subject]:
        return [(Action.OUTDATE, event.by, event.memory)]

    def fits(self, state: State, event: v.Outdated) -> bool:
        edges = (edge for edge in links.edges(state, event.memory) if edge.other == event.by)
        is_known = any(state.links.type[edge.entry] == LinkType.OUTDATES for edge in edges)
        is_later = state.newness(event.by) > state.newness(event.memory)
        return is_later and not is_known and not is_refuted(state, event.memory, event.by)

    def rerun(self, event: v.Outdated, run: Rerun) -> None:
        super().rerun(v.Outdated(run.current(event.memory), run.current(event.by), event.basis), run)
