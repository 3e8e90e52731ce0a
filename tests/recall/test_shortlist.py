import random

import numpy as np
import pytest

from ebbtide.recall import shortlist
from ebbtide.recall.ranking import Ranking
from ebbtide.recall.selection import best, distinct, largest

from support import WordEmbedder

WORDS = [f"w{n}" for n in range(300)]
FILTERS = [{}, {"min_importance": 0.5}, {"min_importance": 0.85}, {"scope": "other"}]


def text(chance):
    return " ".join(chance.sample(WORDS, 8))


def fill(memory, chance, count):
    drafts = [
        {"text": text(chance), "importance": chance.random(), "scope": chance.choice(["default"] * 4 + ["other"])}
        for _ in range(count)
    ]
    ids = [saved.id for saved in memory.remember_many(drafts)]
    memory.settle()
    return ids


def use_sizes(monkeypatch, **sizes):
    for name, size in sizes.items():
        monkeypatch.setattr(shortlist, name, size)


def test_a_rebuilt_store_and_a_past_position_pick_what_the_live_store_did(open_memory, monkeypatch):
    """The shortlist is made so short that any difference in it shows in the hits."""
    use_sizes(monkeypatch, _EXACT=20, _VOTE_FROM=50, _BY_VOTES=20, _BY_WORDS=10, _BY_SIGNS=4, _BY_BOTH=4)
    memory, chance = open_memory(), random.Random(1)
    ids, queries = fill(memory, chance, 900), [text(chance) for _ in range(10)]

    def answers(reader):
        recalls = (reader.recall(query, record=False, **only) for query in queries for only in FILTERS)
        return [[(hit.id, hit.score) for hit in hits] for hits in recalls]

    def edit(some):
        for id in some:
            memory.update(id, text=text(chance))
        memory.settle()

    answers(memory)
    memory.erase(ids[0])
    edit(ids[1:60])
    position, then = memory.position, answers(memory)
    edit(ids[60:90])
    fill(memory, chance, 200)
    now = answers(memory)
    assert answers(memory.as_of(position)) == then != now
    memory.close()
    (memory.path / "snapshot").unlink(missing_ok=True)
    assert answers(open_memory()) == now


class Leaning(WordEmbedder):
    """Like many real models, it gives all texts a large part in common."""

    def embed(self, texts):
        vectors = super().embed(texts)
        vectors[:, :40] += np.linalg.norm(vectors, axis=1, keepdims=True) / 4
        return vectors


@pytest.mark.parametrize("embedder", [WordEmbedder(), Leaning()], ids=["even", "leaning"])
def test_votes_keep_the_best_of_an_exact_scan(open_memory, monkeypatch, embedder):
    use_sizes(monkeypatch, _EXACT=100, _VOTE_FROM=200, _BY_VOTES=200, _BY_WORDS=5)
    memory, chance, kept = open_memory(embedder=embedder), random.Random(2), []
    fill(memory, chance, 2500)
    for only in FILTERS * 8:
        query = " ".join(chance.sample(WORDS, 3))
        quick, exact = (memory.recall(query, record=False, exact=flag, **only) for flag in (False, True))
        kept += [hit.id in [each.id for each in quick] for hit in exact]
    assert sum(kept) >= 0.97 * len(kept) > 0


def test_a_large_limit_takes_a_longer_shortlist_before_a_full_scan(memory, monkeypatch):
    memory.remember_many({"text": f"invoice number {n}"} for n in range(2500))
    memory.settle()
    scored, ranked = [], Ranking._ranked
    monkeypatch.setattr(Ranking, "_ranked", lambda self, rows: scored.append(len(rows)) or ranked(self, rows))
    hits = memory.recall("invoice", limit=350, record=False)
    assert len({hit.id for hit in hits}) == 350 and len(scored) == 2 and max(scored) < 2500
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


@pytest.mark.parametrize("spread", [3, 1000, 2**32])
def test_the_selections_agree_with_a_sort(spread):
    chance = np.random.default_rng(spread)
    values = (chance.integers(0, spread, 5000) * (chance.random(5000) < 0.4)).astype(np.uint32)
    rows = chance.permutation(5000)
    order = rows[np.lexsort((rows, -values.astype(np.int64)))]
    assert sorted(best(values, rows, 70)) == sorted(order[:70])
    found = largest(values, 200)
    assert 200 <= len(found) <= 300 and values[found].min() >= np.delete(values, found).max()
    assert sorted(largest(values, 4000)) == np.flatnonzero(values).tolist()
    assert distinct(rows[:50], rows[20:90]).tolist() == sorted(rows[:90])
