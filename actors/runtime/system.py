"""The actor system of one open store: its writer, deciders and followers, from start to stop."""

import atexit
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import cast

import pykka

from ebbtide.actors.runtime.background import Background, Housekeeper
from ebbtide.actors.runtime.followers import Follower, FollowerThread
from ebbtide.actors.runtime.fresh import FreshSaves
from ebbtide.actors.runtime.priority import ReadPriority
from ebbtide.actors.runtime.supervisor import Supervisor, inside_an_actor
from ebbtide.actors.runtime.timers import Timers
from ebbtide.actors.runtime.worker import PassContext, PostponedError, Worker, run_in_rounds
from ebbtide.actors.writer import IDEMPOTENT, Writer, WriterRef
from ebbtide.commands.embedding import EMBEDDER
from ebbtide.commands.transaction import Command, Committer, Result, Submit
from ebbtide.commands.using import Access, Flush
from ebbtide.events import limits
from ebbtide.events.codec import CALLER
from ebbtide.events.errors import EbbtideError, InvalidInputError, RefusedError, StoreError
from ebbtide.events.units import Clock, Progress
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.recall.reranking import Reranker
from ebbtide.store.disk import DiskStore
from ebbtide.store.store import CLOSED

FOLLOWING_FILE = "following.json"  # marks a copy that follows a replica, which a local write would fork

SUBSCRIBER = "subscriber"
_STOP_SECONDS = 3.0  # a thread that is stuck in a model or on the network is left behind after this
_FRESH_WAIT_SECONDS = 0.25

logger = logging.getLogger("ebbtide")


class Runtime:
    def __init__(
        self, store: DiskStore, clock: Clock, model: GuardedEmbedder, reranker: Reranker, workers: Iterable[Worker]
    ) -> None:
        self.store = store
        self.clock = clock
        self.model = model
        self.reranker = reranker
        self.priority = ReadPriority()
        self.follower_threads: list[FollowerThread] = []
        self.find_followers: Callable[[], Iterable[Follower]] = tuple
        self._supervisors = {worker.name: Supervisor(worker) for worker in workers}
        self._housekeeper = Supervisor(Housekeeper(store))
        self._fresh = FreshSaves()
        self._timers = Timers()
        self._background: Background | None = None
        self._writer: WriterRef | None = None
        if not store.read_only:
            try:
                self._timers.start()
                started = Writer.start(
                    Committer(store.for_writing, clock, model, IDEMPOTENT), self._timers, self._committed
                )
            except RuntimeError as error:
                self._timers.stop()
                store.close()
                raise StoreError("the system refused a new thread; raise `ulimit -v` or `ulimit -u`") from error
            self._writer = cast(WriterRef, started)
        self._pid = os.getpid()
        self._closing = False
        self._changing = threading.RLock()
        atexit.register(self.close)

    def start_background(self) -> None:
        def context() -> PassContext:
            return replace(self.context(), in_background=True, expects_vectors=expects_vectors)

        def expects_vectors() -> bool:
            works_here = self.model.exists and not (self.model.backoff.problem or embedder.supervisor.problem)
            return works_here or (embedder.lease.is_in_use() and not embedder.lease.is_mine)

        self._background = Background(self.store, self.clock, self._timers, context)
        embedder = self._background.add(self._supervisors[EMBEDDER])
        for supervisor in (*self._supervisors.values(), self._housekeeper):
            if supervisor is not embedder.supervisor:
                self._background.add(supervisor)

    def add(self, worker: Worker) -> None:
        with self._changing:
            if worker.name in (CALLER, "judge", *self._supervisors):
                raise InvalidInputError(f"there is already an actor named {worker.name!r}")
            self._supervisors = self._supervisors | {worker.name: Supervisor(worker)}
            if self._background:
                self._background.add(self._supervisors[worker.name])

    def workers(self, names: Iterable[str] | str | None = None) -> list[Worker]:
        known = self._supervisors
        wanted = known if names is None else limits.labels([names] if isinstance(names, str) else names, "actors")
        if unknown := [name for name in wanted if name not in known]:
            raise InvalidInputError(f"there is no actor named {unknown[0]!r}; there are {', '.join(known)}")
        return [supervisor.worker for name, supervisor in known.items() if name in wanted]

    def problems(self) -> dict[str, str]:
        """For each actor or follower that is failing or hangs, why."""
        found = [(EMBEDDER, self.model.backoff.problem), ("shared", self.store.await_fresh())]
        found += [(thread.follower.name, thread.backoff.problem) for thread in self.follower_threads]
        found += [(each.worker.name, each.problem) for each in (*self._supervisors.values(), self._housekeeper)]
        return {name: problem for name, problem in found if problem}

    @property
    def writer(self) -> WriterRef:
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

    def expect_a_call(self) -> None:
        """A sleeping thread takes as long to wake as a save's arguments take to check, so the two can overlap."""
        if self._writer:
            self._writer.wake()

    def record_access(self, access: Access) -> None:
        if self._writer:
            self._writer.defer(access)

    def _is_held_up(self) -> bool:
        return self.store.is_held_up()

    def _may_give_up(self) -> bool:
        """Accesses, vectors and proposals are not worth waiting for a suspended process. A caller's commands are."""
        return not self.writer.told and self._is_held_up()

    def _flush(self, gives_up: Callable[[], bool]) -> None:
        """A write that fails here has been logged as a warning."""
        writer = self.writer
        with suppress(StoreError, pykka.Timeout, pykka.ActorDeadError):
            writer.offer(Flush(), gives_up)

    def flush(self) -> None:
        """Log the accesses of earlier recalls. A read goes on without them if the disk or another process hinders.

        It also does in a shared store, where it would have to wait for the server.
        """
        if self._writer and self._writer.accesses and not self._closing and not self.store.is_shared:
            self._flush(self._is_held_up)

    def catch_up(self) -> None:
        if self._writer:
            self._flush_all()
        self.store.sync()

    def _flush_all(self) -> None:
        if self.writer.accesses or self.writer.told:
            self._flush(self._may_give_up)

    def embed_waiting(self, progress: Progress | None) -> None:
        """Searches begin with this, so it leaves its work for later sooner than wait for a suspended process."""

        def offer(command: Command[Result], /) -> Result:
            try:
                return cast(Result, self.writer.offer(command, self._may_give_up))
            except pykka.Timeout:
                logger.warning("New memories were not embedded, as another process is stopped or slow in a write")
                raise PostponedError from None
            except pykka.ActorDeadError:
                raise StoreError(CLOSED) from None

        self.run(self.workers(EMBEDDER), replace(self.context(progress=progress), submit=offer))

    def _pause(self) -> None:
        if self._closing:
            raise PostponedError
        self.priority.pause()

    def context(self, *, scope: str | None = None, progress: Progress | None = None) -> PassContext:
        report = limits.callback(progress, "progress") or PassContext.progress
        return PassContext(self.store, self.submit, self.clock, self._pause, report, scope)

    def run(self, workers: Iterable[Worker], context: PassContext) -> None:
        """Ask these actors in turn until they are all idle, at a caller's request."""
        if inside_an_actor():
            raise RefusedError("an actor or a progress callback cannot call consolidate() or settle()")
        self._flush_all()  # commands that were told, and not waited for, come first
        requested = self._background.requested_passes if self._background else []
        try:
            requested.append(context)
            run_in_rounds(context, list(workers), lambda worker, each: self._supervisors[worker.name].ask(each))
        finally:
            requested.remove(context)
        if self._closing:
            raise StoreError(CLOSED)

    def attend_to_fresh_saves(self, scopes: tuple[str, ...]) -> None:
        """Before a recall, with the actors at work: do now what a memory saved a moment ago is waiting for."""
        if self._background and self._writer and not self._writer.requests and not self._is_held_up():
            submit = cast(Submit, partial(self.writer.ask, timeout=_FRESH_WAIT_SECONDS))
            embedder, merger = (self._supervisors[name].worker for name in (EMBEDDER, "merge"))
            self._fresh.attend(embedder, merger, self.model, PassContext(self.store, submit, self.clock), scopes)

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

    def _committed(self) -> None:
        if self._background:
            self._background.committed()
        for following in self.follower_threads:
            following.wake()

    def await_followers(self, *, patient: bool = True) -> None:
        """Unless `patient`, it does not wait for a follower that another process holds up."""
        for following in self.follower_threads:
            self._await_follower(following, patient)

    def _await_follower(self, following: FollowerThread, patient: bool) -> None:
        deadline = time.monotonic() + _STOP_SECONDS
        is_follower = isinstance(threading.current_thread(), FollowerThread)
        if following.follower.name == SUBSCRIBER:
            # A callback is a user's code, which may block or call back in, so the wait for it is bounded.
            if not is_follower:
                following.await_caught_up(lambda: time.monotonic() >= deadline)
        elif following.follower.local and (patient or is_follower):
            following.catch_up()
        elif following.follower.local:
            following.await_caught_up(lambda: following.is_locked_out() or self._is_held_up())

    def close(self) -> None:
        with self._changing:
            if self._closing or self._pid != os.getpid():
                return
            self._closing = True
        atexit.unregister(self.close)
        try:
            self._timers.stop()
            deadline = time.monotonic() + _STOP_SECONDS
            for supervisor in (*self._supervisors.values(), self._housekeeper):
                supervisor.stop(deadline)
            if self._writer:
                self._flush_all()
            self.await_followers(patient=False)
            for following in self.follower_threads:
                self.unfollow(following)
            if self._writer:
                self._writer.finish(self._may_give_up)
            with suppress(EbbtideError):  # a damaged store has said so already, and must still close
                self.store.publish_snapshot()
        finally:
            self.store.close()
