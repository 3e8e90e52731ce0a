"""Reading the log: by filter, by memory, and as it grows."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import merge
from itertools import count, groupby, islice, takewhile
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ebbtide.actors.runtime.system import SUBSCRIBER
from ebbtide.audit.events import Event, event
from ebbtide.events import limits
from ebbtide.events import vocabulary as v
from ebbtide.events.codec import EVENTS, Envelope, kind_of
from ebbtide.events.errors import InvalidInputError
from ebbtide.projections.ids import row_of
from ebbtide.projections.kinds.base import kind_code
from ebbtide.projections.links import family
from ebbtide.projections.state import State
from ebbtide.projections.table import Array
from ebbtide.projections.tiers import changes_until
from ebbtide.store.log import scan
from ebbtide.store.store import Store

KINDS = tuple(map(kind_of, EVENTS))

_FIRST_BATCH = 128

logger = logging.getLogger("ebbtide")


class Selection(NamedTuple):
    scope: str | None = None
    id: str | None = None
    kinds: frozenset[str] | None = None
    origin: str | None = None
    since: int | None = None
    until: int | None = None
    before: int | None = None


def kinds_named(kind: str | Iterable[str] | None) -> frozenset[str] | None:
    if kind is None:
        return None
    kinds = frozenset(limits.labels([kind] if isinstance(kind, str) else kind, "kinds"))
    if unknown := kinds.difference(KINDS):
        raise InvalidInputError(f"there is no kind of event named {min(unknown)!r}; there are {', '.join(KINDS)}")
    return kinds


def _life(state: State, id: str) -> Iterator[int]:
    """The positions that concern a memory, its survivor, or anything merged into that, newest first."""
    members = family(state, state.survivor(row_of(state, id, None)))
    return (position for position, _ in groupby(merge(*map(state.positions_of, members), reverse=True)))


def _batches(state: State, after: int, id: str | None, newest_first: bool) -> Iterator[Array]:
    """The positions to look at. Each batch is larger than the last, so that a short page costs little."""
    sizes = (_FIRST_BATCH << 2 * number for number in count())
    if id is None:
        rest = range(after + 1, state.position + 1)[:: -1 if newest_first else 1]
        while batch := rest[: next(sizes)]:
            yield np.arange(batch.start, batch.stop, batch.step)
            rest = rest[len(batch) :]
    else:
        life = takewhile(lambda position: position > after, _life(state, id))
        ordered = life if newest_first else reversed(list(life))
        while positions := list(islice(ordered, next(sizes))):
            yield np.array(positions)


def _passing(state: State, positions: Array, wanted: Selection) -> Array:
    if wanted.scope is not None:
        entries = slice(changes_until(state, int(positions.min()) - 1), changes_until(state, int(positions.max())))
        scopes = state.memories["scope"][state.changes["memory"][entries]].astype(np.int64)
        positions = positions[
            np.isin(positions, state.changes["position"][entries][scopes == state.scope_number(wanted.scope)])
        ]
    if wanted.since is not None:
        positions = positions[state.times["at"][positions - 1] >= wanted.since]
    if wanted.until is not None:
        positions = positions[state.times["at"][positions - 1] <= wanted.until]
    if wanted.before is not None:
        positions = positions[positions < wanted.before]
    if wanted.kinds is not None:
        positions = positions[np.isin(state.times["kind"][positions - 1], [kind_code(kind) for kind in wanted.kinds])]
    return positions


def select(store: Store, after: int, wanted: Selection, *, newest_first: bool = False) -> Iterator[Event]:
    """The events that exist now. They are read as the iterator advances, with the lock free in between."""
    with store:
        state = store.state
        batches = (_passing(state, batch, wanted) for batch in _batches(state, after, wanted.id, newest_first))
        first = next(batches, None)  # this fixes where the log ends, and refuses an unknown id
        only_scope = None if wanted.scope is None else state.scope_number(wanted.scope)

    def positions(batch: Array | None) -> Iterator[int]:
        while batch is not None:
            yield from map(int, batch)
            with store.lock:
                batch = next(batches, None)

    def matching() -> Iterator[Event]:
        for position in positions(first):
            envelope = store.event_at(position)
            is_kind = wanted.kinds is None or kind_of(envelope.body) in wanted.kinds
            if is_kind and wanted.origin in (None, envelope.origin, envelope.origin.partition(":")[0]):
                with store:
                    found = event(store, position, envelope, only_scope)
                yield found

    return matching()


def history(store: Store, id: str) -> list[Event]:
    """Unlike the log at large, a history shows each version's text, for as long as that is not erased."""

    def told(position: int, envelope: Envelope) -> Event:
        found, body = event(store, position, envelope, scope), envelope.body
        if not isinstance(body, v.Remembered | v.Edited | v.Consolidated) or not body.sealed:
            return found
        content = store.content_at(body.memory, position)
        version = {"text": content.text, "tags": content.tags} if content else {}
        return replace(found, details=found.details | version)

    with store:
        scope = store.state.memories.scope[row_of(store.state, id, None)]
        return [told(position, store.event_at(position)) for position in sorted(_life(store.state, id))]


class Subscription:
    """A follower that hands each new event, from any process, to a callback."""

    name = SUBSCRIBER
    local = True
    poll_seconds = 0.2

    def __init__(self, store: Store, callback: Callable[[Event], object], after: int) -> None:
        self._store = store
        self._callback = callback
        self._position = after
        self._closed = False

    def follow(self) -> None:
        with self._store as store:
            until = store.state.position
        for position, envelope in scan(store.log, self._position, until) if until > self._position else ():
            if self._closed:
                return
            with store:
                found = event(store, position, envelope)
            self._position = position
            try:
                self._callback(found)
            except Exception:
                logger.exception("A subscriber failed on position %d; it will still get later events.", position)

    def unreached(self, ids: Sequence[str]) -> list[str]:
        return []

    def close(self) -> None:
        self._closed = True
