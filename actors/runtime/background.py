"""When the actors work unasked: each at its own pace, after a commit here or in another process, and hourly."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ebbtide.actors.runtime.supervisor import ABANDONED_SECONDS, SILENT_SECONDS, Supervisor
from ebbtide.actors.runtime.timers import Timers
from ebbtide.actors.runtime.worker import PassContext, PostponedError, Worker
from ebbtide.events.units import SECOND_US, Clock
from ebbtide.projections.table import Array
from ebbtide.projections.tiers import changes_until
from ebbtide.store.disk import DiskStore
from ebbtide.store.store import Store

_RETRY_SECONDS = 1.0
_SHORTEST_WATCH_SECONDS, _LONGEST_WATCH_SECONDS = 0.05, 1.0
_HOUR_US = 3600 * SECOND_US


class Housekeeper(Worker):
    """Keeps the files of a store that stays open in good order."""

    name = "housekeeper"

    def __init__(self, store: DiskStore) -> None:
        self._store = store

    def backlog(self, store: Store, now: int) -> Array:
        return np.zeros(0, np.int64)

    def run(self, context: PassContext) -> None:
        context.claim()
        self._store.disk_log.release_dead_readers()
        self._store.renew_snapshot()


class Schedule:
    """When one actor works. However many commits come, it has one timer and one message waiting at most."""

    def __init__(self, supervisor: Supervisor, background: "Background") -> None:
        self.supervisor = supervisor
        self.lease = background.store.lease(supervisor.worker.name)
        self._background = background
        self._first_news = self._last_news = self._not_before = 0.0
        supervisor.work_unasked = self._work

    def hear(self, *, pressing: bool = False) -> None:
        """The log has advanced."""
        self._last_news = time.monotonic()
        if pressing and self._last_news >= self._not_before:
            self.supervisor.tell(self._background.position)
        elif not self._first_news:
            self._first_news = self._last_news
            self._background.timers.after(self.supervisor.worker.pace.quiet_seconds, self._tell_when_due)

    def _tell_when_due(self) -> None:
        pace = self.supervisor.worker.pace
        due = min(self._last_news + pace.quiet_seconds, self._first_news + pace.longest_seconds)
        wait = max(due, self._not_before) - time.monotonic()
        if wait > 0 or (pace is Worker.pace and self._background.gives_way()):
            self._background.timers.after(wait if wait > 0 else _RETRY_SECONDS, self._tell_when_due)
        else:
            self._first_news = 0.0
            self.supervisor.tell(self._background.position)

    def _claim(self) -> None:
        if self._background.store.await_fresh() or not self.lease.acquire():
            raise PostponedError

    def _work(self) -> None:
        """On the actor's thread."""
        context = replace(
            self._background.context(), claim=self._claim, may_rest=lambda: not self._background.requested_passes
        )
        try:
            finished = self.supervisor.backoff.ready and self.supervisor.run(context)
        finally:
            self.lease.release()
        if not finished:
            self._not_before = time.monotonic() + _RETRY_SECONDS
            self.hear()


class Background:
    """The writer tells it of commits here. Only those of other processes, and the clock, need watching."""

    def __init__(self, store: DiskStore, clock: Clock, timers: Timers, context: Callable[[], PassContext]) -> None:
        self.store, self.timers, self.context = store, timers, context
        self.position = self._length_seen = store.state.position
        self.schedules: list[Schedule] = []
        self.requested_passes: list[PassContext] = []
        self._clock, self._hourly_at = clock, clock()
        self._watch_seconds = _LONGEST_WATCH_SECONDS
        timers.after(self._watch_seconds, self._watch)

    def add(self, supervisor: Supervisor) -> Schedule:
        schedule = Schedule(supervisor, self)
        self.schedules = [*self.schedules, schedule]
        schedule.hear()
        return schedule

    def gives_way(self) -> bool:
        """To a `consolidate` that is getting on, so that its report has the decisions that it was asked for."""
        silences = (schedule.supervisor.silent_seconds for schedule in self.schedules)
        return bool(self.requested_passes) and max(silences) <= SILENT_SECONDS

    def committed(self) -> None:
        """On the writer's thread."""
        with self.store.lock:
            state = self.store.state
            if state.position > self.position:
                entries, self.position = range(changes_until(state, self.position), state.changes.size), state.position
                for schedule in self.schedules:
                    schedule.hear(pressing=schedule.supervisor.worker.is_pressing(state, entries))

    def _watch(self) -> None:
        """It looks more often while another process is writing."""
        self._watch_seconds = min(2 * self._watch_seconds, _LONGEST_WATCH_SECONDS)
        is_news = True
        with suppress(Exception):  # the actors then meet the same fault, and report it
            length, now = self.store.disk_log.length(), self._clock()
            if length > max(self._length_seen, self.position):
                self._length_seen, self._watch_seconds = length, _SHORTEST_WATCH_SECONDS
            elif is_news := abs(now - self._hourly_at) >= _HOUR_US:
                self._hourly_at = now
        for schedule in self.schedules:
            if is_news:
                schedule.hear()
            if schedule.supervisor.silent_seconds < ABANDONED_SECONDS:
                schedule.lease.renew()
        self.timers.after(self._watch_seconds, self._watch)
