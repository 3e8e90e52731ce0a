"""The review queue as callers see it."""

from collections import Counter
from contextlib import suppress

import numpy as np
from msgspec import Struct

from ebbtide.events.base import Action, Question, Status, Verdict
from ebbtide.events.errors import NotFoundError
from ebbtide.events.units import ONE
from ebbtide.projections.energy import energies, review_priority
from ebbtide.projections.ids import id_of, row_of
from ebbtide.projections.reviews import ON_FADING, older_first, verdicts_on, waiting
from ebbtide.projections.state import SHORT_TERM, QueuedReview, State
from ebbtide.projections.table import Array
from ebbtide.recall.filters import with_status
from ebbtide.recall.records import Record, record
from ebbtide.store.store import Store

# Worth is this plus a fraction, so a conflict comes before any duplicate, and fading memories come last.
_WORTH = {Question.CONFLICT: 3, Question.PROPOSAL: 2, Question.DUPLICATE: 1}
_QUESTIONS = {
    Question.CONFLICT: "These contradict each other. Does the newer one supersede the older?",
    Question.DUPLICATE: "These may say the same thing. Merge them?",
    Question.FADING: "This is fading from lack of use. Keep it fresh?",
}


class Review(Struct, frozen=True, kw_only=True):
    """A question for the owner. A "fading" one needs no answer: left alone, its memory is archived."""

    id: str
    kind: str  # "conflict", "duplicate", "proposal" or "fading"
    question: str
    memories: tuple[Record, ...]  # the older first
    verdicts: tuple[str, ...]  # what `resolve` takes for it
    scope: str
    actor: str
    reason: str
    confidence: float
    worth: float


def _question(queued: QueuedReview) -> str:
    if queued.action == Action.OUTDATE:
        return "The newer one may make the older untrue. Accept, to rank it above the older?"
    return _QUESTIONS.get(queued.question) or f"{queued.actor} would {queued.action.name.lower()} this. Accept?"


def _names(verdicts: tuple[Verdict, ...]) -> tuple[str, ...]:
    return tuple(verdict.name.lower() for verdict in verdicts)


def reviews(store: Store, in_scope: Array, kind: Question | None, limit: int | None, now: int) -> list[Review]:
    state, m = store.state, store.state.memories

    reviews = ((position, state.queue.reviews[position]) for position in waiting(state))
    wanted = {position: d for position, d in reviews if in_scope[d.memory] and kind in (None, d.question)}
    rows = np.array([(queued.memory, queued.other) for queued in wanted.values()], np.int64).reshape(-1, 2)
    stakes = (m["importance"][rows] / ONE + np.minimum(energies(state, rows, now), 1)).max(axis=1).tolist()
    asked = [(_WORTH[d.question] + stake / 2, at, d) for (at, d), stake in zip(wanted.items(), stakes, strict=True)]
    found = [
        Review(
            id=f"r{position}",
            kind=queued.question.name.lower(),
            question=_question(queued),
            memories=tuple(record(store, row, now) for row in older_first(state, (queued.memory, queued.other))),
            verdicts=_names(verdicts_on(queued)),
            scope=state.scope_of(queued.memory),
            actor=queued.actor,
            reason=queued.reason,
            confidence=queued.confidence / ONE,
            worth=value,
        )
        for value, position, queued in sorted(asked, key=lambda each: (-each[0], each[1]))[:limit]
    ]
    if kind in (None, Question.FADING):
        found += _fading(store, in_scope, None if limit is None else limit - len(found), now)
    return found


def _fading_rows(state: State, in_scope: Array, now: int) -> tuple[Array, Array]:
    """The memories that are fading, and the priority of each."""
    m = state.memories
    exposed = (m["tier"] == SHORT_TERM) & (m["pinned"] == 0) & (m["dismissed_at"] == 0)
    rows = np.flatnonzero(in_scope & with_status(state, Status.CURRENT) & exposed)
    priority = review_priority(state.meta.policy.decay, energies(state, rows, now))
    return rows[priority > 0], priority[priority > 0]


def counts(state: State, in_scope: Array, now: int) -> Counter[str]:
    """How many reviews of each kind wait."""
    queued = (state.queue.reviews[position] for position in waiting(state))
    found = Counter(each.question.name.lower() for each in queued if in_scope[each.memory])
    found["fading"] = len(_fading_rows(state, in_scope, now)[0])
    return found


def still_waiting(state: State, in_scope: Array, ids: list[str], now: int) -> dict[str, str]:
    """Those of these reviews that wait, each with the id of its older or only memory."""
    fading, found = set(_fading_rows(state, in_scope, now)[0].tolist()), {}
    asked = {f"r{position}": state.queue.reviews[position] for position in waiting(state)}
    for id in ids:
        if (queued := asked.get(id)) and in_scope[queued.memory]:
            found[id] = id_of(state, older_first(state, (queued.memory, queued.other))[0])
        with suppress(NotFoundError):
            if id.startswith("f") and row_of(state, id[1:]) in fading:
                found[id] = id[1:]
    return found


def _fading(store: Store, in_scope: Array, limit: int | None, now: int) -> list[Review]:
    state = store.state
    rows, priority = _fading_rows(state, in_scope, now)
    order = np.argsort(-priority, kind="stable")[:limit]
    return [
        Review(
            id=f"f{id_of(state, row)}",
            kind="fading",
            question=_QUESTIONS[Question.FADING],
            memories=(record(store, row, now),),
            verdicts=_names(ON_FADING),
            scope=state.scope_of(row),
            actor="decay",
            reason="in_danger_zone",
            confidence=1.0,
            worth=value,
        )
        for row, value in zip(rows[order].tolist(), priority[order].tolist(), strict=True)
    ]
