"""Puts waiting reviews to the judge, once each."""

from collections import Counter
from contextlib import suppress
from typing import Protocol

import numpy as np

from ebbtide.actors.runtime.worker import PassContext, Worker
from ebbtide.commands.resolving import Resolve
from ebbtide.events import limits
from ebbtide.events.base import Action, Verdict
from ebbtide.events.errors import InvalidInputError, RefusedError
from ebbtide.projections.reviews import is_waiting, older_first, waiting
from ebbtide.projections.state import State
from ebbtide.projections.table import Array
from ebbtide.recall.records import Record, record
from ebbtide.store.store import Store

_FAILURES_IN_A_ROW = 3  # then the judge is taken to be down, and the pass ends
# A judge that agrees with a doubtful change marks the older memory as outdated, and hides nothing.
_ON_A_CHANGE = {Verdict.SUPERSEDE: Verdict.ACCEPT, Verdict.MERGE: Verdict.KEEP, Verdict.KEEP_OLDER: Verdict.UNSURE}


class Judge(Protocol):
    """Answers reviews on the owner's behalf. Each answer is logged, and never asked for again.

    If it raises, `stats().problems` says so, and that review is tried again after the others.
    """

    @property
    def name(self) -> str: ...

    def judge(self, kind: str, older: Record, newer: Record, /) -> str | None:
        """For a "conflict" or a "duplicate": "merge", "supersede", "keep" or "dismiss", or None to pass."""


def _unjudged(state: State) -> list[int]:
    reviews, undone = state.queue.reviews, state.meta.undone
    return [
        position
        for position in waiting(state)
        if reviews[position].action in (Action.MERGE, Action.OUTDATE) and reviews[position].verdict is None
        # A verdict that the owner took back is the owner's to give.
        if not any(later in undone for later in state.positions_of(reviews[position].memory) if later > position)
    ]


class JudgeWorker(Worker):
    name = "judge"

    def __init__(self, judge: Judge) -> None:
        if not callable(getattr(judge, "judge", None)):
            raise InvalidInputError("a judge needs a `name` and a method judge(kind, older, newer)")
        self._origin = f"judge:{limits.name(getattr(judge, 'name', None), 'the name of a judge')}"
        self._judge = judge
        self._failures: Counter[int] = Counter()  # by the position of the review

    def backlog(self, store: Store, now: int) -> Array:
        return np.array([store.state.queue.reviews[position].memory for position in _unjudged(store.state)], np.int64)

    def run(self, context: PassContext) -> None:
        """A review that the judge fails on goes behind the others. The failure is raised once they have had a turn."""
        with context.store as store:
            positions = np.array(_unjudged(store.state), np.int64)[context.within_scope(self.backlog(store, 0))]
        queue = sorted(positions.tolist(), key=lambda each: (self._failures[each], each), reverse=True)
        failure, in_a_row = None, 0
        while queue and in_a_row < _FAILURES_IN_A_ROW:
            context.pause()
            context.claim()
            position = queue.pop()
            with store:
                if not is_waiting(store.state, position):
                    continue
                queued = store.state.queue.reviews[position]
                rows = older_first(store.state, (queued.memory, queued.other))
                older, newer = (record(store, row, context.clock()) for row in rows)
            is_change = queued.action == Action.OUTDATE
            try:
                answer = self._judge.judge("conflict" if is_change else queued.question.name.lower(), older, newer)
                verdict = Verdict.UNSURE if answer is None else limits.choice(answer, "a judge's verdict", Verdict)
            except Exception as error:
                if failure is None:  # the oldest may be those that earlier processes failed on, so turn to the newest
                    queue.sort(key=lambda each: (-self._failures[each], each))
                self._failures[position] += 1
                failure, in_a_row = failure or error, in_a_row + 1
                continue
            in_a_row = 0
            del self._failures[position]
            verdict = _ON_A_CHANGE.get(verdict, verdict) if is_change else verdict
            # A verdict that cannot be carried out counts as a pass, or it would be paid for again and again.
            for attempt in (verdict, Verdict.UNSURE):
                with suppress(RefusedError, InvalidInputError):
                    last = context.submit(Resolve(f"r{position}", attempt, self._origin)).position
                    context.decided.extend(range(queued.answered or last, last + 1))
                    break
            context.progress(self.name, len(positions) - len(queue), len(positions))
        if failure:
            raise failure
