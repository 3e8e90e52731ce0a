import json
from datetime import timedelta

import pytest

from ebbtide import InvalidInputError

from support import WordEmbedder, run_cli
from support.tampering import live_a_little

NEVER_ARCHIVE = {"decay": {"archive_below": 0}}
NEVER_MERGE = {"merge": {"restatements": False}}


@pytest.fixture
def ids(memory, clock):
    return live_a_little(memory, clock)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "lock.mdb"}


def test_the_same_policy_changes_nothing_and_ends_where_the_store_did(memory, ids):
    found = memory.what_if({})
    assert found.moves == [] and found.original == found.what_if
    assert found.original.tiers == memory.replay().tiers and found.original.inapplicable == 0
    assert found.events == len(memory.events(origin="caller")) - 2  # all but the store's and the scope's creation


def test_it_reports_what_would_be_archived_promoted_and_merged_differently(memory, ids):
    found = memory.what_if(NEVER_MERGE | {"promote": {"touched_days": 3}, "decay": {"archive_below": 0.06}})
    assert (found.merged.only_original, found.merged.only_what_if) == ((ids["twin"],), ())
    assert found.promoted.only_original == (ids["rule"],)
    assert found.archived.only_what_if == (ids["twin"], ids["rule"])
    assert [(move.id, move.before, move.after) for move in found.moves] == [
        (ids["twin"], "merged", "archived"),
        (ids["rule"], "long_term", "archived"),
    ]
    assert found.moves[1].text == "Always lock the glaze cupboard"


def test_it_writes_nothing_calls_no_model_and_ignores_the_clock(memory, ids, clock, open_memory):
    class Unusable(WordEmbedder):
        def embed(self, texts):
            pytest.fail("the model was called")

    before, found = files(memory.path), memory.what_if(NEVER_ARCHIVE)
    clock.advance(days=1000)
    assert open_memory(embedder=Unusable()).what_if(NEVER_ARCHIVE) == found
    assert files(memory.path) == before


def test_a_busy_log_always_gives_the_same_result(memory):
    memory.remember_many({"text": f"Crate {n % 23} of pears went to bay {n % 7} by van {n}"} for n in range(200))
    memory.settle()
    results = [memory.what_if({"cluster": {"similarity": 0.7}}) for _ in range(2)]
    assert results[0].what_if.decisions["linked"] > 128 and results[0] == results[1]


def test_both_runs_follow_the_schedule_and_not_the_passes_that_really_ran(memory, clock):
    saved = memory.remember("The spare fuse is behind the meter")
    clock.advance(days=100)
    memory.touch(saved.id)
    found = memory.what_if(NEVER_ARCHIVE)
    assert not memory.events(kind="archived")
    assert found.archived.only_original == (saved.id,) and found.moves == []


def test_time_can_run_on_past_the_last_event(memory, clock):
    saved = memory.remember("The spare fuse is behind the meter")
    assert memory.what_if(NEVER_ARCHIVE).moves == []
    assert [move.id for move in memory.what_if(NEVER_ARCHIVE, until=clock.now + timedelta(days=99)).moves] == [saved.id]
    with pytest.raises(InvalidInputError, match="before the last event"):
        memory.what_if({}, until=clock.now - timedelta(days=1))


def test_recorded_vectors_and_verdicts_are_kept(open_memory):
    class AllAlike(WordEmbedder):
        def embed(self, texts):
            return super().embed(["same"] * len(texts))

    memory = open_memory(embedder=AllAlike())
    memory.remember_many({"text": text} for text in ("Deliveries arrive early", "The lorry comes at dawn"))
    memory.consolidate()
    whole = memory.resolve(memory.reviews(kind="duplicate")[0].id, "merge")
    memory.touch(whole.id)
    kept = memory.what_if(NEVER_ARCHIVE).what_if
    assert (kept.tiers["merged"], kept.tiers["short_term"], kept.inapplicable) == (2, 1, 0)


def test_a_verdict_on_a_question_that_is_never_put_no_longer_applies(memory):
    one = memory.remember("The blue van is parked behind the old mill by the river")
    other = memory.remember("Behind the old mill by the river the blue van is often parked")
    memory.consolidate()
    memory.touch(memory.resolve(memory.reviews(kind="duplicate")[0].id, "merge").id)
    found = memory.what_if({"merge": {"ask_similarity": 1.0}})
    assert (found.original.inapplicable, found.what_if.inapplicable) == (0, 3)  # the verdict, its text, the touch
    assert found.merged.only_original == (one.id, other.id)


def test_an_undo_finds_the_same_decision_or_no_longer_applies(memory, ids):
    memory.undo(memory.events(kind="merged")[0].position)
    found = memory.what_if(NEVER_MERGE)
    assert (found.original.tiers["merged"], found.original.inapplicable, found.what_if.inapplicable) == (0, 0, 1)


def test_an_edit_goes_to_the_survivor_of_a_merge_that_only_the_what_if_makes(memory, clock):
    memory.set_policy(NEVER_MERGE)
    first, twin = memory.remember("The van is green"), memory.remember("the van is green.")
    clock.advance(days=1)
    memory.update(twin.id, text="The van is red", pinned=True)
    memory.consolidate()
    found = memory.what_if({"merge": {"restatements": True}})
    assert (found.promoted.only_original, found.promoted.only_what_if) == ((twin.id,), (first.id,))


def test_a_boost_takes_its_size_from_the_other_policy(memory, clock):
    saved = memory.remember("The van is green")
    memory.touch(saved.id, boost=True)
    found = memory.what_if({"energy": {"boost_step": 1.0}}, until=clock.now + timedelta(days=100))
    assert found.archived.only_original == (saved.id,)


def test_erased_memories_are_left_out_and_counted(memory, ids):
    memory.erase(ids["rule"])
    found = memory.what_if(NEVER_ARCHIVE)
    assert found.erased == 4  # its save, two touches and a link
    assert ids["rule"] not in [move.id for move in found.moves] and found.original.inapplicable == 0


def test_an_erase_during_the_run_makes_it_start_again(memory, ids):
    found = memory.what_if(NEVER_ARCHIVE, progress=lambda *_: memory.erase(ids["kiln"]))
    assert found == memory.what_if(NEVER_ARCHIVE) and "kiln" not in repr(found)


def test_the_command_reads_toml_and_names_a_bad_policy(memory, ids, tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text("[decay]\narchive_below = 0.001\n")
    arguments = ("replay", "--store", memory.path, "--what-if", policy)
    assert json.loads(run_cli(*arguments, "--json").stdout)["archived"]["only_original"][0] == ids["kiln"]
    assert "Archived: 0 more, 4 fewer." in run_cli(*arguments).stdout
    policy.write_text("[decay]\narchive_under = 0.001\n")
    assert "archive_under" in run_cli(*arguments, expect=1).stderr
    run_cli(*arguments, "--to", 3, expect=2)
