"""Saving a memory, editing it, and retiring it."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from ebbtide.events import vocabulary as v
from ebbtide.events.base import LinkType, Standing, Status
from ebbtide.events.units import ONE, to_datetime
from ebbtide.projections import clusters, links
from ebbtide.projections.energy import MAX_STRENGTH
from ebbtide.projections.kinds.base import InWhatIf, MemoryKind, Sentence
from ebbtide.projections.kinds.context import Logged, Rerun, counted
from ebbtide.projections.state import CURRENT, ERASED, SHORT_TERM, Change, Owner, State

RETIRING = (v.Merged, v.Consolidated, v.Superseded, v.Forgotten)
REWRITING = (*RETIRING, v.Edited)

_WRITTEN = int(Change.WRITTEN)


def set_text(state: State, row: int, position: int) -> None:
    m = state.memories
    m.text[row], m.reworded[row], m.vector[row], m.said[row] = position, state.position, 0, 0
    clusters.leave(state, row)
    links.drop_inferred_links(state, row)


class Remembered(MemoryKind[v.Remembered]):
    undo_first = RETIRING

    def fold(self, state: State, event: v.Remembered, at: int, origin: str) -> None:
        row, m = event.memory, state.memories
        state.claim(row, event.scope)
        m.born[row] = m.content[row] = m.text[row] = m.revised[row] = state.position
        m.at[row], m.importance[row], m.strength[row] = event.at, event.importance, event.strength
        if event.pinned or event.keyed:
            m.pinned[row], m.keyed[row] = event.pinned, event.keyed
        if (carried := event.carried) is None:
            m.status[row], m.tier[row], m.used_at[row] = CURRENT, SHORT_TERM, at
        else:
            m.status[row], m.tier[row], m.used_at[row] = carried.status, carried.tier, carried.used_at
            m.uses[row], m.accesses[row] = carried.uses, carried.accesses
        state.note_change(row, _WRITTEN)

    def sentence(self, event: v.Remembered, logged: Logged) -> Sentence:
        verb, importance = "Imported" if event.carried else "Saved", event.importance / ONE
        details = {"importance": importance, "pinned": event.pinned, "at": to_datetime(event.at)}
        return f"{verb} {logged.ids(event.memory)} with importance {importance:g}", details

    def undone(self, event: v.Remembered, logged: Logged) -> Iterable[Standing]:
        yield replace(logged.state.standing(event.memory), status=Status.FORGOTTEN)


class Edited(MemoryKind[v.Edited]):
    undo_first = REWRITING

    def fold(self, state: State, event: v.Edited, at: int, origin: str) -> None:
        row, m = event.memory, state.memories
        if event.sealed:
            m.content[row] = m.revised[row] = state.position
        if event.new_text:
            set_text(state, row, state.position)
        if event.at != m.at[row]:
            m.said[row] = 0
        elif event.new_text and event.at == state.times.at[m.born[row] - 1]:  # unless its caller dated it
            state.say_again(row, at, state.position)
        m.edited[row] = state.position
        m.at[row], m.importance[row], m.strength[row] = event.at, event.importance, event.strength
        m.pinned[row] = event.pinned
        state.note_change(row, Change.WRITTEN if event.new_text else Change.AMENDED)

    def sentence(self, event: v.Edited, logged: Logged) -> Sentence:
        changes = {
            "text": event.new_text,
            "labels": bool(event.sealed) and not event.new_text,
            "importance": event.importance != event.before.importance,
            "pin": event.pinned != event.before.pinned,
            "time": event.at != event.before.at,
        }
        changed = [what for what, differs in changes.items() if differs]
        details = {"changed": changed, "importance": event.importance / ONE, "pinned": event.pinned}
        return f"Changed the {' and '.join(changed)} of {logged.ids(event.memory)}", details

    def undone(self, event: v.Edited, logged: Logged) -> Iterable[Standing]:
        now = logged.state.standing(event.memory)
        strength = min(event.before.strength + logged.strength_gained(event.memory), MAX_STRENGTH)
        kept = {name: getattr(now, name) for name in ("status", "tier", "uses", "accesses", "used_at")}
        yield replace(event.before, strength=strength, **kept)

    def rerun(self, event: v.Edited, run: Rerun) -> None:
        run.edit(event)


class Superseded(MemoryKind[v.Superseded]):
    undo_first = (v.Forgotten,)

    def fold(self, state: State, event: v.Superseded, at: int, origin: str) -> None:
        state.memories.status[event.memory] = Status.SUPERSEDED
        state.memories.successor[event.memory] = event.by + 1
        links.add_link(state, event.by, event.memory, LinkType.SUPERSEDES, ONE)
        state.note_change(event.memory, Change.NOTED)
        state.note_change(event.by, Change.NOTED)

    def sentence(self, event: v.Superseded, logged: Logged) -> Sentence:
        return f"{logged.ids(event.by)} superseded {logged.ids(event.memory)}", {"by": logged.ids(event.by)}

    def undone(self, event: v.Superseded, logged: Logged) -> Iterable[Standing]:
        yield replace(logged.state.standing(event.memory), status=Status.CURRENT)

    def rerun(self, event: v.Superseded, run: Rerun) -> None:
        if (row := run.current(event.memory)) != (by := run.current(event.by)):
            run.emit(v.Superseded(row, by))


def forgetting(state: State, row: int) -> v.Forgotten | None:
    """The event that hides a memory, unless it is hidden already."""
    status = Status(state.memories.status[row])
    return v.Forgotten(row, status) if status in (Status.CURRENT, Status.SUPERSEDED) else None


class Forgotten(MemoryKind[v.Forgotten]):
    undo_first = ()

    def fold(self, state: State, event: v.Forgotten, at: int, origin: str) -> None:
        state.memories.status[event.memory] = Status.FORGOTTEN
        state.note_change(event.memory, Change.NOTED)

    def sentence(self, event: v.Forgotten, logged: Logged) -> Sentence:
        return f"Forgot {logged.ids(event.memory)}", {}

    def undone(self, event: v.Forgotten, logged: Logged) -> Iterable[Standing]:
        yield replace(logged.state.standing(event.memory), status=event.before)

    def rerun(self, event: v.Forgotten, run: Rerun) -> None:
        if again := forgetting(run.state, run.survivor(event.memory)):
            run.emit(again)


class Erased(MemoryKind[v.Erased]):
    in_what_if = InWhatIf.LEFT_OUT
    undo_first = None

    def fold(self, state: State, event: v.Erased, at: int, origin: str) -> None:
        m = state.memories
        state.meta.last_erase = state.position
        for row in event.owners:
            m.status[row], m.content[row], m.revised[row] = ERASED, 0, state.position
            set_text(state, row, 0)
            state.note_change(row, Change.AMENDED)
        for row in event.released:
            m.status[row], m.successor[row], m.revised[row] = CURRENT, 0, state.position
            state.note_change(row, Change.WRITTEN)

    def sentence(self, event: v.Erased, logged: Logged) -> Sentence:
        counts = Counter(Owner(logged.state.memories.owner[row]) for row in set(logged.rows) - set(event.released))
        owners = " and ".join(counted(count, owner.name.lower()) for owner, count in sorted(counts.items()))
        return f"Erased {owners or counted(0)} for good", {}
