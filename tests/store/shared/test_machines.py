"""Several machines on one log. Here each is a `Memory` with its own folder and connection."""

import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.testclient import TestClient

from ebbtide import InvalidInputError, Memory, NotFoundError, OutcomeUnknownError, RefusedError, StoreError
from ebbtide.adapters.mongodb import leases, server, shared
from ebbtide.commands.saving import Remember
from ebbtide.commands.transaction import Command
from ebbtide.commands.using import Touch
from ebbtide.interfaces.hooks.answering import answer
from ebbtide.interfaces.mcp import http
from ebbtide.store import leases as local_leases
from ebbtide.store.keys import tombstone
from ebbtide.store.shared import cache
from ebbtide.store.shared.remote import UnreachableError

from support import kinds, texts, wait_for
from support.cli import data, found, run
from support.mcp import in_process

NO_MAJORITY = {"writeConcernError": {"code": 64, "errmsg": "waiting for replication timed out"}}


def busy(memory):
    """A bit of everything that owns a key or a checkpoint. Gives the id of a memory that it erased."""
    first = memory.remember("The gate is open on Sundays", scope="farm", pinned=True)
    memory.remember_many({"text": f"Hen {n} lays brown eggs", "scope": "farm"} for n in range(5))
    memory.undo(memory.update(first.id, text="The gate is open on Saturdays").position)
    memory.tasks.add("Mend the fence", scope="farm")
    debate = memory.decisions.open("Which breed?", scope="farm").id
    memory.decisions.argue(debate, "ann", "They are calm.", position="sussex")
    doomed = memory.remember("The safe opens with 4711").id
    memory.consolidate()
    memory.erase(doomed)
    return doomed


def server_keys(db):
    return [key for commit in db.commits.find().sort("_id") for key in commit["keys"]]


def test_a_shared_store_logs_what_a_local_one_does_and_every_cache_agrees(machine, open_memory, tmp_path):
    one, two, local = machine("one"), machine("two"), open_memory("local")
    busy(local)
    doomed = busy(one)
    assert kinds(one.events()) == kinds(local.events())
    two.catch_up()
    digest, past = one.digest(), one.as_of(5).digest()
    one.close()
    shutil.rmtree(tmp_path / "one")
    for each in (two, machine("one"), machine("auditor", read_only=True)):
        assert (each.digest(), each.as_of(5).digest(), each.get(doomed).status) == (digest, past, "erased")
        assert texts(each.recall("gate", scope="farm", limit=1, record=False)) == ["The gate is open on Sundays"]
        assert each.verify().ok and not any(each.stats().backlog.values())


def test_writes_are_read_at_once_by_their_machine_and_soon_by_the_others(machine):
    one, two, heard = machine("one"), machine("two"), []
    two.subscribe(heard.append)
    saved = one.remember("Bins go out on Monday")
    assert one.get(saved.id).text == "Bins go out on Monday"
    assert two.touch(saved.id).position == saved.position + 1  # a write never decides on an old state
    assert wait_for(lambda: "touched" in kinds(one.events())) and wait_for(lambda: len(heard) == 2)
    assert one.stale is None


def test_the_loser_of_a_race_decides_again_and_keeps_the_winners_key(machine, without_turns, monkeypatch, db):
    one, two, append = machine("one"), machine("two"), shared.MongoLog.append

    def beaten(remote, commit):
        monkeypatch.setattr(shared.MongoLog, "append", append)
        two.remember("Second to start, first to finish", scope="two")
        return append(remote, commit)

    monkeypatch.setattr(shared.MongoLog, "append", beaten)
    one.remember("First to start", scope="one")
    two.catch_up()
    for each in (one, two, machine("three")):
        assert texts(each.list(None, order="oldest")) == ["Second to start, first to finish", "First to start"]
        assert each.verify().ok
    assert len(server_keys(db)) == 4


def test_racing_machines_agree_on_repeats_and_lose_no_equal_event(machine, without_turns):
    machines = [machine(name) for name in ("one", "two", "three")]
    with ThreadPoolExecutor(3) as pool:
        (id,) = set(pool.map(lambda each: each.remember("Said by all").id, machines))
        list(pool.map(lambda each: [each.touch(id) for _ in range(4)], machines))
    assert len({each.catch_up() for each in machines}) == 1
    assert kinds(machines[0].events()).count("touched") == 12


def test_a_command_that_changes_nothing_still_asks_for_the_latest_state(machine, without_turns):
    one, two = machine("one"), machine("two")
    for number in range(3):
        assert two.forget(id := one.remember(f"Note {number}").id).id == id
    with pytest.raises(NotFoundError):
        two.touch("m00000630000")


def test_an_id_from_another_machine_can_be_used_at_once(machine, between_looks):
    one, two = machine("one"), machine("two")
    assert two.get(one.remember("Read").id).text == "Read"
    two.remember_many([{"text": "Newer", "supersedes": one.remember("Older").id}])
    assert two.erase(id := one.remember("Erased").id).ids == (id,)
    id = one.remember("Erased with its scope", scope="ann").id
    erasure = two.erase_scope("ann")
    assert erasure.ids == (id,) and "oplog" in str(erasure.unreached)


def test_a_command_that_failed_halfway_on_an_old_state_runs_again(machine, between_looks, monkeypatch):
    class SaveThenTouch(Command, frozen=True):
        id: str

        def apply(self, txn):
            Remember("Saved first").apply(txn)
            return Touch(self.id).apply(txn)

    monkeypatch.setattr(cache.Cache, "pull", lambda self: None)
    one, two = machine("one"), machine("two")
    id = one.remember_many({"text": f"Note {number}"} for number in range(3))[-1].id
    assert two.writer.ask(SaveThenTouch(id)).id == id


@pytest.mark.parametrize("fate", ["made", "lost", "late"])
def test_a_write_whose_outcome_is_unknown_takes_effect_once_when_retried(
    machine, failing, impatient, monkeypatch, fate
):
    one, append, delayed = machine("one"), shared.MongoLog.append, []

    def held_back(remote, commit):
        if not delayed:
            delayed.append(commit)
            raise UnreachableError("it does not answer")
        append(remote, delayed[0])  # it arrives just before the retry
        return append(remote, commit)

    if fate == "late":
        monkeypatch.setattr(shared.MongoLog, "append", held_back)
    how = NO_MAJORITY if fate == "made" else {}
    with failing("one", ["insert"], **how), pytest.raises(OutcomeUnknownError, match="may or may not"):
        one.tasks.add("Pay the invoice")
    task = one.tasks.add("Pay the invoice")
    assert [each.id for each in one.tasks.list()] == [task.id]
    assert one.tasks.add("Pay the invoice").id != task.id  # the doubt is settled, so this is a second task
    assert one.verify().ok and machine("two").digest() == one.digest()


def test_a_change_that_was_in_doubt_can_be_made_anew_later(machine, failing, impatient):
    one = machine("one")
    id = one.remember("Lunch is at noon").id
    with failing("one", ["insert"], **NO_MAJORITY), pytest.raises(OutcomeUnknownError):
        one.update(id, text="Lunch is at one")
    for text in ("Lunch is at two", "Lunch is at one"):
        assert one.get(one.update(id, text=text).id).text == text


def test_a_lost_reply_is_settled_without_troubling_the_caller(machine, monkeypatch):
    one, append, tries = machine("one"), shared.MongoLog.append, []

    def reply_lost(remote, commit):
        tries.append(append(remote, commit))
        if len(tries) == 1:
            raise UnreachableError("the connection closed")
        return tries[-1]

    monkeypatch.setattr(shared.MongoLog, "append", reply_lost)
    one.tasks.add("Pay the invoice")
    assert len(one.tasks.list()) == 1 and tries == [True, True]


def test_reads_neither_wait_for_a_write_in_flight_nor_see_it(machine, monkeypatch):
    one, append, in_flight, go_on = machine("one"), shared.MongoLog.append, threading.Event(), threading.Event()
    id = one.remember("Bins go out on Monday").id

    def slow(remote, commit):
        in_flight.set()
        assert go_on.wait(30)
        return append(remote, commit)

    monkeypatch.setattr(shared.MongoLog, "append", slow)
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(one.remember, "Bins are emptied on Tuesday")
        assert in_flight.wait(30)
        assert texts(one.recall("bins")) == texts(one.list()) == ["Bins go out on Monday"]
        assert one.get(id).accesses == 0 and one.stats().memories == 1 and not saving.done()
        go_on.set()
    one.catch_up()
    assert one.get(id).accesses == 1 and len(one.list()) == 2


def test_cut_off_a_machine_refuses_writes_says_that_reads_may_be_stale_and_erases_on_return(
    machine, failing, impatient, tmp_path
):
    one, two = machine("one"), machine("two")
    secret = one.remember("The safe opens with 4711").id
    two.catch_up()
    with failing("two"):
        one.erase(secret)
        hits = two.recall("safe", record=False)
        assert "may be stale" in hits.notice and "may be stale" in two.stale and "shared" in two.stats().problems
        with pytest.raises(StoreError, match=r"nothing was written, as the shared store mongodb://\S+ failed"):
            two.remember("Never written")
        two.close()
        offline = machine("two")
        assert "may be stale" in offline.stale
    wait_for(lambda: not offline.stale)
    assert offline.get(secret).status == "erased" and offline.list() == []
    assert tombstone(0) in (tmp_path / "two" / "keys").read_bytes()


def test_tools_hooks_and_the_page_say_that_they_may_be_stale(machine, failing, impatient, tmp_path):
    one = machine("one")
    id = one.remember("Never deploy on Fridays", pinned=True).id
    start = {"hook_event_name": "SessionStart", "session_id": "s", "source": "startup", "cwd": str(tmp_path)}
    with in_process(one) as full, in_process(one, compact=True) as compact:
        assert "stale" not in full("read", uri=f"memory://entry/{id}")
        with failing("one"):
            wait_for(lambda: one.stale)
            assert "may be stale" in full("read", uri=f"memory://entry/{id}")["stale"]
            assert "may be stale" in str(full.portal.call(full.client.read_resource, "memory://all").contents)
            assert compact.text("recall", query="deploy").count("may be stale") == 1
            assert "may be stale" in full.refusal("forget", id="m00000630000")
            printed = answer(one, b"claude-code\n\n" + json.dumps(start).encode()).partition(b"\n")[2]
            assert b"Fridays" in printed and b"may be stale" in printed
            page = TestClient(http.app(one), base_url="http://127.0.0.1").get("/api/memories").json()
            assert "may be stale" in page["notice"]
            with pytest.raises(StoreError):  # and not "there is no such scope"
                one.erase_scope("made elsewhere meanwhile")


def test_once_erase_returns_no_cache_serves_the_text_even_if_its_thread_is_late(machine, db, monkeypatch):
    one, two = machine("one"), machine("two")
    secret = one.remember("The safe opens with 4711").id
    past, late = two.as_of(two.catch_up()), two._store.cache
    wait = late._wake.wait
    monkeypatch.setattr(late._wake, "wait", lambda seconds: wait())  # as in a process that was stopped
    one.erase(secret)
    assert past.recall("safe") == [] and two.get(secret).status == "erased"
    assert server_keys(db) == [tombstone(0)]


def test_another_machine_finishes_an_erase_whose_machine_died(machine, failing, impatient, db):
    one = machine("one")
    secret = one.remember("The safe opens with 4711").id
    with failing("one", ["update"]):
        with pytest.raises(OutcomeUnknownError, match="the erase is logged"):
            one.erase(secret)
        one.close()
    assert server_keys(db) != [tombstone(0)]
    machine("two")
    wait_for(lambda: server_keys(db) == [tombstone(0)])


def test_a_cache_that_is_far_behind_destroys_erased_keys_first(machine, failing, monkeypatch):
    monkeypatch.setattr(shared, "_COMMITS_A_READ", 4)
    one, two, commits, go_on = machine("one"), machine("two"), shared.MongoLog.commits, threading.Event()
    secret = one.remember("The safe opens with 4711").id
    two.catch_up()
    behind = two._store.cache
    with failing("two"):
        wait_for(lambda: behind.problem)
        for number in range(10):
            one.remember(f"Note {number}")
        one.erase(secret)
        behind.remote.commits = lambda after: (after == 2 or go_on.wait(30)) and commits(behind.remote, after)
    try:
        wait_for(lambda: behind.keys.is_erased(0))
        assert two.stale and "4711" not in str([two.recall("safe"), two.get(secret), two.list()])
    finally:
        go_on.set()


def test_a_long_commit_is_stored_in_parts(machine, monkeypatch, db):
    monkeypatch.setattr(server, "PART_BYTES", 1000)
    id = machine("one").remember("word " * 1000 + "end").id
    assert db.event_parts.count_documents({}) > 1 and machine("two").get(id).text.endswith("word end")


def test_the_turn_goes_round_in_order_and_passes_over_a_dead_writer(machine, db, monkeypatch):
    monkeypatch.setattr(leases, "SLICE_SECONDS", 0)
    machines = {name: machine(name) for name in ("one", "two", "three")}
    db.leases.insert_one({"_id": "0:writer", "queue": ["dead"]})
    with ThreadPoolExecutor(3) as pool:
        saving = []
        for name, each in machines.items():
            saving.append(pool.submit(each.remember, name))
            wait_for(lambda: len(db.leases.find_one()["queue"]) == len(saving) + 1 or saving[0].done())
    assert [each.result().position for each in saving] == [2, 3, 4]
    wait_for(lambda: db.leases.find_one()["queue"] == [])


def test_one_machine_has_an_actors_lease_until_it_closes_or_falls_silent(machine, monkeypatch):
    one, two, three = (machine(name) for name in ("one", "two", "three"))
    first, second, third = (each._store.lease("merge") for each in (one, two, three))
    assert first.acquire() and not second.acquire() and second.is_in_use()
    one.close()
    assert wait_for(second.acquire, 3) and not third.acquire()
    monkeypatch.setattr(local_leases, "LAPSES_AFTER_SECONDS", 0.05)
    assert wait_for(third.acquire)


def test_background_actors_decide_once_for_all_machines(machine, passes):
    one, two = (machine(name, background=True) for name in ("one", "two"))
    id = one.remember("Never deploy on Fridays", pinned=True).id
    two.catch_up()
    wait_for(lambda: two.get(id).tier == "long_term" and not any(two.stats().backlog.values()))
    assert kinds(two.events()).count("promoted") == 1 and two.verify().ok


def test_folders_and_databases_that_do_not_belong_together_are_refused(machine, open_memory, uri, db):
    open_memory("local").remember("Kept")
    with pytest.raises(RefusedError, match="holds a local store"):
        machine("local")
    with pytest.raises(StoreError, match="there is no shared store"):
        machine("reader", read_only=True)
    machine("one").close()
    with pytest.raises(RefusedError, match="cache of a shared store"):
        open_memory("one")
    other = uri.replace(db.name, f"{db.name}x")
    open_memory("other", shared=other).close()
    with pytest.raises(RefusedError, match="does not continue"):
        open_memory("one", shared=other)


@pytest.mark.parametrize("name", ["local", "config", "admin"])
def test_mongodbs_own_databases_are_refused(open_memory, node, name):
    with pytest.raises(InvalidInputError, match="authSource"):
        open_memory("one", shared=f"mongodb://{node.host}/{name}")


def test_a_uri_is_no_folder_and_a_shared_database_takes_no_replica(machine, uri, db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInputError, match="shared=") as refusal:
        Memory.open(uri.replace("//", "//ann:hunter2@"))
    assert "hunter2" not in str(refusal.value) and not list(tmp_path.glob("mongodb*"))
    assert "holds a shared store" in run("replica", "push", uri, "--store", machine("one").path, expect=1).output


def test_a_store_moves_to_the_server_and_back_with_one_digest(open_memory, machine, uri, db, tmp_path, monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "support:WordEmbedder")
    local = open_memory("local")
    doomed, append = busy(local), shared.MongoLog.append
    with monkeypatch.context() as patch:
        patch.setattr(shared.MongoLog, "append", lambda self, commit: commit.number > 1 and append(self, commit))
        run("shared", "upload", uri, "--store", local.path, expect=1)
    with pytest.raises(RefusedError, match="upload that has not finished"):
        machine("one")
    assert data("shared", "upload", uri, "--store", local.path)["digest"] == local.digest()
    one = machine("one")
    assert one.digest() == local.digest() and one.verify().ok and not any(one.stats().backlog.values())
    run("remember", "Geese are loud", "--shared", uri, "--store", tmp_path / "cli")
    assert "already holds" in run("shared", "upload", uri, "--store", local.path, expect=1).output
    one.erase_scope("farm")
    assert sum(key == tombstone(owner) for owner, key in enumerate(server_keys(db))) == len(server_keys(db)) - 1
    assert data("shared", "download", "--shared", uri, "--store", tmp_path / "back")["digest"] == one.digest()
    back = open_memory("back")
    assert back.verify().ok and back.get(doomed).status == "erased"
    assert found("list", "--store", back.path) == ["Geese are loud"]


def test_a_local_store_imports_nothing_of_this(tmp_path):
    code = (
        "import sys, ebbtide; ebbtide.Memory.open(sys.argv[1], embedder=None).remember('a');"
        "print([name for name in sys.modules if 'mongo' in name or '.shared' in name or '_partitions' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "store"], text=True) == "[]\n"
