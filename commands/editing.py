"""Changing, linking and forgetting memories, and changing the policy."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal

from msgspec.structs import replace

from ebbtide.commands.drafts import expiry
from ebbtide.commands.transaction import Changed, Command, Transaction
from ebbtide.events import limits
from ebbtide.events.base import Link, LinkType, Status
from ebbtide.events.content import Content, encode_content
from ebbtide.events.errors import InvalidInputError, RefusedError
from ebbtide.events.policy import Policy, amended
from ebbtide.events.vocabulary import Edited, ExpirySet, Linked, PolicyChanged
from ebbtide.projections.energy import MAX_STRENGTH, base_strength
from ebbtide.projections.ids import row_of
from ebbtide.projections.kinds.saves import forgetting
from ebbtide.projections.links import links_from
from ebbtide.recall.records import link_type
from ebbtide.text.entities import entities_in

_OPEN_TYPES = {
    kind.name.lower(): kind
    for kind in (LinkType.RELATED, LinkType.CONTRADICTS, LinkType.CONSOLIDATED_FROM, LinkType.SUPERSEDES)
}


def revise(txn: Transaction, row: int, old: Content, new: Content, at: int, importance: int, pinned: bool) -> bool:
    """Emit a new version unless nothing differs. Returns whether it did."""
    before = txn.state.standing(row)
    plain = encode_content(new)
    same_content = plain == encode_content(old)  # as bytes, since True equals 1 and 1 equals 1.0
    if same_content and (at, importance, pinned) == (before.at, before.importance, before.pinned):
        return False
    # Strength that was earned by use stays when the importance changes.
    strength = before.strength + base_strength(importance) - base_strength(before.importance)
    sealed = b"" if same_content else txn.store.keys.seal(row, plain)
    strength = max(0, min(strength, MAX_STRENGTH))
    txn.emit(Edited(row, sealed, new.text != old.text, at, importance, strength, pinned, before))
    return True


def set_expiry(txn: Transaction, row: int, expires: int, *, follows: bool) -> bool:
    """0 is never. One that `follows` a save or an edit is a part of it. Returns whether anything changed."""
    if differs := expires != txn.state.memories.expires[row]:
        txn.emit(ExpirySet(row, expires or None), cause=txn.state.position * follows)
    return differs


class Update(Command[Changed], frozen=True):
    """Make a new version of a memory. The fields are the arguments of `Memory.update`."""

    id: str
    text: str | None = None
    tags: Iterable[str] | None = None
    importance: float | None = None
    pinned: bool | None = None
    context: str | None = None
    metadata: Mapping[str, Any] | None = None
    entities: Iterable[str] | None = None
    source: str | None = None
    at: datetime | None = None
    expires: datetime | Literal[""] | None = None

    def apply(self, txn: Transaction) -> Changed:
        row, m = txn.current(self.id), txn.state.memories
        new = old = txn.content(row)
        if self.text is not None and (text := limits.text(self.text)) != old.text:
            new = replace(new, text=text, entities=entities_in(text) if old.extracted else old.entities)
        if self.tags is not None:
            new = replace(new, tags=limits.labels(self.tags, "tags"))
        if self.entities is not None:
            new = replace(new, entities=limits.labels(self.entities, "entities"), extracted=False)
        if self.context is not None:
            new = replace(new, context=limits.optional(self.context, "context", limits.MAX_NOTE))
        if self.source is not None:
            new = replace(new, source=limits.optional(self.source, "source", limits.MAX_NOTE))
        if self.metadata is not None:
            new = replace(new, metadata=limits.metadata(self.metadata))
        at = m.at[row]
        if self.at is not None:
            new, at = replace(new, dated=True), limits.moment(self.at, "at")
        importance = m.importance[row] if self.importance is None else limits.fraction(self.importance, "importance")
        pinned = bool(m.pinned[row]) if self.pinned is None else limits.flag(self.pinned, "pinned")
        expires = m.expires[row] if self.expires is None else 0 if self.expires == "" else expiry(self.expires)
        set_expiry(txn, row, expires, follows=revise(txn, row, old, new, at, importance, pinned))
        return txn.changed(row)


def link_kind(name: object) -> LinkType:
    return _OPEN_TYPES.get(limits.name(name, "the link's type"), LinkType.CUSTOM)


class Relate(Command[Changed], frozen=True):
    """Link one memory to another. The fields are the arguments of `Memory.relate`."""

    source: str
    target: str
    type: str = "related"
    strength: float = 1.0

    def apply(self, txn: Transaction) -> Changed:
        state, name = txn.state, limits.name(self.type, "the link's type").strip()
        strength = limits.fraction(self.strength, "strength")
        row, other = (state.survivor(row_of(state, end)) for end in (self.source, self.target))
        if row == other:
            raise InvalidInputError("a memory cannot be linked to itself")
        if Status.ERASED in (state.memories.status[row], state.memories.status[other]):
            raise RefusedError("an erased memory cannot be linked")
        if state.memories.scope[row] != state.memories.scope[other]:
            raise RefusedError("these memories are in different scopes, and links never cross scopes")
        existing = links_from(state, row, other)
        if not any(not state.links.automatic[entry] and link_type(txn.store, entry) == name for entry in existing):
            link = Link(other, link_kind(name), strength)
            sealed = txn.store.keys.seal(row, name.encode()) if link.type == LinkType.CUSTOM else b""
            txn.emit(Linked(row, (link,), sealed, None))
        return txn.changed(row)


class Forget(Command[Changed], frozen=True):
    """Hide a memory. It can be undone."""

    id: str

    def apply(self, txn: Transaction) -> Changed:
        row = txn.state.survivor(row_of(txn.state, self.id))
        if event := forgetting(txn.state, row):
            txn.emit(event)
        return txn.changed(row)


class SetPolicy(Command[int], frozen=True):
    changes: Policy | Mapping[str, Any]

    def apply(self, txn: Transaction) -> int:
        policy = amended(txn.state.meta.policy, self.changes)
        if policy != txn.state.meta.policy:
            txn.emit(PolicyChanged(policy))
        return txn.state.position
