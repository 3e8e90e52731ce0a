"""Nothing that a host does from its own threads or callbacks can hang the store."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from ebbtide import StoreError

from support import texts, wait_for


def test_closing_answers_every_thread_that_is_writing(open_memory):
    memory, acknowledged = open_memory(), []

    def write(name):
        with pytest.raises(StoreError, match="closed"):
            for n in count():
                acknowledged.append(memory.remember(f"{name} {n}").id)

    with ThreadPoolExecutor(8) as pool:
        writers = [pool.submit(write, name) for name in range(8)]
        wait_for(lambda: len(acknowledged) > 50)
        memory.close()
        for writer in writers:
            writer.result(timeout=30)
    assert {record.id for record in open_memory().list()} == set(acknowledged)


def test_a_stuck_subscriber_does_not_keep_the_store_open(memory, monkeypatch):
    monkeypatch.setattr("ebbtide.actors.runtime.system._STOP_SECONDS", 0.1)
    release = threading.Event()
    memory.subscribe(lambda event: release.wait())
    memory.remember("one")
    memory.close()
    with pytest.raises(StoreError, match="closed"):
        memory.stats()
    release.set()


def test_subscribers_may_call_back_in(memory):
    done = []
    for _ in range(2):
        memory.subscribe(lambda event: event.kind == "remembered" and done.append(memory.settle()))
    memory.remember("one")
    wait_for(lambda: len(done) == 2)


def test_an_actor_that_calls_consolidate_is_refused(memory):
    class Greedy:
        name = "greedy"

        def decide(self, view, policy, now):
            return memory.consolidate()

    memory.add_actor(Greedy())
    memory.remember("one")
    assert "cannot call" in memory.consolidate().problems["greedy"]


def test_a_recall_does_not_wait_for_another_writer(open_memory):
    memory = open_memory(background=True)
    memory.remember("The kiln fires on Mondays")
    with ThreadPoolExecutor(1) as pool, memory._store.log.writing():
        assert texts(pool.submit(memory.recall, "kiln").result(timeout=30)) == ["The kiln fires on Mondays"]
