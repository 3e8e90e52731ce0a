"""When the actors work unasked: urgently after a save, fully after activity, and hourly."""

import logging
import threading
import time
from collections.abc import Callable

from ebbtide.events.errors import EbbtideError
from ebbtide.events.units import SECOND_US, Clock
from ebbtide.store.backoff import Backoff
from ebbtide.store.disk import DiskStore
from ebbtide.store.files import FileLock

URGENT = ("embedder", "promote", "decay")

_TICK_SECONDS = 0.25  # how soon other processes' writes, and their deaths, are noticed
_URGENT_QUIET_SECONDS = 0.05
_QUIET_SECONDS = 1.0
_LONGEST_DELAY_SECONDS = 10.0
_HOUR_US = 3600 * SECOND_US
_SNAPSHOT_AFTER = 50_000

logger = logging.getLogger("ebbtide")


class Scheduler(threading.Thread):
    """Only the process that holds the leader's lock schedules. Correctness never depends on which that is."""

    def __init__(self, store: DiskStore, clock: Clock, work: Callable[[tuple[str, ...] | None], bool]) -> None:
        """`work` runs the named actors, or all, and returns whether they finished."""
        super().__init__(name="ebbtide-scheduler", daemon=True)
        self._store = store
        self._clock = clock
        self._work = work
        self._leader = FileLock(store.folder / "leader.lock")
        self._stopping = threading.Event()
        self._seen = self._checked = self._consolidated = 0  # positions
        self._active_at = self._waiting_since = time.monotonic()
        self._last_round_us = 0
        self._backoff = Backoff(first_seconds=1)

    def expect_work(self) -> None:
        self._consolidated = 0

    def stop(self, seconds: float) -> None:
        self._stopping.set()
        self.join(seconds)
        self._leader.release()

    def run(self) -> None:
        while not self._stopping.wait(_URGENT_QUIET_SECONDS if self._seen != self._checked else _TICK_SECONDS):
            try:
                if self._backoff.ready and self._leader.acquire(wait=False):
                    self._tick()
                    self._backoff.succeeded()
            except Exception as error:
                if self._backoff.failed(str(error)) and not self._stopping.is_set():
                    logger.warning("Background work is paused: %s", error, exc_info=not isinstance(error, EbbtideError))

    def _tick(self) -> None:
        with self._store as store:
            position = store.state.position
        now = time.monotonic()
        if position != self._seen:
            if self._seen == self._consolidated:
                self._waiting_since = now
            self._seen, self._active_at = position, now
        quiet = now - self._active_at
        settled = quiet >= _QUIET_SECONDS or now - self._waiting_since >= _LONGEST_DELAY_SECONDS
        if (position != self._consolidated and settled) or abs(self._clock() - self._last_round_us) >= _HOUR_US:
            self._last_round_us, self._checked = self._clock(), position
            self._consolidated = position if self._work(None) else 0
            self._active_at = self._waiting_since = time.monotonic()
            self._store.disk_log.release_dead_readers()
            self._store.publish_snapshot(after=max(_SNAPSHOT_AFTER, position // 2))
        elif position != self._checked and quiet >= _URGENT_QUIET_SECONDS:
            self._checked = position
            self._work(URGENT)
