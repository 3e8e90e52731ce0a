import json
import logging
import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from ebbtide import InvalidInputError, RefusedError, StoreError
from ebbtide.adapters.mongodb import operations, search, server, shipping
from ebbtide.adapters.mongodb.address import Address, ReplicaError
from ebbtide.store.keys import tombstone

from support import ROOT, run_cli, texts, wait_for
from support.cli import data, run


@pytest.fixture
def uri(node, db):
    return f"mongodb://{node.host}/{db.name}?replicaSet=rs"


def debated(memory, problem="Which database holds orders?", scope="default", agents=("ann", "bob")):
    ledger = memory.decisions
    id = ledger.open(problem, workflow_id="shop", scope=scope).id
    ledger.argue(id, agents[0], "It has transactions.", position="postgres", confidence=0.8)
    ledger.argue(id, agents[1], "It is simple.", position="files", confidence=0.9)
    ledger.step(id, "benchmark", details={"rows": 5})
    ledger.decide(id, "postgres", 0.7)
    ledger.verify(id, True)
    return id


def shipped(db, memory):
    return wait_for(lambda: (db.checkpoint.find_one() or {}).get("readable") == memory.position)


def everything(db):
    return repr([list(db[name].find()) for name in server.READABLE])


@contextmanager
def failing(node, commands, mode="alwaysOn", **data):
    node.client.admin.command("configureFailPoint", "failCommand", mode=mode, data={"failCommands": commands, **data})
    try:
        yield
    finally:
        node.client.admin.command("configureFailPoint", "failCommand", mode="off")


def test_a_restored_store_has_the_same_digest_and_carries_on(memory, open_memory, uri, db, tmp_path, monkeypatch):
    monkeypatch.setattr(shipping, "BATCH", 7)
    saved = memory.remember_many({"text": f"Fact {n} about otters"} for n in range(20))
    debate, task = debated(memory), memory.tasks.add("Feed the otters")
    memory.settle()
    memory.erase(saved[0].id)
    pushed = operations.push(memory.path, uri)
    assert (pushed.events, pushed.digest) == (memory.position, memory.digest())
    assert operations.push(memory.path, uri).events == 0
    assert db["keys"].count_documents({}) == 22  # no spares

    assert operations.restore(tmp_path / "other", uri).digest == memory.digest()
    other = open_memory("other")
    assert other.verify().ok
    assert other.get(saved[0].id).status == "erased"
    assert texts(other.recall("fact 7", limit=1)) == ["Fact 7 about otters"]
    assert other.decisions.replay(debate) == memory.decisions.replay(debate)
    assert [each.id for each in other.tasks.list()] == [task.id]
    other.remember("Written on the new machine")
    assert operations.push(other.path, uri).position == other.position
    with pytest.raises(RefusedError, match="ahead of this store"):
        operations.push(memory.path, uri)


def test_auditors_get_readable_collections_with_their_indexes(open_memory, uri, db):
    memory = open_memory(replica=uri)
    saved = memory.remember("$where is text", tags=["a"], metadata={"a.b": 1})
    awkward = memory.remember("Odd keys", metadata={"$ref": {"nul\0": 1}})
    id = debated(memory)
    memory.update(saved.id, importance=0.9)
    shipped(db, memory)
    found = db.memories.find_one({"_id": saved.id})
    assert (found["text"], found["importance"], found["metadata"]) == ("$where is text", 0.9, {"a.b": 1})
    assert json.loads(db.memories.find_one({"_id": awkward.id})["metadata"]) == {"$ref": {"nul\0": 1}}
    assert db.debates.find_one({"workflow_id": "shop"})["final_decision"] == "postgres"
    assert [each["agent_id"] for each in db.arguments.find({"debate_id": id}).sort("_id")] == ["ann", "bob"]
    assert db.agent_opinions.find_one({"agent_id": "bob"})["position"] == "files"
    assert {each["agent_id"]: each["elo"] for each in db.agent_elo.find()} == {"ann": 1216, "bob": 1184}
    assert db.workflows.find_one({"workflow_id": "shop"})["details"] == {"rows": 5}
    decision = db.decision_history.find_one({"context_hash": memory.decisions.get(id).context_hash})
    assert decision["outcome_verified"] and len(decision["problem_embedding"]) == 128
    for name, keys in {
        "debates": [("workflow_id", 1), ("created_at", -1)],
        "arguments": [("debate_id", 1), ("agent_id", 1)],
        "decision_history": [("context_hash", 1)],
    }.items():
        wait_for(lambda: keys in [index["key"] for index in db[name].index_information().values()])  # noqa: B023


def test_another_stores_log_and_a_diverged_one_are_refused(memory, open_memory, uri, db, tmp_path):
    memory.remember("Shared past")
    operations.push(memory.path, uri)
    with pytest.raises(RefusedError, match="another store's log"):
        operations.push(open_memory("stranger").path, uri)
    operations.restore(tmp_path / "twin", uri)
    twin = open_memory("twin")
    memory.remember("One future")
    twin.remember("Another future")
    operations.push(memory.path, uri)
    before = list(db.events.find()), list(db["keys"].find()), everything(db)
    for operation in (operations.push, operations.status):
        with pytest.raises(RefusedError, match="diverged"):
            operation(twin.path, uri)
    assert (list(db.events.find()), list(db["keys"].find()), everything(db)) == before
    twin.close()
    twin = open_memory("twin", replica=uri)
    assert "diverged" in wait_for(lambda: twin.stats().problems.get("replica"))


def test_a_database_with_other_data_is_left_alone(memory, uri, db):
    db.memories.insert_one({"_id": "theirs"})
    with pytest.raises(RefusedError, match="other data"):
        operations.push(memory.path, uri)
    assert db.list_collection_names() == ["memories"]


def test_a_shipment_cut_short_is_finished_with_nothing_doubled(memory, open_memory, node, uri, db, tmp_path):
    memory.remember("First")
    operations.push(memory.path, uri)
    operations.restore(tmp_path / "twin", uri)
    memory.remember_many({"text": f"Note {n}"} for n in range(5))
    with failing(node, ["update"], errorCode=2), pytest.raises(ReplicaError):
        operations.push(memory.path, uri)
    assert db.events.count_documents({}) == memory.position > db.checkpoint.find_one()["position"]
    twin = open_memory("twin")
    twin.remember("A rival for the same positions")
    with pytest.raises(RefusedError, match="diverged"):
        operations.push(twin.path, uri)
    memory.remember("Last")
    operations.push(memory.path, uri)
    assert (db.events.count_documents({}), db.memories.count_documents({})) == (memory.position, 7)
    assert operations.restore(tmp_path / "other", uri).digest == memory.digest()


def test_a_write_that_no_majority_confirmed_does_not_move_the_checkpoint(memory, node, uri, db):
    operations.push(memory.path, uri)
    memory.remember("Unconfirmed")
    unconfirmed = {"code": 64, "errmsg": "waiting for replication timed out"}
    with failing(node, ["insert"], writeConcernError=unconfirmed), pytest.raises(ReplicaError, match="replication"):
        operations.push(memory.path, uri)
    assert operations.status(memory.path, uri).lag == 1


def test_a_key_that_is_shipped_erased_is_never_restored_without_its_erase(memory, node, uri, tmp_path, monkeypatch):
    monkeypatch.setattr(shipping, "BATCH", 2)
    operations.push(memory.path, uri)
    saved = memory.remember_many({"text": f"Note {n}"} for n in range(6))
    memory.erase(saved[0].id)
    with failing(node, ["insert"], {"skip": 2}, errorCode=2), pytest.raises(ReplicaError):
        operations.push(memory.path, uri)
    assert operations.restore(tmp_path / "early", uri).position == 1
    operations.push(memory.path, uri)
    assert operations.restore(tmp_path / "late", uri).digest == memory.digest()


def test_an_event_larger_than_a_document_is_shipped_in_parts(memory, uri, db, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "PART_BYTES", 1000)
    memory.remember("long " * 3000)
    operations.push(memory.path, uri)
    assert db.event_parts.count_documents({}) >= 15
    assert operations.restore(tmp_path / "other", uri).digest == memory.digest()


@pytest.mark.parametrize(
    ("harm", "named"),
    [
        (lambda db: db.events.delete_one({"_id": 3}), "position 3 is missing"),
        (lambda db: db.events.update_one({"_id": 3}, {"$set": {"record": b"x" * 60}}), "position 3 does not match"),
        (lambda db: db["keys"].delete_one({"_id": 1}), "keys .* missing"),
        (lambda db: db["keys"].update_one({"_id": 1}, {"$set": {"slot": b"x" * 32}}), "keys .* not valid"),
        (lambda db: db["keys"].update_one({"_id": 1}, {"$set": {"slot": tombstone(1)}}), "no erase is logged"),
    ],
)
def test_a_damaged_replica_is_not_restored(memory, uri, db, tmp_path, harm, named):
    memory.remember_many({"text": f"Note {n}"} for n in range(4))
    operations.push(memory.path, uri)
    harm(db)
    for _ in range(2):
        with pytest.raises(RefusedError, match=named):
            operations.restore(tmp_path / "other", uri)


def test_restore_replaces_nothing(memory, uri, tmp_path):
    with pytest.raises(RefusedError, match="holds no store"):
        operations.restore(tmp_path / "other", uri)
    assert not (tmp_path / "other").exists()
    operations.push(memory.path, uri)
    with pytest.raises(RefusedError, match="not empty"):
        operations.restore(memory.path, uri)


def test_erasure_reaches_the_keys_and_the_readable_collections(open_memory, uri, db):
    memory = open_memory(replica=uri)
    secret = memory.remember("The zebra password")
    debate = debated(memory, "Where does the zebra live?", agents=("ann", "zebra-keeper"))
    kept = debated(memory)
    shipped(db, memory)
    assert everything(db).count("zebra") > 5
    memory.erase(secret.id)
    assert any("oplog" in words for words in memory.erase(debate).unreached)
    shipped(db, memory)
    assert "zebra" not in everything(db) and debate not in everything(db) and kept in everything(db)
    assert [key["slot"] == tombstone(key["_id"]) for key in db["keys"].find().sort("_id")] == [True, True, False]
    memory.erase_scope("default")
    shipped(db, memory)
    assert not any(db[name].find_one() for name in server.READABLE)


def test_a_process_without_the_uri_names_the_replica_that_it_cannot_reach(memory, node, uri, db):
    secret = memory.remember("The zebra password")
    operations.push(memory.path, uri)
    behind = [words for words in memory.erase(secret.id).unreached if "replica push" in words]
    assert len(behind) == 1 and f"{node.host}/{db.name}" in behind[0]
    operations.push(memory.path, uri)
    assert "zebra" not in everything(db)


def test_local_work_goes_on_through_an_outage_and_is_shipped_afterwards(open_memory, node, uri, db, monkeypatch):
    monkeypatch.setattr(operations, "_STATUS_SECONDS", 0.3)
    memory = open_memory(replica=uri)
    secret, debate = memory.remember("The zebra password"), debated(memory)
    shipped(db, memory)
    with node.frozen():
        memory.remember("Saved in the dark")
        memory.settle()
        assert texts(memory.recall("dark", limit=1)) == ["Saved in the dark"]
        found = memory.decisions.similar("database for orders")
        assert (found.answered_by, found[0].id) == ("local", debate) and "cannot be reached" in found.notice
        assert any("replica push" in words for words in memory.erase(secret.id).unreached)
        status = operations.status(memory.path, uri)
        assert not status.reachable and status.lag >= 3
        open_memory(replica=uri).close()
    shipped(db, memory)
    assert "zebra" not in everything(db) and "Saved in the dark" in everything(db)
    assert operations.status(memory.path, uri).lag == 0
    wait_for(lambda: memory.decisions.similar("database for orders").answered_by == "exact")


def test_the_server_finds_what_the_local_index_does(open_memory, uri, db):
    memory, alone = open_memory(replica=uri), open_memory()
    for problem in ("Which database holds orders?", "Which queue holds jobs?", "When do we deploy?", "Who is on call?"):
        debated(memory, problem)
    debated(memory, "Which database holds invoices?", scope="other")
    shipped(db, memory)
    local = alone.decisions.similar("Which database holds invoices?")
    remote = wait_for(lambda: (f := memory.decisions.similar("Which database holds invoices?")).notice is None and f)
    assert (remote.answered_by, local.answered_by) == ("exact", "local")
    assert [each.id for each in remote] == [each.id for each in local] and len(remote) == 3
    assert [each.score for each in remote] == pytest.approx([each.score for each in local], abs=1e-5)

    vector = db.decision_history.find_one()["problem_embedding"]
    ways = [search.exact({}, vector, 5, built_in=built_in) for built_in in (True, False)]
    new, old = ({each["_id"]: each["cosine"] for each in db.decision_history.aggregate(way)} for way in ways)
    assert old == pytest.approx(new, abs=1e-5)

    fresh = debated(memory, "Which database holds invoices?")
    assert memory.decisions.similar("Which database holds invoices?")[0].id == fresh  # shipped or not


def test_a_ready_search_index_is_tried_first_and_its_failure_falls_back(memory, node, uri, db, monkeypatch):
    debate = debated(memory)
    operations.push(memory.path, uri)
    ready = {"status": "READY", "latestDefinition": search.definition(128)}
    monkeypatch.setattr(search.Collection, "list_search_indexes", lambda *_: [ready])
    vector, asked = db.decision_history.find_one()["problem_embedding"], []
    connection = server.Server(Address(uri), 10)
    searcher = search.Searcher(connection)
    assert searcher.nearest("default", "words", vector, 3) == ("exact", {debate: pytest.approx(1)})
    monkeypatch.setattr(searcher, "_run", lambda pipeline: asked.append(pipeline) or {debate: 1.0})
    assert searcher.nearest("default", "words", vector, 3)[0] == "vector_search"
    connection.close()
    stage = asked[0][0]["$vectorSearch"]
    assert (stage["index"], stage["path"], stage["numCandidates"]) == ("vector_index", "problem_embedding", 60)
    assert stage["filter"] == {"scope": {"$eq": "default"}, "embedder": {"$eq": "words"}}


def test_a_followed_copy_stays_live_and_cannot_fork(open_memory, uri, db, tmp_path):
    memory = open_memory(replica=uri)
    secret = memory.remember("The zebra password")
    shipped(db, memory)
    command = [sys.executable, "-m", "ebbtide", "replica", "follow", uri, "--store", tmp_path / "copy", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as following:
        try:
            assert json.loads(following.stdout.readline()) == {"position": memory.position}
            copy = open_memory("copy")
            assert texts(copy.recall("zebra")) == ["The zebra password"]
            with pytest.raises(StoreError, match="follows a replica"):
                copy.remember("A fork")
            with pytest.raises(RefusedError, match="another process"):
                next(operations.follow(copy.path, uri, threading.Event()))
            debate = debated(memory)
            memory.erase(secret.id)
            wait_for(lambda: copy.digest() == memory.digest())
            wait_for(lambda: tombstone(0) in (copy.path / "keys").read_bytes())
            assert not copy.recall("zebra") and copy.decisions.similar("orders")[0].id == debate
        finally:
            following.terminate()
    assert following.returncode == 0
    copy.close()
    operations.restore(tmp_path / "copy", uri)
    assert open_memory("copy").remember("Now it leads").position == memory.position + 1


def test_the_commands_push_show_the_lag_and_restore(memory, uri, tmp_path, monkeypatch):
    memory.remember("One")
    monkeypatch.setenv("EBBTIDE_REPLICA", uri)
    assert data("replica", "status", "--store", memory.path)["lag"] == 2
    assert memory.digest() in run("replica", "push", "--store", memory.path).stdout
    assert data("replica", "restore", "--store", tmp_path / "other")["digest"] == memory.digest()


def test_a_replica_that_was_emptied_is_filled_again(open_memory, node, uri, db):
    memory = open_memory(replica=uri)
    memory.remember("One")
    operations.push(memory.path, uri)
    memory.close()
    node.client.drop_database(db.name)
    memory = open_memory(replica=uri)
    memory.remember("Two")
    shipped(db, memory)
    assert db.memories.count_documents({}) == 2
    assert len(json.loads((memory.path / "replica.json").read_text())) == 1


def test_the_documented_uri_signs_in_a_user_of_the_admin_database(memory, node, db):
    node.client.admin.command("createUser", db.name, pwd="hunter2", roles=[{"role": "readWrite", "db": db.name}])
    documented = re.search(r"'(mongodb://.*)'", (ROOT / "docs/guides/replicas.md").read_text())[1]
    own = {"USER": db.name, "PASSWORD": "hunter2", "db1,db2,db3": node.host, "team": db.name, "rs0": "rs"}
    uri = re.sub("|".join(own), lambda found: own[found[0]], documented)
    memory.remember("The kiln fires on Mondays")
    operations.push(memory.path, uri)
    assert db.memories.count_documents({}) == 1
    assert "authSource=admin" in run("replica", "push", uri.partition("?")[0], "--store", memory.path, expect=1).stderr


def test_the_password_is_never_shown_or_stored(open_memory, node, db, caplog):
    caplog.set_level(logging.DEBUG)
    node.client[db.name].command("createUser", "ann", pwd="hunter2/x", roles=["readWrite"])
    right, wrong = (f"mongodb://ann:{password}@{node.host}/{db.name}" for password in ("hunter2%2Fx", "hunter2%2Fy"))
    memory = open_memory(replica=wrong)
    said = [wait_for(lambda: memory.stats().problems.get("replica"))]
    assert "Authentication failed" in said[0]
    said.append(repr(operations.push(memory.path, right)))
    said += memory.erase(memory.remember("Gone").id).unreached
    said.append(run_cli("replica", "push", wrong, "--store", memory.path, expect=1).stderr)
    said.append(run_cli("replica", "push", "extra", wrong, expect=2).stderr)
    memory.close()
    assert "hunter2" not in repr(said) + caplog.text
    assert not any(b"hunter2" in path.read_bytes() for path in memory.path.iterdir())


@pytest.mark.parametrize(
    "uri",
    [
        "mongodb://ann:hunter2@x@127.0.0.1/db",
        "mongodb://ann:hun/ter2@127.0.0.1/db",
        "mongodb://ann:12?hunter2@127.0.0.1/db",
        "mongodb://ann:hunter2",
        "http://ann:hunter2@127.0.0.1",
        "ann:hunter2@127.0.0.1",
    ],
)
def test_a_malformed_uri_is_refused_without_being_quoted(open_memory, uri):
    with pytest.raises(InvalidInputError, match="percent-encoded") as refusal:
        open_memory(replica=uri)
    assert "ter2" not in str(refusal.value)
