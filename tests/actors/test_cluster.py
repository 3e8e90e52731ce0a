import numpy as np
import pytest

from ebbtide.actors.cluster import RULE
from ebbtide.events.base import Action
from ebbtide.events.units import ONE
from ebbtide.events.vocabulary import Clustered

from support.rules import EARLIER, Given, embedded, pair, policy, saved, veto, with_vectors

FIRST_TWO = Clustered(0, (0, 1), ONE, EARLIER)
FOUNDED, JOINED = (0, (0, 1), "new_cluster"), (1, (2,), "joins_cluster")


def groups(given):
    return list(dict.fromkeys((each.cluster, each.members, each.basis) for each in given.decisions(RULE)))


def three(first_second, first_third, second_third):
    """Vectors with these cosines."""
    return np.linalg.cholesky(
        [[1, first_second, first_third], [first_second, 1, second_third], [first_third, second_third, 1]]
    )


@pytest.mark.parametrize(("similarity", "expected"), [(0.74, []), (0.76, [FOUNDED])])
def test_two_close_memories_found_a_cluster(similarity, expected):
    assert groups(Given(*embedded(*pair(similarity)))) == expected


@pytest.mark.parametrize(("similarity", "expected"), [(0.49, []), (0.51, [FOUNDED])])
def test_the_threshold_is_the_policys(similarity, expected):
    assert groups(Given(*embedded(*pair(similarity)), policy(cluster={"similarity": 0.5}))) == expected


@pytest.mark.parametrize(
    ("cosines", "expected"),
    [
        ((0.9, 0.85, 0.66), [JOINED]),
        ((0.9, 0.85, 0.64), []),
        ((0.8, 0.78, 0.70), [JOINED]),
        ((0.76, 0.77, 0.69), []),
    ],
    ids=["weakest 0.66", "weakest 0.64", "mean 0.76", "mean 0.74"],
)
def test_a_memory_joins_only_if_the_mean_and_the_weakest_pair_hold(cosines, expected):
    assert groups(Given(*embedded(*three(*cosines)), FIRST_TWO)) == expected


def test_a_chain_is_not_one_cluster():
    assert [members for _, members, _ in groups(Given(*embedded(*three(0.85, 0.5, 0.8))))] == [(0, 1), (1, 2)]


@pytest.mark.parametrize(("most", "expected"), [(3, [JOINED]), (2, [])])
def test_a_full_cluster_takes_no_more(most, expected):
    assert groups(Given(*embedded(*[(1, 0)] * 3), FIRST_TWO, policy(cluster={"max_members": most}))) == expected


def test_a_new_cluster_is_no_larger_than_the_policy_allows():
    given = Given(*embedded(*[(1, 0)] * 5), policy(cluster={"max_members": 3}))
    assert {len(members) for _, members, _ in groups(given)} == {3}


def test_a_memory_that_an_undo_took_out_stays_out():
    assert groups(Given(*embedded(*[(1, 0)] * 3), veto(Action.CLUSTER, 2))) == [FOUNDED]


def test_a_cluster_stays_within_a_scope():
    assert groups(Given(*with_vectors([saved(0), saved(1, scope="other")], pair(1)))) == []


@pytest.mark.parametrize(("second", "expected"), [("pump valve boiler fan", [FOUNDED]), ("pump valve kiln fan", [])])
def test_without_vectors_shared_words_stand_in(second, expected):
    """They overlap by 0.75 and by 0.5."""
    assert groups(Given(saved(0, "pump valve boiler filter"), saved(1, second))) == expected


@pytest.mark.parametrize(
    ("events", "taken"),
    [([], False), ([veto(Action.MERGE, 0, 1)], True), ([policy(merge={"restatements": False})], True)],
)
def test_the_writer_clusters_no_twins_that_are_about_to_be_merged(events, taken):
    given = Given(saved(0, "The van is green"), saved(1, "the van is green."), *events)
    assert given.accepted(RULE, given.proposals(RULE)[:1]) == [taken]
