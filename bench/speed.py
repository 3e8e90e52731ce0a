"""Saving, recalling, consolidating and replaying in one large scope, beside the peers."""

import os
import random
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import page, peers
from bench.corpus import Corpus
from bench.figures import Figure, each_ms, median_ms, seconds
from ebbtide import Memory
from ebbtide.adapters.models.minilm import MiniLM
from ebbtide.messages import Touch

SPARE = 1000  # memories at the corpus's end that are kept back for single saves

_START = datetime(2025, 1, 1, tzinfo=UTC)
_MODEL_SAMPLE = 4000


def run(corpus: Corpus, scratch: Path) -> Iterator[Figure]:
    texts, spare, embedder = corpus.texts[:-SPARE], corpus.texts[-SPARE:], corpus.embedder()
    with Memory.open(scratch / "one-scope", background=False, embedder=embedder) as memory:
        rate = len(texts) / seconds(lambda: (memory.remember_many({"text": text} for text in texts), memory.settle()))
        yield Figure("remember_many, then settle", rate, "/s")
        yield from _recall(memory, corpus, texts)
        yield from _consolidation(memory, texts, spare[:100])
        yield from _saves(memory, spare[100:], corpus, scratch)
        yield from (Figure(f"Page: {route}", ms, "ms") for route, ms in page.run(memory, corpus.queries).items())
        yield from _replay(memory, scratch)
    yield from _with_the_model(scratch / "one-scope", corpus.queries)
    yield from _recall_while_consolidating(corpus, texts, scratch)
    yield from _scopes_and_filters(corpus, texts, scratch)
    if peers.installed("chromadb"):
        yield from _chroma(corpus, texts, spare, rate, scratch)


def _recall(memory: Memory, corpus: Corpus, texts: list[str]) -> Iterator[Figure]:
    fts5 = peers.Fts5(texts)
    searches = memory.recall, fts5.search, partial(fts5.search, stop_words=False)
    taken: list[list[float]] = [[] for _ in searches]
    for start in range(0, len(corpus.queries), 50):  # in turns, since the machine's speed drifts
        for times, search in zip(taken, searches, strict=True):
            times += each_ms(search, corpus.queries[start : start + 50])
    own, theirs, stopped = map(statistics.median, taken)
    yield Figure("Hybrid recall", own, "ms")
    yield Figure("FTS5 query", theirs, "ms")
    yield Figure("FTS5 query, stop words dropped", stopped, "ms")
    yield Figure("FTS5 over recall", theirs / own, "×", at_least=6)
    yield Figure("FTS5 with stop words dropped, over recall", stopped / own, "×", at_least=6)
    kept = []
    for query in corpus.queries:
        quick, exact = ({hit.id for hit in memory.recall(query, record=False, exact=flag)} for flag in (False, True))
        kept += [id in quick for id in exact]
    yield Figure("Share of an exact scan's top ten that recall keeps", 100 * statistics.mean(kept), "%", at_least=98)


def _consolidation(memory: Memory, texts: list[str], later: list[str]) -> Iterator[Figure]:
    model, sample = MiniLM(), texts[:_MODEL_SAMPLE]
    model.embed(sample[:1])
    rate = len(sample) / seconds(lambda: [model.embed(sample[i : i + 256]) for i in range(0, len(sample), 256)])
    first = seconds(memory.consolidate)
    memory.remember_many({"text": text} for text in later)
    second = seconds(memory.consolidate)
    yield Figure(f"Embedding with the real model, on {len(sample):,} of the texts", rate, "/s")
    yield Figure("First full consolidation", first, "s")
    yield Figure("First full consolidation over embedding", first / (len(texts) / rate), "×", at_most=0.25)
    yield Figure("Pass after 100 new memories", second * 1000, "ms")
    yield Figure("Pass after 100 new memories, of the first", 100 * second / first, "%", at_most=1)


def _saves(memory: Memory, texts: list[str], corpus: Corpus, scratch: Path) -> Iterator[Figure]:
    commit, saved = peers.bare_commit(scratch / "bare"), []
    bare, own = [], []
    for start in range(0, len(texts), 100):  # in turns, since the disk's speed drifts
        bare += each_ms(commit, texts[start : start + 100])
        own += each_ms(lambda text: saved.append(memory.remember(text)), texts[start : start + 100])
    yield Figure("Durable remember", statistics.median(own), "ms")
    yield Figure("Bare LMDB commit", statistics.median(bare), "ms")
    yield Figure("remember over the bare commit", statistics.median(own) / statistics.median(bare), "×", at_most=3)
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
    events = memory.position
    rate = events / min(seconds(lambda: memory.replay(quick=True)) for _ in range(3))
    yield Figure(f"Replay of tier and energy from {events:,} events", rate, "events/s")
    yield Figure(
        "Replay of all state, with the chain check and the digest", events / seconds(memory.replay), "events/s"
    )
    if peers.installed("eventsourcing"):
        theirs = peers.eventsourcing_rate(scratch, min(events, 100_000))
        yield Figure("eventsourcing on SQLite", theirs, "events/s")
        yield Figure("Replay over eventsourcing", rate / theirs, "×", at_least=5)
    yield Figure("verify", seconds(memory.verify), "s")


def _with_the_model(store: Path, queries: list[str]) -> Iterator[Figure]:
    with Memory.open(store, background=False) as memory:
        yield Figure("Hybrid recall with the real model", median_ms(memory.recall, queries), "ms")

    def process(*arguments: str) -> None:
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, cwd=store.parent)

    own = median_ms(lambda query: process("-m", "ebbtide", "recall", "--store", str(store), query), queries[:11])
    floor = median_ms(lambda _: process("-c", "import numpy, onnxruntime"), range(11))
    yield Figure("`ebbtide recall`, whole process", own, "ms")
    yield Figure("`ebbtide recall` over importing numpy and onnxruntime", own / floor, "×", at_most=5)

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


def _recall_while_consolidating(corpus: Corpus, texts: list[str], scratch: Path) -> Iterator[Figure]:
    with Memory.open(scratch / "busy", background=False, embedder=corpus.embedder()) as memory:
        memory.remember_many({"text": text} for text in texts)
        memory.settle()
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
            "": {},
            "a tag that 5% have": {"tags": ["topic3"]},
            "the last 30 days": {"since": _START + timedelta(days=335)},
            "an importance that half have": {"min_importance": 0.5},
        }
        taken: dict[str, list[float]] = {name: [] for name in filters}
        for query in corpus.queries:
            for name, options in filters.items():
                taken[name] += each_ms(lambda options: labelled.recall(query, **options), [options])  # noqa: B023
        plain = statistics.median(taken.pop(""))
        own = median_ms(lambda query: scoped.recall(query, scope=f"user/{chance.randrange(1000)}"), corpus.queries)
    yield Figure("Recall among 1,000 scopes, over one scope", own / plain, "×", at_most=1)
    for name, times in taken.items():
        yield Figure(f"Recall filtered by {name}, over unfiltered", statistics.median(times) / plain, "×", at_most=1)


def _chroma(corpus: Corpus, texts: list[str], spare: list[str], own_rate: float, scratch: Path) -> Iterator[Figure]:
    os.sync()
    peer = peers.Chroma(scratch / "chroma")
    rate = len(texts) / seconds(lambda: peer.add(texts, corpus.vectors))
    yield Figure("Chroma bulk add", rate, "/s")
    yield Figure("remember_many and settle over Chroma", own_rate / rate, "×", at_least=8)
    yield Figure("Chroma query, vectors only", median_ms(peer.search, corpus.query_vectors()), "ms")
    yield Figure(
        "Chroma query, filtered by user", median_ms(lambda v: peer.search(v, 7), corpus.query_vectors()[:20]), "ms"
    )
    add_one = median_ms(lambda i: peer.add(spare[i : i + 1], corpus.vectors[len(texts) + i :]), range(100))
    yield Figure("Chroma add of one", add_one, "ms")
