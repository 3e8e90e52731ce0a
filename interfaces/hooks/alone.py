"""Answers a hook in its own process, when no server has the store open."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress

import pykka

from ebbtide import Memory, StoreError
from ebbtide.adapters.agents.conversation import LOCK_SECONDS
from ebbtide.commands.using import Flush
from ebbtide.interfaces.hooks.answering import answer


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
    deliver(answer(memory, request))
    with suppress(pykka.Timeout, StoreError):  # closing would wait for as long as another process holds the lock
        memory.writer.ask(Flush(), timeout=LOCK_SECONDS / 4)
        memory.close()
