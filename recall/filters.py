"""Which memories a read may return. Filters apply before any ranking or cut."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice
from typing import NamedTuple, cast

import numpy as np

from ebbtide.events import limits
from ebbtide.events.base import Status, Tier
from ebbtide.events.content import Content
from ebbtide.events.errors import InvalidInputError
from ebbtide.projections.search.index import Index
from ebbtide.projections.search.keys import Field, key
from ebbtide.projections.state import Owner, State
from ebbtide.projections.table import Array
from ebbtide.recall.metadata import Condition, Lookup, parsed


def scope_names(scope: object) -> tuple[str, ...]:
    if isinstance(scope, str | bytes) or not isinstance(scope, Iterable):
        return (limits.name(scope, "scope"),)
    names = tuple(dict.fromkeys(limits.name(each, "scope") for each in scope))
    if not names:
        raise InvalidInputError("name at least one scope")
    return names


def scope_numbers(state: State, names: Iterable[str]) -> tuple[int, ...]:
    return tuple(sorted(number for number in map(state.scope_number, names) if number >= 0))


def scopes_in_use(state: State) -> list[str]:
    m = state.memories
    held = np.bincount(m["scope"][(m["status"] != Status.ERASED.value) & (m["owner"] != Owner.SCOPE.value)])
    return sorted(filter(None, (state.scope_names.name(state, number) for number in np.flatnonzero(held).tolist())))


def in_scopes(state: State, scopes: tuple[int, ...] | None) -> Array:
    """A mask over all rows. None stands for every scope."""
    column = state.memories["scope"]
    if scopes is None:
        return np.ones(len(column), bool)
    return np.asarray(column == scopes[0] if len(scopes) == 1 else np.isin(column, scopes))


def with_status(state: State, status: Status | None) -> Array:
    """A mask of the memories with that status, or with any."""
    m = state.memories
    if status is None or status == Status.ERASED:
        return np.asarray((m["born"] > 0) & (True if status is None else m["status"] == status.value))
    return np.asarray(m["status"] == status.value)


def unexpired(state: State, mask: Array, now: int) -> Array:
    """`mask` itself if none of its memories has expired. Otherwise a recall takes the slower way of a filtered one."""
    if not state.expiries.size:
        return mask
    rows = state.expiries["memory"]
    expires = state.memories["expires"].take(rows)
    expired = rows[(expires != 0) & (expires <= now) & mask.take(rows)]
    if len(expired):
        mask = mask.copy()
        mask[expired] = False
    return mask


def holding(state: State, index: Index, scopes: Iterable[int], keys: list[int]) -> Array:
    """A mask of the memories that have any of these keys."""
    mask = np.zeros(index.documents.size, bool)
    for scope in scopes:
        for rows, _ in index.find(scope, keys):
            mask[rows] = True
    return mask[: state.memories.size]


def _any_of(given: object, what: str) -> tuple[str, ...]:
    """One name or several. A conversation may be a number, as it may when it is saved."""
    if given is None or (type(given) is tuple and not given):
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
    names = list(islice(cast(Iterable[object], given), limits.MAX_LABELS + 1)) if several else [given]
    if len(names) > limits.MAX_LABELS:
        raise InvalidInputError(f"too many values for {what}: the limit is {limits.MAX_LABELS}")
    names = [limits.shown(name) if what == "conversation" and type(name) is int else name for name in names]
    return tuple(filter(None, (limits.optional(name, what, limits.MAX_NOTE) for name in names)))


class Filters(NamedTuple):
    tags: tuple[str, ...] = ()
    context: str | None = None
    min_importance: int | None = None
    since: int | None = None
    until: int | None = None
    tier: Tier | None = None
    authors: tuple[str, ...] = ()
    conversations: tuple[str, ...] = ()
    entities: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    metadata: Condition | None = None
    contents: Callable[[list[int]], list[Content | None]] | None = None  # for what the index cannot tell of metadata

    @classmethod
    def checked(
        cls,
        tags: object,
        context: object,
        min_importance: object,
        since: object,
        until: object,
        tier: object,
        author: object,
        conversation: object,
        entities: object,
        source: object,
        metadata: object,
        contents: Callable[[list[int]], list[Content | None]],
    ) -> "Filters":
        return cls(
            limits.labels(tags, "tags"),
            limits.optional(context, "context", limits.MAX_NOTE),
            None if min_importance is None else limits.fraction(min_importance, "min_importance"),
            None if since is None else limits.moment(since, "since"),
            None if until is None else limits.moment(until, "until"),
            None if tier is None else limits.choice(tier, "tier", Tier),
            _any_of(author, "author"),
            _any_of(conversation, "conversation"),
            tuple(entity.strip().casefold() for entity in _any_of(entities, "entities")),
            _any_of(source, "source"),
            None if metadata is None else parsed(metadata),
            contents,
        )

    def narrow(self, mask: Array, state: State, index: Callable[[], Index], scopes: Iterable[int]) -> Array:
        """`mask` less whatever fails a filter. It is `mask` itself if there are none."""
        m = state.memories
        for field, labels in (
            (Field.TAG, self.tags),
            (Field.CONTEXT, () if self.context is None else (self.context,)),
            (Field.CONVERSATION, self.conversations),
            (Field.ENTITY, self.entities),
            (Field.SOURCE, self.sources),
        ):
            if labels:
                mask = mask & holding(state, index(), scopes, [key(field, label) for label in labels])
        if self.authors:  # the postings hold what a query may call an author, which is looser
            authors = index().documents["author"][: m.size]
            mask = mask & np.logical_or.reduce([authors == key(Field.AUTHOR, author) for author in self.authors])
        if self.min_importance is not None:
            mask = mask & (m["importance"] >= self.min_importance)
        if self.since is not None:
            mask = mask & (m["at"] >= self.since)
        if self.until is not None:
            mask = mask & (m["at"] <= self.until)
        if self.tier is not None:
            mask = mask & (m["tier"] == self.tier.value)
        if self.metadata and self.contents:
            lookup = Lookup(partial(holding, state, index(), scopes), index().labels, self.contents)
            mask = self.metadata.among(mask, lookup)
        return mask
