"""The clock jumps ahead, the store is used, and the clock comes back."""

from datetime import timedelta

import pytest

from ebbtide.actors.runtime.passes import RuleWorker

from support import START, kinds, texts


def jump(memory, clock, days, during=lambda: None):
    clock.advance(days=days)
    found = during()
    memory.consolidate()
    clock.now = START + timedelta(hours=1)
    return found


@pytest.mark.parametrize("days", [10, 90, 3650])
def test_what_faded_in_the_future_is_as_it_was(memory, clock, days):
    saved = memory.remember("The spare fuse is behind the meter")
    jump(memory, clock, days)
    assert kinds(memory.consolidate().decisions) == ["time_corrected"]
    assert memory.get(saved.id).tier == "short_term" and memory.consolidate().decisions == []
    clock.advance(days=8)
    assert kinds(memory.consolidate().decisions) == ["flagged"] and memory.verify().ok


def test_a_save_from_the_far_future_is_older_than_what_follows_it_and_can_fade(memory, clock):
    during = jump(memory, clock, 3650, lambda: memory.remember("The depot is in Ghent"))
    memory.remember("The depot is in Lille")
    clock.advance(hours=5)
    memory.consolidate()
    assert texts(memory.recall("depot", record=False)) == ["The depot is in Lille", "The depot is in Ghent"]
    assert memory.get(during.id).at == START + timedelta(hours=1)
    clock.advance(days=100)
    memory.consolidate()
    assert memory.get(during.id).tier == "archived"


def test_a_time_that_the_caller_gave_is_left_alone(memory, clock):
    planned = START + timedelta(days=5000)
    saved = jump(memory, clock, 3650, lambda: memory.remember("The lease ends", at=planned))
    memory.consolidate()
    assert (memory.get(saved.id).at, memory.get(saved.id).last_used) == (planned, clock.now)


def test_a_history_that_is_replayed_out_of_order_keeps_its_dates(memory, clock):
    saved = jump(memory, clock, 200, lambda: memory.remember("The van is green"))
    assert memory.consolidate().decisions == [] and memory.get(saved.id).at == START + timedelta(days=200)


@pytest.mark.parametrize("days", [89.5, 91])
def test_nothing_is_corrected_if_the_clock_catches_up_during_the_pass(memory, clock, monkeypatch, days):
    memory.remember("The spare fuse is behind the meter")
    jump(memory, clock, 90)
    work_through = RuleWorker._work_through

    def later(worker, *arguments):
        clock.now = START + timedelta(days=days)
        work_through(worker, *arguments)

    monkeypatch.setattr(RuleWorker, "_work_through", later)
    assert memory.consolidate().decisions == [] and clock.now == START + timedelta(days=days)
    assert memory.verify().ok


def test_a_correction_can_be_undone_for_good(memory, clock):
    saved = memory.remember("The spare fuse is behind the meter")
    jump(memory, clock, 3650)
    memory.undo(memory.consolidate().decisions[0].position)
    assert memory.consolidate().decisions == [] and memory.get(saved.id).tier == "archived"
