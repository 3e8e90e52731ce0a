"""A worker is what an actor runs, one pass at a time: the embedder, the judge, or a rule."""

import math
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ebbtide.commands.transaction import Submit
from ebbtide.events.units import Clock, Progress
from ebbtide.projections.state import State
from ebbtide.projections.table import Array
from ebbtide.recall.neighbour_cache import NeighbourCache
from ebbtide.store.store import Store

_MOST_ROUNDS = 20  # a bound for custom deciders that undo each other's work
_MANY_SEARCHED = 10_000


class PostponedError(Exception):
    """The pass stops here, and nothing is wrong. In the background it is tried again a little later."""


class Pace(NamedTuple):
    """A background pass starts once the log has been quiet for a while, or at the latest after the longest wait."""

    quiet_seconds: float
    longest_seconds: float


@dataclass(eq=False)
class PassContext:
    """What a pass works with."""

    store: Store
    submit: Submit
    clock: Clock
    pause: Callable[[], None] = lambda: None  # lets callers go first; may raise PostponedError
    progress: Progress = lambda *_: None
    scope: str | None = None
    in_background: bool = False  # then the rate limit and backoffs apply
    deadline: float = math.inf  # on the monotonic clock; the change model then leaves the rest for later
    claim: Callable[[], None] = lambda: None  # call it once there is work; it postpones if another process is at it
    expects_vectors: Callable[[], bool] = lambda: False  # some embedder is about to give the missing ones
    may_rest: Callable[[], bool] = lambda: False  # no caller is waiting for this actor
    neighbours: NeighbourCache = field(default_factory=NeighbourCache)
    decided: "array[int]" = field(default_factory=lambda: array("I"))  # positions, of which there may be millions

    def within_scope(self, rows: Array) -> Array:
        """A mask. Call it with the store's lock held."""
        state = self.store.state
        if self.scope is None:
            return np.ones(len(rows), bool)
        return np.asarray(state.memories["scope"][rows].astype(np.int64) == state.scope_number(self.scope))


class Worker(ABC):
    """It keeps nothing between passes but its checkpoint in the log, so a crash loses nothing."""

    name: str
    pace = Pace(quiet_seconds=1, longest_seconds=10)
    is_indispensable = False  # then a caller who asks for a pass waits for it however long it is silent

    @property
    def problem(self) -> str | None:
        """Why it works less well than it should, although its passes end."""
        return None

    @abstractmethod
    def backlog(self, store: Store, now: int) -> Array:
        """The memories that wait for it."""

    @abstractmethod
    def run(self, context: PassContext) -> None: ...

    def is_pressing(self, state: State, entries: range) -> bool:
        """Whether these rows of the table of changes call for a pass at once."""
        return False


def run_in_rounds(
    context: PassContext, workers: Sequence[Worker], run: Callable[[Worker, PassContext], None] = lambda w, c: w.run(c)
) -> None:
    """One actor's decisions can give another work, so go round until nobody decides anything."""
    for _ in range(_MOST_ROUNDS):
        before, searched, context.neighbours = len(context.decided), context.neighbours.count, NeighbourCache()
        if searched > _MANY_SEARCHED:
            context.store.release_pages()
        for worker in workers:
            run(worker, context)
        if len(context.decided) == before:
            return
