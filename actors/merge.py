"""Merges restatements, and asks about everything else. Similarity never decides a merge."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ebbtide.actors.rule import Rule
from ebbtide.actors.view import RuleView
from ebbtide.events.base import Action, Basis, Decision, LinkType, Question
from ebbtide.events.content import Content
from ebbtide.events.policy import Policy
from ebbtide.events.units import ONE, fixed
from ebbtide.events.vocabulary import Asked, Merged
from ebbtide.projections.energy import day_of
from ebbtide.projections.kinds import decision_kind
from ebbtide.projections.links import kept_apart, own_edges
from ebbtide.projections.state import CURRENT, Change, State
from ebbtide.recall.likeness import Likeness
from ebbtide.text import wording
from ebbtide.text.statements import Statement

VERSION = 2
_REASONS = {
    "restatement": "they differ only in spacing, case, articles, contractions or punctuation",
    "differs_in_value": "they are nearly identical but differ in a value",
    "differs_in_polarity": "one denies what the other says",
    "differs_in_swap": "they have the same words with two swapped",
    "may_say_the_same": "their similarity is {similarity:.2f}, but their wording differs",
}

_DOUBT = ONE // 2
_LONGER_WORDS = 8
_LOOK_ALIKES = 5  # this many are a log or a table, and no duplicates


def decide(view: RuleView, policy: Policy, now: int) -> Iterator[Decision]:
    state, m = view.state, view.state.memories
    for row in view.rows:
        if m.keyed[row]:
            continue  # its key says what replaces it
        # Searching by words is the costly part. In bulk, a longer text's rivals are among its neighbours anyway.
        by_meaning = view.in_bulk(row) and view.index.documents.length[row] >= _LONGER_WORDS
        if by_meaning and view.is_unlike_any(row):
            continue
        among = [other for other, _ in view.neighbours(row, 0)]
        rivals = [other for other in view.near_identical(row, among, search=not by_meaning) if not m.keyed[other]]
        near = view.neighbours(row, policy.merge.ask_similarity)
        if not rivals and not 0 < len(near) < _LOOK_ALIKES:
            continue
        content = view.content(row)
        alike = view.likenesses(content, rivals)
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


def _are_twins(view: RuleView, row: int, other: int) -> bool:
    content = view.content(row)
    return any(_is_twin(view.state, row, content, like) for like in view.likenesses(content, [other]))


def _no_longer_twins(view: RuleView, decision: Decision) -> bool:
    """One batch may merge many twins into one memory, and each of them can bring it labels or a context."""
    absorbed = view.state.memories.absorbed
    if not isinstance(decision, Merged) or not (absorbed[decision.memory] or absorbed[decision.twin]):
        return False
    return not _are_twins(view, decision.twin, decision.memory)


def joins_twins(view: RuleView, decision: Decision) -> bool:
    """Whether a cluster or a link would join two memories that are about to be merged."""
    bags, keyed = view.index.documents.bag, view.state.memories.keyed
    for row, other in combinations(decision_kind(decision).rows(decision), 2):
        if bags[row] == bags[other] and not (keyed[row] or keyed[other]) and _are_twins(view, row, other):
            return view.state.meta.policy.merge.restatements
    return False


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
    same_expiry = state.memories.expires[row] == state.memories.expires[like.row]
    return same_voice and same_expiry and not (other_day or other_context)


def _asked(view: RuleView, question: Question, row: int, other: int, basis: Basis) -> Asked:
    older, newer = sorted((row, other), key=view.state.newness)
    return Asked(question, Action.MERGE, newer, older, basis)


def _conflicts(view: RuleView, row: int, alike: list[Likeness]) -> list[Asked]:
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
    view: RuleView, row: int, content: Content, alike: list[Likeness], near: list[tuple[int, float]]
) -> list[Asked]:
    if not near or len(near) >= _LOOK_ALIKES:
        return []
    own, same = Statement(content.text), {like.row for like in alike if like.same}
    for other, similarity in near:
        like = Likeness(other, view.content(other), False, None)
        if other in same or view.state.memories.keyed[other] or not _same_occasion(view.state, row, content, like):
            continue
        if own.has_the_values_of(Statement(like.content.text)):
            basis = Basis(VERSION, "may_say_the_same", _DOUBT, {"similarity": fixed(similarity)})
            return [_asked(view, Question.DUPLICATE, row, other, basis)]
    return []


def _follows_the_rule(view: RuleView, decision: Decision, basis: Basis) -> bool:
    """Versions 1 and 2 merge the same texts. They differ only in which pairs they ask about."""
    policy = view.state.meta.policy.merge
    if isinstance(decision, Merged):
        first, second = (view.content(row).text for row in (decision.memory, decision.twin))
        restates = not (first and second) or wording.form(first) == wording.form(second)
        return restates and policy.restatements and basis.reason == "restatement" and basis.inputs["same_form"] == 1
    if isinstance(decision, Asked) and decision.question == Question.DUPLICATE:
        return basis.inputs["similarity"] >= fixed(policy.ask_similarity)
    return isinstance(decision, Asked) and basis.reason.startswith("differs_in_")


RULE = Rule(
    "merge",
    decide,
    consumes=(Change.WRITTEN, Change.AMENDED, Change.EMBEDDED),
    revisits=orphaned,
    compares_texts=True,
    is_premature=_no_longer_twins,
    audits={1: _follows_the_rule, 2: _follows_the_rule},
    reasons=_REASONS,
)
