"""Seeded calls for anything with mem0's interface. As a program, it prints what the real mem0 answers to them."""

import json
import random
import re
import sys
import tempfile
import zlib
from datetime import datetime

SEEDS, STEPS = range(4), 150
IDS = {"user_id": ["ann", "bo", "a/b", 7, " ann "], "agent_id": ["ann", "guide"], "run_id": ["r1", "r2"]}
WORDS = ["tea", "kayak", "Oslo", "violin", "garden", "café"]
FILTERS = [
    {"topic": "food"},
    {"topic": ["food", "work"]},
    {"topic": "*"},
    {"topic": {"eq": "work"}},
    {"topic": {"ne": "work"}},
    {"topic": {"in": ["sport", "work"]}},
    {"topic": {"nin": ["sport", "work"]}},
    {"topic": {"contains": "work"}},
    {"rank": {"gte": 2, "lt": 4}},
    {"rank": 3},
    {"done": True},
    {"labels": "red"},
    {"place.city": "Oslo"},
    {"day": {"gt": "2026-02-01T00:00:00Z"}},
    {"created_at": {"lt": "2021-01-01T00:00:00Z"}},
    {"role": "assistant"},
    {"actor_id": "Kim"},
    {"AND": [{"topic": "food"}, {"rank": {"gt": 1}}]},
    {"OR": [{"topic": "food"}, {"rank": {"lte": 1}}]},
    {"NOT": [{"topic": "food"}, {"done": True}]},
    {"rank": {"near": 3}},
]


def _metadata(rng):
    fields = {
        "topic": rng.choice(["food", "work", "sport"]),
        "rank": rng.randrange(5),
        "done": rng.random() < 0.5,
        "labels": rng.sample(["red", "green", "blue"], 2),
        "place": {"city": rng.choice(["Oslo", "Rome"])},
        "day": f"2026-0{rng.randint(1, 3)}-15T00:00:00Z",
    }
    odd = rng.choice([{}] * 6 + [{"user_id": "bo"}, {"created_at": "2020-05-01T00:00:00+00:00"}])
    return rng.choice([None, {}, *[dict(rng.sample(sorted(fields.items()), 4)) | odd] * 5])


def _call(rng, known):
    def text():
        return f"I like {' and '.join(rng.sample(WORDS, rng.randint(1, 2)))}"

    def message():
        role = rng.choice(["user", "user", "assistant", "system"])
        parts = [{"type": "text", "text": text()}, {"type": "image_url"}, {"type": "text", "text": "too"}]
        rest = [{"content": text()}, {"content": text(), "name": "Kim"}, {"content": None}, {"content": parts}]
        return {"role": role} | rng.choice(rest)

    def ids(*counts):
        named = {name: rng.choice(IDS[name]) for name in rng.sample(sorted(IDS), rng.choice(counts))}
        return rng.choice([named] * 30 + [{}, {"user_id": "two words"}, {"agent_id": " "}])

    roll, id = rng.random(), rng.choice([*known, "00000000-0000-4000-8000-000000000000"])
    expiry = rng.choice([{}] * 8 + [{"expiration_date": day} for day in ("2001-01-01", "2999-01-01", None, "soon")])
    if roll < 0.3:
        messages = rng.choice([text(), message(), [message() for _ in range(4)]])
        return "add", [messages], {"infer": False, "metadata": _metadata(rng), **ids(1, 2, 3), **expiry}
    if roll < 0.65:
        options = {"filters": ids(1, 1, 1, 2) | rng.choice(FILTERS + [{}] * 6), "show_expired": rng.random() < 0.2}
        options |= rng.choice(
            [{"top_k": 500}] * 20 + [{"top_k": 0, "show_expired": False}, {"top_k": -1}, {"user_id": "ann"}]
        )
        return ("get_all", [], options) if roll < 0.5 else ("search", [text()], options | {"threshold": 0})
    if roll < 0.78:
        return (
            "update",
            [id],
            rng.choice([{}, {"text": text()}, {"data": text()}]) | {"metadata": _metadata(rng)} | expiry,
        )
    if roll < 0.98:
        return rng.choice(["get", "get", "history", "history", "delete"]), [id], {}
    return "delete_all", [], ids(1, 2)


def _comparable(value, known, name=""):
    """Ids become their places in the order of adding. Scores and the present time become their types."""
    if isinstance(value, dict):
        return {field: _comparable(item, known, field) for field, item in value.items()}
    if isinstance(value, list):
        return [_comparable(item, known) for item in value]
    if name in ("id", "memory_id"):
        return known.index(value) if value in known else type(value).__name__
    if name == "score" and value is not None:
        return 0 <= value <= 1
    if name.endswith("_at") and not value.startswith("2020"):
        return f"a time in {datetime.fromisoformat(value).tzname()}"
    return value


def answers(memory, seed):
    rng, known, log = random.Random(seed), [], []
    for _ in range(STEPS):
        name, arguments, options = _call(rng, known)
        asked = [name, [known.index(each) if each in known else each for each in arguments], options]
        try:
            result = getattr(memory, name)(*arguments, **options)
        except Exception as error:  # mem0 has a ValidationError of its own, which is no ValueError
            assert isinstance(error, ValueError) or type(error).__name__ == "ValidationError", repr(error)
            log.append([asked, "refused"])
            continue
        if name == "add":
            known += [each["id"] for each in result["results"]]
        result = _comparable(result, known)
        if name in ("get_all", "search"):
            result["results"].sort(key=lambda each: each["id"])
        log.append([asked, result])
    return json.loads(json.dumps(log))


def _embedded(text, *_, **__):
    vector = [0.1] * 16
    for word in re.findall(r"\w+", text):
        vector[zlib.crc32(word.encode()) % 16] += 1
    return vector


def real_mem0(folder):
    """On a local Qdrant, with an embedder that needs no model. Its OpenAI clients are made, and never called."""
    from mem0 import Memory

    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    store = {"provider": "qdrant", "config": {"path": f"{folder}/qdrant", "embedding_model_dims": 16}}
    memory = Memory.from_config(
        {"vector_store": store, "embedder": unused, "llm": unused, "history_db_path": ":memory:"}
    )
    memory.embedding_model.embed, memory.embedding_model.client, memory.llm.client = _embedded, None, None
    return memory


def parameters(cls):
    import inspect

    calls = ("add", "search", "get", "get_all", "update", "delete", "delete_all", "history", "reset", "from_config")
    return {
        name: [
            [each.name, each.kind.name, None if type(each.default) is object else repr(each.default)]
            for each in inspect.signature(getattr(cls, name)).parameters.values()
        ]
        for name in calls
    }


if __name__ == "__main__":
    logs = []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder, real_mem0(folder) as memory:
            logs.append(answers(memory, seed))
    json.dump({"answers": logs, "parameters": parameters(type(memory))}, sys.stdout)
