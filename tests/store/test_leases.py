"""One process at a time does an actor's work, and one that cannot go on does not stop the others."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from ebbtide import Memory
from ebbtide.store import leases
from ebbtide.store.files import FileLock
from ebbtide.store.leases import Lease

from support import WordEmbedder, wait_for


class Recording(WordEmbedder):
    def __init__(self):
        super().__init__()
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        return super().embed(texts)


def hold(folder, flaw):
    """In another process: stay in the middle of an embedder's pass until the input ends."""
    entered, released = threading.Event(), threading.Event()

    class Slow(WordEmbedder):
        def embed(self, texts):
            entered.set()
            released.wait()
            return super().embed(texts)

    with Memory.open(folder, embedder=Slow()) as memory:
        memory.remember("The depot is in Ghent")
        entered.wait()
        if flaw == "forked" and os.fork():
            os._exit(0)
        print("holding", flush=True)
        sys.stdin.read()
        if flaw == "forked":
            os._exit(0)
        released.set()
        wait_for(lambda: not memory.stats().backlog["embedder"])


@pytest.fixture
def start_holder(tmp_path):
    started = []

    def start(flaw=""):
        command = [sys.executable, __file__, tmp_path / "store", flaw]
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert started[-1].stdout.readline() == b"holding\n"
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def test_a_second_process_leaves_an_actors_work_to_the_one_that_is_at_it(passes, start_holder, open_memory):
    holder, embedder = start_holder(), Recording()
    memory = open_memory(background=True, embedder=embedder)
    wait_for(lambda: passes["embedder"] >= 3 or embedder.seen)
    assert embedder.seen == []
    holder.stdin.close()
    assert holder.wait() == 0
    memory.remember("The van is green")
    wait_for(lambda: embedder.seen == ["The van is green"])


@pytest.mark.parametrize("flaw", ["killed", "stopped", "forked"])
def test_work_goes_on_when_its_holder_cannot(passes, start_holder, open_memory, monkeypatch, flaw):
    holder = start_holder(flaw)
    if flaw == "stopped":
        with open_memory()._store.log.writing():  # so that it is not stopped in a commit, which no lease can help
            holder.send_signal(signal.SIGSTOP)
            os.waitpid(holder.pid, os.WUNTRACED)
    else:
        holder.kill()
        holder.wait()
    # The lock of a dead holder is free at once, even if it left a child. A stopped one's lease has to lapse.
    monkeypatch.setattr(leases, "LAPSES_AFTER_SECONDS", 0.2 if flaw == "stopped" else 3600)
    memory = open_memory(background=True)
    wait_for(lambda: not memory.stats().backlog["embedder"])
    lock = FileLock(Lease(memory._store.folder, "embedder")._path)
    assert flaw != "stopped" or not lock.acquire(wait=False)


def test_a_process_without_an_embedder_leaves_that_work_to_one_that_has_it(passes, open_memory):
    without = open_memory(background=True, embedder=None)
    pinned = without.remember("Never deploy on Fridays", pinned=True)
    wait_for(lambda: without.get(pinned.id).tier == "long_term" and passes["embedder"])
    open_memory(background=True, embedder=(embedder := Recording()))
    without.remember("The van is green")
    wait_for(lambda: embedder.seen == ["Never deploy on Fridays", "The van is green"])


def test_a_long_pass_keeps_its_lease_until_it_counts_as_abandoned(passes, open_memory, monkeypatch):
    entered, released = threading.Event(), threading.Event()

    class Slow:
        name = "slow"

        def decide(self, view, policy, now):
            entered.set()
            released.wait(60)

    memory = open_memory(background=True)
    memory.add_actor(Slow())
    memory.remember("The van is green")
    wait_for(entered.is_set)
    rival = Lease(memory._store.folder, "slow")
    os.utime(rival._path, (0, 0))
    wait_for(rival.is_in_use)
    assert not rival.acquire()
    monkeypatch.setattr("ebbtide.actors.runtime.background.ABANDONED_SECONDS", 0)
    monkeypatch.setattr(leases, "LAPSES_AFTER_SECONDS", 0.2)
    wait_for(rival.acquire)
    released.set()


def test_a_lease_is_for_one_actor_and_is_free_once_released(tmp_path):
    first, second, other = Lease(tmp_path, "merge"), Lease(tmp_path, "merge"), Lease(tmp_path, "decay")
    assert [first.acquire(), second.acquire(), other.acquire()] == [True, False, True]
    second.release()
    assert not second.acquire()
    first.release()
    assert not second.is_in_use()
    assert [second.acquire(), first.acquire()] == [True, False]
    second.release()
    other.release()


if __name__ == "__main__":
    hold(*sys.argv[1:])
