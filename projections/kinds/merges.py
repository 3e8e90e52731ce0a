"""Events that merge two memories: automatically if one restates the other, and otherwise after a review."""

from collections.abc import Iterable
from itertools import takewhile

from msgspec.structs import replace

from ebbtide.events import vocabulary as v
from ebbtide.events.base import Action, LinkType, Standing, Status, Tier
from ebbtide.events.units import ONE
from ebbtide.projections import links
from ebbtide.projections.energy import MAX_STRENGTH, uses_of
from ebbtide.projections.kinds.base import DecisionKind, MemoryKind, Sentence, Subject
from ebbtide.projections.kinds.context import Logged
from ebbtide.projections.kinds.saves import REWRITING
from ebbtide.projections.state import ARCHIVED, CURRENT, LONG_TERM, MERGED, SHORT_TERM, Change, State


def _absorb(state: State, row: int, source: int, link: LinkType) -> None:
    m = state.memories
    m.uses[row] += m.uses[source]
    m.accesses[row] += m.accesses[source]
    for column in (m.used_at, m.counted_day, m.importance, m.strength, m.pinned, m.is_in_change, m.is_in_conflict):
        column[row] = max(column[row], column[source])
    m.tier[row] = max(m.tier[row], m.tier[source], key=(ARCHIVED, SHORT_TERM, LONG_TERM).index)
    m.urgency[row] = min(m.urgency[row], m.urgency[source])
    m.absorbed[row] += 1
    state.say_again(row, *state.newness(source))
    m.revised[row] = state.position
    m.status[source], m.successor[source] = MERGED, row + 1
    links.add_link(state, row, source, link, ONE)
    state.note_change(source, Change.NOTED)


class Merged(DecisionKind[v.Merged]):
    undo_first = REWRITING

    def fold(self, state: State, event: v.Merged, at: int, origin: str) -> None:
        _absorb(state, event.memory, event.twin, LinkType.RESTATED_BY)
        state.note_change(event.memory, Change.AMENDED)

    def sentence(self, event: v.Merged, logged: Logged) -> Sentence:
        return f"Merged {logged.ids(event.twin)} into {logged.ids(event.memory)}", {"twin": logged.ids(event.twin)}

    def subjects(self, event: v.Merged) -> list[Subject]:
        return [(Action.MERGE, event.memory, event.twin)]

    def fits(self, state: State, event: v.Merged) -> bool:
        keyed = state.memories.keyed
        return not (keyed[event.memory] or keyed[event.twin] or links.kept_apart(state, event.memory, event.twin))

    def undone(self, event: v.Merged, logged: Logged) -> Iterable[Standing]:
        state, before = logged.state, event.before
        survivor, twin = state.standing(event.memory), state.standing(event.twin)
        later_uses = takewhile(lambda use: use.position > logged.position, uses_of(state, event.memory))
        used_at = max([before.used_at, *(use.at for use in later_uses)])
        later = [body for _, body in logged.later(event.memory)]
        targets = (body.target for body in later if isinstance(body, v.Undone) and body.target < logged.position)
        later += [logged.store.event_at(target).body for target in list(targets)]
        tier = before.tier
        if any(isinstance(body, v.Promoted | v.Archived) for body in later):
            tier = survivor.tier
        elif tier == Tier.ARCHIVED and used_at > before.used_at:
            tier = Tier.SHORT_TERM
        uses, accesses = survivor.uses - twin.uses, survivor.accesses - twin.accesses
        strength = min(before.strength + logged.strength_gained(event.memory), MAX_STRENGTH)
        yield replace(before, tier=tier, uses=uses, accesses=accesses, used_at=used_at, strength=strength)
        yield replace(twin, status=Status.CURRENT)


class Consolidated(MemoryKind[v.Consolidated]):
    undo_first = REWRITING

    def fold(self, state: State, event: v.Consolidated, at: int, origin: str) -> None:
        row, m = event.memory, state.memories
        state.claim(row, state.scope_names.label(state, m.scope[event.sources[0]]))
        m.born[row] = m.content[row] = m.text[row] = state.position
        m.status[row], m.tier[row], m.used_at[row] = CURRENT, SHORT_TERM, at
        m.at[row] = max(m.at[source] for source in event.sources)
        for source in event.sources:
            _absorb(state, row, source, LinkType.CONSOLIDATED_FROM)
        state.note_change(row, Change.WRITTEN)

    def sentence(self, event: v.Consolidated, logged: Logged) -> Sentence:
        return f"Merged {logged.ids(*event.sources)} into the new memory {logged.ids(event.memory)}", {}

    def undone(self, event: v.Consolidated, logged: Logged) -> Iterable[Standing]:
        """Uses of the consolidated text were uses of each of its sources."""
        whole, sources = logged.state.standing(event.memory), list(map(logged.state.standing, event.sources))
        uses = whole.uses - sum(source.uses for source in sources)
        accesses = whole.accesses - sum(source.accesses for source in sources)
        yield replace(whole, status=Status.FORGOTTEN)
        for source in sources:
            used = replace(source, uses=source.uses + uses, used_at=whole.used_at) if uses else source
            yield replace(used, status=Status.CURRENT, accesses=source.accesses + accesses)

    def vetoes(self, event: v.Consolidated) -> Iterable[v.Veto]:
        return (v.Veto(Action.MERGE, event.sources[0], other) for other in event.sources[1:])
