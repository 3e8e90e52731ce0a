import json
import os

import pytest
from msgspec.structs import replace

from ebbtide import InvalidInputError, Proposal
from ebbtide.actors import decay
from ebbtide.projections.search.identities import Identities
from ebbtide.store.keys import SLOT_BYTES, tombstone

from support import run_cli
from support.tampering import cut_off, flip, flip_event, live_a_little, raw_events, rewrite

DECISIONS = ("flagged", "archived", "promoted", "clustered", "linked", "merged", "asked", "outdated")


@pytest.fixture
def ids(memory, clock):
    return live_a_little(memory, clock)


def first(memory, kind):
    return memory.events(kind=kind)[0].position


def decisions(memory):
    return [event for event in memory.events(kind=DECISIONS) if event.origin != "caller"]


def failed(folder, *options):
    return json.loads(run_cli("verify", "--store", folder, "--json", *options, expect=1).stdout)["problems"]


def with_body(**fields):
    return lambda event: replace(event, body=replace(event.body, **fields))


def with_basis(**fields):
    return lambda event: with_body(basis=replace(event.body.basis, **fields))(event)


def with_inputs(**inputs):
    return lambda event: with_basis(inputs=event.body.basis.inputs | inputs)(event)


def test_a_sound_store_verifies_with_every_decision_checked(memory, ids):
    steps, position = [], memory.position
    found = memory.verify(progress=lambda *step: steps.append(step))
    assert (found.ok, found.problems, found.unchecked) == (True, [], 0)
    assert found.checked == len(decisions(memory)) >= 6
    assert found.head.startswith(f"{position}:") and steps[-1] == ("verify", position, position)
    assert memory.position == position
    assert found.head in run_cli("verify", "--store", memory.path).stdout


def test_an_earlier_head_is_accepted_whole_or_as_a_bare_hash(memory, ids):
    head = memory.verify().head
    memory.erase(ids["kiln"])
    assert memory.verify(head).ok and memory.verify(head.partition(":")[2].upper()).ok
    assert not memory.verify("0" * 64).ok
    with pytest.raises(InvalidInputError, match="POSITION:HASH"):
        memory.verify("yesterday's")


def test_a_log_that_was_cut_off_is_caught_by_its_head_only(memory, ids, open_memory):
    head, last = memory.verify().head, memory.position
    memory.close()
    cut_off(memory.path, last - 2)
    assert open_memory().verify().ok
    (problem,) = failed(memory.path, "--head", head)
    assert problem["position"] == last - 1 and "cut off" in problem["message"]


def test_a_log_that_was_rewritten_with_a_sound_chain_is_caught_by_its_head(memory, ids, open_memory):
    head = memory.verify().head
    memory.close()
    rewrite(memory.path, 4, with_body(at=0))
    reopened = open_memory()
    assert reopened.verify().ok
    assert "rewritten" in reopened.verify(head).problems[0].message
    assert not reopened.verify(head.partition(":")[2]).ok


@pytest.mark.parametrize("offset", [0, -1], ids=["in the hash", "in the event"])
def test_the_first_bad_position_is_named_although_the_store_does_not_open(memory, ids, offset):
    memory.close()
    flip_event(memory.path, 9)
    flip_event(memory.path, 4, offset)
    assert "first bad position is 4" in run_cli("verify", "--store", memory.path, expect=1).stderr


def test_a_missing_event_is_named(memory, ids):
    memory.close()
    with raw_events(memory.path) as txn:
        txn.delete((6).to_bytes(8))
    assert failed(memory.path)[0]["position"] == 6


def test_damage_behind_an_open_store_is_found(memory, ids):
    data = (memory.path / "data.mdb").read_bytes()
    record = memory._store.log.records(2, 1)[0]
    for offset in range(len(data)):
        if data.startswith(record, offset):
            flip(memory.path / "data.mdb", offset + len(record) - 5)
    assert [problem.position for problem in memory.verify().problems] == [3]


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("archived", with_inputs(energy=900_000), "does not follow"),
        ("archived", with_inputs(idle_us=0), "does not follow"),
        ("archived", with_basis(inputs={}), "lacks its input"),
        ("archived", with_basis(confidence=100_000), "less confidence"),
        ("archived", with_body(memory=2), "not allowed"),
        ("promoted", with_inputs(days=1), "does not follow"),
        ("promoted", with_basis(reason="pinned"), "does not follow"),
        ("clustered", with_inputs(cohesion=10), "does not follow"),
        ("merged", with_body(twin=3), "does not follow"),
        ("merged", with_body(twin=6), "not allowed"),
        ("remembered", with_body(sealed=bytes(60)), "seal"),
    ],
)
def test_a_forged_event_is_named_although_its_chain_is_sound(memory, ids, open_memory, kind, change, message):
    position = first(memory, kind)
    memory.close()
    rewrite(memory.path, position, change)
    problem = open_memory().verify().problems[0]
    assert problem.position == position and message in problem.message


def test_an_event_about_nothing_is_named(memory, ids):
    position = first(memory, "touched")
    memory.close()
    rewrite(memory.path, position, with_body(memory=10**6))
    assert failed(memory.path)[0]["position"] == position


def test_a_decision_is_judged_by_the_policy_of_its_time(memory, ids, open_memory):
    memory.set_policy({"decay": {"archive_below": 0.0}})
    assert memory.verify().ok
    policy, position = memory.policy, first(memory, "archived")
    memory.close()
    rewrite(memory.path, 1, with_body(policy=policy))
    assert open_memory().verify().problems[0].position == position


def test_proposals_that_wait_for_lack_of_confidence_verify(memory):
    memory.set_policy({"confidence": {"act_from": 0.99}})
    memory.remember_many({"text": text, "entities": ["Ghent"]} for text in ("The depot leaks", "Parking is free"))
    memory.consolidate()
    memory.resolve(memory.reviews(kind="proposal")[0].id, "accept")
    found = memory.verify()
    assert found.ok and found.checked == 1


def test_decisions_over_erased_content_are_counted_as_unchecked(memory, ids):
    total = len(decisions(memory))
    memory.erase(ids["kiln"])
    found = memory.verify()
    assert found.ok and (found.checked, found.unchecked) == (total - 2, 2)  # its merge and its archiving


def test_a_new_version_of_a_rule_leaves_its_old_decisions_checked(memory, ids, monkeypatch):
    checked = memory.verify().checked
    monkeypatch.setattr(decay, "VERSION", decay.VERSION + 1)
    assert memory.verify().checked == checked


def test_a_decision_by_a_later_release_of_a_rule_is_counted_as_unchecked(memory, ids, open_memory):
    position = first(memory, "archived")
    memory.close()
    rewrite(memory.path, position, with_basis(rule=99))
    found = open_memory().verify()
    assert (found.ok, found.unchecked) == (True, 1)


def test_decisions_by_a_third_party_are_counted_as_unchecked(memory):
    class Hoarder:
        name = "hoarder"

        def decide(self, view, policy, now):
            return [Proposal("promote", record.id, "keep_all") for record in view.changed]

    memory.add_actor(Hoarder())
    memory.remember("The van is green")
    memory.consolidate()
    found = memory.verify()
    assert (found.ok, found.checked, found.unchecked) == (True, 0, 1)


def test_a_key_destroyed_without_an_erase_is_found(memory, ids):
    with (memory.path / "keys").open("r+b") as file:
        os.pwrite(file.fileno(), tombstone(2), 3 * SLOT_BYTES)
    (problem,) = memory.verify().problems
    assert problem.position == 4 and ids["rule"] in problem.message and "no erase" in problem.message


def test_a_damaged_key_is_found(memory, ids):
    flip(memory.path / "keys", 3 * SLOT_BYTES + 2)
    (problem,) = memory.verify().problems
    assert problem.position == 4 and "key file" in problem.message


def test_an_erased_key_that_came_back_is_found_and_can_be_erased_again(memory, ids):
    keys = (memory.path / "keys").read_bytes()
    erased = memory.erase(ids["rule"])
    (memory.path / "keys").write_bytes(keys)
    (problem,) = memory.verify().problems
    assert problem.position == erased.position and "still exists" in problem.message
    memory.erase(ids["rule"])
    assert memory.verify().ok


def test_verifying_where_there_is_no_store_creates_none(tmp_path):
    assert "no store" in run_cli("verify", "--store", tmp_path / "typo", expect=1).stderr
    assert not (tmp_path / "typo").exists()


def test_an_index_that_differs_from_a_rebuilt_one_is_found(memory):
    saved = memory.remember_many({"text": text, "conversation": "chat"} for text in ("Where to?", "Secret", "Lisbon"))
    memory.erase(saved[1].id)
    assert memory.verify().ok
    memory._store.index().documents.before[2] = 2
    assert "conversations" in memory.verify().problems[0].message


def test_a_version_that_only_the_snapshot_knew_is_no_fault(open_memory, monkeypatch):
    """The first process never sees the text that the second one's snapshot holds."""
    first, second = open_memory("seen twice"), open_memory("seen twice")
    saved = second.remember("The van is green")
    second._store.publish_snapshot(after=0)
    second.update(saved.id, text="The van is blue")
    assert first.verify().problems == second.verify().problems == []


def test_only_the_fingerprint_of_a_current_text_is_missed(open_memory):
    memory = open_memory(embedder=None)
    van, _ = memory.remember_many([{"text": "The van is green"}, {"text": "The depot is in Ghent"}])
    memory._store.publish_snapshot(0)
    memory.update(van.id, text="The van is blue")
    memory.close()
    (memory := open_memory(embedder=None))._store.adopt(
        memory._store.projections()._replace(identities=Identities())  # it never saw the green van
    )
    assert memory.verify().ok
    prints, rows = memory._store.identities().arrays(memory._store.state)
    memory._store._identities = Identities(prints, rows[::-1].copy(), memory._store.state.changes.size)
    assert "fingerprints" in str(memory.verify().problems[0])
