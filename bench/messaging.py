"""In-process messaging, and several writing processes."""

import multiprocessing
import queue
import time
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure, median_ms, seconds
from ebbtide import Event, Memory
from ebbtide.messages import Forget, Remember

_WRITERS, _SAVES = 4, 2000
_IDLE_SECONDS = 10


def _write(store: Path, writer: int) -> tuple[float, float]:
    with Memory.open(store, background=False, embedder=None) as memory:
        began = time.time()
        for number in range(_SAVES):
            memory.remember(f"Writer {writer} saved note {number}")
        return began, time.time()


def run(scratch: Path) -> Iterator[Figure]:
    with Memory.open(scratch / "messaging", embedder=None) as memory:
        gone = memory.forget(memory.remember("Already forgotten").id).id
        round_trip = median_ms(lambda _: memory.writer.ask(Forget(gone)), range(2000))
        yield Figure("Round trip to the writer, for a command that is already satisfied", round_trip, "ms")
        yield Figure(
            "ask(Remember), durable", median_ms(lambda n: memory.writer.ask(Remember(f"Ask {n}")), range(500)), "ms"
        )

        def tell_all() -> None:
            for number in range(10_000):
                memory.writer.tell(Remember(f"Told {number}"))
            memory.writer.ask(Forget(gone))

        yield Figure("tell(Remember), with group commit", 10_000 / seconds(tell_all), "/s")
    with Memory.open(scratch / "deciding", embedder=None) as memory:
        decisions: queue.Queue[Event] = queue.Queue()
        memory.subscribe(lambda event: event.kind == "promoted" and decisions.put(event))
        waited = median_ms(lambda n: (memory.remember(f"Pin {n}", pinned=True), decisions.get(timeout=30)), range(50))
        saved = median_ms(lambda n: memory.remember(f"Plain {n}"), range(200))
        yield Figure("From saving a pinned memory to hearing of its promotion", waited, "ms")
        yield Figure("The same, over a save", waited / saved, "×", at_most=10)
        memory.consolidate()
    with Memory.open(scratch / "deciding", embedder=None):
        time.sleep(2)
        began = time.process_time()
        time.sleep(_IDLE_SECONDS)
        yield Figure(
            "An idle store's use of one core", 100 * (time.process_time() - began) / _IDLE_SECONDS, "%", at_most=0.1
        )
    with multiprocessing.get_context("spawn").Pool(_WRITERS) as pool:
        starts, ends = zip(*pool.starmap(_write, [(scratch / "shared", n) for n in range(_WRITERS)]), strict=True)
    with Memory.open(scratch / "shared", background=False, embedder=None) as memory:
        lost = _WRITERS * _SAVES - memory.stats().memories
    yield Figure("Four writing processes, durable saves in all", _WRITERS * _SAVES / (max(ends) - min(starts)), "/s")
    yield Figure("Four writing processes, saves lost", lost, at_most=0)
