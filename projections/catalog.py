"""Which memories exist, in which version and with which status."""

from ebbtide.events import vocabulary as v
from ebbtide.events.base import Action, LinkType, Standing, Status
from ebbtide.events.units import ONE
from ebbtide.projections import clusters, links, reviews
from ebbtide.projections.state import (
    ARCHIVED,
    CURRENT,
    ERASED,
    LONG_TERM,
    MERGED,
    SHORT_TERM,
    Change,
    State,
    pair,
)

_WRITTEN, _EMBEDDED = int(Change.WRITTEN), int(Change.EMBEDDED)


def created(state: State, event: v.Created, at: int, origin: str) -> None:
    state.meta.store = event.store
    policy_changed(state, event, at, origin)


def policy_changed(state: State, event: v.Created | v.PolicyChanged, at: int, origin: str) -> None:
    meta = state.meta
    if meta.policy_position:
        meta.earlier_policies.append((meta.policy_position, meta.policy))
    meta.policy, meta.policy_position = event.policy, state.position


def embedder_chosen(state: State, event: v.EmbedderChosen, at: int, origin: str) -> None:
    meta = state.meta
    meta.embedder, meta.dimensions, meta.embedder_position = event.name, event.dimensions, state.position
    state.memories["vector"][:] = 0


def embedded(state: State, event: v.Embedded, at: int, origin: str) -> None:
    for vectors in event.vectors:
        state.memories.vector[vectors.memory] = state.position
        state.note_change(vectors.memory, _EMBEDDED)


def remembered(state: State, event: v.Remembered, at: int, origin: str) -> None:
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


def _set_text(state: State, row: int, position: int) -> None:
    m = state.memories
    m.text[row], m.reworded[row], m.vector[row], m.said[row] = position, state.position, 0, 0
    clusters.leave(state, row)
    links.drop_inferred_links(state, row)


def edited(state: State, event: v.Edited, at: int, origin: str) -> None:
    row, m = event.memory, state.memories
    if event.sealed:
        m.content[row] = m.revised[row] = state.position
    if event.new_text:
        _set_text(state, row, state.position)
    if event.at != m.at[row]:
        m.said[row] = 0
    elif event.new_text and event.at == state.times.at[m.born[row] - 1]:  # unless its caller dated it
        state.say_again(row, at, state.position)
    m.edited[row] = state.position
    m.at[row], m.importance[row], m.strength[row] = event.at, event.importance, event.strength
    m.pinned[row] = event.pinned
    state.note_change(row, Change.WRITTEN if event.new_text else Change.AMENDED)


def superseded(state: State, event: v.Superseded, at: int, origin: str) -> None:
    state.memories.status[event.memory] = Status.SUPERSEDED
    state.memories.successor[event.memory] = event.by + 1
    links.add_link(state, event.by, event.memory, LinkType.SUPERSEDES, ONE)
    state.note_change(event.memory, Change.NOTED)
    state.note_change(event.by, Change.NOTED)


def forgotten(state: State, event: v.Forgotten, at: int, origin: str) -> None:
    state.memories.status[event.memory] = Status.FORGOTTEN
    state.note_change(event.memory, Change.NOTED)


def _absorb(state: State, row: int, source: int, link: LinkType) -> None:
    m = state.memories
    m.uses[row] += m.uses[source]
    m.accesses[row] += m.accesses[source]
    for column in (m.used_at, m.counted_day, m.importance, m.strength, m.pinned):
        column[row] = max(column[row], column[source])
    m.tier[row] = max(m.tier[row], m.tier[source], key=(ARCHIVED, SHORT_TERM, LONG_TERM).index)
    m.urgency[row] = min(m.urgency[row], m.urgency[source])
    m.absorbed[row] += 1
    state.say_again(row, *state.newness(source))
    m.revised[row] = state.position
    m.status[source], m.successor[source] = MERGED, row + 1
    links.add_link(state, row, source, link, ONE)
    state.note_change(source, Change.NOTED)


def merged(state: State, event: v.Merged, at: int, origin: str) -> None:
    _absorb(state, event.memory, event.twin, LinkType.RESTATED_BY)
    state.note_change(event.memory, Change.AMENDED)


def consolidated(state: State, event: v.Consolidated, at: int, origin: str) -> None:
    row, m = event.memory, state.memories
    state.claim(row, state.scope_of(event.sources[0]))
    m.born[row] = m.content[row] = m.text[row] = state.position
    m.status[row], m.tier[row], m.used_at[row] = CURRENT, SHORT_TERM, at
    m.at[row] = max(m.at[source] for source in event.sources)
    for source in event.sources:
        _absorb(state, row, source, LinkType.CONSOLIDATED_FROM)
    state.note_change(row, Change.WRITTEN)


def erased(state: State, event: v.Erased, at: int, origin: str) -> None:
    m = state.memories
    state.meta.last_erase = state.position
    for row in event.owners:
        m.status[row], m.content[row], m.revised[row] = ERASED, 0, state.position
        _set_text(state, row, 0)
        state.note_change(row, Change.AMENDED)
    for row in event.released:
        m.status[row], m.successor[row], m.revised[row] = CURRENT, 0, state.position
        state.note_change(row, Change.WRITTEN)


def _restore(state: State, to: Standing) -> Change:
    row, m = to.memory, state.memories
    rewritten = to.text != m.text[row] or (to.status == CURRENT and m.status[row] != CURRENT)
    if to.text != m.text[row]:
        _set_text(state, row, to.text)
    if to.status == CURRENT:
        m.successor[row] = 0
    m.status[row], m.tier[row], m.content[row], m.revised[row] = (
        to.status,
        to.tier,
        to.content,
        state.position,
    )
    m.at[row], m.importance[row], m.strength[row], m.pinned[row] = (
        to.at,
        to.importance,
        to.strength,
        to.pinned,
    )
    m.uses[row], m.accesses[row], m.used_at[row] = to.uses, to.accesses, to.used_at
    return Change.WRITTEN if rewritten else Change.AMENDED


def undone(state: State, event: v.Undone, at: int, origin: str) -> None:
    state.meta.undone[event.target] = state.position
    reviews.reopen(state, event.target)
    for veto in event.vetoes:
        state.meta.vetoes[pair(veto.action, veto.memory, veto.other)] = state.position
        if veto.action == Action.CLUSTER:
            clusters.leave(state, veto.memory)
        elif veto.action == Action.FLAG:
            state.memories.urgency[veto.memory] = 0
    for standing in event.standings:
        links.set_links_made_at(state, standing.memory, event.target, live=False)
        state.note_change(standing.memory, _restore(state, standing))
