"""Memories as callers see them."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from ebbtide.events.base import LinkType, Status, Tier
from ebbtide.events.content import Content
from ebbtide.events.units import ONE, to_datetime
from ebbtide.events.vocabulary import Linked
from ebbtide.projections.energy import energy_of
from ebbtide.projections.ids import id_of
from ebbtide.projections.links import Edge, conflicts_of
from ebbtide.projections.outdating import standing_edges, successor_of
from ebbtide.store.store import Store

_STATUSES = {int(status): status.name.lower() for status in Status}
_TIERS = {int(tier): tier.name.lower() for tier in Tier}
_ERASED = Content("")


class Record(Struct, frozen=True, kw_only=True):
    """One memory at one moment. An erased one has an empty text and no labels."""

    id: str
    text: str
    scope: str
    tags: tuple[str, ...]
    entities: tuple[str, ...]
    context: str | None  # the situation that it belongs to, such as a topic or a heading
    source: str | None  # where it came from, such as a file
    author: str | None
    conversation: str | None
    key: str | None
    metadata: dict[str, Any]
    importance: float
    pinned: bool
    status: str  # "current", "merged", "superseded", "forgotten" or "erased"
    tier: str  # "short_term", "long_term" or "archived"
    energy: float
    strength: float
    uses: int
    accesses: int
    at: datetime  # the time that it is about
    created: datetime  # when the store learned it
    updated: datetime  # when its content last changed
    repeated: datetime | None  # when it was last said again or reworded, which makes it the newer in a conflict
    last_used: datetime
    cluster: int | None
    superseded_by: str | None
    conflicts: tuple[str, ...]  # ids of current memories that contradict it
    outdated_by: str | None = None  # the id of the later memory that seems to have replaced it
    expires: datetime | None = None  # from then on it is left out of recall and the brief


class Link(Struct, frozen=True):
    """A typed link from the memory `source` to the memory `target`."""

    source: str
    target: str
    type: str
    strength: float
    automatic: bool
    position: int


def record_fields(store: Store, row: int, now: int, content: Content | None = None) -> dict[str, Any]:
    """Pass the memory's content if it is at hand."""
    state, m = store.state, store.state.memories
    content = content or store.content(row) or _ERASED
    born_at = state.times.at[m.born[row] - 1]
    created = to_datetime(born_at)  # most of a memory's times are this one, and making a datetime is slow
    rewritten = m.content[row] > m.born[row]
    superseded = m.successor[row] and m.status[row] == Status.SUPERSEDED
    successor = successor_of(state, row, now) if m.is_in_change[row] else None
    rivals = conflicts_of(state, row)
    return {
        "id": id_of(state, row),
        "text": content.text,
        "scope": state.scope_of(row),
        "tags": content.tags,
        "entities": content.entities,
        "context": content.context,
        "source": content.source,
        "author": content.author,
        "conversation": content.conversation,
        "key": content.key,
        "metadata": content.metadata if content.metadata else {},
        "importance": m.importance[row] / ONE,
        "pinned": bool(m.pinned[row]),
        "status": "erased" if content is _ERASED else _STATUSES[m.status[row]],
        "tier": _TIERS[m.tier[row]],
        "energy": energy_of(state, row, now),
        "strength": m.strength[row] / ONE,
        "uses": m.uses[row],
        "accesses": m.accesses[row],
        "at": created if m.at[row] == born_at else to_datetime(m.at[row]),
        "created": created,
        "updated": to_datetime(state.times.at[m.content[row] - 1]) if rewritten else created,
        "repeated": to_datetime(m.said_at[row]) if m.said[row] else None,
        "last_used": created if m.used_at[row] == born_at else to_datetime(m.used_at[row]),
        "cluster": m.cluster[row] or None,
        "superseded_by": id_of(state, m.successor[row] - 1) if superseded else None,
        "conflicts": tuple(id_of(state, other) for other in rivals) if rivals else (),
        "outdated_by": None if successor is None else id_of(state, successor),
        "expires": to_datetime(m.expires[row]) if m.expires[row] else None,
    }


def record(store: Store, row: int, now: int) -> Record:
    return Record(**record_fields(store, row, now))


def link_type(store: Store, entry: int) -> str:
    links = store.state.links
    if links.type[entry] != LinkType.CUSTOM:
        return LinkType(links.type[entry]).name.lower()
    body = store.event_at(links.position[entry]).body
    assert isinstance(body, Linked)
    return (store.unseal(body.memory, body.sealed, links.position[entry]) or b"erased").decode()


def links_of(store: Store, row: int) -> list[Link]:
    """Oldest first. A link that came to a survivor from several of its twins shows once."""
    state, table = store.state, store.state.links

    def described(edge: Edge) -> Link:
        ends = id_of(state, row), id_of(state, edge.other)
        source, target = ends if edge.outgoing else ends[::-1]
        strength, automatic = table.strength[edge.entry] / ONE, bool(table.automatic[edge.entry])
        return Link(source, target, link_type(store, edge.entry), strength, automatic, table.position[edge.entry])

    links = map(described, sorted(standing_edges(state, row)))
    return list({(link.source, link.target, link.type): link for link in links}.values())
