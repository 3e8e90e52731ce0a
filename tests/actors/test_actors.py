from dataclasses import replace
from datetime import timedelta

import pytest

from ebbtide import InvalidInputError, Proposal
from ebbtide.actors import merge
from ebbtide.actors.runtime.worker import PostponedError
from ebbtide.actors.view import RuleView
from ebbtide.commands.deciding import Propose, Proposed

from support import START, kinds, texts, wait_for


def planned_merge(memory):
    with memory._store as store:
        view = RuleView(store, [0, 1])
        return Propose("merge", [Proposed(next(merge.decide(view, memory.policy, 0)), view.position)])


def test_a_merge_planned_before_an_edit_is_dropped(memory):
    memory.remember("The van is green")
    twin = memory.remember("the van is green.")
    plan = planned_merge(memory)
    memory.update(twin.id, text="The van is red now, after the respray")
    assert memory.writer.ask(plan) == [None]
    assert memory.get(twin.id).text == "The van is red now, after the respray"


def test_an_access_does_not_invalidate_a_merge(memory):
    first, twin = memory.remember("The van is green"), memory.remember("the van is green.")
    plan = planned_merge(memory)
    memory.recall("van")
    memory.writer.ask(plan)
    assert (memory.get(twin.id).id, memory.get(first.id).uses) == (first.id, 2)


def test_later_passes_on_a_fixed_clock_append_nothing(open_memory, model):
    memory = open_memory(embedder=model)
    things = ("pump", "valve", "boiler", "fan", "filter")
    acts = ("was serviced by Acme Heating", "needs a new gasket", "is due a service soon", "was checked and is fine")
    memory.remember_many(
        {"text": f"The plant room {thing} {act}", "tags": ["plant"]} for thing in things for act in acts
    )
    assert {"clustered", "linked"} <= set(memory.consolidate().counts)
    position = memory.position
    for _ in range(4):
        assert memory.consolidate().decisions == []
    assert memory.position == position
    assert not any(memory.stats().backlog.values())


def test_a_recall_and_save_loop_gains_nothing(memory):
    memory.remember("The van is green")
    for _ in range(50):
        memory.remember(memory.recall("van")[0].text)
    memory.consolidate()
    assert [(record.tier, record.uses) for record in memory.list()] == [("short_term", 1)]


def test_only_what_is_used_is_promoted(memory, clock):
    memory.remember_many({"text": f"Build {n} finished in {n % 7} seconds", "importance": 0.9} for n in range(200))
    memory.remember("Never deploy on Fridays")
    for _ in range(5):
        clock.advance(days=1)
        memory.recall("deploy Fridays")
        memory.consolidate()
    assert texts(memory.list(tier="long_term")) == ["Never deploy on Fridays"]
    assert memory.stats().reviews == 0


def test_decay_flags_then_archives_and_a_use_brings_back(memory, clock):
    saved, pinned = memory.remember("The spare fuse is behind the meter"), memory.remember("Stay", pinned=True)
    reasons = []
    for day in (1, 7, 8, 30, 31, 400):
        clock.now = START + timedelta(days=day)
        reasons += [event.reason for event in memory.consolidate(actors="decay").decisions]
    assert reasons == ["in_danger_zone", "nearly_out_of_energy", "out_of_energy"]
    assert memory.get(pinned.id).tier == "short_term"
    memory.remember_many({"text": f"The fuse box in room {n} hums", "importance": 1} for n in range(5))
    first = memory.recall("spare fuse")[0]
    assert (first.id, first.tier) == (saved.id, "archived")
    assert memory.get(saved.id).tier == "short_term"


def test_clusters_do_not_chain_and_links_are_capped(memory):
    words = [f"w{n}" for n in range(60)]
    chain = memory.remember_many({"text": " ".join(words[n : n + 12])} for n in range(0, 48, 2))
    crowd = memory.remember_many(
        {"text": f"a b c d e f g h i j k l m n o p x{n} y{n}", "scope": "b"} for n in range(40)
    )
    memory.consolidate()
    clusters = {}
    for place, saved in enumerate(chain + crowd):
        clusters.setdefault(memory.get(saved.id).cluster, []).append(place)
        assert sum(link.automatic for link in memory.links(saved.id)) <= 8
    clusters.pop(None, None)
    assert len(clusters) > 4
    assert max(map(len, clusters.values())) <= 12
    assert all(places[-1] - places[0] <= 3 for places in clusters.values() if places[0] < len(chain))


def test_a_dry_run_shows_the_real_decisions_and_writes_nothing(memory):
    memory.remember_many({"text": text} for text in ("The van is green", "the van is green.", "The van is blue"))
    digest = memory.digest()
    planned = memory.consolidate(dry_run=True)
    assert memory.digest() == digest
    assert planned.counts["merged"] == 1
    assert planned.decisions == memory.consolidate().decisions


def test_a_pass_over_one_scope_leaves_the_others_for_later(memory):
    for scope in "ab":
        memory.remember("Keep this", scope=scope, pinned=True)
    assert [event.scope for event in memory.consolidate(scope="a").decisions] == ["a"]
    assert [event.scope for event in memory.consolidate().decisions] == ["b"]


def test_the_report_names_recurring_tags_and_the_most_important(memory):
    for n, tags in enumerate((["ops", "db"], ["ops"], ["ops", "db"], ["once"])):
        memory.remember(f"note {n}", tags=tags, importance=n / 10, context="early" if n < 2 else None)
    report = memory.consolidate()
    assert (report.recurring_tags, report.most_important[0].text) == ({"ops": 3, "db": 2}, "note 3")
    assert memory.consolidate(context="early").recurring_tags == {"ops": 2}


def test_the_background_acts_after_activity_and_hourly(open_memory, clock):
    memory = open_memory(background=True)
    first, twin = memory.remember("The van is green"), memory.remember("the van is green.")
    wait_for(lambda: memory.get(twin.id).id == first.id)
    clock.advance(days=100)
    wait_for(lambda: memory.get(first.id).tier == "archived")


def test_the_rate_limit_holds_the_background_back_but_not_an_explicit_pass(open_memory):
    memory = open_memory(embedder=None)
    memory.set_policy({"proposals_per_minute": 1})
    memory.remember_many({"text": f"pin {n}", "pinned": True} for n in range(300))
    (promote,), context = memory._runtime.workers("promote"), replace(memory._runtime.context(), in_background=True)
    for _ in range(3):
        with pytest.raises(PostponedError):
            promote.run(context)
    assert 0 < memory.stats().tiers["long_term"] < 150
    memory.consolidate(actors="promote")
    assert memory.stats().tiers["long_term"] == 300


class ByTag:
    """Promotes with the confidence that a tag states."""

    name = "by-tag"

    def __init__(self, crashes=()):
        self.crashes, self.seen = list(crashes), []

    def decide(self, view, policy, now):
        if self.crashes:
            raise self.crashes.pop()
        self.seen += texts(view.changed)
        return [Proposal("promote", record.id, "tagged", float(tag)) for record in view.changed for tag in record.tags]


def test_confidence_decides_between_acting_flagging_and_asking(memory):
    memory.add_actor(ByTag())
    sure, likely, doubtful = (memory.remember(f"at {level}", tags=[level]) for level in ("0.95", "0.8", "0.4"))
    decisions = memory.consolidate(actors="by-tag").decisions
    assert [(event.kind, event.ids, event.flagged) for event in decisions] == [
        ("promoted", (sure.id,), False),
        ("promoted", (likely.id,), True),
        ("asked", (doubtful.id,), False),
    ]
    (review,) = memory.reviews()
    memory.resolve(review.id, "accept")
    assert memory.get(doubtful.id).tier == "long_term"


def test_a_guest_consumes_from_its_checkpoint_across_restarts(open_memory):
    for text in ("first", "second"):
        memory, guest = open_memory(), ByTag()
        memory.add_actor(guest)
        memory.remember(text)
        memory.consolidate()
        memory.close()
        assert guest.seen == [text]


def test_a_crashing_actor_is_reported_restarted_and_stops_no_other(open_memory):
    memory = open_memory()
    memory.add_actor(ByTag(crashes=[SystemExit(1), ValueError("boom")]))
    saved = memory.remember("both", tags=["1"])
    assert "boom" in memory.consolidate().problems["by-tag"]
    assert "exit" in memory.consolidate().problems["by-tag"]
    report = memory.consolidate()
    assert (kinds(report.decisions), report.problems) == (["promoted"], {})
    assert memory.history(saved.id)[-1].origin == "by-tag"
    with pytest.raises(InvalidInputError, match="already"):
        memory.add_actor(ByTag())
