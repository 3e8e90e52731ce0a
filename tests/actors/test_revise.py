"""A later memory outdates an earlier one. The model here is a table of answers; the real one has tests of its own."""

import threading
from datetime import timedelta

import numpy as np
import pytest

from ebbtide import InvalidInputError, ModelError, _wiring

from support import START, texts, wait_for

OLD, NEW, NEWEST = "We release on Tuesdays", "Every merge is a release", "A release waits for the monthly sign-off"
QUESTION = "when do we release on weekdays?"


class Table:
    def __init__(self):
        self.answers, self.asked = {(OLD, NEW): 0.9, (NEW, NEWEST): 0.8}, []

    def probabilities(self, pairs):
        self.asked += pairs
        return np.array([self.answers.get(pair, 0.01) for pair in pairs])


@pytest.fixture
def table(monkeypatch):
    table = Table()
    monkeypatch.setattr(_wiring, "_change_model", lambda settings: table)
    return table


@pytest.fixture
def memory(open_memory, table):
    return open_memory(detector="model")


def saved_in_turn(memory, clock, *facts, **options):
    found = []
    for fact in facts:
        clock.advance(days=10)
        found.append(memory.remember(fact, **options))
    memory.consolidate()
    return found


def first(reader, query=QUESTION):
    return reader.recall(query, record=False)[0].text


def test_the_model_is_not_asked_about_captured_turns_that_state_nothing(memory, clock, table):
    turns = ["the release is broken", "the release is still broken", OLD, NEW]
    saved_in_turn(memory, clock, *turns, author="user", metadata={"captured": True})
    saved_in_turn(memory, clock, "Release fixed.", "Release reverted.", author="assistant", metadata={"captured": True})
    assert table.asked == [(OLD, NEW)]


def test_the_successor_ranks_just_above_and_nothing_is_hidden(memory, clock):
    old, new = saved_in_turn(memory, clock, OLD, NEW)
    hits = memory.recall("Do we release on Tuesdays?")
    assert [(hit.id, hit.status, hit.outdated_by) for hit in hits] == [
        (new.id, "current", None),
        (old.id, "current", new.id),
    ]
    assert hits[0].why == {"successor": 1.0}
    (event,) = [event for event in memory.history(old.id) if event.kind == "outdated"]
    assert (event.origin, event.inputs, event.confidence) == ("revise", {"likelihood": 0.9}, 0.94)
    assert f"{new.id} outdates {old.id}, with confidence 0.94" in event.summary
    assert memory.reviews(kind="proposal") == [] and memory.verify().ok


def test_a_chain_is_followed_to_its_end_and_turned_round_for_the_past(memory, clock):
    _, new, _ = saved_in_turn(memory, clock, OLD, NEW, NEWEST)
    assert first(memory, "Do we release on Tuesdays?") == NEWEST
    assert first(memory, "What did a release wait for before the monthly sign-off?") == NEW
    assert first(memory, "Did we use to release on Tuesdays?") == OLD
    assert first(memory, "Do we release on 15 January 2026?") == OLD
    assert first(memory.as_of(new.position), "Do we release on Tuesdays?") == OLD


def test_an_old_note_that_arrives_late_outdates_nothing_newer(memory, clock, table):
    table.answers[NEW, OLD] = 0.99
    (new,) = saved_in_turn(memory, clock, NEW)
    (old,) = saved_in_turn(memory, clock, OLD, at=START - timedelta(days=90))
    assert (memory.get(old.id).outdated_by, memory.get(new.id).outdated_by) == (new.id, None)


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ({}, {"scope": "other"}),
        ({"context": "staging"}, {"context": "production"}),
        ({"key": "day"}, {}),
        ({"author": "user"}, {"author": "assistant"}),
    ],
    ids=["scopes", "contexts", "a key", "an assistant's word"],
)
def test_the_gate_keeps_the_model_off(memory, clock, table, older, newer):
    saved_in_turn(memory, clock, OLD, **older)
    saved_in_turn(memory, clock, NEW, "Thanks!", "Figs ripen in August", **newer)
    assert table.asked == []


def test_an_undo_ends_it_for_good(memory, clock):
    old, new = saved_in_turn(memory, clock, OLD, NEW)
    memory.undo(memory.events(kind="outdated")[0].position)
    memory.update(new.id, tags=["ops"])
    memory.set_policy({"decay": {"archive_below": 0.01}})
    saved_in_turn(memory, clock, NEW.lower())
    assert memory.get(old.id).outdated_by is None and first(memory, "Do we release on Tuesdays?") == OLD


@pytest.mark.parametrize("remove", ["forget", "erase"])
def test_removing_the_successor_restores_the_older(memory, clock, remove):
    old, new = saved_in_turn(memory, clock, OLD, NEW)
    getattr(memory, remove)(new.id)
    assert memory.get(old.id).outdated_by is None and OLD in memory.brief()


def test_a_fact_that_is_said_again_takes_its_place_back(memory, clock):
    old, new = saved_in_turn(memory, clock, OLD, NEW)
    memory.remember(OLD)
    assert (memory.get(old.id).outdated_by, memory.get(new.id).outdated_by) == (None, old.id)


def test_what_supersedes_a_successor_outdates_the_older_too(memory, clock):
    old, new = saved_in_turn(memory, clock, OLD, NEW)
    newest = memory.remember("Deploys are by hand", supersedes=new.id)
    assert memory.get(old.id).outdated_by == newest.id


def test_the_outdated_gains_no_energy_beside_its_successor(memory, clock):
    old, new = saved_in_turn(memory, clock, OLD, NEW)
    memory.recall("Do we release on Tuesdays?")
    assert [(record.uses, record.accesses) for record in map(memory.get, (old.id, new.id))] == [(0, 1), (1, 1)]


def test_a_doubtful_finding_is_a_review_that_can_be_answered_again(memory, clock, table):
    table.answers[OLD, NEW] = 0.4
    old, new = saved_in_turn(memory, clock, OLD, NEW)
    (review,) = memory.reviews(kind="proposal")
    assert texts(review.memories) == [OLD, NEW] and memory.get(old.id).outdated_by is None
    for _ in range(2):
        answered = memory.resolve(review.id, "accept")
        assert memory.get(old.id).outdated_by == new.id
        memory.undo(answered.position)
        assert memory.get(old.id).outdated_by is None and memory.reviews(kind="proposal") == [review]
    assert memory.verify().ok


def test_a_judge_gets_the_doubtful_pairs_and_hides_nothing(open_memory, clock, table):
    class Agreeing:
        name = "agreeing"

        def judge(self, kind, older, newer):
            return "supersede"

    table.answers[OLD, NEW] = 0.4
    memory = open_memory(detector="model", judge=Agreeing())
    old, new = saved_in_turn(memory, clock, OLD, NEW)
    assert (memory.get(old.id).status, memory.get(old.id).outdated_by) == ("current", new.id)


def test_the_verdict_that_both_stand_ends_it(open_memory, clock):
    memory = open_memory()
    old, new = saved_in_turn(memory, clock, "The depot is in Ghent", "The depot is in Lille")
    assert memory.get(old.id).outdated_by == new.id
    kept = memory.resolve(memory.reviews()[0].id, "keep")
    assert memory.get(old.id).outdated_by is None and "outdates" not in [link.type for link in memory.links(old.id)]
    memory.undo(kept.position)
    assert memory.get(old.id).outdated_by == new.id


@pytest.mark.parametrize(
    ("older", "newer", "is_a_change"),
    [
        ("The team standup is at nine", "The team standup moved to the afternoon", True),
        ("Ada drives a green van", "These days Ada no longer drives the green van", True),
        ("The team standup is at nine", "The team standup now also has a demo", False),
        ("The team standup is at nine", "The design standup is now at nine", False),
    ],
)
def test_without_the_model_a_rule_takes_the_clear_cases_and_says_so(open_memory, clock, older, newer, is_a_change):
    memory = open_memory(embedder=None)
    saved_in_turn(memory, clock, older, newer)
    assert ["without the change model" in event.summary for event in memory.events(kind="outdated")] == [
        True
    ] * is_a_change


def test_a_model_that_cannot_be_had_is_named_and_later_looks_at_everything(open_memory, clock, table, monkeypatch):
    def offline(settings):
        raise ModelError("offline")

    with monkeypatch.context() as patch, open_memory(detector="model") as memory:
        patch.setattr(_wiring, "_change_model", offline)
        old, new, *_ = saved_in_turn(memory, clock, OLD, NEW, "The depot is in Ghent", "The depot is in Lille")
        assert "wording only: offline" in memory.stats().problems["revise"]
        assert [event.reason for event in memory.events(kind="outdated")] == ["change_in_wording"]
    memory = open_memory(detector="model")
    memory.consolidate()
    assert memory.get(old.id).outdated_by == new.id
    with pytest.raises(InvalidInputError, match="detector"):
        open_memory(detector="big")


def test_no_pair_is_judged_twice_and_a_dry_run_leaves_the_work(memory, clock, table):
    memory.remember_many({"text": text} for text in (OLD, NEW))
    assert "outdated" in memory.consolidate(dry_run=True).counts
    table.asked.clear()
    steps = []
    assert "outdated" in memory.consolidate(scope="default", progress=lambda *step: steps.append(step)).counts
    memory.set_policy({"decay": {"archive_below": 0.01}})
    memory.consolidate()
    assert table.asked == [(OLD, NEW)] and ("revise", 2, 2) in steps and not memory.stats().backlog["revise"]


def test_a_slow_model_delays_no_save_or_recall_and_takes_the_recalled_first(open_memory, table):
    with open_memory() as memory:
        memory.remember_many({"text": f"Room {n} has {n % 7} lamps"} for n in range(20))
        old = memory.remember(OLD)
        memory.remember_many({"text": text} for text in (NEW, *(f"Hall {n} has {n % 7} doors" for n in range(20))))
        memory.settle()
        memory.recall("Tuesdays", limit=1)
    entered, release, answer = threading.Event(), threading.Event(), table.probabilities
    table.probabilities = lambda pairs: (entered.set(), release.wait(), answer(pairs))[-1]
    memory = open_memory(detector="model", background=True)
    assert entered.wait(30)
    assert memory.recall("lamps") and memory.remember("The kiln fires on Mondays")
    release.set()
    wait_for(lambda: memory.get(old.id).outdated_by)
    assert OLD in table.asked[0]


def test_a_save_names_what_it_may_outdate(memory, clock):
    saved_in_turn(memory, clock, OLD, "Figs ripen in August")
    assert texts(memory.remember(NEW).may_outdate) == [OLD]


def test_a_what_if_takes_the_findings_as_given(memory, clock, table):
    saved_in_turn(memory, clock, OLD, NEW)
    table.asked.clear()
    assert memory.what_if({}).original.decisions["outdated"] == 1 and table.asked == []


def test_none_switches_the_change_model_off_as_it_does_the_embedder(open_memory, clock, table, monkeypatch):
    monkeypatch.setenv("EBBTIDE_DETECTOR", "model")
    saved_in_turn(open_memory("off", detector=None), clock, OLD, NEW)
    assert not table.asked
    saved_in_turn(open_memory("by default"), clock, OLD, NEW)
    assert table.asked
