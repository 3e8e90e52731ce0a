"""Runs every public operation of `Memory` on stores of size n and 10n, and reports how much more each one costs.

A call that costs ten times as much in a store ten times as large is quadratic in total, unless its result grows too.
"""

import gc
import random
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from bench.figures import Figure
from ebbtide import Memory

FLAT, LINEAR = 3, 25  # the most that a call may cost at 10n, against n
_LEAST_SECONDS = 0.0001  # a call that is quicker counts as this, since the ratio of such times is noise
_TRIES, _SLOW_SECONDS = 5, 0.1


class Words:
    """A bag of words stands in for the model, whose own cost is not the subject."""

    name, dimensions = "words", 64

    def embed(self, texts: Sequence[str]) -> Any:
        vectors = np.full((len(texts), self.dimensions), 0.01, np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text.lower()):
                vector[zlib.crc32(word.encode()) % self.dimensions] += 1
        return vectors


class Subject:
    """A store under test. `id` is the memory that has grown, if one has."""

    def __init__(self, folder: Path, words: int) -> None:
        self.folder, self._words, self._chance, self.numbers = folder, words, random.Random(1), count()
        self.now = datetime(2026, 1, 5, tzinfo=UTC)
        self.memory = self.opened()
        self.id = self.memory.remember(self.prose(), key="subject").id
        self.memory.remember("The depot is in Ghent")

    def opened(self) -> Memory:
        return Memory.open(self.folder / "store", clock=lambda: self.now, embedder=Words(), background=False)

    def prose(self) -> str:
        return " ".join(f"w{number}" for number in self._chance.choices(range(5000), k=self._words))

    def fresh(self, scope: str = "default") -> str:
        return self.memory.remember(self.prose(), scope=scope).id

    def many(self, items: Iterable[dict[str, Any]]) -> list[str]:
        return [saved.id for saved in self.memory.remember_many({"text": self.prose(), **item} for item in items)]

    def fresh_scope(self) -> str:
        self.fresh(scope := f"fresh/{next(self.numbers)}")
        return scope

    def review(self) -> str:
        scope = f"disputed/{next(self.numbers)}"
        self.many({"text": f"The limit is {limit} euros", "scope": scope} for limit in (10, 20))
        self.memory.consolidate(scope=scope, actors="merge")
        return self.memory.reviews(scope)[0].id

    def reopen(self) -> None:
        self.memory.close()
        self.memory = self.opened()


def _uses(subject: Subject, size: int) -> None:
    for _ in range(size):
        subject.now += timedelta(seconds=1)
        subject.memory.touch(subject.id)


def _links(subject: Subject, size: int) -> None:
    for other in subject.many([{}] * size):
        subject.memory.relate(subject.id, other)


class Axis(NamedTuple):
    size: int
    grow: Callable[[Subject, int], object]
    in_proportion: str  # the operations whose input or result grows along it


_OVER_THE_LOG = "replay verify what_if backup digest timeline diff as_of"
_OF_ITS_LIFE = f"{_OVER_THE_LOG} history energy_curve"
AXES = {
    "memories": Axis(500, lambda s, size: s.many([{}] * size), _OVER_THE_LOG),
    "versions": Axis(500, lambda s, size: s.many([{"key": "subject"}] * size), _OF_ITS_LIFE),
    "uses": Axis(300, _uses, _OF_ITS_LIFE),
    "links": Axis(200, _links, f"{_OF_ITS_LIFE} links"),
    "scopes": Axis(300, lambda s, size: s.many({"scope": f"s/{n}"} for n in range(size)), f"{_OVER_THE_LOG} scopes"),
    "text length": Axis(300, lambda s, size: None, "all"),
}


class Operation(NamedTuple):
    call: Callable[[Subject, Any], object]
    prepare: Callable[[Subject], object] = lambda subject: None  # not timed; its result goes to the call


def _added_actor(s: Subject, _: object) -> None:
    s.memory.add_actor(SimpleNamespace(name=f"idle {next(s.numbers)}", decide=lambda *_: ()))


OPERATIONS = {
    "get": Operation(lambda s, _: s.memory.get(s.id)),
    "find": Operation(lambda s, _: s.memory.find("subject")),
    "section": Operation(lambda s, _: s.memory.section(s.id)),
    "catch_up": Operation(lambda s, _: s.memory.catch_up()),
    "links": Operation(lambda s, _: s.memory.links(s.id)),
    "scopes": Operation(lambda s, _: s.memory.scopes()),
    "recall": Operation(lambda s, text: s.memory.recall(text, limit=1), lambda s: s.memory.get(s.id).text),
    "list": Operation(lambda s, _: s.memory.list(limit=2)),
    "brief": Operation(lambda s, _: s.memory.brief("depot", budget_tokens=40)),
    "stats": Operation(lambda s, _: s.memory.stats("default")),
    "reviews": Operation(lambda s, _: s.memory.reviews(limit=1)),
    "events": Operation(lambda s, _: s.memory.events(id=s.id, limit=1, newest_first=True)),
    "history": Operation(lambda s, _: s.memory.history(s.id)),
    "as_of": Operation(lambda s, _: s.memory.as_of(s.memory.position - 1).get(s.id), Subject.fresh),
    "timeline": Operation(lambda s, _: s.memory.timeline()),
    "diff": Operation(lambda s, _: s.memory.diff(1)),
    "energy_curve": Operation(lambda s, _: s.memory.energy_curve(s.id)),
    "digest": Operation(lambda s, _: s.memory.digest()),
    "replay": Operation(lambda s, _: s.memory.replay()),
    "verify": Operation(lambda s, _: s.memory.verify()),
    "what_if": Operation(lambda s, _: s.memory.what_if({"merge": {"restatements": False}})),
    "backup": Operation(lambda s, _: s.memory.backup(s.folder / f"backup{next(s.numbers)}")),
    "remember": Operation(lambda s, text: s.memory.remember(text), Subject.prose),
    "remember by key": Operation(lambda s, text: s.memory.remember(text, key="subject"), Subject.prose),
    "remember again": Operation(lambda s, _: s.memory.remember("The depot is in Ghent")),
    "remember_many": Operation(lambda s, _: s.many([{}] * 3)),
    "touch": Operation(lambda s, _: s.memory.touch(s.id)),
    "update": Operation(lambda s, text: s.memory.update(s.id, text=text), Subject.prose),
    "relate": Operation(lambda s, other: s.memory.relate(s.id, other), Subject.fresh),
    "forget": Operation(lambda s, other: s.memory.forget(other), Subject.fresh),
    "undo": Operation(lambda s, position: s.memory.undo(position), lambda s: s.memory.forget(s.id).position),
    "settle": Operation(lambda s, _: s.memory.settle(), Subject.fresh),
    "reembed": Operation(lambda s, _: s.memory.reembed(), Subject.fresh),
    "consolidate": Operation(lambda s, _: s.memory.consolidate(), lambda s: s.memory.update(s.id, text=s.prose())),
    "resolve": Operation(lambda s, review: s.memory.resolve(review, "keep"), Subject.review),
    "subscribe": Operation(lambda s, _: s.memory.subscribe(id)()),
    "erase": Operation(lambda s, other: s.memory.erase(other), Subject.fresh),
    "erase_scope": Operation(lambda s, scope: s.memory.erase_scope(scope), Subject.fresh_scope),
    "set_policy": Operation(lambda s, _: s.memory.set_policy({"proposals_per_minute": 100 + next(s.numbers)})),
    "add_actor": Operation(_added_actor),
    "close": Operation(lambda s, other: other.close(), Subject.opened),
    "open": Operation(lambda s, _: (s.reopen(), s.memory.find("subject")), Subject.reopen),
}


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def _costs(folder: Path, name: str, size: int) -> dict[str, float]:
    """Building the store and consolidating it are measured whole. Each operation counts at its quickest try."""
    subject = Subject(folder, size if name == "text length" else 12)
    gc.disable()  # its pauses follow the size of the process, and fall on any call
    try:
        costs = {"building": _seconds(AXES[name].grow, subject, size)}
        costs["first consolidation"] = _seconds(subject.memory.consolidate)
        for operation, (call, prepare) in OPERATIONS.items():
            tries: list[float] = []
            while len(tries) < _TRIES and (len(tries) < 2 or sum(tries) < _SLOW_SECONDS):
                tries.append(_seconds(call, subject, prepare(subject)))
                if operation == "what_if":  # it is slow, and keeps nothing from one try to the next
                    break
            costs[operation] = min(tries)
        return costs
    finally:
        gc.enable()
        subject.memory.close()


def run(scratch: Path, axes: Iterable[str] = AXES) -> Iterator[Figure]:
    for name in axes:
        size, _, in_proportion = AXES[name]
        small, large = (_costs(scratch / f"{name} {each}", name, each) for each in (size, 10 * size))
        for operation, seconds in large.items():
            grows = in_proportion == "all" or operation not in OPERATIONS or operation in in_proportion.split()
            ratio = max(seconds, _LEAST_SECONDS) / max(small[operation], _LEAST_SECONDS)
            label = f"{operation}, {size:,} to {10 * size:,} {name} ({seconds * 1000:,.1f} ms)"
            yield Figure(label, ratio, "×", at_most=LINEAR if grows else FLAT)
