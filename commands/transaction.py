"""The write transaction in which a command reads the latest state and appends its events."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from ebbtide.events.base import Body, Status
from ebbtide.events.codec import CALLER, FORMAT, HASH_BYTES, Envelope, pack
from ebbtide.events.content import Content
from ebbtide.events.errors import DamagedStoreError, RefusedError
from ebbtide.events.units import Clock
from ebbtide.events.vocabulary import ScopeOpened
from ebbtide.projections.fold import fold
from ebbtide.projections.ids import id_of, row_of
from ebbtide.projections.state import CURRENT
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.store.log import OutcomeUnknownError, TransactionLostError, WriteAgainError, hash_at
from ebbtide.store.store import Store

Result = TypeVar("Result")

_MOST_IN_DOUBT = 4096


class Changed(Struct, frozen=True):
    """The result of a change. If it was already so, nothing is logged, and `position` is its latest event's."""

    id: str
    position: int


class Transaction:
    def __init__(self, store: Store, now: int, model: GuardedEmbedder) -> None:
        self.store = store
        self.state = store.state
        self.now = now
        self.model = model
        self.dirty = False
        self.head = store.head()

    def emit(self, body: Body, origin: str = CALLER, cause: int = 0) -> int:
        """Append an event and fold it, so that what follows in this transaction sees it."""
        self._append([Envelope(FORMAT, self.now, origin, cause, body)])
        return self.state.position

    def emit_all(self, bodies: Iterable[Body]) -> None:
        """`emit` for a caller's events that do not depend on each other."""
        self._append([Envelope(FORMAT, self.now, CALLER, 0, body) for body in bodies])

    def _append(self, envelopes: list[Envelope]) -> None:
        records, head = [], self.head
        for envelope in envelopes:  # first, so that one that cannot be stored leaves nothing behind
            records.append(record := pack(envelope, head))
            head = record[:HASH_BYTES]
        self.dirty, self.head, append = True, head, self.store.log.append
        for position, record in enumerate(records, self.state.position + 1):
            append(position, record)
        fold(self.state, envelopes)

    def next_owner(self) -> int:
        """The next free key slot. The event that names it claims it."""
        self.store.keys.provide(self.state.memories.size, 1)
        return self.state.memories.size

    def scope_label(self, name: str) -> str:
        """What events call a scope. A new one's name is sealed first, so that erasing the scope takes the name too."""
        state = self.state
        if (number := state.scope_number(name)) >= 0:
            return state.scope_names.label(state, number)
        self.store.check_scope(name)
        if name == "default":
            return name
        owner, labels = self.next_owner(), (f"#{number}" for number in count(len(state.meta.scopes)))
        label = next(label for label in labels if label not in state.meta.scopes)
        self.emit(ScopeOpened(owner, label, self.store.keys.seal(owner, name.encode())))
        return label

    def current(self, identifier: object) -> int:
        """The current memory that an id leads to."""
        state = self.state
        row = state.survivor(row_of(state, identifier))
        if state.memories.status[row] != CURRENT:
            status = Status(state.memories.status[row]).name.lower()
            successor = state.memories.successor[row]
            by = f" by {id_of(state, successor - 1)}" if successor and status == "superseded" else ""
            raise RefusedError(f"memory {identifier} is {status}{by}, and only a current one can be changed")
        return row

    def content(self, row: int) -> Content:
        content = self.store.content(row)
        if content is None:
            raise DamagedStoreError(f"the key of {id_of(self.state, row)} is destroyed, but no erase is logged")
        return content

    def changed(self, row: int) -> Changed:
        return Changed(id_of(self.state, row), self.state.last_position_of(row))


class Command(Struct, Generic[Result], frozen=True):
    """Something for the writer to do. It checks what it needs before it emits, and may be run twice."""

    def apply(self, txn: Transaction) -> Result:
        raise RefusedError(f"{type(self).__name__} is not a command that the writer can run")


class Submit(Protocol):
    def __call__(self, command: Command[Result], /) -> Result:
        """Run a command, and return once it is durable."""


class _HalfDoneError(Exception):
    """A command failed after emitting, so its whole group must run again without it."""


class _InDoubt(NamedTuple):
    """A command whose caller was told that the outcome is unknown. It was made if the log has that head there."""

    command: Command[Any]
    result: object
    position: int
    head: bytes


@dataclass
class Committer:
    """The writer's work, without its thread."""

    store: Store
    clock: Clock
    model: GuardedEmbedder
    idempotent: tuple[type[Command[Any]], ...] = ()  # a retry of one of these simply runs again
    _in_doubt: deque[_InDoubt] = field(default_factory=lambda: deque(maxlen=_MOST_IN_DOUBT))

    def commit(self, commands: Sequence[Command[Any]]) -> list[Any]:
        """Run a group in one transaction. Each command's result, or its exception, is in its place."""
        failed: dict[int, Exception] = {}
        while True:
            try:
                return self._attempt(commands, failed)
            except WriteAgainError:
                failed.clear()  # they failed on a state that another machine may since have changed
            except _HalfDoneError:
                continue
            except Exception as error:
                return [failed.get(i, error) for i in range(len(commands))]

    def submit(self, command: Command[Result]) -> Result:
        (outcome,) = self.commit([command])
        if isinstance(outcome, Exception):
            raise outcome
        result: Result = outcome
        return result

    def _attempt(self, commands: Sequence[Command[Any]], failed: dict[int, Exception]) -> list[Any]:
        store, txn, locked = self.store, None, False
        outcomes: list[Any] = []
        made: dict[int, _InDoubt] = {}
        try:
            with store.log.writing():
                # Taken second and kept through the commit: readers never wait on another process's writer.
                locked = store.lock.acquire()
                store.catch_up()
                txn = Transaction(store, self.clock(), self.model)
                if self._in_doubt:
                    made = self._made_already(commands)
                for i, command in enumerate(commands):
                    outcomes.append(
                        made[i].result if i in made else failed.get(i) or self._run(txn, command, i, failed)
                    )
        except BaseException as error:
            if txn and txn.dirty and isinstance(error, OutcomeUnknownError):
                self._in_doubt.extend(
                    _InDoubt(command, outcome, txn.state.position, txn.head)
                    for i, (command, outcome) in enumerate(zip(commands, outcomes, strict=True))
                    if i not in made and not isinstance(command, self.idempotent) and not isinstance(outcome, Exception)
                )
            if txn and txn.dirty:
                store.reset()
            raise
        finally:
            if locked:
                store.lock.release()
        if self._in_doubt:
            self._settle_doubts(made)
        return outcomes

    def _settle_doubts(self, made: dict[int, _InDoubt]) -> None:
        """Keep those that reached the log and have not been retried, and those that may still reach it."""
        retried, log = set(map(id, made.values())), self.store.log
        kept = (d for d in self._in_doubt if id(d) not in retried and hash_at(log, d.position) in (d.head, None))
        self._in_doubt = deque(kept, _MOST_IN_DOUBT)

    def _made_already(self, commands: Sequence[Command[Any]]) -> dict[int, _InDoubt]:
        """By place, the retries of commands that did reach the log.

        One that is still on its way there wants the same place as this write, so only one of the two can be made.
        """
        logged = [each for each in self._in_doubt if hash_at(self.store.log, each.position) == each.head]
        made = {}
        for place, command in enumerate(commands):
            if (found := next((i for i, each in enumerate(logged) if each.command == command), None)) is not None:
                made[place] = logged.pop(found)
        return made

    @staticmethod
    def _run(txn: Transaction, command: Command[Any], place: int, failed: dict[int, Exception]) -> Any:
        before = txn.state.position
        try:
            return command.apply(txn)
        except TransactionLostError:
            raise
        except Exception as error:
            if txn.state.position == before:
                return error
            failed[place] = error
            raise _HalfDoneError from error
