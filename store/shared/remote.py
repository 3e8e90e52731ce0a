"""What a shared log needs from its server. Every call returns or raises within a bounded time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from ebbtide.events import codec
from ebbtide.events.errors import StoreError
from ebbtide.events.vocabulary import Erased
from ebbtide.store.leases import ActorLease


class UnreachableError(StoreError):
    """The server did not answer in time, or could not reach a majority of its members."""


class Commit(NamedTuple):
    """What one write adds to the log. The server takes all of it or none."""

    number: int  # from 1, without gaps
    token: bytes  # random, so that a writer knows its own commit from an equal one
    position: int  # of the last event before it
    head: bytes  # the hash of the log's last event after it
    records: list[bytes]
    first_owner: int
    slots: bytes  # the keys of the owners that it adds
    checkpoints: dict[str, int]

    def erased(self) -> Iterator[int]:
        """The owners that its events erase."""
        for event in codec.unpack_all(self.position + 1, self.records):
            if isinstance(event.body, Erased):
                yield from event.body.owners


class Remote(Protocol):
    @property
    def name(self) -> str:
        """For messages. It holds no password."""

    def last(self) -> tuple[int, bytes]:
        """The number and head of the last commit. It is never older than a commit acknowledged before the call."""

    def commits(self, after: int) -> list[Commit]:
        """Some of the next commits that a majority holds, if there are any. It fails if commit `after` is missing."""

    def erasures(self, after: int) -> list[Commit]:
        """Those of the next commits that erase something."""

    def append(self, commit: Commit) -> bool:
        """True once a majority holds it, and False if another commit has its number. It is safe to repeat."""

    def finish_erasures(self) -> None:
        """Destroy the server's keys of everything that the log has erased."""

    def turn(self, catch_up: Callable[[], None]) -> AbstractContextManager[None]:
        """Wait for other writers, and call `catch_up` unless it is likely that none has written since the last turn.

        This only spares them races, which `append` decides. After a turn that raised, the next one always catches up.
        """

    def lease(self, actor: str) -> ActorLease: ...

    def close(self) -> None: ...
