"""Saving, recalling, consolidating and replaying in one large scope, beside the peers."""

import os
import random
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import page, peers
from bench.corpus import Corpus
from bench.figures import Figure, each_ms, median_ms, medians_in_turns, seconds
from ebbtide import Memory
from ebbtide.adapters.models.minilm import MiniLM
from ebbtide.messages import Touch

SPARE = 1000  # memories at the corpus's end that are kept back for single saves

_START = datetime(2025, 1, 1, tzinfo=UTC)
_MODEL_SAMPLE = 4000
_STORES = ("one-scope", "interleaved", "busy")


def run(corpus: Corpus, scratch: Path) -> Iterator[Figure]:
    texts, spare = corpus.texts[:-SPARE], corpus.texts[-SPARE:]
    chroma = peers.Chroma(scratch / "chroma") if peers.installed("chromadb") else None
    yield from _bulk_load(corpus, texts, chroma, scratch)
    with _opened(scratch / "one-scope", corpus) as memory:
        yield from _recall(memory, corpus, texts, chroma, scratch)
        yield from _consolidation(memory, texts, spare[:100])
        yield from _saves(memory, spare[100:], corpus, scratch)
        yield from (Figure(f"Page: {route}", ms, "ms") for route, ms in page.run(memory, corpus.queries).items())
        yield from _replay(memory, scratch)
    if chroma:
        add_one = median_ms(lambda i: chroma.add(spare[i : i + 1], corpus.vectors[len(texts) + i :]), range(100))
        yield Figure("Chroma add of one", add_one, "ms")
    yield from _with_the_model(scratch / "one-scope", corpus.queries)
    yield from _recall_between_saves(corpus, spare, scratch)
    yield from _recall_while_consolidating(corpus, scratch)
    yield from _scopes_and_filters(corpus, texts, scratch)


def _opened(store: Path, corpus: Corpus) -> Memory:
    return Memory.open(store, background=False, embedder=corpus.embedder(), detector="none")


def _bulk_load(corpus: Corpus, texts: list[str], chroma: peers.Chroma | None, scratch: Path) -> Iterator[Figure]:
    """Each of the stores is loaded whole, and after each Chroma takes a part of its one load."""

    def load(store: Path) -> float:
        with _opened(store, corpus) as memory:
            return seconds(lambda: (memory.remember_many({"text": text} for text in texts), memory.settle()))

    own, theirs, part = 0.0, 0.0, -(-len(texts) // len(_STORES))
    for name, start in zip(_STORES, range(0, len(texts), part), strict=True):
        own += load(scratch / name) / len(_STORES)
        os.sync()
        if chroma:
            theirs += seconds(partial(chroma.add, texts[start : start + part], corpus.vectors[start:]))
            os.sync()
    yield Figure("remember_many, then settle", len(texts) / own, "/s")
    if chroma:
        yield Figure("Chroma bulk add", len(texts) / theirs, "/s")
        yield Figure("remember_many and settle over Chroma", theirs / own, "×", at_least=15)


def _recall(
    memory: Memory, corpus: Corpus, texts: list[str], chroma: peers.Chroma | None, scratch: Path
) -> Iterator[Figure]:
    fts5, vector_of = peers.Fts5(texts), dict(zip(corpus.queries, corpus.query_vectors(), strict=True))
    searches: dict[str, Callable[[str], object]] = {
        "Hybrid recall": memory.recall,
        "FTS5 query": fts5.search,
        "FTS5 query, stop words dropped": partial(fts5.search, stop_words=False),
    }
    if chroma:
        searches["Chroma query, vectors only"] = lambda query: chroma.search(vector_of[query])
    if peers.installed("lancedb"):
        lance = peers.LanceDb(scratch / "lance", texts, corpus.vectors)
        searches["LanceDB hybrid query"] = lambda query: lance.search(query, vector_of[query])
    ms = dict(zip(searches, medians_in_turns(list(searches.values()), corpus.queries, 50), strict=True))
    yield from (Figure(name, taken, "ms") for name, taken in ms.items())
    own = ms["Hybrid recall"]
    yield Figure("FTS5 over recall", ms["FTS5 query"] / own, "×", at_least=6)
    yield Figure(
        "FTS5 with stop words dropped, over recall", ms["FTS5 query, stop words dropped"] / own, "×", at_least=6
    )
    if "LanceDB hybrid query" in ms:
        yield Figure("Recall over LanceDB's hybrid query", own / ms["LanceDB hybrid query"], "×")
    if chroma:
        yield Figure("Recall over Chroma's query", own / ms["Chroma query, vectors only"], "×", at_most=0.8)
        filtered = median_ms(lambda vector: chroma.search(vector, 7), corpus.query_vectors()[:20])
        yield Figure("Chroma query, filtered by user", filtered, "ms")
    kept = percent_kept(memory, corpus.queries)
    yield Figure("Share of an exact scan's top ten that recall keeps", kept, "%", at_least=98)


def percent_kept(memory: Memory, queries: list[str]) -> float:
    """How much of an exact scan's top ten is in recall's."""
    kept = []
    for query in queries:
        quick, exact = ({hit.id for hit in memory.recall(query, record=False, exact=flag)} for flag in (False, True))
        kept += [id in quick for id in exact]
    return 100 * statistics.mean(kept)


def _consolidation(memory: Memory, texts: list[str], later: list[str]) -> Iterator[Figure]:
    """The change model is left out. Half of the sample is embedded before the consolidation, and half after it."""
    model, sample = MiniLM(), texts[:_MODEL_SAMPLE]

    def embedding(some: list[str]) -> float:
        return seconds(lambda: [model.embed(some[i : i + 256]) for i in range(0, len(some), 256)])

    model.embed(sample[:1])
    before, first, after = embedding(sample[::2]), seconds(memory.consolidate), embedding(sample[1::2])
    rate = len(sample) / (before + after)
    memory.remember_many({"text": text} for text in later)
    second = seconds(memory.consolidate)
    yield Figure(f"Embedding with the real model, on {len(sample):,} of the texts", rate, "/s")
    yield Figure("First full consolidation, the change model apart", first, "s")
    yield Figure("First full consolidation over embedding", first / (len(texts) / rate), "×", at_most=0.05)
    yield Figure("Pass after 100 new memories", second * 1000, "ms")
    yield Figure("Pass after 100 new memories, of the first", 100 * second / first, "%", at_most=1)


def _saves(memory: Memory, texts: list[str], corpus: Corpus, scratch: Path) -> Iterator[Figure]:
    commit, saved = peers.bare_commit(scratch / "bare"), []
    bare, own = medians_in_turns([commit, lambda text: saved.append(memory.remember(text))], texts, 100)
    yield Figure("Durable remember", own, "ms")
    yield Figure("Bare LMDB commit", bare, "ms")
    yield Figure("remember over the bare commit", own / bare, "×", at_most=1.8)
    yield Figure("Reading .similar", median_ms(lambda each: each.similar, saved[:200]), "ms")
    memory.settle()
    if peers.installed("mem0"):
        yield Figure("mem0 add, in a small store", peers.mem0_save_ms(scratch / "mem0", corpus.embedder(), texts), "ms")


def _replay(memory: Memory, scratch: Path) -> Iterator[Figure]:
    """The log holds saves, vectors, the actors' decisions, and as many touches as there are memories."""
    chance, ids = random.Random(1), [record.id for record in memory.list(limit=10_000)]
    for _ in range(memory.stats().memories):
        memory.writer.tell(Touch(chance.choice(ids)))
    memory.settle()
    events, their_events = memory.position, min(memory.position, 100_000)
    replays: list[Callable[[], object]] = [memory.replay, partial(memory.replay, quick=True)]
    if peers.installed("eventsourcing"):
        replays.append(peers.eventsourcing_replay(scratch, their_events))
    full, quick, *theirs = np.min([list(map(seconds, replays)) for _ in range(3)], axis=0).tolist()
    yield Figure(f"Full replay of {events:,} events, with the chain check and the digest", events / full, "events/s")
    yield Figure("Replay of tier and energy alone", events / quick, "events/s")
    if theirs:
        rate = their_events / theirs[0]
        yield Figure("eventsourcing on SQLite", rate, "events/s")
        yield Figure("Full replay over eventsourcing", events / full / rate, "×", at_least=8)
    yield Figure("verify", seconds(memory.verify), "s")


def _with_the_model(store: Path, queries: list[str]) -> Iterator[Figure]:
    with Memory.open(store, background=False) as memory:
        yield Figure("Hybrid recall with the real model", median_ms(memory.recall, queries), "ms")

    def process(*arguments: str) -> None:
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, cwd=store.parent)

    recall = partial(process, "-m", "ebbtide", "recall", "--store", str(store))
    own, floor = medians_in_turns([recall, lambda _: process("-c", "import numpy, onnxruntime")], queries[:11], 1)
    yield Figure("`ebbtide recall`, whole process", own, "ms")
    yield Figure("`ebbtide recall` over importing numpy and onnxruntime", own / floor, "×", at_most=2)

    def rebuild() -> None:
        with Memory.open(store, embedder=None, read_only=True) as memory:
            memory.recall(queries[0])

    (store / "snapshot").rename(store.parent / "snapshot")
    yield Figure("Full rebuild without a snapshot, indexes included", seconds(rebuild), "s")
    (store.parent / "snapshot").rename(store / "snapshot")


def _paced(memory: Memory, queries: list[str], stop: threading.Event, most: int) -> list[float]:
    """Twenty recalls a second, each timed from when it was due, so that waiting for the interpreter counts."""
    taken: list[float] = []
    due = time.perf_counter()
    while len(taken) < most and not stop.wait(
        max((due := max(due + 0.05, time.perf_counter())) - time.perf_counter(), 0)
    ):
        memory.recall(queries[len(taken) % len(queries)])
        taken.append((time.perf_counter() - due) * 1000)
    return taken


def _recall_between_saves(corpus: Corpus, spare: list[str], scratch: Path) -> Iterator[Figure]:
    """As an agent uses it. The new memory has its vector by the time of the recall."""
    first, second = [], []
    with _opened(scratch / "interleaved", corpus) as memory:
        for text, query, other in zip(spare, corpus.queries, reversed(corpus.queries), strict=False):
            memory.remember(text)
            memory.settle()
            first += each_ms(memory.recall, [query])
            second += each_ms(memory.recall, [other])
    yield Figure("Recall just after a save, over the next", statistics.median(first) / statistics.median(second), "×")


def _recall_while_consolidating(corpus: Corpus, scratch: Path) -> Iterator[Figure]:
    with _opened(scratch / "busy", corpus) as memory:
        done = threading.Event()
        idle = statistics.median(_paced(memory, corpus.queries, done, 150))
        worker = threading.Thread(target=lambda: (memory.consolidate(), done.set()))
        worker.start()
        busy = _paced(memory, corpus.queries, done, 10**6) or [idle]
        worker.join()
    yield Figure("Paced recall, idle", idle, "ms")
    yield Figure(
        "Paced recall during a full consolidation: median over idle", statistics.median(busy) / idle, "×", at_most=2
    )
    yield Figure(
        "The same: 99th percentile over the idle median", float(np.percentile(busy, 99)) / idle, "×", at_most=10
    )


def _scopes_and_filters(corpus: Corpus, texts: list[str], scratch: Path) -> Iterator[Figure]:
    chance, embedder = random.Random(1), corpus.embedder()
    with (
        Memory.open(scratch / "scopes", background=False, embedder=embedder) as scoped,
        Memory.open(scratch / "labelled", background=False, embedder=embedder) as labelled,
    ):
        scoped.remember_many({"text": text, "scope": f"user/{i % 1000}"} for i, text in enumerate(texts))
        labelled.remember_many(
            {
                "text": text,
                "tags": [f"topic{chance.randrange(20)}"],
                "importance": chance.random(),
                "at": _START + timedelta(days=365 * i / len(texts)),
            }
            for i, text in enumerate(texts)
        )
        scoped.settle()
        labelled.settle()
        filters: dict[str, dict[str, Any]] = {
            "a tag that 5% have": {"tags": ["topic3"]},
            "the last 30 days": {"since": _START + timedelta(days=335)},
            "an importance that half have": {"min_importance": 0.5},
        }
        recalls = [
            labelled.recall,
            lambda query: scoped.recall(query, scope=f"user/{chance.randrange(1000)}"),
            *(partial(labelled.recall, **options) for options in filters.values()),
        ]
        plain, own, *filtered = medians_in_turns(recalls, corpus.queries, 25)
    yield Figure("Recall among 1,000 scopes, over one scope", own / plain, "×", at_most=1)
    for name, taken in zip(filters, filtered, strict=True):
        yield Figure(f"Recall filtered by {name}, over unfiltered", taken / plain, "×", at_most=1)
