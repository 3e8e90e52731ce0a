"""The shell that every decider runs in: consume from a checkpoint, decide in small slices, propose in batches."""

import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field

import numpy as np

from ebbtide.actors import decay, merge
from ebbtide.actors.custom import CustomRule
from ebbtide.actors.view import NeighbourCache, Rule, Slice
from ebbtide.commands.deciding import Propose, Proposed, allowed, by_confidence, subjects
from ebbtide.commands.transaction import Submit
from ebbtide.events.units import Clock, Progress
from ebbtide.projections.state import CURRENT, Change
from ebbtide.projections.table import Array
from ebbtide.projections.tiers import changes_until
from ebbtide.store.store import Store

_BATCH = 64
_SLICE_SECONDS = 0.0003
_LONGEST_SLICE = 64
_FRUITLESS_TRIES = 3


class StoppedError(Exception):
    """The store is closing, or the actor has used up its proposals for now."""


@dataclass
class Round:
    """What the passes of one round share."""

    store: Store
    submit: Submit
    clock: Clock
    pause: Callable[[], None] = lambda: None  # lets callers go first; may raise StoppedError
    progress: Progress = lambda *_: None
    scope: str | None = None
    limited: bool = False  # the rate limit and backoffs apply
    nearby: NeighbourCache = field(default_factory=NeighbourCache)
    decided: list[int] = field(default_factory=list)  # positions

    def within_scope(self, rows: Array) -> Array:
        """A mask. Call it with the store's lock held."""
        state = self.store.state
        if self.scope is None:
            return np.ones(len(rows), bool)
        return np.asarray(state.memories["scope"][rows].astype(np.int64) == state.meta.scopes.get(self.scope, -1))


class Bucket:
    """A token a batch, refilled at the policy's rate."""

    def __init__(self) -> None:
        self._spent = 0.0
        self._at = time.monotonic()

    def take(self, per_minute: int) -> bool:
        now = time.monotonic()
        self._spent, self._at = max(self._spent - (now - self._at) * per_minute / 60, 0), now
        if self._spent + 1 > per_minute:
            return False
        self._spent += 1
        return True


class Shell:
    def __init__(self, rule: Rule) -> None:
        self.name = rule.NAME
        self._rule = rule
        self._bucket = Bucket()

    def waiting(self, store: Store, now: int) -> tuple[Array, Array]:
        """The memories to look at, each with the position of the last event that calls for it."""
        state = store.state
        if self._rule is decay:
            rows = decay.due(state, now)
            return rows, np.zeros(len(rows), np.int64)
        checkpoint = store.log.checkpoint(self.name)
        # A new policy is a reason to look at everything again.
        start = changes_until(state, checkpoint if checkpoint >= state.meta.policy_position else 0)
        entries = start + np.flatnonzero(np.isin(state.changes["change"][start:], self._rule.CONSUMES))
        found = np.column_stack((state.changes["memory"][entries], state.changes["position"][entries])).astype(np.int64)
        if self._rule is merge and (more := list(merge.orphaned(state, slice(start, None)))):
            found = np.concatenate((found, more))
            found = found[np.argsort(found[:, 1], kind="stable")]
        _, last = np.unique(found[::-1, 0], return_index=True)
        rows, positions = found[np.sort(len(found) - 1 - last)].T
        current = state.memories["status"][rows] == CURRENT
        return rows[current], positions[current]

    def backlog(self, store: Store, now: int) -> Array:
        return self.waiting(store, now)[0]

    def run(self, round: Round) -> None:
        with round.store as store:
            rows, positions = self.waiting(store, round.clock())
            wanted, end = round.within_scope(rows), store.state.position
        rows, positions = rows[wanted], positions[wanted]
        if not len(rows):
            return
        if Change.EMBEDDED in self._rule.CONSUMES:
            round.nearby.prepare(store, rows, round.pause)
        in_pass = np.zeros(rows.max() + 1, bool)
        in_pass[rows] = True

        def decided(some: list[int]) -> Iterator[tuple[int, list[Proposed]]]:
            return self._slices(round, some, lambda row: row < len(in_pass) and bool(in_pass[row]))

        start, batch = 0, []
        for done, proposals in decided(rows.tolist()):
            batch += proposals
            if (len(batch) >= _BATCH and done % _LONGEST_SLICE == 0) or done == len(rows):
                reached = end if done == len(rows) else int(positions[done]) - 1
                # A pass over one scope has not seen the others, and decay follows time, not the log.
                checkpoint = reached if round.scope is None and self._rule is not decay else 0
                self._propose(round, batch, checkpoint, rows[start:done].tolist(), decided)
                start, batch = done, []
                round.progress(self.name, done, len(rows))

    def _slices(
        self, round: Round, rows: list[int], in_pass: Callable[[int], bool]
    ) -> Iterator[tuple[int, list[Proposed]]]:
        """How many rows are done, and the proposals of the last slice. A slice is sized to stay brief."""
        store, is_guest = round.store, isinstance(self._rule, CustomRule)
        done, size = 0, _LONGEST_SLICE if is_guest else 1
        while done < len(rows):
            round.pause()
            # Slices follow the machine's speed, but batches end at fixed places, so the decisions do not.
            stop = min(done + size, len(rows), done - done % _LONGEST_SLICE + _LONGEST_SLICE)
            began, now = time.perf_counter(), round.clock()
            # A guest runs without the lock: it may be slow, or call the store itself.
            with nullcontext() if is_guest else store.lock:
                with store:
                    view = Slice(store, rows[done:stop], round.nearby, in_pass)
                given = list(self._rule.decide(view, view.state.meta.policy, now))
                with store.lock:
                    proposals = [
                        each if isinstance(each, Proposed) else Proposed(each, view.position) for each in given
                    ]
                    state = store.state
                    proposals = [
                        p for p in proposals if allowed(state, p.decision) and by_confidence(state, p.decision)
                    ]
            done = stop
            if not is_guest:
                brief = time.perf_counter() - began < _SLICE_SECONDS
                size = min(size + 1, _LONGEST_SLICE) if brief else max(size // 2, 1)
            yield done, proposals

    def _propose(
        self,
        round: Round,
        batch: list[Proposed],
        checkpoint: int,
        rows: list[int],
        decided: Callable[[list[int]], Iterator[tuple[int, list[Proposed]]]],
    ) -> None:
        """Submit a batch, and decide afresh about the memories whose proposals were dropped."""
        if batch and round.limited and not self._bucket.take(round.store.state.meta.policy.proposals_per_minute):
            raise StoppedError
        fruitless = 0
        while (batch or checkpoint) and fruitless < _FRUITLESS_TRIES:
            round.pause()
            results = round.submit(Propose(self.name, batch, checkpoint))
            round.decided += [position for positions in results for position in positions or ()]
            dropped = [proposed for proposed, result in zip(batch, results, strict=True) if result is None]
            if not dropped:
                return
            fruitless += len(dropped) == len(batch)
            named = {row for proposed in dropped for _, *both in subjects(proposed.decision) for row in both}
            again = rows if isinstance(self._rule, CustomRule) else [row for row in rows if row in named]
            batch = [proposed for _, proposals in decided(again) for proposed in proposals]
