"""Runs the change model for the revise actor. It is slow, so it holds no lock, and rests between short spells."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Protocol

import numpy as np

from ebbtide.actors import revise
from ebbtide.actors.rule import Rule
from ebbtide.actors.runtime.passes import RuleWorker, changed_since
from ebbtide.actors.runtime.worker import PassContext, PostponedError, Worker
from ebbtide.commands.deciding import Propose, Proposed
from ebbtide.projections.state import CURRENT, Change, State
from ebbtide.projections.table import Array
from ebbtide.recall.conversations import states_something
from ebbtide.recall.earlier import Pair, nearest_pairs
from ebbtide.recall.population import Populations
from ebbtide.store.backoff import Backoff
from ebbtide.store.disk import DiskStore
from ebbtide.store.store import Store

_SPELL_SECONDS = 1.0  # of work between commits; in the background, a rest of that length follows
_LOAD_SECONDS = 5.0  # a model that takes longer is being downloaded, and the background does not wait for it
_FRESH, _RECALLED = 16, 256  # how many of each go to the front of a backlog
_CONSUMED = Rule(revise.RULE.name, revise.decide, consumes=(Change.WRITTEN, Change.EMBEDDED))

logger = logging.getLogger("ebbtide")


class Detector(Protocol):
    def probabilities(self, pairs: list[tuple[str, str]], /) -> Array:
        """For each older and newer text, the likelihood that the newer makes the older untrue."""


class _NoModelError(Exception):
    """The model is failing, or is still on its way."""


class DetectorWorker(Worker):
    """The model is loaded when there is a first pair to judge. While it cannot be had, the wording rule stands in."""

    name = revise.RULE.name

    def __init__(self, load: Callable[[], Detector]) -> None:
        self.backoff = Backoff(first_seconds=30, longest_seconds=600)
        self._load = load
        self._loading: Future[Detector] | None = None
        self._loading_since = 0.0
        self._by_wording = RuleWorker(revise.RULE)
        self._populations = Populations()
        self._done: dict[int, int] = {}  # rows that were judged ahead of the checkpoint, and the position then

    @property
    def problem(self) -> str | None:
        return self.backoff.problem

    def _waiting(self, store: Store) -> tuple[Array, Array]:
        checkpoint = store.log.checkpoint(self.name)
        rows, positions = changed_since(store.state, checkpoint, _CONSUMED)
        done = np.zeros(store.state.memories.size, np.int64)
        ahead = dict(self._done)
        done[list(ahead)] = list(ahead.values())
        return rows[done[rows] < positions], positions[done[rows] < positions]

    def backlog(self, store: Store, now: int) -> Array:
        return self._by_wording.backlog(store, now) if self.problem else self._waiting(store)[0]

    def run(self, context: PassContext) -> None:
        def pause() -> None:
            context.pause()
            if time.monotonic() > context.deadline:
                raise PostponedError

        try:
            self._run_model(replace(context, pause=pause))
        except _NoModelError:
            self._by_wording.run(context)
            if not self.problem:
                raise PostponedError from None

    def _run_model(self, context: PassContext) -> None:
        if self.problem and not self.backoff.ready:
            raise _NoModelError
        with context.store as store:
            (rows, positions), state = self._waiting(store), store.state
            end, pending = state.position, np.zeros(state.memories.size, bool)
            pending[rows] = True
            wanted = context.within_scope(rows)
            ready = wanted & (state.memories["vector"][rows] > 0) if context.expects_vectors() else wanted
            order = _in_order(state, rows[ready]) if context.in_background else rows[ready].tolist()
        found, began = dict[int, list[Proposed]](), time.monotonic()
        for done, row in enumerate(order, 1):
            context.claim()
            found[row], pending[row] = self._judged(context, row, pending), False
            if done == len(order) or time.monotonic() > began + _SPELL_SECONDS:
                again = self._propose(context, found)
                pending[again] = True
                checkpoint = int(positions[pending[rows]].min(initial=end + 1)) - 1
                context.submit(Propose(self.name, [], checkpoint))
                if isinstance(context.store, DiskStore):  # and not the copy that a dry run throws away
                    judged = self._done | dict.fromkeys(found.keys() - again, end)
                    self._done = {each: position for each, position in judged.items() if position > checkpoint}
                context.progress(self.name, done, len(order))
                found, began = {}, time.monotonic()
                if context.in_background and (again or done < len(order)):
                    raise PostponedError
        if len(order) < wanted.sum():
            raise PostponedError

    def _propose(self, context: PassContext, found: dict[int, list[Proposed]]) -> list[int]:
        """Returns the memories to look at again, since a finding about them was dropped."""
        batch = [(row, proposed) for row, some in found.items() for proposed in some]
        results = context.submit(Propose(self.name, [proposed for _, proposed in batch])) if batch else []
        context.decided.extend(position for positions in results for position in positions or ())
        return [row for (row, _), result in zip(batch, results, strict=True) if result is None]

    def _judged(self, context: PassContext, row: int, pending: Array) -> list[Proposed]:
        context.pause()
        with context.store as store:
            seen, pairs = store.state.position, self._pairs(store, row, pending)
        likelihoods = []
        for pair in pairs:
            detector = self._detector(context)
            context.pause()
            likelihoods.append(float(detector.probabilities([(pair.older_text, pair.newer_text)])[0]))
        findings = list(filter(None, map(revise.finding, pairs, likelihoods)))
        with store:
            return [Proposed(each, seen) for each in revise.worth_logging(store.state, findings, context.clock())]

    def _pairs(self, store: Store, row: int, pending: Array) -> list[Pair]:
        """A later memory that is still waiting will look back at this one, unless this one is being recalled."""
        state, index = store.state, store.index()
        if state.memories.status[row] != CURRENT:
            return []
        later = np.ones(state.memories.size, bool)
        later[: len(pending)] = ~pending | (state.memories.accesses[row] > 0)
        windows = index.documents["first_window"][row : row + 1]
        vector = index.windows.floats(windows)[0] if index.documents.windows[row] else None
        people = self._populations.of(state, index, (state.memories.scope[row],))
        pairs = (pair for pair in nearest_pairs(store, people, row, vector, later) if revise.is_open(state, pair))
        return [pair for pair in pairs if all(map(states_something, store.contents([pair.older, pair.newer])))]

    def _detector(self, context: PassContext) -> Detector:
        if not (loading := self._loading):
            loading = self._loading = Future()
            self._loading_since = time.monotonic()
            threading.Thread(target=self._load_into, args=[loading], name="ebbtide-detector", daemon=True).start()
        while not wait([loading], timeout=0.1).done:
            context.pause()
            if context.in_background and time.monotonic() > self._loading_since + _LOAD_SECONDS:
                raise _NoModelError
        if error := loading.exception():
            self._loading = None
            if self.backoff.failed(f"changes are found by their wording only: {error}"):
                logger.warning("Changes of fact are found by their wording only: %s", error)
            raise _NoModelError
        self.backoff.succeeded()
        return loading.result()

    def _load_into(self, loading: Future[Detector]) -> None:
        try:
            loading.set_result(self._load())
        except Exception as error:
            loading.set_exception(error)


def _in_order(state: State, rows: Array) -> list[int]:
    """More than one spell gets through: what was recalled lately, the last few saves, and then the oldest."""
    recalled = rows[state.memories["accesses"][rows] > 0]
    recalled = recalled[np.argsort(state.memories["last_change"][recalled])[::-1][:_RECALLED]]
    return list(dict.fromkeys((*recalled.tolist(), *rows[-_FRESH:].tolist(), *rows[:1024].tolist())))
