"""The embedder, the deciders and the judge: who they are, and the order in which they work."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from ebbtide.actors import cluster, decay, merge, promote, relate
from ebbtide.actors.embedder import EmbedderPass
from ebbtide.actors.judge import Judge, JudgePass
from ebbtide.actors.runtime.passes import Round, Shell
from ebbtide.actors.view import Checkable, NeighbourCache, Rule
from ebbtide.events import limits
from ebbtide.events.codec import CALLER
from ebbtide.events.errors import InvalidInputError
from ebbtide.projections.table import Array
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.store.store import Store

# Merge first, so that twins are not grouped or linked; promote before decay, so that what has
# earned its place is not archived on the way.
RULES: tuple[Checkable, ...] = (merge, cluster, relate, promote, decay)

_MOST_ROUNDS = 20  # a bound for guests that undo each other's work


class Worker(Protocol):
    @property
    def name(self) -> str: ...

    def backlog(self, store: Store, now: int) -> Array:
        """The memories that wait for it."""

    def run(self, round: Round) -> None: ...


class Crew:
    def __init__(self, model: GuardedEmbedder, judge: Judge | None = None) -> None:
        first, *rest = map(Shell, RULES)
        self.workers: list[Worker] = [
            EmbedderPass(model),
            first,
            *([JudgePass(judge)] if judge else []),
            *rest,
        ]

    def add(self, rule: Rule) -> None:
        if rule.NAME in (CALLER, JudgePass.name, *(worker.name for worker in self.workers)):
            raise InvalidInputError(f"there is already an actor named {rule.NAME!r}")
        self.workers = [*self.workers, Shell(rule)]

    def named(self, names: Iterable[str] | str | None) -> list[Worker]:
        if names is None:
            return self.workers
        wanted, known = (
            set(limits.labels([names] if isinstance(names, str) else names, "actors")),
            [w.name for w in self.workers],
        )
        if unknown := wanted.difference(known):
            raise InvalidInputError(f"there is no actor named {unknown.pop()!r}; there are {', '.join(known)}")
        return [worker for worker in self.workers if worker.name in wanted]


def run_to_the_end(
    round: Round, workers: Sequence[Worker], run: Callable[[Worker, Round], None] = lambda w, r: w.run(r)
) -> None:
    """One actor's decisions can give another work, so go round until nobody decides anything."""
    for _ in range(_MOST_ROUNDS):
        before, round.nearby = len(round.decided), NeighbourCache()
        for worker in workers:
            run(worker, round)
        if len(round.decided) == before:
            return
