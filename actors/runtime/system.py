"""The threads of one open store, from start to stop."""

import atexit
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, cast

import pykka

from ebbtide.actors.runtime import fresh
from ebbtide.actors.runtime.crew import Crew, Worker, run_to_the_end
from ebbtide.actors.runtime.followers import Follower, FollowerThread
from ebbtide.actors.runtime.passes import Round, StoppedError
from ebbtide.actors.runtime.priority import ReadPriority
from ebbtide.actors.runtime.scheduler import Scheduler
from ebbtide.actors.runtime.supervisor import Supervisor, inside_an_actor
from ebbtide.actors.view import Rule
from ebbtide.actors.writer import Mailbox, Writer
from ebbtide.commands.transaction import Command, Committer, Result, Submit
from ebbtide.commands.using import Access, Flush
from ebbtide.events import limits
from ebbtide.events.errors import EbbtideError, RefusedError, StoreError
from ebbtide.events.units import Clock, Progress
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.store.disk import DiskStore
from ebbtide.store.store import CLOSED

FOLLOWING_FILE = "following.json"  # marks a copy that follows a replica, which a local write would fork

SUBSCRIBER = "subscriber"
_STOP_SECONDS = 3.0  # a thread that is stuck in a model or on the network is left behind after this
_FRESH_WAIT_SECONDS = 0.25


class Runtime:
    def __init__(self, store: DiskStore, clock: Clock, model: GuardedEmbedder, crew: Crew) -> None:
        self.store = store
        self.clock = clock
        self.model = model
        self.crew = crew
        self.priority = ReadPriority()
        self.supervisor = Supervisor()
        self.follower_threads: list[FollowerThread] = []
        self.find_followers: Callable[[], Iterable[Follower]] = tuple
        self._mailbox = Mailbox()
        self._writer = (
            None if store.read_only else Writer.start(Committer(store, clock, model), self._mailbox, self._wake)
        )
        self._scheduler: Scheduler | None = None
        self._pid = os.getpid()
        self._closing = False
        self._changing = threading.RLock()
        atexit.register(self.close)

    def start_background(self) -> None:
        self._scheduler = Scheduler(self.store, self.clock, self._background_round)
        self._scheduler.start()

    def add(self, rule: Rule) -> None:
        with self._changing:
            self.crew.add(rule)
        if self._scheduler:
            self._scheduler.expect_work()

    @property
    def writer(self) -> pykka.ActorRef[Any]:
        if self._writer is None:
            copy = (self.store.folder / FOLLOWING_FILE).exists()
            why = ", as it follows a replica; `ebbtide replica restore` makes it writable" if copy else ""
            raise StoreError(f"the store {self.store.folder} is open read-only{why}")
        if self._pid != os.getpid():
            raise StoreError("a store cannot be used across fork(); open it again in the new process")
        return self._writer

    def submit(self, command: Command[Result], /) -> Result:
        try:
            return cast(Result, self.writer.ask(command))
        except pykka.ActorDeadError:
            raise StoreError(CLOSED) from None

    def call(self, command: Command[Result]) -> Result:
        """Submit on behalf of a caller, whom background work makes way for."""
        with self.priority:
            return self.submit(command)

    def record_access(self, access: Access) -> None:
        if self._writer is not None:
            self._mailbox.defer(access)

    def flush(self) -> None:
        """Log the accesses of earlier recalls."""
        if self._mailbox.unlogged and not self._closing:
            self.submit(Flush())

    def _pause(self) -> None:
        if self._closing:
            raise StoppedError
        self.priority.pause()

    def round(self, *, scope: str | None = None, progress: Progress | None = None, limited: bool = False) -> Round:
        return Round(
            self.store,
            self.submit,
            self.clock,
            self._pause,
            limits.callback(progress, "progress") or Round.progress,
            scope,
            limited,
        )

    def run(self, workers: Iterable[Worker], round: Round) -> None:
        """Run these actors to the end, at a caller's request."""
        if inside_an_actor():
            raise RefusedError("an actor or a progress callback cannot call consolidate() or settle()")
        self.submit(Flush())  # commands that were told, and not waited for, come first

        def supervised(worker: Worker, round: Round) -> None:
            self.supervisor.run(worker, round)

        run_to_the_end(round, list(workers), supervised)
        if self._closing:
            raise StoreError(CLOSED)

    def _background_round(self, names: tuple[str, ...] | None) -> bool:
        round = self.round(limited=True)
        finished = [self.supervisor.run(worker, round) for worker in self.crew.named(names)]
        return all(finished) and not self.model.backoff.problem

    def attend_to_fresh_saves(self, scopes: tuple[str, ...]) -> None:
        """Before a recall, with the actors at work: do now what a memory saved a moment ago is waiting for."""
        if self._scheduler and self._mailbox.empty():
            submit = partial(self.writer.ask, timeout=_FRESH_WAIT_SECONDS)
            fresh.attend(self.crew, self.model, Round(self.store, cast(Submit, submit), self.clock), scopes)

    def follow(self, follower: Follower) -> FollowerThread:
        following = FollowerThread(follower, self.priority.pause)
        with self._changing:
            self.follower_threads = [*self.follower_threads, following]
        following.start()
        return following

    def follow_new(self) -> None:
        """Start the followers that are called for and not running: another process may have set one up."""
        with self._changing:
            for follower in self.find_followers():
                self.follow(follower)

    def unfollow(self, following: FollowerThread) -> None:
        with self._changing:
            was_following = following in self.follower_threads
            self.follower_threads = [each for each in self.follower_threads if each is not following]
        if was_following:
            following.stop(_STOP_SECONDS)

    def _wake(self) -> None:
        for following in self.follower_threads:
            following.wake()

    def await_followers(self) -> None:
        for following in self.follower_threads:
            if following.follower.name == SUBSCRIBER:
                # A callback is a user's code, which may block or call back in, so the wait for it is bounded.
                if not isinstance(threading.current_thread(), FollowerThread):
                    following.await_caught_up(_STOP_SECONDS)
            elif following.follower.local:
                following.catch_up()

    def close(self) -> None:
        with self._changing:
            if self._closing or self._pid != os.getpid():
                return
            self._closing = True
        atexit.unregister(self.close)
        try:
            if self._scheduler:
                self._scheduler.stop(_STOP_SECONDS)
            self.supervisor.stop(_STOP_SECONDS / 10)
            with suppress(EbbtideError):
                self.submit(Flush())
            self.await_followers()
            for following in self.follower_threads:
                self.unfollow(following)
            if self._writer:
                self._writer.stop()
            with suppress(EbbtideError):  # a damaged store has said so already, and must still close
                self.store.publish_snapshot()
        finally:
            self.store.close()
