"""One pass of a rule: read on from its checkpoint, decide in small slices, and propose in batches."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext

import numpy as np

from ebbtide.actors.rule import Rule
from ebbtide.actors.runtime.worker import PassContext, PostponedError, Worker
from ebbtide.actors.view import RuleView
from ebbtide.commands.deciding import Propose, Proposed, allowed, by_confidence
from ebbtide.events.base import Decision
from ebbtide.projections.kinds import decision_kind
from ebbtide.projections.state import CURRENT, Change, State
from ebbtide.projections.table import Array
from ebbtide.projections.tiers import changes_until
from ebbtide.store.store import Store

_BATCH = 64
_SLICE_SECONDS = 0.0006
_LONGEST_SLICE = 64
_ROWS_A_RELEASE = 32 * _LONGEST_SLICE
_FRUITLESS_TRIES = 3
_REST_SECONDS = 0.2

_Decided = Iterator[tuple[int, list[Proposed]]]  # how many rows are done, and the proposals of the last slice


class RateLimit:
    """A token bucket: a batch takes one token, and they come back at the policy's rate."""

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


def changed_since(state: State, checkpoint: int, rule: Rule) -> tuple[Array, Array]:
    """The current memories that a rule must look at, in the order of the last event that calls for each, with the
    positions of those events."""
    start = changes_until(state, checkpoint)
    is_consumed = np.zeros(state.changes.size - start, bool)
    for change in rule.consumes:
        is_consumed |= state.changes["change"][start:] == int(change)
    rows, positions = (state.changes[name][start:][is_consumed] for name in ("memory", "position"))
    if more := list(rule.revisits(state, slice(start, None))):
        rows, positions = np.concatenate(((rows, positions), np.array(more, np.uint32).T), axis=1)
        order = np.argsort(positions, kind="stable")
        rows, positions = rows[order], positions[order]
    last = np.sort(len(rows) - 1 - np.unique(rows[::-1], return_index=True)[1])
    rows, positions = rows[last].astype(np.int64), positions[last].astype(np.int64)
    current = state.memories["status"][rows] == CURRENT
    return rows[current], positions[current]


class RuleWorker(Worker):
    def __init__(self, rule: Rule) -> None:
        self.name = rule.name
        self._rule = rule
        self._limit = RateLimit()

    def is_pressing(self, state: State, entries: range) -> bool:
        changes, consumes, test = state.changes, self._rule.consumes, self._rule.is_pressing
        return test is not None and any(
            changes.change[e] in consumes and test(state, changes.memory[e]) for e in entries
        )

    def _waiting(self, store: Store, now: int) -> tuple[Array, Array]:
        state, rule = store.state, self._rule
        if rule.due:
            rows = rule.due(state, now)
            return rows, np.zeros(len(rows), np.int64)
        checkpoint = store.log.checkpoint(rule.checkpoint or rule.name)
        # A new policy is a reason to look at everything again.
        return changed_since(state, checkpoint if checkpoint >= state.meta.policy_position else 0, rule)

    def backlog(self, store: Store, now: int) -> Array:
        return self._waiting(store, now)[0]

    def run(self, context: PassContext) -> None:
        by_meaning = Change.EMBEDDED in self._rule.consumes
        with context.store as store:
            rows, positions = self._waiting(store, context.clock())
            wanted, end = context.within_scope(rows), store.state.position
            rows, positions = rows[wanted], np.append(positions[wanted], end + 1)
            unembedded = np.flatnonzero(store.state.memories["vector"][rows] == 0)
        # A memory is judged by its words only if no vector is on its way. The pass ends before the first such.
        ends_early = by_meaning and len(unembedded) > 0 and context.expects_vectors()
        rows = rows[: unembedded[0]] if ends_early else rows
        if len(rows):
            context.claim()
            if by_meaning:
                context.neighbours.prepare(store, rows, context.pause)
            if self._rule.compares_texts:
                context.neighbours.screen(store, context.pause)
            self._work_through(context, rows, positions)
            context.neighbours.drop_outlines()
        if ends_early:
            raise PostponedError

    def _work_through(self, context: PassContext, rows: Array, positions: Array) -> None:
        in_pass = bytearray(rows.max() + 1)
        np.frombuffer(in_pass, bool)[rows] = True

        def decided(some: Sequence[int]) -> _Decided:
            return self._slices(context, some, lambda row: row < len(in_pass) and in_pass[row] > 0)

        start, batch = 0, []
        for done, proposals in decided(rows.data):
            batch += proposals
            if done % _ROWS_A_RELEASE == 0:
                context.store.release_pages()
            if (len(batch) >= _BATCH and done % _LONGEST_SLICE == 0) or done == len(rows):
                # A pass over one scope has not seen the others.
                checkpoint = int(positions[done]) - 1 if context.scope is None and not self._rule.due else 0
                self._propose(context, batch, checkpoint, rows[start:done].tolist(), decided)
                start, batch = done, []
                context.progress(self.name, done, len(rows))

    def _is_premature(self, store: Store, decision: Decision) -> bool:
        return self._rule.is_premature(RuleView(store), decision)

    def _slices(self, context: PassContext, rows: Sequence[int], in_pass: Callable[[int], bool]) -> _Decided:
        """A slice holds the store's lock, so it is sized to stay brief."""
        store, rule = context.store, self._rule
        done, size = 0, _LONGEST_SLICE if rule.is_custom else 1
        while done < len(rows):
            context.pause()
            # Slices follow the machine's speed, but batches end at fixed places, so the decisions do not.
            stop = min(done + size, len(rows), done - done % _LONGEST_SLICE + _LONGEST_SLICE)
            began, now = time.perf_counter(), context.clock()
            with nullcontext() if rule.is_custom else store.lock:
                with store:
                    view = RuleView(store, rows[done:stop], context.neighbours, in_pass)
                given = list(rule.decide(view, view.state.meta.policy, now))
                with store.lock:
                    proposals = [
                        each
                        for each in (p if isinstance(p, Proposed) else Proposed(p, view.position) for p in given)
                        if allowed(store.state, each.decision)
                        and by_confidence(store.state, each.decision)
                        and not rule.is_premature(view, each.decision)
                    ]
            done = stop
            if not rule.is_custom:
                brief = time.perf_counter() - began < _SLICE_SECONDS
                size = min(size + 1 + size // 4, _LONGEST_SLICE) if brief else max(size // 2, 1)
            yield done, proposals

    def _propose(
        self,
        context: PassContext,
        batch: list[Proposed],
        checkpoint: int,
        rows: list[int],
        decided: Callable[[list[int]], _Decided],
    ) -> None:
        """Submit a batch, and decide afresh about the memories whose proposals were dropped."""
        store = context.store
        while batch and context.in_background and not self._limit.take(store.state.meta.policy.proposals_per_minute):
            # A pass that began again would search for all its neighbours again, so it waits here if it can.
            if not context.may_rest():
                raise PostponedError
            time.sleep(_REST_SECONDS)
            context.pause()
        fruitless = 0
        while (batch or checkpoint) and fruitless < _FRUITLESS_TRIES:
            context.pause()
            results = context.submit(Propose(self.name, batch, checkpoint, self._is_premature, self._rule.checkpoint))
            context.decided.extend(position for positions in results for position in positions or ())
            dropped = [proposed.decision for proposed, result in zip(batch, results, strict=True) if result is None]
            if not dropped:
                return
            fruitless += len(dropped) == len(batch)
            named = {row for decision in dropped for row in decision_kind(decision).rows(decision)}
            again = rows if self._rule.is_custom else [row for row in rows if row in named]
            batch = [proposed for _, proposals in decided(again) for proposed in proposals]
