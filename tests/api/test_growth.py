"""Ten times the work may cost about ten times as much. Work is counted here; `bench/growth.py` times it."""

import sys
import threading
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import islice, product

import pytest

from bench import fuzz
from bench.growth import OPERATIONS
from ebbtide import InvalidInputError, Memory


@contextmanager
def counted_calls():
    """Counts the calls made on this thread, and on those that start meanwhile."""
    calls = [0]

    def count(frame, event, argument):
        calls[0] += event in ("call", "c_call")

    threading.setprofile(count)
    sys.setprofile(count)
    try:
        yield calls
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


def spellings(count):
    words = ["the", "spare", "fuse", "lies", "behind", "that", "kitchen", "meter", "cupboard"]
    return [" ".join(each) for each in islice(product(*((word, word.title()) for word in words)), count)]


def update_a_key(memory, size):
    for number in range(size):
        memory.remember(f"Counter: {number}", key="counter")


def save_and_forget(memory, size):
    for _ in range(size):
        memory.forget(memory.remember("The door is open").id)


def save_and_forget_a_key(memory, size):
    for _ in range(size):
        memory.forget(memory.remember("The door is open", key="door").id)
        assert memory.find("door") is None


def save_and_reword(memory, size):
    for number in range(size):
        memory.update(memory.remember("Draft").id, text=f"Note {number}")


def link_to_one_memory(memory, size):
    hub = memory.remember("The depot").id
    for number in range(size):
        memory.relate(hub, memory.remember(f"Van {number}").id)
        memory.update(hub, text=f"The depot has {number} vans")
        memory.get(hub)


def merge_restatements(memory, size):
    memory.remember_many({"text": text} for text in spellings(size))
    memory.consolidate(actors="merge")
    assert memory.stats().memories == 1


def merge_restatements_after_an_undo(memory, size):
    memory.remember_many({"text": text, "scope": "other"} for text in spellings(2))
    memory.consolidate(actors="merge")
    memory.undo(memory.events(kind="merged")[0].position)
    memory.remember_many({"text": text} for text in spellings(size))
    memory.consolidate(actors="merge")
    assert memory.stats("default").memories == 1


@pytest.mark.parametrize(
    "work",
    [
        save_and_forget,
        save_and_forget_a_key,
        save_and_reword,
        link_to_one_memory,
        merge_restatements,
        merge_restatements_after_an_undo,
    ],
)
def test_ten_times_the_work_takes_about_ten_times_the_calls(open_memory, work):
    def calls(size):
        with counted_calls() as count, open_memory(str(size)) as memory:
            before = count[0]
            work(memory, size)
            return count[0] - before

    assert calls(200) < 15 * calls(20)


def test_the_first_use_of_a_key_does_not_unseal_its_history(open_memory, monkeypatch):
    with open_memory() as memory:
        update_a_key(memory, 50)
    keys, unsealed = (memory := open_memory())._store.keys, []
    unseal = keys.unseal
    monkeypatch.setattr(keys, "unseal", lambda *given: unsealed.append(given) or unseal(*given))
    assert memory.find("counter").text == "Counter: 49"
    assert len(unsealed) < 5


def test_a_text_that_comes_back_by_an_undo_is_a_repeat_again(memory):
    forgotten, reworded = memory.remember("The door is open"), memory.remember("Draft")
    changes = memory.forget(forgotten.id), memory.update(reworded.id, text="Final")
    for text in ("The door is open", "Draft"):
        memory.forget(memory.remember(text).id)  # the look-up has now left the first two out
    for change in changes:
        memory.undo(change.position)
    assert [memory.remember(text).id for text in ("The door is open", "Draft")] == [forgotten.id, reworded.id]


def test_each_time_of_a_text_is_found_among_the_others(memory, clock):
    times = [clock() - timedelta(days=days) for days in range(5)]
    ids = [memory.remember("The door is open", at=at).id for at in times]
    assert len(set(ids)) == 5
    assert [memory.remember("The door is open", at=at).id for at in times] == ids


def test_one_batch_does_not_merge_two_contexts_through_a_memory_that_has_none(memory):
    contexts = None, "office", "cottage"
    memory.remember_many({"text": t, "context": c} for t, c in zip(spellings(3), contexts, strict=True))
    memory.consolidate(actors="merge")
    assert sorted(record.context for record in memory.list()) == ["cottage", "office"]


def test_a_survivor_has_the_labels_of_its_twins_until_their_merge_is_undone(memory):
    first, *others = spellings(4)
    survivor = memory.remember(first).id
    for text, tag in zip(others, "aab", strict=True):
        memory.remember(text, tags=[tag])
        memory.consolidate(actors="merge")
        assert memory.get(survivor).tags[-1] == tag
    assert memory.get(survivor).tags == ("a", "b")
    memory.undo(memory.events(kind="merged")[-1].position)
    assert memory.get(survivor).tags == ("a",)


def test_the_benchmark_has_every_public_operation():
    assert {name for name in dir(Memory) if name[0] != "_" and callable(getattr(Memory, name))} <= set(OPERATIONS)


def test_the_fuzzer_can_call_each_of_its_targets(tmp_path):
    targets = fuzz.targets_in(tmp_path)
    assert len(targets) > 20
    for target in targets.values():
        with suppress(InvalidInputError):
            target("Hello")
