"""Stops and kills of processes that write, consolidate and erase. Reading must go on while they are stopped.

A long run: PYTHONPATH=tests python tests/store/test_crashes.py --rounds 1000
"""

import argparse
import itertools
import json
import logging
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ebbtide import Memory
from ebbtide.store import disk, turns

from support import WordEmbedder, texts, wait_for
from support.stopping import in_a_thread

ROUNDS_PER_STORE = 10
HUNG_SECONDS = 120
LANDMARK = "The depot is in Ghent"


def acknowledge(*fields):
    os.write(1, json.dumps(fields).encode() + b"\n")


def write(folder, round):
    with Memory.open(folder, embedder=WordEmbedder()) as memory:
        memory.remember(LANDMARK, scope="landmark", pinned=True)
        for number in itertools.count():
            batch = [f"Crate {round}-{number}-{part} is in bay {part % 3}" for part in range(1 + number % 4 * 3)]
            for text, saved in zip(batch, memory.remember_many({"text": text} for text in batch), strict=True):
                acknowledge("saved", saved.id, text, saved.position)
            memory.remember(f"{batch[0]}.")  # a restatement, for the merge actor
            memory.recall(batch[0])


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


def read(folder):
    """What `ebbtide recall` does, and then reads that would first log the recall."""
    with Memory.open(folder, embedder=WordEmbedder(), background=False) as memory:
        memory.settle()
        hits = memory.recall("depot", scope="landmark")
        assert texts(hits) == [LANDMARK] and memory.get(hits[0].id).text == LANDMARK
        assert not (problems := memory.verify().problems), problems


def reader_table_is_locked(folder):
    """LMDB locks it for some nanoseconds at the start of each read, and a stop just there does hold up readers.

    Another process has to look, since closing that file here would drop this process's locks on it.
    """
    return bool(int(subprocess.check_output(["od", "-An", "-tu4", "-j8", "-N4", folder / "lock.mdb"])))


def stop_and_read(folder, processes, chance, counts):
    """Stop some of the processes, read meanwhile, and let most of them go on. The rest are killed as they are."""
    stopped = chance.sample(processes, chance.randint(1, len(processes)))
    for process in stopped:
        threading.Event().wait(chance.uniform(0, 0.06))
        process.send_signal(signal.SIGSTOP)
        found = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert found.si_code == os.CLD_STOPPED, "a process died by itself"
    reading = in_a_thread(lambda: read(folder))
    counts["stops"] += len(stopped)
    if all(reader_table_is_locked(folder) for _ in range(5)):
        counts["reads held up by LMDB's reader table"] += 1
        for process in stopped:
            process.send_signal(signal.SIGCONT)
    reading.result(HUNG_SECONDS)
    for process in stopped:
        if chance.random() < 0.75:
            process.send_signal(signal.SIGCONT)


def killed_at_work(folder, round, chance, counts):
    """Start one process in each role, stop some, kill them one by one, and return what they had acknowledged."""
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
        stop_and_read(folder, processes, chance, counts)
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
            shutil.rmtree(root / f"store-{round - ROUNDS_PER_STORE}", ignore_errors=True)
            folder, acknowledged, head = root / f"store-{round}", [], None
        # With another handle open, LMDB cannot simply reset its locks: it must recover those of the dead.
        witness = Memory.open(folder, background=False, embedder=None) if round % 2 else None
        fresh = killed_at_work(folder, round, chance, counts)
        acknowledged += fresh
        counts.update(kind for kind, *_ in fresh)
        with witness or Memory.open(folder, background=False, embedder=None) as memory:
            head = check(memory, acknowledged, head)
            saved = memory.remember(f"Round {round} is over")
            acknowledged.append(["saved", saved.id, f"Round {round} is over", saved.position])
    return counts


def test_stops_hold_up_no_reader_and_kills_lose_no_acknowledged_write(tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0.1)
    counts = survive(3, tmp_path)
    assert min(counts[kind] for kind in ("saved", "consolidated", "erased", "stops")) >= 3


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    for internal in ("--role", "--store", "--round"):
        parser.add_argument(internal, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.role:
        ROLES[options.role](options.store, int(options.round))
    turns.PATIENCE_SECONDS, began = 0.1, time.monotonic()
    logging.getLogger("ebbtide").setLevel(logging.ERROR)  # a reader that is held up warns of it
    with tempfile.TemporaryDirectory() as root:
        counts = survive(options.rounds, Path(root), options.seed)
    seconds = (time.monotonic() - began) / options.rounds
    print(f"{options.rounds} rounds of three kills each passed, at {seconds:.1f} s a round: {dict(counts)}")
