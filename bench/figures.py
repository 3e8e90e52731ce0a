"""Timing, and the figures that a run reports."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Figure(NamedTuple):
    name: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None

    def target(self) -> str:
        if self.at_least is not None:
            return f"≥ {self.at_least:g}: {'met' if self.value >= self.at_least else 'MISSED'}"
        if self.at_most is not None:
            return f"≤ {self.at_most:g}: {'met' if self.value <= self.at_most else 'MISSED'}"
        return ""

    def row(self) -> str:
        value = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.3g}"
        return f"| {self.name} | {f'{value} {self.unit}'.strip()} | {self.target()} |"


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def each_ms(work: Callable[[T], Any], items: Iterable[T]) -> list[float]:
    taken = []
    for item in items:
        began = time.perf_counter()
        work(item)
        taken.append((time.perf_counter() - began) * 1000)
    return taken


def median_ms(work: Callable[[T], Any], items: Iterable[T]) -> float:
    return statistics.median(each_ms(work, items))


def medians_in_turns(works: Sequence[Callable[[T], Any]], items: Sequence[T], turn: int) -> list[float]:
    """The median time of each work, in ms. They take turns at so many items, since the machine's speed drifts."""
    taken: list[list[float]] = [[] for _ in works]
    for start in range(0, len(items), turn):
        for times, work in zip(taken, works, strict=True):
            times += each_ms(work, items[start : start + turn])
    return list(map(statistics.median, taken))
