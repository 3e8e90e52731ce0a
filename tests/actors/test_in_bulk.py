"""What spares work in a large consolidation changes none of its decisions."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

from ebbtide.actors import view
from ebbtide.actors.runtime import passes
from ebbtide.projections.search.index import Index
from ebbtide.projections.search.vectors import Windows, quantised
from ebbtide.recall import neighbours
from ebbtide.recall.neighbour_cache import NeighbourCache
from ebbtide.store import lmdb_log

from support import WordEmbedder


def notes():
    """Most are unlike any other. The rest restate, contradict or rephrase one."""
    chance = random.Random(3)
    words = ["".join(chance.choices("bdgkmprtaeiou", k=7)) for _ in range(3000)]
    texts = [f"The {' '.join(chance.sample(words, 12))} is 5" for _ in range(120)]
    texts += [f"{text.lower()}." for text in texts[:10]] + [text.replace("5", "7") for text in texts[10:20]]
    texts += [f"{text} {' '.join(chance.sample(words, 2))}" for text in texts[20:30]]
    texts += [f"{text.rsplit(' ', 5)[0]} {' '.join(chance.sample(words, 3))} is 5" for text in texts[30:40]]
    return [{"text": text} for text in texts]


def test_memories_that_are_unlike_any_other_are_skipped_and_none_else(open_memory, monkeypatch):
    def decided(name):
        memory = open_memory(name, embedder=WordEmbedder(dimensions=256))
        memory.remember_many(notes())
        return memory.consolidate().counts, memory.digest()

    monkeypatch.setattr(view, "_BULK", 0)
    answers, is_unlike_any = [], NeighbourCache.is_unlike_any
    monkeypatch.setattr(NeighbourCache, "is_unlike_any", lambda *a: answers.append(is_unlike_any(*a)) or answers[-1])
    counts, digest = decided("quick")
    assert sum(answers) >= 95 and counts["merged"] == 10 and counts["asked"] >= 15
    monkeypatch.setattr(NeighbourCache, "is_unlike_any", lambda *_: False)
    monkeypatch.setattr(NeighbourCache, "maybe_alike", lambda _, store, row, others: others)
    monkeypatch.setattr(Index, "is_untouched", lambda *_: False)
    assert decided("plain") == (counts, digest)


def test_an_outline_follows_its_text_through_an_edit(memory):
    memory.remember("The van is parked behind the old mill")
    other, cache = memory.remember("Bees swarm early during warm springs"), NeighbourCache()
    with memory._store as store:
        assert cache.maybe_alike(store, 0, [1]) == []
    memory.update(other.id, text="The van is parked behind the old school")
    with memory._store as store:
        assert cache.maybe_alike(store, 0, [1]) == [1]


def test_words_apart_is_the_same_for_many_pairs_as_for_one(memory):
    memory.remember_many(notes())
    with memory._store as store:
        index, (rows, others) = store.index(), np.random.default_rng(1).integers(150, size=(2, 500))
    plain = [neighbours.words_apart(index, *pair) for pair in zip(rows.tolist(), others.tolist(), strict=True)]
    assert neighbours.all_words_apart(index, rows, others).tolist() == plain


def test_neighbours_that_are_ranked_as_they_come_are_those_of_one_ranking(monkeypatch):
    windows, pool = Windows(16), np.arange(900)
    windows.append(pool, quantised(np.random.default_rng(2).standard_normal((900, 16))))
    monkeypatch.setattr(neighbours, "_EXACT_POOL", 100)
    found = []
    for most in (10**9, 50):
        monkeypatch.setattr(neighbours, "_MOST_UNRANKED", most)
        found.append([part.tolist() for part in neighbours.nearest(windows, pool, pool[::2], 0.3, lambda: None)])
    assert found[0] == found[1] and [places[0] for places in found[0][0]] == pool[::2].tolist()


def resident_kb(path):
    (mapping,) = re.findall(rf"{re.escape(str(path))}\n(?:.*\n)*?Rss: +(\d+)", Path("/proc/self/smaps").read_text())
    return int(mapping)


@pytest.mark.skipif(not Path("/proc/self/smaps").exists(), reason="needs Linux's count of resident pages")
def test_a_long_pass_does_not_keep_the_log_resident(open_memory, monkeypatch):
    memory = open_memory(embedder=None)
    memory.remember_many({"text": f"Note {number} {'.' * 8000}"} for number in range(256))
    memory.settle()
    log = memory.path / "data.mdb"
    assert resident_kb(log) > 2000
    monkeypatch.setattr(lmdb_log, "_LARGE_BYTES", 0)
    monkeypatch.setattr(passes, "_ROWS_A_RELEASE", 64)
    memory._runtime.run(memory._runtime.workers("revise"), memory._runtime.context())
    assert resident_kb(log) < 1000
    assert memory.get(memory.remember("The van is green").id).text == "The van is green" and memory.verify().ok


def test_memories_that_repeat_at_even_intervals_are_still_divided_into_small_cells(monkeypatch):
    chance, windows, pool, sizes = np.random.default_rng(4), Windows(32), np.arange(1600), []
    vectors = np.tile(chance.standard_normal((20, 32)), (80, 1)) + 0.01 * chance.standard_normal((1600, 32))
    windows.append(pool, quantised(vectors))
    monkeypatch.setattr(neighbours, "_EXACT_POOL", 100)
    monkeypatch.setattr(neighbours._Closest, "compare", lambda _, asking, members: sizes.append(len(members)))
    neighbours.nearest(windows, pool, pool, 0.5, lambda: None)
    assert sum(sizes) == 1600 and max(sizes) <= 160


def test_vectors_that_arrive_during_a_search_for_neighbours_change_nothing(monkeypatch):
    chance, windows, pool, votes = np.random.default_rng(5), Windows(32), np.arange(640), Windows.votes
    windows.append(pool, quantised(chance.standard_normal((640, 32))))
    monkeypatch.setattr(neighbours, "_EXACT_POOL", 100)
    undisturbed = neighbours.nearest(windows, pool, pool[:3], 0.3, lambda: None)[0].tolist()

    def then_a_save(table, vector):
        counted = votes(table, vector)
        table.append(np.array([table.size]), quantised(chance.standard_normal((1, 32))))
        return counted

    monkeypatch.setattr(Windows, "votes", then_a_save)
    assert neighbours.nearest(windows, pool, pool[:3], 0.3, lambda: None)[0].tolist() == undisturbed
