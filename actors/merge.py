"""Merges restatements, and asks about everything else. Similarity never decides a merge."""

from collections.abc import Iterator

import numpy as np

from ebbtide.actors.view import Slice
from ebbtide.events.base import Action, Basis, LinkType, Question
from ebbtide.events.content import Content
from ebbtide.events.policy import Policy
from ebbtide.events.units import ONE, fixed
from ebbtide.events.vocabulary import Asked, Decision, Merged
from ebbtide.projections.energy import day_of
from ebbtide.projections.links import kept_apart, own_edges
from ebbtide.projections.state import CURRENT, Change, State
from ebbtide.recall.likeness import Likeness, likenesses, near_identical
from ebbtide.text import wording

NAME = "merge"
VERSION = 1
CONSUMES = (Change.WRITTEN, Change.AMENDED, Change.EMBEDDED)

_DOUBT = ONE // 2
_LONGER_WORDS = 8
_LOOK_ALIKES = 5  # this many are a log or a table, and no duplicates


def decide(view: Slice, policy: Policy, now: int) -> Iterator[Decision]:
    state, m = view.state, view.state.memories
    for row in view.rows:
        if m.keyed[row]:
            continue  # its key says what replaces it
        # Searching by words is the costly part. In bulk, a longer text's rivals are among its neighbours anyway.
        by_meaning = view.in_bulk(row) and view.store.index().documents.length[row] >= _LONGER_WORDS
        among = [other for other, _ in view.neighbours(row, 0)]
        rivals = [
            other for other in near_identical(view.store, row, among, search=not by_meaning) if not m.keyed[other]
        ]
        near = view.neighbours(row, policy.merge.ask_similarity)
        if not rivals and not near:
            continue
        content = view.content(row)
        alike = likenesses(view.store, content, rivals) if rivals else []
        twins = [like.row for like in alike if policy.merge.restatements and _is_twin(state, row, content, like)]
        if twins:
            first, second = sorted((row, min(twins)))
            yield Merged(first, second, state.standing(first), Basis(VERSION, "restatement", ONE, {"same_form": 1}))
        if not twins or row < min(twins):
            yield from _conflicts(view, row, alike) or _duplicates(view, row, content, alike, near)


def _is_twin(state: State, row: int, content: Content, like: Likeness) -> bool:
    if not (like.same and _same_occasion(state, row, content, like)):
        return False
    return content.including(like.content).within_limits() and not kept_apart(state, row, like.row)


def orphaned(state: State, entries: slice) -> Iterator[tuple[int, int]]:
    """Memories whose rival was retired or reworded at these entries, each with that position.

    They need another look, since the next rival along the chain is now their neighbour.
    """
    m, rows = state.memories, state.changes["memory"][entries]
    gone = (state.changes["status"][entries] != CURRENT) | (m["reworded"][rows] == state.changes["position"][entries])
    for entry in (entries.start + np.flatnonzero(gone & (m["last_link"][rows] > 0))).tolist():
        for edge in own_edges(state, state.changes.memory[entry], dead_too=True):
            if state.links.type[edge.entry] == LinkType.CONTRADICTS:
                yield edge.other, state.changes.position[entry]


def _same_occasion(state: State, row: int, content: Content, like: Likeness) -> bool:
    """The same words from someone else, elsewhere or about another day are another fact."""
    theirs, at = like.content, state.memories.at
    other_day = content.dated and theirs.dated and day_of(at[row]) != day_of(at[like.row])
    other_context = content.context and theirs.context and content.context != theirs.context
    same_voice = (content.author, content.conversation) == (theirs.author, theirs.conversation)
    return same_voice and not (other_day or other_context)


def _asked(view: Slice, question: Question, row: int, other: int, basis: Basis) -> Asked:
    older, newer = sorted((row, other), key=view.state.newness)
    return Asked(question, Action.MERGE, newer, older, basis)


def _conflicts(view: Slice, row: int, alike: list[Likeness]) -> list[Asked]:
    """Rival versions form a chain in the order of saving, so each is asked about with its neighbours only."""
    rivals = {like.row: like.conflict for like in alike if like.conflict}
    before = max((other for other in rivals if other < row), default=None)
    after = min((other for other in rivals if other > row), default=None)
    return [
        _asked(view, Question.CONFLICT, row, other, Basis(VERSION, f"differs_in_{rivals[other]}", _DOUBT, {}))
        for other in (before, after)
        if other is not None
    ]


def _duplicates(
    view: Slice, row: int, content: Content, alike: list[Likeness], near: list[tuple[int, float]]
) -> list[Asked]:
    if not near or len(near) >= _LOOK_ALIKES:
        return []
    numbers, same = wording.numbers(content.text), {like.row for like in alike if like.same}
    for other, similarity in near:
        like = Likeness(other, view.content(other), False, None)
        if other in same or view.state.memories.keyed[other] or not _same_occasion(view.state, row, content, like):
            continue
        if wording.numbers(like.content.text) == numbers:
            basis = Basis(VERSION, "may_say_the_same", _DOUBT, {"similarity": fixed(similarity)})
            return [_asked(view, Question.DUPLICATE, row, other, basis)]
    return []


def holds(decision: Decision, basis: Basis, state: State) -> bool:
    policy = state.meta.policy.merge
    if isinstance(decision, Merged):
        return policy.restatements and basis.reason == "restatement" and basis.inputs["same_form"] == 1
    if isinstance(decision, Asked) and decision.question == Question.DUPLICATE:
        return basis.inputs["similarity"] >= fixed(policy.ask_similarity)
    return isinstance(decision, Asked) and basis.reason.startswith("differs_in_")
