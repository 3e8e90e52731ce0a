import math
from datetime import timedelta

import pytest

from ebbtide import InvalidInputError

from support import START

WEEK = 7 * 86_400


@pytest.mark.parametrize(
    ("curve", "after_a_week"),
    [
        ("power_law", (1 + 7 / (3 / (2 ** (1 / 1.1) - 1))) ** -1.1),
        ("exponential", math.exp(-2.673e-6 * WEEK)),
        ("two_component", 0.7 * math.exp(-1.603e-5 * WEEK) + 0.3 * math.exp(-1.147e-6 * WEEK)),
    ],
)
def test_each_curve_follows_its_formula(memory, clock, curve, after_a_week):
    memory.set_policy({"energy": {"curve": curve}})
    plain, used = memory.remember("plain"), memory.remember("used", importance=0.8)
    memory.touch(used.id)
    memory.touch(used.id)
    clock.advance(days=7)
    assert memory.get(plain.id).energy == pytest.approx(after_a_week, rel=1e-9)
    assert memory.get(used.id).energy == pytest.approx(3**0.6 * after_a_week * 1.6, rel=1e-9)


def test_the_clock_starts_at_the_save_and_never_runs_backwards(memory, clock):
    saved = memory.remember("old news", at=START - timedelta(days=900))
    clock.advance(days=-30)
    assert memory.get(saved.id).energy == 1


def test_an_import_brings_its_own_life(memory):
    life = {"uses": 3, "strength": 1.5, "last_used": START - timedelta(days=3), "tier": "long_term"}
    (saved,) = memory.remember_many([{"text": "from elsewhere", "restore": life}])
    record = memory.get(saved.id)
    assert (record.tier, record.energy) == ("long_term", pytest.approx(4**0.6 * 0.5 * 1.5))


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
