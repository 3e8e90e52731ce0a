"""One machine: it saves, erases and reads until told to stop, and records what it was told."""

import json
import os
import random
import sys
import threading
import time
from pathlib import Path

from ebbtide import Memory, NotFoundError, OutcomeUnknownError, StoreError
from ebbtide.store.shared.cache import FRESH_SECONDS
from ebbtide.store.shared.remote import UnreachableError

from support import WordEmbedder


class History:
    """One file for all, to which each line is added whole. The monotonic clock is the same in every namespace."""

    def __init__(self, path, machine):
        self._out, self._in = os.open(path, os.O_WRONLY | os.O_APPEND), path.open("rb")
        self._machine, self._rest = machine, b""

    def add(self, kind, began, **more):
        entry = {"kind": kind, "machine": self._machine, "began": began, "ended": time.monotonic(), **more}
        os.write(self._out, json.dumps(entry).encode() + b"\n")

    def news(self):
        *lines, self._rest = (self._rest + self._in.read()).split(b"\n")
        return map(json.loads, lines)


def persisting(history, call, *arguments):
    """As a careful caller does: it makes the same call until that is answered."""
    while True:
        began = time.monotonic()
        try:
            return call(*arguments)
        except StoreError as error:
            is_outage = isinstance(error, OutcomeUnknownError | UnreachableError) or "nothing was written" in str(error)
            if not is_outage:
                raise
            history.add("unknown" if isinstance(error, OutcomeUnknownError) else "refused", began)


def write(memory, history, chance, stopping, saved):
    """A task has no test for repeats, so one that is doubled shows."""
    while not stopping():
        kind, text, began = chance.choice(("save", "task")), f"Note {chance.getrandbits(64):x}", time.monotonic()
        done = persisting(history, memory.remember if kind == "save" else memory.tasks.add, text)
        history.add(kind, began, text=text, id=done.id, position=done.position)
        time.sleep(chance.uniform(0, 0.08))


def erase(memory, history, chance, stopping, saved):
    while not stopping():
        if saved:
            id, began = chance.choice(saved)["id"], time.monotonic()
            history.add("erasing", began, id=id)
            try:
                persisting(history, memory.erase, id)
                history.add("erase", began, id=id)
            except NotFoundError:
                history.add("not_found", began, id=id)
        time.sleep(0.3)


def read(memory, history, chance, stopping, saved):
    """It reads what is most likely to be wrong: the latest erase, and a save that has only just become due."""
    erased = []
    while not stopping():
        for entry in history.news():
            {"save": saved, "erase": erased}.get(entry["kind"], []).append(entry)
        due = next((each for each in reversed(saved) if each["ended"] < time.monotonic() - FRESH_SECONDS), None)
        for entry in filter(None, (due, *erased[-2:])):
            began, stale = time.monotonic(), memory.stale
            try:
                text = memory.get(entry["id"]).text or ""
            except NotFoundError:
                text = None
            history.add("read", began, id=entry["id"], text=text, stale=bool(stale))
        if due and chance.random() < 0.2:
            memory.recall(due["text"])  # its accesses are writes too
        time.sleep(0.05)


def main(folder, machine, uri, seed):
    folder, saved = Path(folder), []
    history = History(folder / "history", machine)
    threading.excepthook = lambda failure: history.add("crash", 0, error=repr(failure.exc_value))
    while True:
        try:
            memory = Memory.open(folder / machine, shared=uri, embedder=WordEmbedder(), detector="none")
            break
        except StoreError as error:  # an empty cache needs the server
            if "the shared store" not in str(error):
                raise
    with memory:
        jobs = [
            threading.Thread(
                target=job, args=(memory, history, random.Random(f"{seed}{n}"), (folder / "stop").exists, saved)
            )
            for n, job in enumerate((write, write, erase, read))
        ]
        for job in jobs:
            job.start()
        for job in jobs:
            job.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
