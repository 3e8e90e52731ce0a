"""The expected energies were worked out with `bc -l` from the formulas in docs/explanation/concepts.md."""

import math
from datetime import timedelta

import pytest

from ebbtide import InvalidInputError

from support import START


@pytest.mark.parametrize(
    ("policy", "by_day"),
    [
        ({}, {0: 1, 1: 0.754018180, 3: 0.5, 7: 0.293446942, 30: 0.081413188, 365: 0.005808854}),
        ({"alpha": 1, "half_life_days": 10}, {10: 0.5, 30: 0.25, 90: 0.1}),
        ({"curve": "exponential"}, {0: 1, 1: 0.793781377, 7: 0.198566663, 30: 0.000979551}),
        ({"curve": "two_component"}, {0: 1, 1: 0.446923486, 7: 0.149959376, 30: 0.015344521}),
    ],
)
def test_an_unused_memory_fades_along_its_curve(memory, clock, policy, by_day):
    memory.set_policy({"energy": policy})
    saved, found = memory.remember("plain"), {}
    for day in by_day:
        clock.now = START + timedelta(days=day)
        found[day] = memory.get(saved.id).energy
    assert found == pytest.approx(by_day, abs=1e-9)


@pytest.mark.parametrize(
    ("importance", "uses", "idle_days", "expected"),
    [
        (0.1, 0, 0, 1),
        (0.75, 0, 0, 1.5),
        (1, 0, 3, 1),
        (0.5, 1, 0, 1.515716567),
        (0.5, 9, 0, 3.981071706),
        (0.8, 2, 7, 0.907658176),
    ],
)
def test_uses_and_importance_raise_it_and_a_use_restarts_the_clock(
    memory, clock, importance, uses, idle_days, expected
):
    saved = memory.remember("used", importance=importance)
    for _ in range(uses):
        clock.advance(days=20)
        memory.touch(saved.id)
    clock.advance(days=idle_days)
    assert memory.get(saved.id).energy == pytest.approx(expected, abs=1e-9)


def test_the_clock_starts_at_the_save_and_never_runs_backwards(memory, clock):
    saved = memory.remember("old news", at=START - timedelta(days=900))
    clock.advance(days=-30)
    assert memory.get(saved.id).energy == 1


def test_an_import_brings_its_own_life(memory):
    life = {"uses": 3, "strength": 1.5, "last_used": START - timedelta(days=3), "tier": "long_term"}
    (saved,) = memory.remember_many([{"text": "from elsewhere", "restore": life}])
    record = memory.get(saved.id)
    assert (record.tier, record.energy) == ("long_term", pytest.approx(1.723047532))


def test_strength_grows_by_boosts_and_unrelated_use_up_to_two(memory):
    saved = memory.remember("A rule", tags=["ops", "db"])
    memory.touch(saved.id, boost=True)
    memory.touch(saved.id, tags=["db"])
    memory.touch(saved.id, tags=["travel"])
    assert memory.get(saved.id).strength == 1.15
    memory.update(saved.id, importance=0.9)
    assert memory.get(saved.id).strength == 1.95
    memory.touch(saved.id, boost=True)
    assert memory.get(saved.id).strength == 2


def test_a_recall_is_an_access_for_all_and_one_use_a_day_for_the_first_three(memory, clock):
    memory.remember_many({"text": f"pump {name}"} for name in "abcde")
    ids = [hit.id for hit in memory.recall("pump")]
    memory.recall("pump")
    memory.recall("pump", record=False)
    clock.advance(days=1)
    memory.recall("pump", limit=1)
    assert [(memory.get(id).uses, memory.get(id).accesses) for id in ids] == [(2, 3), (1, 2), (1, 2), (0, 2), (0, 2)]


@pytest.mark.parametrize("changes", [{"decay": {"archive": 1}}, {"energy": {"alpha": math.nan}}, {"decay": 3}, 7])
def test_a_bad_policy_is_refused(memory, changes):
    with pytest.raises(InvalidInputError):
        memory.set_policy(changes)
    assert memory.position == 1
