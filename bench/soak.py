"""Mixed load from four processes on one store: `python -m bench.soak --minutes 30`. Linux only."""

import json
import multiprocessing
import random
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ebbtide import Memory, RefusedError

_PROCESSES = 4
_REVISE_SECONDS = 1  # nearly all these sentences conflict, so the change model never gets through them
_THINGS = "pump valve boiler gate van ledger server roof kiln ferry crane router freezer pallet".split()  # noqa: SIM905
_STATES = ("was serviced by {who}", "needs part {n}", "is set to {n} degrees", "is not in use", "moved to bay {n}")
_ACTIONS = {"save": 30, "recall": 40, "touch": 8, "update": 4, "supersede": 2, "forget": 2, "undo": 1, "review": 1}


def _descriptors() -> int:
    """The fewest in two seconds. An actor's lease or a new snapshot holds some for a moment, and a leak for good."""
    counts = []
    for _ in range(40):
        counts.append(len(list(Path("/proc/self/fd").iterdir())))
        time.sleep(0.05)
    return min(counts)


def _vitals(memory: Memory) -> dict[str, int]:
    status = Path("/proc/self/status").read_text()
    return {
        "memories": memory.stats().memories,
        "threads": threading.active_count(),
        "descriptors": _descriptors(),
        "heap_mb": int(status.partition("RssAnon:")[2].split()[0]) // 1024,
    }


class _Worker:
    """It changes only its own memories, and so knows what each must say at the end."""

    def __init__(self, memory: Memory, number: int) -> None:
        self.memory, self.number, self.chance = memory, number, random.Random(number)
        self.expected: dict[str, tuple[str, str]] = {}
        self.current: list[str] = []
        self.serial = 0

    def sentence(self) -> str:
        self.serial += 1
        state = self.chance.choice(_STATES).format(who=self.chance.choice(("Ana", "Ben")), n=self.chance.randrange(99))
        return f"The {self.chance.choice(_THINGS)} {state} (entry {self.number}-{self.serial})"

    def save(self, **options: Any) -> None:
        text = self.sentence()
        saved = self.memory.remember(text, tags=[self.chance.choice(_THINGS)], **options)
        self.expected[saved.id] = "current", text
        self.current.append(saved.id)

    def retire(self, id: str, status: str) -> None:
        self.current.remove(id)
        self.expected[id] = status, "" if status == "erased" else self.expected[id][1]

    def act(self, action: str) -> None:
        memory, id = self.memory, self.chance.choice(self.current or [""])
        if action == "save" or not id:
            self.save()
        elif action == "recall":
            memory.recall(f"what happened to the {self.chance.choice(_THINGS)}")
        elif action == "touch":
            memory.touch(id)
        elif action == "update":
            self.expected[id] = "current", self.sentence()
            memory.update(id, text=self.expected[id][1])
        elif action == "supersede":
            self.save(supersedes=id)
            self.retire(id, "superseded")
        elif action == "undo":
            memory.undo(memory.forget(id).position)
        elif action == "review":
            with suppress(RefusedError):  # another process was quicker
                for review in memory.reviews(limit=1):
                    memory.resolve(review.id, "keep")
        else:
            (memory.erase if action == "erase" else memory.forget)(id)
            self.retire(id, "erased" if action == "erase" else "forgotten")


def _work(store: Path, number: int, seconds: float, rate: float) -> dict[str, Any]:
    with Memory.open(store) as memory:
        worker, vitals, began, done = _Worker(memory, number), [], time.monotonic(), 0
        while (elapsed := time.monotonic() - began) < seconds:
            done += 1
            worker.act("erase" if done % 500 == 0 else worker.chance.choices([*_ACTIONS], [*_ACTIONS.values()])[0])
            if done % 2000 == 0:
                memory.consolidate(revise_seconds=_REVISE_SECONDS)
            if elapsed > (len(vitals) + 0.5) * seconds / 6:
                memory.consolidate(revise_seconds=_REVISE_SECONDS)  # so every actor's thread runs, and is counted
                vitals.append(_vitals(memory))
            time.sleep(max(done / rate - elapsed, 0))
        return {"calls": done, "vitals": vitals, "expected": worker.expected, "problems": memory.stats().problems}


@click.command()
@click.option("--minutes", default=30.0, show_default=True)
@click.option("--rate", default=8.0, show_default=True, help="Calls a second from each process.")
def main(minutes: float, rate: float) -> None:
    """Exits 1 if a write is lost, threads or descriptors grow, an actor fails, or the store does not verify.

    It also does if a process falls a tenth behind the rate.
    """
    with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(_PROCESSES) as pool:
        results = pool.starmap(_work, [(Path(folder), number, minutes * 60, rate) for number in range(_PROCESSES)])
        with Memory.open(folder, background=False) as memory:
            expected = {id: state for result in results for id, state in result.pop("expected").items()}
            lost = [id for id, state in expected.items() if ((found := memory.get(id)).status, found.text) != state]
            verified, events = memory.verify().ok, memory.position
    grew = any(
        result["vitals"][-1][name] > result["vitals"][0][name] + 1
        for result in results
        for name in ("threads", "descriptors")
    )
    behind = any(result["calls"] < 0.9 * minutes * 60 * rate for result in results)
    found = {"lost": lost, "verified": verified, "grew": grew, "behind": behind}
    click.echo(json.dumps({"saves": len(expected), "events": events, **found}))
    for result in results:
        click.echo(json.dumps(result))
    raise SystemExit(bool(lost) or grew or behind or not verified or any(result["problems"] for result in results))


if __name__ == "__main__":
    main()
