import math
import random

import numpy as np
import pytest

from ebbtide.recall import keyword, population
from ebbtide.recall.population import Population
from ebbtide.text.words import terms_of


@pytest.mark.parametrize("query", ["w0 w1 w7 w30 absent", "w0", "rare"])
def test_scores_are_those_of_the_plain_formula(open_memory, monkeypatch, query):
    monkeypatch.setattr(keyword, "_LONG_POSTINGS", 60)
    monkeypatch.setattr(keyword, "_PIECE", 50)
    monkeypatch.setattr(population, "_NARROW_FROM", 100)
    memory, chance = open_memory(embedder=None), random.Random(1)
    texts = [
        [f"o{n}x", *(f"w{int(chance.expovariate(0.15))}" for _ in range(chance.randrange(12))), *["rare"] * (n < 4)]
        for n in range(300)
    ]
    memory.remember_many({"text": " ".join(words)} for words in texts)
    mean, plain, covered = np.mean(list(map(len, texts))), np.zeros(300), np.zeros(300)
    rarities = []
    for word in query.split():
        often = np.array([words.count(word) for words in texts])
        held = max(np.count_nonzero(often), 1)
        rarities.append(math.log(1 + (300 - held + 0.5) / (held + 0.5)))
        plain += rarities[-1] * often / (often + 1.2 * (0.25 + 0.75 * np.array(list(map(len, texts))) / mean))
        covered += rarities[-1] * (often > 0)
    with memory._store as store:
        people = Population(store.state, store.index(), (0,))
        allowed = people.mask.copy()
        allowed[people.rows[::3]], plain[::3], covered[::3] = False, 0, 0
        matches = keyword.Matches(people, allowed, terms_of(query))
        assert matches.bm25(people.rows) == pytest.approx(plain / plain.max(), abs=1e-3)
        assert matches.coverage(people.rows) == pytest.approx(covered / sum(rarities), abs=1e-3)
