"""Each worker runs in a pykka actor of its own. One that crashes is started again, with backoff."""

import logging
import threading
from contextlib import suppress
from typing import Any, NamedTuple

import pykka

from ebbtide.actors.runtime.crew import Worker
from ebbtide.actors.runtime.passes import Round, StoppedError
from ebbtide.events.errors import StoreError
from ebbtide.store.backoff import Backoff

logger = logging.getLogger("ebbtide")


_thread = threading.local()


def inside_an_actor() -> bool:
    return hasattr(_thread, "worker")


class RunPass(NamedTuple):
    round: Round


class WorkerActor(pykka.ThreadingActor):
    """Its mailbox holds one message at most: the supervisor waits for each answer."""

    use_daemon_thread = True

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker

    def on_start(self) -> None:
        _thread.worker = self._worker

    def on_receive(self, message: RunPass) -> None:
        try:
            self._worker.run(message.round)
        except SystemExit as exit:  # pykka would answer this by stopping every actor in the process
            raise RuntimeError(f"the actor tried to exit ({exit.code})") from exit


class _Child:
    def __init__(self) -> None:
        self.ref: pykka.ActorRef[Any] | None = None
        self.backoff = Backoff()
        self.busy = threading.Lock()


class Supervisor:
    """Workers keep nothing but their checkpoints, so a restart loses nothing."""

    def __init__(self) -> None:
        self._children: dict[str, _Child] = {}

    def problems(self) -> dict[str, str]:
        return {name: problem for name, child in list(self._children.items()) if (problem := child.backoff.problem)}

    def run(self, worker: Worker, round: Round) -> bool:
        """Run one pass, and return whether it reached its end."""
        child = self._children.setdefault(worker.name, _Child())
        if round.limited and not child.backoff.ready:
            return False
        with child.busy:
            child.ref = child.ref or WorkerActor.start(worker)
            try:
                child.ref.ask(RunPass(round))
            except (StoppedError, pykka.ActorDeadError):
                child.ref = child.ref if child.ref.is_alive() else None
                return False
            except Exception as error:
                child.ref.stop(block=False)
                child.ref = None
                if isinstance(error, StoreError) and not round.limited:
                    raise  # the store's fault, not the actor's, and a caller is waiting to hear
                if child.backoff.failed(f"{type(error).__name__}: {error}"):
                    logger.warning("The %s actor crashed and will be restarted: %r", worker.name, error)
                return False
            child.backoff.succeeded()
            return True

    def stop(self, seconds: float) -> None:
        for child in list(self._children.values()):
            if child.ref:
                with suppress(pykka.Timeout):
                    child.ref.stop(timeout=seconds)
