"""`Store` holds a log and its projections, and reads new events to keep the projections up to date."""

import os
import resource
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import repeat
from typing import Self, TypeVar, cast

import msgspec
import numpy as np

from ebbtide.events import codec
from ebbtide.events.content import Content, decode_content, encode_content
from ebbtide.events.debates import DebateOpened, Opening
from ebbtide.events.errors import DamagedStoreError, StoreError
from ebbtide.events.vocabulary import Consolidated, Edited, Remembered
from ebbtide.projections.debates import entry_of
from ebbtide.projections.fold import fold
from ebbtide.projections.links import absorbed_by
from ebbtide.projections.search.identities import Identities, fingerprint
from ebbtide.projections.search.index import Index, vector_positions
from ebbtide.projections.state import ERASED, Change, Owner, State
from ebbtide.projections.table import Array
from ebbtide.store.keys import Keys
from ebbtide.store.log import Log, ScratchLog, checked_pages, read
from ebbtide.store.snapshot import Projections

CLOSED = "this store has been closed; open it again with Memory.open"
UNFOLDABLE = (LookupError, ValueError, TypeError, OverflowError, MemoryError)  # what an impossible event does to a fold

INDEX_BATCH = 8192
_VERSIONS = (Remembered, Edited, Consolidated)
_WRITTEN = int(Change.WRITTEN)
_T = TypeVar("_T")
_U = TypeVar("_U")

# numpy imports this at the first indexing. A child that was forked halfway through would wait for it for ever.
os.register_at_fork(before=partial(import_module, "numpy.ma"))


@dataclass
class UnsealedCache:
    """What need not be unsealed again. By row: the position at which it became true, and the thing itself."""

    contents: dict[int, tuple[int, Content]] = field(default_factory=dict)
    vectors: dict[int, tuple[int, bytes]] = field(default_factory=dict)


def _known_or(
    known: dict[int, tuple[int, _T]], rows: Array, positions: Array, unseal: Callable[[list[int]], Sequence[_U]]
) -> list[_T | _U]:
    pairs = zip(rows.tolist(), positions.tolist(), strict=True)
    held = [entry[1] if (entry := known.get(row)) and entry[0] == position else None for row, position in pairs]
    rest = iter(unseal(rows[[each is None for each in held]].tolist()))
    return [next(rest) if each is None else each for each in held]


def _scope_name(log: Log, keys: Keys, position: int) -> str:
    ((owner, sealed),) = codec.seals(read(log, position).body)
    return (keys.unseal(owner, sealed, position) or b"").decode()


def _adds_to(content: Content, other: Content) -> bool:
    return encode_content(content.including(other)) != encode_content(content)  # the order of metadata counts too


def replay(log: Log, state: State, until: int | None = None) -> None:
    """Fold the events that follow the state's position."""
    for events in checked_pages(log, state.position, until):
        page: list[codec.Envelope] = []
        try:
            page.extend(events)
        finally:  # those before a damaged one are folded too
            fold(state, page)


class Store:
    """Use it as `with store:`, which takes its lock and catches up with the log.

    The writer holds the same lock from its first append until the commit, so readers see only what is committed.
    """

    def __init__(self, log: Log, keys: Keys) -> None:
        self.log = log
        self.keys = keys
        self.lock = threading.RLock()
        self.closed: Callable[[], bool] = lambda: False
        self.await_fresh: Callable[[], str | None] = lambda: None  # a shared store says here if it may be stale
        self.check_scope: Callable[[str], None] = lambda _: None  # a partition refuses the scopes of the others
        self.work = 0  # memories indexed since the projections were loaded
        self.adopt(Projections(State(), Index(), Identities()))

    def adopt(self, projections: Projections) -> None:
        self.state, self._index, self._identities = projections
        self._lender: Store | None = None
        self.state.scope_names.unseal = partial(_scope_name, self.log, self.keys)
        # By survivor: what the note holds for, the position of its making, and the twins that add labels.
        self._giving_twins: dict[int, tuple[object, int, list[int]]] = {}

    # Ctrl-C can arrive after any call, and at the start of any Python function. Neither may leave the lock held.

    def __enter__(self) -> Self:
        is_held = False
        try:
            with self.lock:
                is_held = True
                self.lock.acquire()  # it is ours already, so this cannot be interrupted halfway
            self.catch_up()
            return self
        except BaseException:
            if is_held:
                self.lock.release()
            raise

    @property
    def __exit__(self) -> Callable[..., None]:
        return self.lock.__exit__

    def catch_up(self) -> None:
        if self.closed():
            raise StoreError(CLOSED)
        self.await_fresh()
        if self.log.records(self.state.position, 1):
            try:
                replay(self.log, self.state)
            except StoreError:
                raise  # raised between events, so the state is whole
            except BaseException as error:
                position = self.state.position
                self.reset()
                is_limited = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
                if isinstance(error, MemoryError) and is_limited:
                    raise StoreError("there is not enough memory to read the log; raise `ulimit -v`") from error
                if isinstance(error, UNFOLDABLE):
                    problem = f"the event at position {position} refers to something that does not exist"
                    raise DamagedStoreError(problem, position) from error
                raise

    def look_again(self) -> bool:
        """After something was not found: a shared store fetches other machines' latest writes, and says so."""
        return False

    def reset(self) -> None:
        """Drop projections that ran ahead of the log, or were cut off halfway. The next use rebuilds them."""
        self.adopt(Projections(State(), Index(), Identities()))

    def branch(self, state: State) -> "Store":
        """A private store that stands where `state`, a fold of this log, does. Writes to it stay in memory."""
        branch = Store(ScratchLog(self.log, state.position), self.keys)
        branch.adopt(Projections(state, Index(), Identities()))
        branch._lender, branch.closed, branch.await_fresh = self, self.closed, self.await_fresh
        return branch

    @property
    def for_reading(self) -> "Store":
        """Where a command's result should read from later on."""
        return self

    def release_pages(self) -> None:
        """A long walk over the memories calls this now and then, so that what it has read or freed is given back."""

    def head(self) -> bytes:
        return self.log.fetch([self.state.position])[0][: codec.HASH_BYTES] if self.state.position else codec.GENESIS

    def event_at(self, position: int) -> codec.Envelope:
        return read(self.log, position)

    def unseal(self, owner: int, sealed: bytes, position: int) -> bytes | None:
        return self.keys.unseal(owner, sealed, position)

    def content_at(self, row: int, position: int) -> Content | None:
        """The version stored at that position, or None once it is erased."""
        plain = self.keys.unseal(row, self._seal_in(position, self.log.fetch([position])[0]), position)
        return None if plain is None else decode_content(plain)

    def _seal_in(self, position: int, record: bytes) -> bytes:
        """The seal vouches for the content, so the record's hash is not checked as well."""
        try:
            body = codec.unpack(position, record).body
        except StoreError:
            body = self.event_at(position).body  # it names the damage
        if not isinstance(body, _VERSIONS):
            raise DamagedStoreError(f"the event at position {position} holds no content", position)
        return body.sealed

    def content(self, row: int) -> Content | None:
        """What a memory says now, with the labels of whatever was merged into it since its last edit."""
        position = self.state.memories.content[row]
        content = self.content_at(row, position) if position else None
        return self._with_twins(row, content) if content and self.state.memories.absorbed[row] else content

    def _with_twins(self, row: int, content: Content) -> Content:
        """Most twins add no label. Those that do are noted, so that the others are unsealed only once."""
        state, position = self.state, self.state.memories.content[row]
        version = position, len(state.meta.undone), state.meta.last_erase
        noted_for, until, twins = self._giving_twins.get(row, (None, 0, []))
        if noted_for != version:
            until, twins = position, []
        giving = []
        for twin in (*twins, *absorbed_by(state, row, after=until)):
            if (other := self.content(twin)) and _adds_to(content, other):
                content = content.including(other)
                giving.append(twin)
        self._giving_twins[row] = version, state.position, giving
        return content

    def contents(self, rows: list[int]) -> list[Content | None]:
        """`content` for many memories, in one read of the log."""
        m = self.state.memories
        alone = [row for row in rows if m.content[row] and not m.absorbed[row]]
        positions = list(map(m.content.__getitem__, alone))
        plains = self.keys.unseal_all(alone, map(self._seal_in, positions, self.log.fetch(positions)), positions)
        if len(alone) == len(rows) and None not in plains:
            return list(map(decode_content, cast("list[bytes]", plains)))
        found = {row: decode_content(plain) for row, plain in zip(alone, plains, strict=True) if plain}
        return [found.get(row) or self.content(row) for row in rows]

    def identities(self) -> Identities:
        identities, changes = self._identities, self.state.changes
        if not (entries := range(identities.changes_seen, changes.size)):
            return identities
        rows = list(dict.fromkeys(changes.memory[entry] for entry in entries if changes.change[entry] == _WRITTEN))
        for start in range(0, len(rows), INDEX_BATCH):
            some = rows[start : start + INDEX_BATCH]
            for row, content in zip(some, self.contents(some), strict=True):
                if content:
                    identities.add(fingerprint(self.state.scope_of(row), content), row)
                    self.work += 1
        identities.changes_seen = changes.size
        return identities

    def index(self) -> Index:
        """The search index, brought up to the state."""
        index, state = self._own_index(), self.state
        if index.changes_seen != state.changes.size or index.embedder_position != state.meta.embedder_position:
            if not index.is_untouched(state):
                self.index_rows(state.memories.size, UnsealedCache())
            index.changes_seen = state.changes.size
        return index

    def _own_index(self) -> Index:
        if self._lender:
            with self._lender as lender:
                self._index = lender.index().fork()
            self._index.changes_seen, self._lender = 0, None
        return self._index

    def index_rows(self, stop: int, unsealed: UnsealedCache) -> None:
        """Index what is stale below a row."""
        index, state, m = self._own_index(), self.state, self.state.memories
        try:
            texts, vectors = (rows[rows < stop] for rows in index.stale(state))
            for start in range(0, len(texts), INDEX_BATCH):
                rows = texts[start : start + INDEX_BATCH]
                index.put_contents(state, rows, _known_or(unsealed.contents, rows, m["revised"][rows], self._texts))
            for start in range(0, len(vectors), INDEX_BATCH):
                rows = vectors[start : start + INDEX_BATCH]
                positions = vector_positions(state, rows)
                index.put_vectors(state, rows, _known_or(unsealed.vectors, rows, positions, self.stored_vectors))
        except StoreError:
            raise  # raised between batches, so the index is whole
        except BaseException:
            self._index = Index()
            raise
        self.work += len(texts) + len(vectors)

    def _texts(self, rows: list[int]) -> list[Content | None]:
        owners, debate = self.state.memories.owner, int(Owner.DEBATE)
        found = zip(rows, self.contents(rows), strict=True)
        return [self.problem(row) if owners[row] == debate else content for row, content in found]

    def problem(self, debate: int) -> Content | None:
        """What a debate is searched by, or None once it is erased."""
        position = self.state.debates.opened[entry_of(self.state, debate)]
        plain = self.unseal(debate, cast(DebateOpened, self.event_at(position).body).sealed, position)
        if plain is None or self.state.memories.status[debate] == ERASED:
            return None
        return Content(msgspec.msgpack.decode(plain, type=Opening).problem)

    def stored_vectors(self, rows: list[int]) -> list[bytes]:
        """Empty for a memory or debate that has none."""
        wanted = dict(zip(rows, vector_positions(self.state, np.array(rows, np.int64)).tolist(), strict=True))
        found: dict[int, bytes | None] = {}
        for position in sorted(set(wanted.values()) - {0}):
            seals = {
                row: seal for row, seal in codec.seals(self.event_at(position).body) if wanted.get(row) == position
            }
            found.update(zip(seals, self.keys.unseal_all(list(seals), seals.values(), repeat(position)), strict=True))
        return [found.get(row) or b"" for row in rows]

    def projections(self) -> Projections:
        return Projections(self.state, self.index(), self.identities())
