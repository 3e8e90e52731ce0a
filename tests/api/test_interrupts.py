"""Ctrl-C at any moment of a call leaves the store usable."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest


@pytest.mark.timeout(method="thread")  # the alarm is the test's own
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # some land in finalisers
def test_another_thread_can_save_after_each_interrupt(open_memory):
    memory, chance = open_memory(embedder=None), random.Random(0)
    saved, pool = memory.remember("The depot is in Ghent"), ThreadPoolExecutor(1)
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(1500):
            with suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(0.00002, 0.0008))
                for _ in range(1000):
                    memory.get(saved.id)
                    memory.recall("depot", record=False)
                    memory.remember("The depot is in Ghent")
            assert pool.submit(memory.update, saved.id, pinned=False).result(timeout=20).id == saved.id
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
        pool.shutdown(wait=False)
