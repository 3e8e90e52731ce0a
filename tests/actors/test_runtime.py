"""The actor system: each actor has its own thread and pace, and a fault stays with its actor."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide import StoreError
from ebbtide.actors.runtime import background, supervisor, system
from ebbtide.actors.runtime.worker import Pace, Worker

from support import Clock, WordEmbedder, kinds, texts, wait_for


class Stuck(WordEmbedder):
    """A judge, a custom actor or an embedder that does not answer until it is released."""

    def __init__(self):
        super().__init__("stuck")
        self.entered, self.released, self.seen = threading.Event(), threading.Event(), []

    def judge(self, *_):
        self.entered.set()
        self.released.wait()

    def decide(self, view, policy, now):
        self.seen.append(texts(view.changed))
        return self.judge()

    def embed(self, texts):
        self.judge()
        return super().embed(texts)


class WatchedClock(Clock):
    """The watch for other processes' commits reads the clock each time that it looks."""

    looks = 0

    def __call__(self):
        self.looks += threading.current_thread().name == "ebbtide-timers"
        return self.now

    def await_looks(self, count):
        target = self.looks + count
        wait_for(lambda: self.looks >= target)


@pytest.fixture
def clock():
    return WatchedClock()


@pytest.fixture
def stuck(open_memory):
    """It asks for `open_memory` so that it is released before the stores are closed."""
    stuck = Stuck()
    yield stuck
    stuck.released.set()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(supervisor, "SILENT_SECONDS", 0.2)
    monkeypatch.setattr(background, "SILENT_SECONDS", 0.2)


@pytest.fixture(params=["judge", "stuck"])
def give_work(request, open_memory, stuck):
    """Opens a store with work for a stuck judge or custom actor, and gives that actor's name too."""

    def opened(**options):
        memory = open_memory(judge=stuck if request.param == "judge" else None, **options)
        if request.param == "stuck":
            memory.add_actor(stuck)
        memory.remember_many({"text": f"The depot is in {town}"} for town in ("Ghent", "Lille"))
        return memory, request.param

    return opened


def test_a_hung_actor_delays_only_itself_and_is_named_until_it_answers(passes, impatient, give_work, stuck, clock):
    memory, name = give_work(background=True)
    wait_for(stuck.entered.is_set)
    pinned, first = memory.remember("Never deploy on Fridays", pinned=True), memory.remember("The van is green")
    twin = memory.remember("the van is green.")
    wait_for(lambda: memory.get(pinned.id).tier == "long_term" and memory.get(twin.id).id == first.id)
    clock.advance(days=100)
    wait_for(lambda: memory.get(first.id).tier == "archived")
    wait_for(lambda: name in memory.stats().problems)
    assert "has not answered" in memory.consolidate().problems[name]
    stuck.released.set()
    wait_for(lambda: not memory.stats().problems)


def test_consolidate_gives_up_on_an_actor_that_hangs_and_runs_the_others(impatient, give_work, monkeypatch):
    monkeypatch.setattr(supervisor, "ABANDONED_SECONDS", 0.3)
    memory, name = give_work()
    pinned = memory.remember("Never deploy on Fridays", pinned=True)
    assert "has not answered" in memory.consolidate().problems[name]
    wait_for(lambda: memory.get(pinned.id).tier == "long_term")


def test_closing_leaves_a_hung_actor_behind_and_ends_the_wait_for_it(impatient, open_memory, stuck, monkeypatch):
    monkeypatch.setattr(system, "_STOP_SECONDS", 0.05)
    memory = open_memory(embedder=stuck)
    memory.remember("The van is green")
    with ThreadPoolExecutor(1) as pool:
        settling = pool.submit(memory.settle)
        try:
            wait_for(stuck.entered.is_set)
            memory.close()
            with pytest.raises(StoreError, match="closed"):
                settling.result(timeout=10)
        finally:
            stuck.released.set()


def test_an_actor_that_gets_no_thread_stops_neither_the_writer_nor_the_timers(passes, open_memory, monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch:
        patch.setattr(supervisor.WorkerActor, "start", refuse)
        memory = open_memory(background=True)
        pinned = memory.remember("Never deploy on Fridays", pinned=True)
        wait_for(lambda: {"promote", "decay"} <= set(memory.stats().problems), seconds=10)
    memory.remember("The next commit starts them")
    wait_for(lambda: memory.get(pinned.id).tier == "long_term" and not memory.stats().problems)


def test_commits_during_a_pass_leave_one_message_and_none_is_missed(passes, open_memory, stuck, clock):
    memory = open_memory(background=True)
    memory.add_actor(stuck)
    memory.remember("first")
    wait_for(stuck.entered.is_set)
    for text in "abcde":
        memory.remember(text)
        clock.await_looks(2)
    assert memory._runtime._supervisors["stuck"]._actor.actor_inbox.qsize() == 1
    stuck.released.set()
    wait_for(lambda: stuck.seen == [["first"], list("abcde")])


def test_a_promotion_does_not_wait_for_writing_to_pause(open_memory, monkeypatch):
    monkeypatch.setattr(Worker, "pace", Pace(quiet_seconds=3600, longest_seconds=3600))
    memory = open_memory(background=True)
    pinned = memory.remember("Never deploy on Fridays", pinned=True)
    wait_for(lambda: memory.get(pinned.id).tier == "long_term")


def test_an_actor_works_at_last_though_writing_never_pauses(passes, open_memory, monkeypatch):
    monkeypatch.setattr(Worker, "pace", Pace(quiet_seconds=0.4, longest_seconds=0.5))
    memory = open_memory(background=True, embedder=None)
    first, twin = memory.remember("The van is green"), memory.remember("the van is green.")
    wait_for(lambda: memory.touch(first.id) and memory.get(twin.id).id == first.id)


def test_an_idle_store_runs_no_passes_until_the_hour(passes, open_memory, clock):
    def rests():
        before = passes.copy()
        clock.await_looks(15)
        return passes == before

    memory = open_memory(background=True)
    memory.remember("Never deploy on Fridays", pinned=True)
    wait_for(lambda: not any(memory.stats().backlog.values()) and rests())
    before, position = passes.copy(), memory.position
    clock.advance(minutes=59)
    assert rests()
    clock.advance(minutes=1)
    wait_for(lambda: set(passes - before) == set(before) and rests())
    assert memory.position == position


def test_while_the_model_is_offline_the_rules_go_by_words_and_then_it_catches_up(passes, open_memory):
    class Offline(WordEmbedder):
        is_offline = True

        def embed(self, texts):
            if self.is_offline:
                raise OSError("no network")
            return super().embed(texts)

    memory = open_memory(background=True, embedder=(embedder := Offline()))
    first, twin = memory.remember("The van is green"), memory.remember("the van is green.")
    wait_for(lambda: memory.get(twin.id).id == first.id)
    assert "no network" in memory.stats().problems["embedder"]
    embedder.is_offline = False
    wait_for(lambda: not memory.stats().backlog["embedder"] and not memory.stats().problems)


def test_a_pass_at_the_rate_limit_rests_however_much_news_comes(passes, open_memory, clock, monkeypatch):
    monkeypatch.setattr(background, "_RETRY_SECONDS", 3600)
    memory = open_memory(background=True, embedder=None)
    memory.set_policy({"proposals_per_minute": 1})
    memory.remember_many({"text": f"pin {n}", "pinned": True} for n in range(70))
    wait_for(lambda: memory.events(kind="promoted"))
    clock.await_looks(5)  # a message may have been on its way
    before = passes["promote"]
    for n in range(5):
        memory.remember(f"later pin {n}", pinned=True)
        clock.await_looks(2)
    assert passes["promote"] <= before + 1


def test_a_recall_decides_nothing_in_scopes_that_it_did_not_name(open_memory, monkeypatch):
    monkeypatch.setattr(background.Schedule, "hear", lambda *_, **__: None)  # so that only recalls do any work
    memory = open_memory(background=True)
    for scope in ("mine", "theirs"):
        memory.remember_many({"text": text, "scope": scope} for text in ("The van is green", "the van is green."))
    for scope, other in (("mine", "theirs"), ("theirs", "mine")):
        before = memory.events(scope=other)
        assert texts(memory.recall("van", scope=scope, record=False)) == ["The van is green"]
        assert "merged" in kinds(memory.events(scope=scope))
        assert memory.events(scope=other) == before


def test_a_custom_actor_runs_where_it_was_added_whoever_opened_first_or_wrote(passes, open_memory, stuck):
    first, second = open_memory(background=True), open_memory(background=True)
    stuck.released.set()
    second.add_actor(stuck)
    wait_for(lambda: passes["stuck"])
    first.remember("from elsewhere")
    wait_for(lambda: stuck.seen == [["from elsewhere"]])
