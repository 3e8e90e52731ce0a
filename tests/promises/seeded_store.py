"""Writes a seeded store, and notes what it answers. It uses the public API alone, so that any release can run it.

python tests/promises/seeded_store.py FOLDER SEED
"""

import random
import sys
import zlib
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import numpy as np

from ebbtide import EbbtideError, Memory

START, END = datetime(2026, 1, 5, 9, tzinfo=UTC), datetime(2036, 1, 1, tzinfo=UTC)
SCOPES = ("default", "default", "user/7")
FACTS = (
    "the valve opens at 40 bar",
    "the valve opens at 45 bar",
    "the van is green",
    "the van is red",
    "Ada is in Oslo",
)


class Words:
    name, dimensions = "words", 16

    def embed(self, texts):
        vectors = np.full((len(texts), self.dimensions), 0.01, np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.lower().split():
                vector[zlib.crc32(word.strip(".").encode()) % self.dimensions] += 1
        return vectors


def opened(folder, clock=lambda: END, **options):
    return Memory.open(folder / "store", clock=clock, background=False, embedder=Words(), **options)


def step(memory, ids, chance):
    pick, scope, ledger = chance.choice, chance.choice(SCOPES), memory.decisions
    text = pick((str, str.capitalize, "{}.".format))(pick(FACTS))
    labels = {
        "tags": pick(((), ("yard",))),
        "conversation": pick((None, None, "chat")),
        "key": pick((None,) * 5 + ("k",)),
    }

    def debate():
        id = ledger.open(f"Is {text}?", scope=scope).id
        for agent, position in (("ann", "yes"), ("bob", "no")):
            ledger.argue(id, agent, f"I say {position}.", position=position, confidence=chance.random())
        ledger.step(id, "vote")
        ledger.decide(id, "yes", 0.8)
        ledger.verify(id, pick((True, False)))

    def resolve():
        for review in memory.reviews(limit=1):
            memory.resolve(review.id, pick([v for v in review.verdicts if v in ("merge", "supersede", "keep")]))

    actions = (
        (8, lambda: ids.append(memory.remember(text, scope=scope, importance=chance.random(), **labels).id)),
        (3, lambda: memory.touch(pick(ids), boost=pick((True, False)))),
        (2, lambda: memory.recall(text, scope=scope)),
        (2, lambda: memory.update(pick(ids), text=pick((text, None)), pinned=pick((True, False)))),
        (1, lambda: memory.relate(pick(ids), pick(ids), pick(("related", "feeds")))),
        (1, lambda: memory.forget(pick(ids))),
        (0.5, lambda: memory.erase(pick(ids))),
        (3, lambda: memory.undo(max(memory.position - chance.randrange(8), 1))),
        (4, memory.consolidate),
        (3, resolve),
        (0.3, lambda: memory.set_policy({"decay": {"archive_below": pick((0.02, 0.2))}})),
        (0.4, lambda: memory.tasks.update(memory.tasks.add(text).id, "completed")),
        (0.4, debate),
    )
    weights, calls = zip(*actions, strict=True)
    with suppress(EbbtideError):  # a random call may be refused
        chance.choices(calls, weights)[0]()


def answers(memory):
    """What a store says of itself, as JSON values."""
    records = memory.list(None, status=None, order="oldest")
    found = {
        "digests": [memory.as_of(position).digest() for position in range(1, memory.position + 1)],
        "verification": memory.verify(),
        "memories": records,
        "links": [memory.links(record.id) for record in records],
        "events": memory.events(),
        "reviews": [(review.id, review.kind, review.reason) for review in memory.reviews()],
        "tasks": memory.tasks.list(),
        "debates": memory.decisions.debates(scope=None),
        "ratings": memory.decisions.ratings(scope=None),
    }
    return msgspec.json.decode(msgspec.json.encode(found))


def write(folder, seed):
    chance, now = random.Random(seed), START
    with opened(folder, lambda: now) as memory:
        ids = [memory.remember(FACTS[0]).id]
        for _ in range(120):
            step(memory, ids, chance)
            now += timedelta(days=chance.choice((0, 0, 0.01, 1, 9)))
    with opened(folder) as memory:
        (folder / "answers.json").write_bytes(msgspec.json.encode(answers(memory)))


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]))
