import pytest

from ebbtide.actors.relate import RULE
from ebbtide.events.base import Action, Link, LinkType
from ebbtide.events.units import ONE
from ebbtide.events.vocabulary import Forgotten, Linked

from support.rules import EARLIER, Given, embedded, pair, policy, saved, veto

HERON = {"entities": ("Heron",)}


def links(given):
    return [(each.memory, link.other, each.basis) for each in given.decisions(RULE) for link in each.links]


def linked(row, other):
    return Linked(row, (Link(other, LinkType.RELATED, ONE),), b"", EARLIER)


@pytest.mark.parametrize(("similarity", "expected"), [(0.64, []), (0.66, [(1, 0, "similar_meaning")])])
def test_the_later_of_two_similar_memories_links_to_the_earlier(similarity, expected):
    assert links(Given(*embedded(*pair(similarity)))) == expected


@pytest.mark.parametrize(("similarity", "expected"), [(0.39, []), (0.41, [(1, 0, "similar_meaning")])])
def test_the_threshold_is_the_policys(similarity, expected):
    assert links(Given(*embedded(*pair(similarity)), policy(relate={"similarity": 0.4}))) == expected


@pytest.mark.parametrize(
    ("first", "second", "is_linked"),
    [
        (HERON, {"entities": ("heron",)}, True),
        (HERON, {**HERON, "scope": "other"}, False),
        (HERON, {**HERON, "author": "Heron"}, False),
        ({"context": "audit", "tags": ("q3",)}, {"context": "audit", "tags": ("q3",)}, True),
        ({"context": "audit", "tags": ("q3",)}, {"context": "audit", "tags": ("q4",)}, False),
        ({"tags": ("q3", "q4")}, {"tags": ("q3", "q4")}, False),
    ],
)
def test_shared_labels_make_links(first, second, is_linked):
    assert links(Given(saved(0, **first), saved(1, **second))) == ([(1, 0, "shared_labels")] if is_linked else [])


@pytest.mark.parametrize(("holders", "tags", "is_linked"), [(8, (), True), (9, (), False), (9, ("q3",), True)])
def test_a_common_entity_needs_a_second_label(holders, tags, is_linked):
    assert bool(links(Given(*(saved(row, **HERON, tags=tags) for row in range(holders))))) is is_linked


def test_a_memory_links_to_its_three_closest():
    given = Given(*embedded(*(pair(similarity)[1] for similarity in (0.95, 0.7, 0.9, 0.8, 1))))
    assert [other for row, other, _ in links(given) if row == 4] == [0, 2, 3]


@pytest.mark.parametrize(("most", "expected"), [(2, [(2, 1, "shared_labels")]), (1, [])])
@pytest.mark.parametrize("busy", [1, 2])
def test_neither_end_gets_more_links_than_the_policy_allows(most, expected, busy):
    given = Given(saved(0), saved(1, **HERON), saved(2, **HERON), linked(busy, 0), policy(relate={"max_links": most}))
    assert links(given) == expected


@pytest.mark.parametrize("event", [linked(0, 1), veto(Action.LINK, 0, 1), Forgotten(0, 1)])
def test_a_link_that_exists_was_undone_or_leads_to_a_hidden_memory_is_not_proposed(event):
    assert links(Given(saved(0, **HERON), saved(1, **HERON), event)) == []


@pytest.mark.parametrize(("second", "taken"), [({}, False), ({"author": "bo"}, True), ({"key": "van"}, True)])
def test_the_writer_links_no_twins_that_are_about_to_be_merged(second, taken):
    given = Given(saved(0, "The van is green"), saved(1, "the van is green.", **second))
    assert given.accepted(RULE, given.proposals(RULE)) == [taken]
