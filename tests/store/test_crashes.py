"""SIGKILL on processes that write, consolidate and erase. A long run: python tests/test_crashes.py --rounds 200"""

import argparse
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ebbtide import Memory
from ebbtide.store import disk

from support import WordEmbedder, wait_for

ROUNDS_PER_STORE = 10


def acknowledge(*fields):
    os.write(1, json.dumps(fields).encode() + b"\n")


def write(folder, round):
    with Memory.open(folder, embedder=WordEmbedder()) as memory:
        for number in itertools.count():
            texts = [f"Crate {round}-{number}-{part} is in bay {part % 3}" for part in range(1 + number % 4 * 3)]
            for text, saved in zip(texts, memory.remember_many({"text": text} for text in texts), strict=True):
                acknowledge("saved", saved.id, text, saved.position)
            memory.remember(f"{texts[0]}.")  # a restatement, for the merge actor
            memory.recall(texts[0])


def consolidate(folder, round):
    disk.SNAPSHOT_AFTER = 0  # every close publishes, so that kills land there too
    later = datetime.now(UTC) + timedelta(days=90)
    while True:
        with Memory.open(folder, embedder=WordEmbedder(), background=False, clock=lambda: later) as memory:
            acknowledge("consolidated", memory.verify().head if round % 2 else None)
            memory.consolidate()


def erase(folder, round):
    with Memory.open(folder, embedder=WordEmbedder(), background=False) as memory:
        for number in itertools.count():
            saved = memory.remember(f"The word is plumtrellis {round}-{number}", scope="secret")
            memory.settle()
            memory.erase(saved.id) if number % 3 else memory.erase_scope("secret")
            acknowledge("erased", saved.id)


ROLES = {role.__name__: role for role in (write, consolidate, erase)}


def killed_at_work(folder, round, chance):
    """Start one process in each role, kill them one by one, and return what they had acknowledged."""
    logs, processes = [folder.with_name(f"{role}.jsonl") for role in ROLES], []
    try:
        for role, log in zip(ROLES, logs, strict=True):
            with log.open("wb") as output:
                command = [
                    sys.executable,
                    __file__,
                    "--role",
                    role,
                    "--store",
                    str(folder),
                    "--round",
                    str(round),
                ]
                processes.append(subprocess.Popen(command, stdout=output))
        wait_for(lambda: all(log.stat().st_size for log in logs) or any(p.poll() is not None for p in processes), 120)
        for process in chance.sample(processes, len(processes)):
            threading.Event().wait(chance.uniform(0, 0.12))  # the moment of the kill is the input under test
            process.kill()
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert [process.returncode for process in processes] == [-signal.SIGKILL] * 3, "a process died by itself"
    return [json.loads(line) for log in logs for line in log.read_bytes().split(b"\n")[:-1]]


def check(memory, acknowledged, head):
    found = memory.verify(head)
    assert found.ok, found.problems
    for kind, *fields in acknowledged:
        if kind == "saved":
            id, text, position = fields
            assert memory.get(id).text == text and position <= found.position
        elif kind == "erased":
            assert (memory.get(fields[0]).status, memory.get(fields[0]).text) == ("erased", "")
    for seen in [fields[0] for kind, *fields in acknowledged if kind == "consolidated" and fields[0]][-1:]:
        assert memory.verify(seen).ok, "a reader saw an event that was then lost"
    return found.head


def survive(rounds, root, seed=0):
    chance, counts = random.Random(seed), Counter()
    for round in range(rounds):
        if round % ROUNDS_PER_STORE == 0:
            folder, acknowledged, head = root / f"store-{round}", [], None
        # With another handle open, LMDB cannot simply reset its locks: it must recover those of the dead.
        witness = Memory.open(folder, background=False, embedder=None) if round % 2 else None
        fresh = killed_at_work(folder, round, chance)
        acknowledged += fresh
        counts.update(kind for kind, *_ in fresh)
        with witness or Memory.open(folder, background=False, embedder=None) as memory:
            head = check(memory, acknowledged, head)
            saved = memory.remember(f"Round {round} is over")
            acknowledged.append(["saved", saved.id, f"Round {round} is over", saved.position])
    return counts


def test_sigkill_loses_no_acknowledged_write_and_the_store_verifies(tmp_path):
    counts = survive(3, tmp_path)
    assert min(counts[kind] for kind in ("saved", "consolidated", "erased")) >= 3


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    for internal in ("--role", "--store", "--round"):
        parser.add_argument(internal, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.role:
        ROLES[options.role](options.store, int(options.round))
    with tempfile.TemporaryDirectory() as root:
        counts = survive(options.rounds, Path(root), options.seed)
    print(f"{options.rounds} rounds of three kills each passed. Acknowledged: {dict(counts)}")
