"""Lists go on by cursor, so that changes between pages neither skip nor repeat a memory."""

import random
from datetime import timedelta

import pytest

from ebbtide.interfaces.mcp.paging import stretch

from support import START
from support.mcp import in_process


@pytest.mark.parametrize("order", ["oldest", "newest", "important", "energetic"])
def test_each_memory_that_stays_is_seen_once(memory, clock, order):
    rng, serial = random.Random(order), iter(range(10**6))

    def save(count):
        return memory.remember_many(
            {
                "text": f"note {next(serial)}",
                "at": START - timedelta(days=rng.randrange(3)),
                "importance": rng.choice([0.3, 0.5]),
                "scope": rng.choice("ab"),
            }
            for _ in range(count)
        )

    staying, seen, start = {each.id for each in save(120)}, [], 0
    while True:
        found = stretch(memory, ("a", "b"), order, start, 7, {})
        seen += [record.id for record in found.records[:7]]
        if len(found.records) <= 7:
            break
        start = found.cursor(7)
        clock.advance(minutes=1)
        current = [record.id for record in memory.list(None)]
        doomed = rng.choice([seen, seen[-7:], rng.sample(current, 3), []])
        for id in sorted(set(doomed).intersection(current)):
            memory.forget(id)
            staying.discard(id)
        save(rng.choice([0, 0, 0, 30]) if len(seen) < 60 else 0)
    assert staying <= set(seen) and len(seen) == len(set(seen))


def test_next_keeps_the_order_the_limit_and_the_filters_while_the_agent_forgets(memory):
    odd = {"client": "n/1 & ü+?"}
    memory.remember_many({"text": f"note {n} " + "x" * 400, "metadata": odd if n % 2 else {}} for n in range(200))
    seen = []
    with in_process(memory) as call:
        for page in call.following(call("get_recent", limit=90, metadata=odd)):
            seen += [int(entry["content"].split()[1]) for entry in page["memories"]]
            assert len(page["memories"]) < 45
            for entry in page["memories"][:5]:
                call("forget", id=entry["id"])
        assert seen == list(range(199, 19, -2))
        assert call("read", uri="memory://all?offset=150&limit=1")["count"] == 1
        assert call("read", uri="memory://from/9999999999_0_m00000000000?limit=1")["count"] == 1
        assert "not a cursor" in call.refusal("read", uri="memory://from/7")
        assert "not the filters" in call.refusal("read", uri="memory://from/0_0_m00000000000?filters=7")
        assert "order must be" in call.refusal("read", uri="memory://from/0_0_m00000000000?order=x")
