"""Whether consolidation keeps facts: wrong merges on PAWS, and recall on dialogues before and after."""

import statistics
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bench.datasets import Dialogue, Pair
from bench.figures import Figure
from bench.quality import load, recall_at_10
from ebbtide import Embedder, Memory


def _percent(flags: list[bool]) -> float:
    return 100 * statistics.mean(flags)


def paws(pairs: list[Pair], embedder: Embedder, scratch: Path) -> Iterator[Figure]:
    with Memory.open(scratch / "paws", background=False, embedder=embedder) as memory:
        items = ({"text": text, "scope": f"pair/{number}"} for number, pair in enumerate(pairs) for text in pair[:2])
        ids = [saved.id for saved in memory.remember_many(items)]
        memory.consolidate()
        queued = {review.scope for review in memory.reviews() if review.kind != "fading"}
        merged, noticed = [], []
        for first, second in zip(map(memory.get, ids[::2]), map(memory.get, ids[1::2]), strict=True):
            clustered = first.cluster is not None and first.cluster == second.cluster
            merged.append(first.id == second.id)
            noticed.append(clustered or first.scope in queued or bool(memory.links(first.id)))
    vectors = embedder.embed([text for pair in pairs for text in pair[:2]])
    close = ((vectors[::2] * vectors[1::2]).sum(axis=1) >= 0.9).tolist()
    same = [number for number, pair in enumerate(pairs) if pair.same_meaning]
    differing = [number for number, pair in enumerate(pairs) if not pair.same_meaning]
    yield Figure("PAWS: differing pairs merged", _percent([merged[n] for n in differing]), "%", at_most=0.1)
    yield Figure("PAWS: paraphrases merged", _percent([merged[n] for n in same]), "%", at_least=3)
    others = [noticed[n] for n in same if not merged[n]]
    yield Figure("PAWS: other paraphrases clustered, linked or queued", _percent(others), "%", at_least=85)
    yield Figure("PAWS: differing pairs that cosine ≥ 0.9 would merge", _percent([close[n] for n in differing]), "%")
    yield Figure("PAWS: paraphrases that cosine ≥ 0.9 would merge", _percent([close[n] for n in same]), "%")


def dialogues(name: str, talks: list[Dialogue], embedder: Embedder, scratch: Path) -> Iterator[Figure]:
    """With the change model, as a user's store would be consolidated."""
    now = datetime(2026, 1, 1, tzinfo=UTC)
    with Memory.open(
        scratch / name, background=False, embedder=embedder, detector="model", clock=lambda: now
    ) as memory:
        searches = load(memory, talks)
        before, began = recall_at_10(talks, searches), time.process_time()
        report = memory.consolidate()
        turns = sum(len(talk.turns) for talk in talks)
        yield Figure(
            f"{name}: processor time a turn, to consolidate", (time.process_time() - began) * 1000 / turns, "ms"
        )
        yield Figure(f"{name}: recall@10 lost by consolidation", before - recall_at_10(talks, searches), at_most=0.01)
        yield Figure(f"{name}: reviews per 100 turns", 100 * report.reviews / turns, at_most=2)
        now += timedelta(days=400)
        memory.consolidate()
        yield Figure(
            f"{name}: recall@10 lost after 400 idle days", before - recall_at_10(talks, searches), at_most=0.01
        )
        yield Figure(f"{name}: replay reaches the live digest", memory.replay().digest == memory.digest(), at_least=1)
