"""One call to the audit page's JSON API: its arguments, and the scopes that its token may see."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, NamedTuple, TypeVar

import msgspec

from ebbtide import EbbtideError, InvalidInputError, Memory, Reader, Record
from ebbtide.audit.conversations import Conversations
from ebbtide.interfaces.access import Access
from ebbtide.projections.ids import row_of
from ebbtide.projections.table import Array
from ebbtide.recall.filters import in_scopes, scope_numbers
from ebbtide.recall.records import record
from ebbtide.store.store import Store

T = TypeVar("T")
Position = Annotated[int, msgspec.Meta(ge=1, le=2**53)]


class ForbiddenError(EbbtideError):
    """The server or the token does not allow this."""


class _Past(NamedTuple):
    position: int
    reader: Reader
    checked: int  # nothing was erased between its making and this position


class Opened(NamedTuple):
    """A store while its lock is held, for what the page asks beyond `Reader`."""

    store: Store
    now: int

    def row(self, id: str) -> int:
        return row_of(self.store.state, id)

    def record(self, id: str) -> Record:
        """The memory itself. `Reader.get` would give the one that it was merged into."""
        return record(self.store, self.row(id), self.now)

    def mask(self, scopes: tuple[str, ...] | None) -> Array:
        state = self.store.state
        return in_scopes(state, None if scopes is None else scope_numbers(state, scopes))


@contextmanager
def opened(reader: Reader) -> Iterator[Opened]:
    with reader._priority, reader._flushed() as store:
        yield Opened(store, reader._clock())


class Site:
    """What outlives a request: the store, and the last view of its past, which costs a replay to make."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.conversations = Conversations()
        self._lock = threading.Lock()
        self._past: _Past | None = None

    def at(self, position: int | None) -> Reader:
        if position is None:
            return self.memory
        with self._lock:
            past, now = self._past, self.memory.position
            # A view made before an erase still indexes the erased words and tags.
            if not past or past.position != position or self.memory.events(past.checked, kind="erased", limit=1):
                past = _Past(position, self.memory.as_of(position), now)
            self._past = past._replace(checked=now)
            return past.reader


@dataclass(frozen=True)
class Call:
    site: Site
    access: Access
    given: Mapping[str, object]
    typed: bool  # a JSON body has types, and a query string has only text
    has_token: bool = True

    @property
    def memory(self) -> Memory:
        return self.site.memory

    def arguments(self, shape: type[T]) -> T:
        try:
            return msgspec.convert(self.given, shape, strict=self.typed)
        except msgspec.ValidationError as error:
            raise InvalidInputError(f"the request is not valid: {error}") from None

    def scopes(self, name: str | None) -> tuple[str, ...] | None:
        """The scope named, or else all that the token has. None is the whole store."""
        if name is None:
            return self.access.scopes
        if not self.sees(name):
            raise ForbiddenError(f"this token has no access to the scope {name!r}")
        return (name,)

    def each_scope(self, name: str | None) -> tuple[str | None, ...]:
        """For the calls that take one scope, or None for the whole store."""
        scopes = self.scopes(name)
        return (None,) if scopes is None else scopes

    def sees(self, scope: str | None) -> bool:
        """None, the scope of an event about the whole store, is seen only by a token for all scopes."""
        return self.access.scopes is None if scope is None else self.access.reaches(scope)

    def record(self, id: str) -> Record:
        return self.access.record(self.memory, id)

    def time_of(self, position: int) -> datetime:
        return self.memory.events(position - 1, limit=1)[0].at
