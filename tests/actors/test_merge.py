"""The rule alone. `test_merging.py` follows merges and reviews through a whole store."""

import pytest

from ebbtide.actors.merge import RULE
from ebbtide.events.base import Action, Question
from ebbtide.events.vocabulary import Asked, Forgotten, Merged

from support.rules import Given, pair, policy, saved, veto, with_vectors

TEXT, RESTATED = "The van is green", "the van is green."
DUPLICATE = Asked(Question.DUPLICATE, Action.MERGE, 1, 0, "may_say_the_same")


def conflict(newer, older, how="value"):
    return Asked(Question.CONFLICT, Action.MERGE, newer, older, f"differs_in_{how}")


def alike(vectors, texts=("ledger", "accounts", "books", "totals", "sums", "figures")):
    return with_vectors([saved(row, texts[row]) for row in range(len(vectors))], vectors)


def decided(given):
    """Both memories of a pair give the same proposal, and the writer takes the first."""
    return list(dict.fromkeys(given.decisions(RULE)))


def test_restatements_merge_into_the_first():
    given = Given(saved(0, TEXT), saved(1, RESTATED), saved(2, "Van is green"))
    before = given.store.state.standing(0)
    assert decided(given) == [Merged(0, 1, before, "restatement"), Merged(0, 2, before, "restatement")]
    assert given.accepted(RULE, given.proposals(RULE)[:2]) == [True, False]


@pytest.mark.parametrize(
    ("first", "second", "merges"),
    [
        ({"author": "ana"}, {"author": "ana"}, True),
        ({"author": "ana"}, {"author": "bo"}, False),
        ({"conversation": "1"}, {"conversation": "2"}, False),
        ({"context": "a"}, {}, True),
        ({"context": "a"}, {"context": "b"}, False),
        ({"dated": True}, {"dated": True, "day": 0.5}, True),
        ({"dated": True}, {"dated": True, "day": 1}, False),
        ({"dated": True}, {"day": 1}, True),
        ({}, {"scope": "other"}, False),
        ({}, {"key": "van"}, False),
        ({"tags": tuple(f"a{n}" for n in range(50))}, {"tags": tuple(f"b{n}" for n in range(50))}, True),
        ({"tags": tuple(f"a{n}" for n in range(50))}, {"tags": tuple(f"b{n}" for n in range(51))}, False),
    ],
)
def test_the_same_words_merge_only_if_they_are_one_fact_and_nothing_is_lost(first, second, merges):
    decisions = decided(Given(saved(0, TEXT, **first), saved(1, RESTATED, **second)))
    assert [type(decision) for decision in decisions] == ([Merged] if merges else [])


@pytest.mark.parametrize("event", [policy(merge={"restatements": False}), veto(Action.MERGE, 0, 1), Forgotten(0, 1)])
def test_the_policy_an_undo_or_a_hidden_twin_stops_a_merge(event):
    assert decided(Given(saved(0, TEXT), saved(1, RESTATED), event)) == []


@pytest.mark.parametrize(
    ("older", "newer", "how"),
    [
        ("The API runs on port 80", "The API runs on port 81", "value"),
        ("Mia is allergic to nuts", "Mia is not allergic to nuts", "polarity"),
        ("Ana reports to Ben", "Ben reports to Ana", "swap"),
    ],
)
def test_a_conflict_is_asked_about(older, newer, how):
    assert decided(Given(saved(0, older), saved(1, newer))) == [conflict(1, 0, how)]


def test_the_newer_of_a_conflict_is_the_one_that_was_so_later():
    given = Given(saved(0, "The API runs on port 80", day=-1), saved(1, "The API runs on port 81", day=-2))
    assert decided(given) == [conflict(0, 1)]


def test_each_version_is_asked_about_with_its_neighbours_only():
    given = Given(*(saved(row, f"The API runs on port {80 + row}") for row in range(3)))
    assert decided(given) == [conflict(1, 0), conflict(2, 1)]
    assert decided(given.then(Forgotten(1, 1))) == [conflict(2, 0)]


@pytest.mark.parametrize(("similarity", "expected"), [(0.89, []), (0.91, [DUPLICATE]), (1, [DUPLICATE])])
def test_similarity_asks_and_never_merges(similarity, expected):
    assert decided(Given(*alike(pair(similarity)))) == expected


def test_similar_texts_with_different_numbers_are_no_duplicates():
    assert decided(Given(*alike(pair(1), ("ledger 12", "accounts closed 13")))) == []


@pytest.mark.parametrize(("count", "asks"), [(5, True), (6, False)])
def test_a_crowd_of_look_alikes_is_no_duplicate(count, asks):
    assert bool(decided(Given(*alike([(1, 0)] * count)))) is asks
