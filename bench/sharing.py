"""A shared log on three MongoDB nodes: a save, a recall, four writers, partitions, and what a memory takes up.

Run it with `python -m bench.sharing --mongod PATH`. Everything is on one machine, so servers and writers share its
processors and its disk.
"""

import multiprocessing
import os
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import click

from bench.figures import Figure, each_ms, seconds
from bench.team import _replica_set
from ebbtide import Memory, Partitions

_QUIET: dict[str, Any] = {"background": False, "embedder": None}
_TURNS = 3
_WORDS = [f"{a}{b}{c}" for a in ("ba", "ke", "mi", "so", "tu", "ra") for b in "lnrstd" for c in ("o", "en", "ar", "ix")]


def _text(chance: random.Random, words: int = 20) -> str:
    return " ".join(chance.choices(_WORDS, k=words))


def _sizes(client: Any) -> Any:
    return next(client.get_database().commits.aggregate([{"$collStats": {"storageStats": {}}}]))["storageStats"]


def _saves(uri: str, scratch: Path, saves: int) -> Iterator[Figure]:
    """In alternating runs, so that both meet the same load. A lone save also has to catch up first."""
    from pymongo import MongoClient

    chance, bare, busy, lone, lone_bare = random.Random(1), [], [], [], []
    with MongoClient[Any](uri, w="majority") as client, Memory.open(scratch / "saves", shared=uri, **_QUIET) as memory:

        def insert(text: str) -> None:
            client.bare.bare.insert_one({"text": text})

        for _ in range(max(saves // 20, 1)):
            texts = [_text(chance) for _ in range(24)]
            bare += each_ms(insert, texts[:20])
            busy += each_ms(memory.remember, texts[:20])
            for text in texts[20:]:
                for taken, work in ((lone_bare, insert), (lone, memory.remember)):
                    time.sleep(0.03)
                    taken += each_ms(work, [text])
        single = _sizes(client)
    yield Figure("In MongoDB, saved singly, without its vector", single["avgObjSize"], "bytes/memory")
    yield Figure("Bare majority insert", statistics.median(bare), "ms")
    yield Figure("Shared save", statistics.median(busy), "ms")
    yield Figure("Shared save / bare insert", statistics.median(busy) / statistics.median(bare), at_most=3)
    yield Figure("The same, each after a pause", statistics.median(lone) / statistics.median(lone_bare), at_most=3)


def _recalls(uri: str, scratch: Path, size: int) -> Iterator[Figure]:
    """With the real embedder, and with accesses recorded. The local store is a backup of the shared one."""
    from pymongo import MongoClient

    chance = random.Random(2)
    options: dict[str, Any] = {"background": False, "detector": "none"}
    with Memory.open(scratch / "recalls", shared=uri, **options) as memory, MongoClient[Any](uri) as client:
        loading = seconds(lambda: memory.remember_many({"text": _text(chance)} for _ in range(size)))
        memory.settle()
        memory.backup(scratch / "local")
        stored = _sizes(client)
    filling = seconds(lambda: Memory.open(scratch / "refilled", shared=uri, **options).close())
    cached = sum(path.stat().st_blocks * 512 for path in (scratch / "refilled").iterdir())
    taken: dict[str, list[float]] = {"local": [], "shared": []}
    for _ in range(4):  # one at a time, so that the shared store's threads cost the local one nothing
        queries = [_text(chance, 5) for _ in range(120)]
        for name, folder, shared in (("local", "local", ""), ("shared", "refilled", uri)):
            with Memory.open(scratch / folder, shared=shared, **options) as memory:
                taken[name] += each_ms(memory.recall, queries)[20:]
    local, shared_ms = (statistics.median(each) for each in taken.values())
    yield Figure(f"Shared recall among {size:,}", shared_ms, "ms")
    yield Figure("Shared recall / local recall", shared_ms / local, at_most=1.1)
    yield Figure("Bulk load, before embedding", size / loading, "memories/s")
    yield Figure("Filling an empty cache", size / filling, "memories/s")
    yield Figure("In MongoDB, with its vector", stored["size"] / size, "bytes/memory")
    yield Figure("In a cache, with its vector", cached / size, "bytes/memory")


def _write(folder: Path, uri: str, scope: str | None, callers: int, duration: float, ready: Any) -> list[float]:
    """One machine. Gives the time of each save that ended within the run, in seconds."""
    with ExitStack() as stack:
        if scope:
            memory = stack.enter_context(Partitions.open(folder, shared=uri, count=4, **_QUIET)).of(scope)
        else:
            memory = stack.enter_context(Memory.open(folder, shared=uri, **_QUIET))
        save = partial(memory.remember, scope=scope or "default")
        save("Warming up")
        ready.wait()
        end = time.monotonic() + duration

        def call(_: int) -> list[float]:
            chance, taken = random.Random(os.urandom(8)), []
            while (began := time.monotonic()) < end:
                save(_text(chance))
                if (now := time.monotonic()) <= end:
                    taken.append(now - began)
            return taken

        with ThreadPoolExecutor(callers) as pool:
            return [each for some in pool.map(call, range(callers)) for each in some]


def _writers(uri: str, scratch: Path, duration: float) -> Iterator[Figure]:
    context, runs = multiprocessing.get_context("spawn"), count()
    with Partitions.open(scratch / "numbers", count=4, **_QUIET) as partitions:
        scopes = list({partitions.number_of(f"user {n}"): f"user {n}" for n in range(100)}.values())
    with context.Manager() as manager, ProcessPoolExecutor(4, context) as pool:

        def run(machines: int, callers: int, apart: str = "") -> list[list[float]]:
            name, ready = f"run{next(runs)}", manager.Barrier(machines)
            jobs = [
                pool.submit(
                    _write,
                    scratch / f"{name}-{n}",
                    _database(uri, f"{name}-{n}" if apart == "databases" else name),
                    scopes[n] if apart == "partitions" else None,
                    callers,
                    duration / _TURNS,
                    ready,
                )
                for n in range(machines)
            ]
            return [job.result() for job in jobs]

        def in_turns(*kinds: tuple[Any, ...]) -> list[list[list[float]]]:
            """For each kind of run, each machine's times. They alternate, since the machine's speed drifts."""
            turns = [[run(*kind) for kind in kinds] for _ in range(_TURNS)]
            return [[list(chain(*machine)) for machine in zip(*kind, strict=True)] for kind in zip(*turns, strict=True)]

        def rate(taken: list[list[float]]) -> float:
            return sum(map(len, taken)) / duration

        for callers, label in ((1, "one caller each"), (16, "16 callers each")):
            one, four = in_turns((1, callers), (4, callers))
            yield Figure(f"One writer, {label}", rate(one), "saves/s")
            yield Figure(f"Four writers on one log / one, {label}", rate(four) / rate(one), at_least=1)
            yield Figure(f"Slowest of the four / their mean, {label}", 4 * min(map(len, four)) / sum(map(len, four)))
            yield Figure(
                f"Longest save among the four, {label}", max(max(each, default=duration) for each in four), "s"
            )
        # Writers with a database each have nothing in common but the machine, so that is the most there is to get.
        partitioned, apart = map(rate, in_turns((4, 1, "partitions"), (4, 1, "databases")))
        yield Figure("Four writers on four partitions", partitioned, "saves/s")
        yield Figure("Four partitions / four databases", partitioned / apart, at_least=0.9)


def _database(uri: str, name: str) -> str:
    return uri.replace("/bench?", f"/{name}?")


def run(mongod: str, scratch: Path, size: int = 20_000, duration: float = 10) -> Iterator[Figure]:
    with _replica_set(mongod, scratch) as uri:
        yield from _saves(_database(uri, "saves"), scratch, int(50 * duration))
        yield from _recalls(_database(uri, "recalls"), scratch, size)
        yield from _writers(uri, scratch, duration)


@click.command()
@click.option("--mongod", default="mongod", envvar="EBBTIDE_TEST_MONGOD", show_default=True)
@click.option("--size", default=20_000, show_default=True, help="Memories to recall among.")
@click.option(
    "--seconds", "duration", default=10.0, show_default=True, help="How long each kind of run of writers lasts."
)
def main(mongod: str, size: int, duration: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for figure in run(mongod, Path(scratch), size, duration):
            click.echo(figure.row())


if __name__ == "__main__":
    main()
