import threading

from pymongo import MongoClient

from ebbtide.adapters.mongodb import operations

from support import wait_for
from support.mongodb import replica_set


def test_killing_the_primary_under_load_loses_and_doubles_nothing(open_memory, tmp_path):
    with replica_set(tmp_path, 3) as nodes:
        uri = f"mongodb://{','.join(node.host for node in nodes)}/team?replicaSet=rs"
        memory, saved, stop = open_memory(replica=uri), [], threading.Event()
        debate = memory.decisions.open("Does the replica survive?").id

        def load():
            while not stop.wait(0.01):
                saved.append(memory.remember(f"Reading {len(saved)}").id)
                if len(saved) % 10 == 0:
                    memory.decisions.argue(debate, f"agent {len(saved) % 3}", "So far.", position="yes")

        with MongoClient(uri, serverSelectionTimeoutMS=90_000) as client:
            db = client.team

            def shipped():
                return (db.checkpoint.find_one() or {}).get("readable", 0)

            writer = threading.Thread(target=load)
            writer.start()
            try:
                wait_for(lambda: shipped() > 100, 90)
                primary = wait_for(lambda: next((node for node in nodes if node.is_primary()), None))
                # Killed at the worst moment: with a batch of events in, and their keys not.
                stall = {"failCommands": ["insert"], "namespace": "team.keys"}
                stall |= {"blockConnection": True, "blockTimeMS": 60_000}
                primary.client.admin.command("configureFailPoint", "failCommand", mode="alwaysOn", data=stall)
                wait_for(lambda: db.events.count_documents({}) > db.checkpoint.find_one()["position"], 90)
                primary.kill()
                killed_at = memory.position
                wait_for(lambda: shipped() > killed_at + 100, 120)
            finally:
                stop.set()
                writer.join()
            wait_for(lambda: shipped() == memory.position, 90)
            assert [event["_id"] for event in db.events.find().sort("_id")] == list(range(1, memory.position + 1))
            assert sorted(each["_id"] for each in db.memories.find()) == sorted(saved)
            assert db.arguments.count_documents({}) == len(saved) // 10
        assert operations.restore(tmp_path / "restored", uri).digest == memory.digest()
    restored = open_memory("restored")
    assert restored.verify().ok
    assert [restored.get(id).text for id in saved] == [f"Reading {n}" for n in range(len(saved))]
