"""Gives a worker a pykka actor of its own, and keeps track of whether it crashes or hangs."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import pykka

from ebbtide.actors.runtime.worker import PassContext, PostponedError, Worker
from ebbtide.events.errors import StoreError
from ebbtide.store.backoff import Backoff

SILENT_SECONDS = 10.0  # after this long without a sign of progress, an actor is named among the problems
ABANDONED_SECONDS = 120.0  # after this long, its own caller stops waiting, and other processes take its work

logger = logging.getLogger("ebbtide")

_thread = threading.local()


def inside_an_actor() -> bool:
    return hasattr(_thread, "is_actor")


class RunPass(NamedTuple):
    """A caller asks for a pass, and waits for it."""

    context: PassContext


class LogAdvanced(NamedTuple):
    """The log is at this position, so a background pass may find work. A mailbox holds one of these at most."""

    position: int


class WorkerActor(pykka.ThreadingActor):
    use_daemon_thread = True

    def __init__(self, supervisor: "Supervisor") -> None:
        super().__init__()
        self._supervisor = supervisor

    def on_start(self) -> None:
        _thread.is_actor = True

    def on_receive(self, message: RunPass | LogAdvanced) -> None:
        if isinstance(message, RunPass):
            self._supervisor.run(message.context)
        else:
            self._supervisor.is_told = False
            self._supervisor.work_unasked()


class Supervisor:
    """The actor starts with its first message. A pass that crashes is tried again, with backoff."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.backoff = Backoff()
        self.is_told = False  # a LogAdvanced is in the mailbox
        self.work_unasked: Callable[[], None] = lambda: None  # what the actor does with one
        self._actor: pykka.ActorRef[Any] | None = None
        self._starting = threading.Lock()
        self._stopped = False
        self._running: PassContext | None = None
        self._heard_at = 0.0

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self._heard_at if self._running else 0.0

    @property
    def problem(self) -> str | None:
        silent = self.silent_seconds
        return (
            f"it has not answered for {silent:.0f} seconds"
            if silent > SILENT_SECONDS
            else self.backoff.problem or self.worker.problem
        )

    def _started(self) -> pykka.ActorRef[Any]:
        with self._starting:
            if self._stopped:
                raise pykka.ActorDeadError
            if not (self._actor and self._actor.is_alive()):
                self._actor, self.is_told = WorkerActor.start(self), False
            return self._actor

    def tell(self, position: int) -> None:
        try:
            actor = self._started()
            if not self.is_told:
                self.is_told = True
                actor.tell(LogAdvanced(position))
        except (pykka.ActorDeadError, RuntimeError) as error:  # a refused thread must not end the writer or the timers
            self.backoff.failed(f"it could not be started: {error}")

    def ask(self, context: PassContext) -> None:
        """Run a pass and wait for it, unless the store closes, or the actor hangs and so stays among the problems."""

        def is_hung() -> bool:
            patience = ABANDONED_SECONDS if self._running is context and answer else SILENT_SECONDS
            return self.silent_seconds > patience and not self.worker.is_indispensable

        answer = None
        with suppress(pykka.ActorDeadError):
            while not (self._stopped or is_hung()):
                answer = answer or self._started().ask(RunPass(context), block=False)
                with suppress(pykka.Timeout):
                    answer.get(timeout=SILENT_SECONDS / 10)
                    return

    def run(self, context: PassContext) -> bool:
        """One pass, on the actor's thread. Returns whether it reached its end."""

        def pause() -> None:
            context.pause()
            self._heard_at = time.monotonic()

        self._heard_at, self._running = time.monotonic(), context
        try:
            self.worker.run(replace(context, pause=pause))
        except PostponedError:
            return False
        except BaseException as error:  # pykka would answer a SystemExit by stopping every actor in the process
            if isinstance(error, StoreError) and not context.in_background:
                raise  # the store's fault, not the actor's, and a caller is waiting to hear
            cause = f"the actor tried to exit ({error.code})" if isinstance(error, SystemExit) else error
            if self.backoff.failed(f"{type(error).__name__}: {cause}") and not self._stopped:
                logger.warning("The %s actor crashed and will be restarted: %r", self.worker.name, error)
            return False
        finally:
            self._running = None
        self.backoff.succeeded()
        return True

    def stop(self, deadline: float) -> None:
        """An actor that is still in a model or on the network at the deadline is left behind."""
        with self._starting:
            self._stopped = True
        if self._actor:
            with suppress(pykka.Timeout):
                self._actor.stop(timeout=max(deadline - time.monotonic(), 0))
