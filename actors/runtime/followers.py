"""Followers run on threads of their own, so a slow or failing one costs the writer nothing."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import Protocol

from ebbtide.store import turns
from ebbtide.store.backoff import Backoff
from ebbtide.store.files import seconds_waited

_LOOK_SECONDS = 0.1

logger = logging.getLogger("ebbtide")


class Follower(Protocol):
    """Keeps something outside the store in step with the log."""

    @property
    def name(self) -> str: ...

    @property
    def local(self) -> bool:
        """Whether it is quick and dependable enough for `settle` and `consolidate` to wait for it."""

    @property
    def poll_seconds(self) -> float:
        """How often to follow when this process has committed nothing."""

    def follow(self) -> None:
        """Catch up. Calls never overlap, and one that raises is tried again with backoff."""

    def unreached(self, ids: Sequence[str]) -> list[str]:
        """In words: the copies of these ids that an erase cannot remove, or has not removed yet."""

    def close(self) -> None: ...


class FollowerThread(threading.Thread):
    def __init__(self, follower: Follower, pause: Callable[[], None]) -> None:
        super().__init__(name=f"ebbtide-{follower.name}", daemon=True)
        self.follower = follower
        self.backoff = Backoff(first_seconds=0.5, longest_seconds=30)
        self._pause = pause
        self._woken = threading.Event()
        self._stopping = False
        self._following = threading.Lock()
        self._asked = self._answered = 0  # requests to catch up
        self._progressed = threading.Condition()
        self._inside = 0  # the thread that is following now

    def wake(self) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def run(self) -> None:
        while not self._stopping:
            self._woken.clear()
            asked = self._asked
            if self.backoff.ready or asked > self._answered:
                self._pause()
                self.catch_up()
            with self._progressed:
                self._answered = asked
                self._progressed.notify_all()
            self._woken.wait(self.follower.poll_seconds)

    def await_caught_up(self, gives_up: Callable[[], bool]) -> None:
        with self._progressed:
            self._asked = asked = self._asked + 1
            self._woken.set()
            while self._answered < asked and not self._stopping and self.is_alive() and not gives_up():
                self._progressed.wait(_LOOK_SECONDS)

    def is_locked_out(self) -> bool:
        """Whether another process, which may be suspended, has long been keeping it from its files."""
        return seconds_waited(self) >= turns.PATIENCE_SECONDS

    def catch_up(self) -> None:
        """Follow on the calling thread. A follower that ends up here through its own call is not re-entered."""
        if self._inside == threading.get_ident():
            return
        with self._following:
            if self._stopping:
                return
            self._inside = threading.get_ident()
            try:
                self.follower.follow()
                self.backoff.succeeded()
            except Exception as error:
                if self.backoff.failed(str(error)) and not self._stopping:
                    logger.warning("The %s is behind, and will try again: %s", self.follower.name, error)
            finally:
                self._inside = 0

    def stop(self, seconds: float) -> None:
        with self._progressed:
            self._stopping = True
            self._progressed.notify_all()
        self._woken.set()
        local = self.follower.local
        if not local:
            self.follower.close()  # it may be stuck on the network, and knows best how long to wait
        if self.is_alive() and threading.get_ident() not in (self.ident, self._inside):
            self.join(seconds if local and not self.is_locked_out() else 0.1)
        if local:
            self.follower.close()
