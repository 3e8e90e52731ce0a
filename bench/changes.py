"""Facts that change: which version comes first, how right the links are, and what a save costs."""

import json
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from bench import peers
from bench.figures import Figure
from ebbtide import Embedder, Memory

Store = dict[str, Any]
Search = Callable[[str], list[str]]  # the keys of the hits, best first

ASKED_AT = datetime(2026, 10, 1, tzinfo=UTC)
TARGETS = {
    "changes": {"current first": 0.65, "past first": 0.65, "links right": 0.85, "changes found": 0.70},
    "LongMemEval": {"current first": 0.70},
}
_NEWEST_OF = 3  # the baseline puts the newest of so many hits first


def read(path: Path) -> list[Store]:
    stores: list[Store] = json.loads(path.read_text(encoding="utf-8"))["stores"]
    return stores


def first_hits(stores: list[Store], searches: list[Search]) -> dict[str, float]:
    scores: dict[str, list[float]] = defaultdict(list)
    for store, search in zip(stores, searches, strict=True):
        for question in store["questions"]:
            kind, expected, keys = question["kind"], set(question["expected"]), search(question["text"])
            if kind == "none":
                scores["no hit without an answer"].append(not keys)
                continue
            scores[f"{kind} first"].append(not expected.isdisjoint(keys[:1]))
            if kind == "current":
                scores["stale first"].append(not set(question["stale"]).isdisjoint(keys[:1]))
            elif kind == "find":
                scores["find recall@10"].append(len(expected.intersection(keys[:10])) / len(expected))
    return {name: statistics.mean(values) for name, values in scores.items()}


class Loaded:
    """The stores in one Ebbtide, a scope each. Each memory is saved with the clock at its time."""

    def __init__(self, folder: Path, stores: list[Store], embedder: Embedder, detector: str) -> None:
        self.stores, self.keys, now = stores, dict[str, str](), ASKED_AT
        self.memory = Memory.open(folder, clock=lambda: now, background=False, embedder=embedder, detector=detector)
        for store in stores:
            for each in store["memories"]:
                now = datetime.fromisoformat(each["at"])
                voice = {name: each.get(name) for name in ("author", "conversation")}
                self.keys.setdefault(self.memory.remember(each["text"], scope=store["name"], **voice).id, each["key"])
        now = ASKED_AT
        self.memory.settle()

    def searches(self, *, newest_first: bool = False) -> list[Search]:
        def search(scope: str, query: str) -> list[str]:
            hits = list(self.memory.recall(query, scope=scope, record=False))
            if newest_first:
                hits[:_NEWEST_OF] = sorted(hits[:_NEWEST_OF], key=lambda hit: hit.at, reverse=True)
            return [self.keys[hit.id] for hit in hits]

        return [partial(search, store["name"]) for store in self.stores]

    def links(self) -> dict[str, float]:
        """A link is right if it names a later memory of the same fact's chain."""
        right, links, changes = 0, 0, 0
        for store in self.stores:
            later: dict[str, set[str]] = defaultdict(set)
            for each in reversed(store["memories"]):
                for key in each.get("replaces", ()):
                    later[key] |= {each["key"], *later.get(each["key"], ())}
            found = {
                self.keys[r.id]: self.keys[r.outdated_by] for r in self.memory.list(store["name"]) if r.outdated_by
            }
            right += sum(by in later.get(key, ()) for key, by in found.items())
            links, changes = links + len(found), changes + len(later)
        return {"links right": right / max(links, 1), "changes found": right / changes} if changes else {}

    def weak(self) -> dict[str, float]:
        flags: dict[str, list[bool]] = defaultdict(list)
        for store in self.stores:
            for question in store["questions"]:
                hits = self.memory.recall(question["text"], scope=store["name"], record=False)
                flags["without" if question["kind"] == "none" else "with"].append(hits.weak)
        return {f"called weak {which} an answer": statistics.mean(each) for which, each in flags.items()}


def _mem0(folder: Path, store: Store, embedder: Embedder) -> Search:
    peer = peers.Mem0(folder, embedder)
    for place, each in enumerate(store["memories"]):
        peer.add(each["text"], place)
    return lambda query: [store["memories"][place]["key"] for place in peer.search(query)]


def run(name: str, stores: list[Store], embedder: Embedder, scratch: Path) -> Iterator[Figure]:
    def figures(system: str, scores: dict[str, float], targets: dict[str, float] | None = None) -> Iterator[Figure]:
        for measure, value in scores.items():
            most = 0.15 if targets and (name, measure) == ("changes", "stale first") else None
            yield Figure(f"{name}, {system}: {measure}", value, at_least=(targets or {}).get(measure), at_most=most)

    count = sum(len(store["memories"]) for store in stores)
    for system, detector in (("by wording", "none"), ("Ebbtide", "model")):
        loaded = Loaded(scratch / f"{name}-{detector}", stores, embedder, detector)
        with loaded.memory as memory:
            if detector == "none":
                yield from figures("no links", first_hits(stores, loaded.searches()))
                yield from figures("newest first", first_hits(stores, loaded.searches(newest_first=True)))
            memory.consolidate(actors="merge")
            began = time.process_time()
            memory.consolidate(actors="revise")
            yield Figure(f"{name}, {system}: processor time a save", (time.process_time() - began) * 1000 / count, "ms")
            yield Figure(f"{name}, {system}: reviews per 100 saves", 100 * memory.consolidate().reviews / count)
            scores = first_hits(stores, loaded.searches()) | loaded.links() | loaded.weak()
            yield from figures(system, scores, TARGETS.get(name) if detector == "model" else None)
    if peers.installed("mem0"):
        searches = [_mem0(scratch / f"mem0-{name}-{place}", store, embedder) for place, store in enumerate(stores)]
        yield from figures("mem0", first_hits(stores, searches))
