"""What an application adds to a recall or a save: filters, and the event loop."""

import asyncio
import random
import statistics
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from bench.corpus import Corpus
from bench.figures import Figure, seconds
from ebbtide import AsyncMemory, Memory

_SAVES = 2000
_FILTERS: dict[str, dict[str, Any]] = {
    "metadata that 5% have": {"metadata": {"client": "client3"}},
    "metadata that half have": {"metadata": {"paid": True}},
    "metadata that 95% have": {"metadata": {"client": {"$ne": "client3"}}},
    "one of five values": {"metadata": {"client": {"$in": [f"client{n}" for n in range(5)]}}},
    "a range of numbers on a path": {"metadata": {"order.total": {"$gte": 250, "$lt": 750}}},
    "a range of dates": {"metadata": {"due": {"$gte": "2025-12-01"}}},
    "three fields": {"metadata": {"paid": True, "order.total": {"$gt": 100}, "client": {"$ne": "client3"}}},
    "author": {"author": "author1"},
    "conversation": {"conversation": 7},
    "entity": {"entities": ["Place3"]},
    "source": {"source": "source1"},
}


def run(corpus: Corpus, scratch: Path) -> Iterator[Figure]:
    yield from _filters(corpus, scratch)
    yield from _saves(corpus.texts[:_SAVES], scratch)


def _filters(corpus: Corpus, scratch: Path) -> Iterator[Figure]:
    chance, embedder = random.Random(1), corpus.embedder()
    embedder.name = "ready vectors"  # a built-in model would also be asked for each sentence of a turn
    with Memory.open(scratch / "filters", background=False, embedder=embedder) as memory:
        memory.remember_many(
            {
                "text": text,
                "author": f"author{chance.randrange(4)}",
                "conversation": place // 100,
                "entities": [f"Place{chance.randrange(50)}"],
                "source": f"source{chance.randrange(3)}",
                "metadata": {
                    "client": f"client{chance.randrange(20)}",
                    "paid": chance.random() < 0.5,
                    "order": {"total": chance.uniform(0, 1000)},
                    "due": str(date(2025, 1, 1) + timedelta(chance.randrange(365))),
                },
            }
            for place, text in enumerate(corpus.texts)
        )
        memory.settle()
        assert not memory.stats().problems, memory.stats().problems
        cases = [("", {}), *_FILTERS.items()]
        taken: dict[str, list[float]] = {name: [] for name, _ in cases}
        for query in corpus.queries:
            for name, filters in chance.sample(cases, len(cases)):  # the first to ask finds the caches cold
                began = time.thread_time()
                memory.recall(query, record=False, **filters)
                taken[name].append(time.thread_time() - began)
    plain = statistics.median(taken.pop(""))
    yield Figure("Unfiltered recall, CPU time", plain * 1000, "ms")
    for name, times in taken.items():
        yield Figure(f"Recall filtered by {name}, over unfiltered", statistics.median(times) / plain, "×", at_most=1.2)


def _saves(texts: list[str], scratch: Path) -> Iterator[Figure]:
    async def save(together: bool) -> None:
        async with AsyncMemory.open(scratch / f"saves-{together}", background=False, embedder=None) as memory:
            if together:
                await asyncio.gather(*map(memory.remember, texts))
            else:
                for text in texts:
                    await memory.remember(text)

    yield Figure("AsyncMemory saves, one after another", len(texts) / seconds(lambda: asyncio.run(save(False))), "/s")
    yield Figure("AsyncMemory saves, awaited together", len(texts) / seconds(lambda: asyncio.run(save(True))), "/s")
