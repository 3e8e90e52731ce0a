"""Answers a hook in its own process, when no server has the store open."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pykka

from ebbtide import Memory, StoreError
from ebbtide.commands.embedding import EMBEDDER
from ebbtide.commands.using import Flush
from ebbtide.interfaces.hooks.answering import LOCK_SECONDS, answer

_MOST_WORDS = 8000  # about two seconds of embedding; a server or `ebbtide recall` sees to more


def answer_alone(store: str, request: bytes, deliver: Callable[[bytes], None]) -> None:
    os.environ["HF_HUB_OFFLINE"] = "1"  # a hook downloads nothing
    logging.getLogger("ebbtide").addHandler(logging.NullHandler())
    try:
        memory = Memory.open(store, background=False, detector="none")
    except StoreError as error:
        try:
            memory = Memory.open(store, background=False, detector="none", read_only=True)
        except StoreError:
            raise error from None
    deliver(answer(memory, request, before_search=lambda: _embed_waiting(memory)))
    with suppress(pykka.Timeout, StoreError):  # closing would wait for as long as another process holds the lock
        memory.writer.ask(Flush(), timeout=LOCK_SECONDS / 4)
        memory.close()


def _embed_waiting(memory: Memory) -> None:
    """Saving does not load the model, so a search must first embed what was said since the last one."""
    runtime = memory._runtime
    with runtime.store as store:
        waiting = runtime.workers(EMBEDDER)[0].backlog(store, 0)
        words = np.sum(store.index().documents["length"][waiting])
    if len(waiting) and words <= _MOST_WORDS:
        with suppress(pykka.Timeout, StoreError):
            memory.writer.ask(Flush(), timeout=LOCK_SECONDS)
            runtime.run(runtime.workers(EMBEDDER), runtime.context())
