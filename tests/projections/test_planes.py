import sys

import numpy as np
import pytest

from ebbtide.projections.search.planes import bitmap
from ebbtide.projections.search.vectors import Windows, quantised


def filled(dimensions, sizes):
    chance, table = np.random.default_rng(dimensions), Windows(dimensions)
    for size in sizes:
        table.append(np.arange(size), quantised(chance.standard_normal((size, dimensions))))
    return table, chance


@pytest.mark.parametrize(("dimensions", "voters"), [(384, 31), (100, 32), (70, 6), (5, 31), (1, 1)])
def test_the_leaders_are_those_of_a_plain_count(dimensions, voters):
    table, chance = filled(dimensions, [1, 3, 70, 1, 500, 64, 9])
    table.drop(chance.choice(table.size, 40))
    for count in (1, 20, 300, 1000):
        vector, eligible = chance.standard_normal(dimensions), np.flatnonzero(chance.random(table.size) < 0.6)
        agreeing = (table["codes"][eligible] > 0) == (vector > 0)
        votes = agreeing[:, np.argsort(-np.abs(vector))[:voters]].sum(axis=1)
        found = table.planes.votes(vector, voters, table.size).leaders(bitmap(eligible, table.size), count)
        assert found.tolist() == eligible[votes >= np.sort(votes)[-count:][0]].tolist()


def test_a_vector_of_zeros_favours_no_window():
    table, _ = filled(8, [100])
    assert table.votes(np.zeros(8)).leaders(bitmap(np.arange(50), 100), 3).tolist() == list(range(50))


@pytest.mark.parametrize("dimensions", [384, 1000, 20])
def test_distances_are_those_of_a_plain_count(dimensions):
    table, chance = filled(dimensions, [200])
    vector, some = chance.standard_normal(dimensions), chance.choice(200, 50)
    larger = np.argsort(np.abs(vector))[dimensions * 2 // 5 :]
    differing = (table["codes"][some] > 0) != (vector > 0)
    assert table.distances(vector, some).tolist() == differing[:, larger].sum(axis=1).tolist()


def test_a_dropped_window_leaves_no_sign_and_a_fork_keeps_its_own():
    table, _ = filled(70, [130, 5])
    forked = table.fork()
    table.drop(np.array([3, 64, 134]))
    assert table.planes.hold(table["codes"]) and forked.planes.hold(forked["codes"])
    assert not forked.planes.hold(table["codes"])
    table.drop(np.arange(table.size))
    assert not table.planes["words"].any()


def test_a_search_for_neighbours_may_run_at_any_moment_of_a_save():
    """It holds no lock, so here it runs before each line of a save that outgrows the table and the planes."""
    (table, chance), pool, found = filled(32, [128]), np.arange(128), []
    more = quantised(chance.standard_normal((300, 32)))

    def search(*_):
        found.append(table.votes(table.floats(pool[:1])[0]).leaders(bitmap(pool, 128), 5).tolist())
        return search

    search()
    tracing = sys.gettrace()
    sys.settrace(search)
    try:
        table.append(np.arange(300), more)
    finally:
        sys.settrace(tracing)
    assert len(found) > 50 and all(each == found[0] for each in found)
