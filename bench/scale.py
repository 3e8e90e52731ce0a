"""A store ten times the size, or more. Serving and consolidating are each measured in a fresh process."""

import gc
import multiprocessing
import resource
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TypeVar

from bench.corpus import Corpus, Ready
from bench.figures import Figure, medians_in_turns, seconds
from bench.speed import percent_kept
from ebbtide import Memory

_CHUNK = 50_000
_EXACT_SCANS, _FEWER_SCANS = 100, 30  # the second is past a million, where each takes many seconds
_T = TypeVar("_T")


def _resident_gb() -> float:
    """The peak, mapped files included. Linux's getrusage would count the parent's as well."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def _built(store: Path, pieces: Iterable[Corpus]) -> tuple[list[str], Ready, int]:
    """Only one piece is held at a time. Gives the queries, their vectors, and the bytes of all the texts."""
    embedder = SimpleNamespace(name=Ready.name, dimensions=Ready.dimensions, embed=lambda texts: ready.embed(texts))
    text_bytes = 0
    with Memory.open(store, background=False, embedder=embedder) as memory:
        for piece in pieces:
            ready = piece.embedder()
            text_bytes += sum(len(text.encode()) for text in piece.texts)
            for start in range(0, len(piece.texts), _CHUNK):
                memory.remember_many({"text": text} for text in piece.texts[start : start + _CHUNK])
                memory.settle()
    return piece.queries, Ready(piece.queries, piece.query_vectors()), text_bytes


def _consolidate(store: Path) -> tuple[float, float]:
    with Memory.open(store, background=False, embedder=None) as memory:  # everything has its vector
        return seconds(memory.consolidate), _resident_gb()


def _kept(store: Path, queries: list[str], embedder: Ready) -> float:
    with Memory.open(store, background=False, embedder=embedder) as memory:
        return percent_kept(memory, queries)


def _save(memory: Memory, query: str) -> None:
    memory.remember(f"A note on: {query}")


def _compare(stores: list[Path], queries: list[str], embedder: Ready) -> dict[str, list[float]]:
    opened = partial(Memory.open, background=False, embedder=embedder)
    ms = {"Open": medians_in_turns([lambda _, store=store: opened(store).close() for store in stores], range(15), 1)}
    with opened(stores[0]) as small, opened(stores[1]) as large:
        ms["Recall"] = medians_in_turns([small.recall, large.recall], queries, 50)
        ms["Save"] = medians_in_turns([partial(_save, small), partial(_save, large)], queries, 50)
    return ms


def _serve(store: Path, queries: list[str], embedder: Ready) -> float:
    with Memory.open(store, background=False, embedder=embedder) as memory:
        for query in queries:
            memory.recall(query)
            _save(memory, f"{query} Once more.")
        return _resident_gb()


def _apart(measure: Callable[..., _T], *arguments: object) -> _T:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure, arguments)


def run(
    pieces: Callable[[int], Iterable[Corpus]], size: int, times: int, scratch: Path, *, consolidate: bool
) -> Iterator[Figure]:
    """The targets are for a store ten times the size."""
    large, stores = size * times, [scratch / "small", scratch / "large"]

    def figure(name: str, value: float, unit: str, most: float) -> Figure:
        return Figure(name, value, unit, at_most=most if times == 10 else None)

    def compared(name: str, values: Sequence[float], unit: str, most: float) -> Iterator[Figure]:
        yield Figure(f"{name} at {large:,}", values[1], unit)
        yield figure(f"{name} at {large:,} over {size:,}", values[1] / values[0], "×", most)

    _built(stores[0], pieces(size))
    queries, embedder, text_bytes = _built(stores[1], pieces(large))
    gc.collect()
    kept = _apart(_kept, stores[1], queries[: _EXACT_SCANS if large <= 10**6 else _FEWER_SCANS], embedder)
    yield Figure(f"Share of an exact scan's top ten kept at {large:,}", kept, "%", at_least=98 if times == 10 else None)
    if consolidate:
        taken, peaks = zip(*(_apart(_consolidate, store) for store in stores), strict=True)
        yield from compared("Consolidation", taken, "s", 20)
        yield figure(f"Peak resident memory of a process consolidating {large:,}", peaks[1], "GB", 1.2)
    disk = sum(path.stat().st_size for path in stores[1].iterdir()) - text_bytes
    yield Figure("Disk a memory beyond its text, with the snapshot", disk / large, "bytes", at_most=2000)
    for name, ms in _apart(_compare, stores, queries, embedder).items():
        yield from compared(name, ms, "ms", 2.5 if name == "Recall" else 2)
    peak = _apart(_serve, stores[1], queries, embedder)
    yield figure(f"Peak resident memory of a process serving {large:,}", peak, "GB", 1.5)
