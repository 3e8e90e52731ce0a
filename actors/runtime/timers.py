"""One thread that calls functions after a delay, and sleeps in between. The functions must not block."""

import heapq
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue

_Timer = tuple[float, int, Callable[[], None]]


class Timers(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="ebbtide-timers", daemon=True)
        self._added: SimpleQueue[_Timer | None] = SimpleQueue()
        self._order = count()

    def after(self, seconds: float, function: Callable[[], None]) -> None:
        self._added.put((time.monotonic() + seconds, next(self._order), function))

    def stop(self) -> None:
        self._added.put(None)

    def run(self) -> None:
        waiting: list[_Timer] = []
        while True:
            with suppress(Empty):
                timer = self._added.get(timeout=max(waiting[0][0] - time.monotonic(), 0) if waiting else None)
                if timer is None:
                    return
                heapq.heappush(waiting, timer)
            while waiting and waiting[0][0] <= time.monotonic():
                heapq.heappop(waiting)[2]()
