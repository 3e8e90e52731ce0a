import asyncio
import json
import random
from datetime import UTC, datetime
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from ebbtide import InvalidInputError
from ebbtide.interfaces import langgraph
from ebbtide.interfaces.langgraph import EbbtideStore

LABELS = ["a", "b", "a/b", "a%2Fb", "ab", "倉"]
KEYS = ["k", "K", "", " ", "\\", "\\k", "鍵"]


@pytest.fixture
def store(memory):
    return EbbtideStore(memory)


def keys(items):
    return [item.key for item in items]


def random_op(rng, namespaces):
    def path(*extra):
        return tuple(rng.choices(LABELS + list(extra), k=rng.randint(0, 2)))

    paging = {"limit": rng.choice([0, 1, 3, 100]), "offset": rng.choice([0, 0, 1, 4])}
    namespace, key, roll = rng.choice(namespaces), rng.choice(KEYS), rng.random()
    if roll < 0.35:
        value = {"n": rng.choice([0, 1, 2.5, "3", True]), "deep": {"x": rng.randint(0, 1), "y": None}}
        value |= rng.choice([{}, {"colour": "red"}, {"colour": "blue"}, {"list": [1, {"z": 2}]}, {"deep": 7}])
        return PutOp(namespace, key, value, index=rng.choice([None, False, ["colour"]]))
    if roll < 0.5:
        return PutOp(namespace, key, None)
    if roll < 0.6:
        return GetOp(namespace, key)
    if roll < 0.85:
        operator = rng.choice(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"])
        filters = [
            None,
            {},
            {"colour": rng.choice(["red", None])},
            {"colour": {"$ne": "red"}},
            {"n": {operator: rng.choice([1, 2.5])}},
            {"n": {"$gt": 0, "$lt": 3}, "colour": "blue"},
            {"deep": {"x": {operator: 0}}},
            {"deep": {}},
            {"list": (1, {"z": 2})},
        ]
        return SearchOp(namespace[: rng.randint(0, 3)], rng.choice(filters), **paging)
    conditions = tuple(MatchCondition(kind, path("*", "*")) for kind in ("prefix", "suffix") if rng.random() < 0.5)
    return ListNamespacesOp(conditions, rng.choice([None, 1, 2, 5]), **paging)


def comparable(result):
    if isinstance(result, Item):
        return type(result), result.namespace, result.key, json.dumps(result.value), getattr(result, "score", None)
    return [comparable(each) for each in result] if isinstance(result, list) else result


def expected_of(reference, ops, written):
    """InMemoryStore also lists, and orders by, namespaces that were only read or have been emptied."""

    def tidy():
        for namespace in written:
            if items := reference._data.pop(namespace, None):
                reference._data[namespace] = items
        for namespace in [namespace for namespace, items in reference._data.items() if not items]:
            del reference._data[namespace]

    results = []
    for op in ops:
        tidy()
        results += [None] if isinstance(op, PutOp) else reference.batch([op])
    puts = [op for op in ops if isinstance(op, PutOp)]
    reference.batch(puts)
    last = {(op.namespace, op.key): op for op in puts}
    written |= dict.fromkeys(op.namespace for op in last.values() if op.value is not None)
    return results


@pytest.mark.parametrize("seed", range(6))
def test_random_operations_give_what_the_in_memory_store_gives(store, clock, seed):
    rng, reference, written, answered = random.Random(seed), InMemoryStore(), {}, 0
    namespaces = [tuple(rng.choices(LABELS, k=rng.randint(1, 3))) for _ in range(8)]
    for step in range(120):
        ops = [random_op(rng, namespaces) for _ in range(rng.choice([1, 1, 2, 6]))]
        found = asyncio.run(store.abatch(iter(ops))) if seed % 2 else store.batch(iter(ops))
        assert comparable(found) == comparable(expected_of(reference, ops, written)), ops
        answered += sum(map(bool, found))
        clock.advance(hours=rng.choice([0, 30]))
        if step % 40 == 39:
            store.memory.consolidate()
    assert answered > 20


def test_a_batch_reads_before_it_writes_as_the_in_memory_store_does(store):
    ops = [PutOp(("a",), "k", {"n": 1}), GetOp(("a",), "k"), PutOp(("a",), "k", {"n": 2}), SearchOp(("a",))]
    reference = InMemoryStore()
    for _ in range(2):
        assert comparable(store.batch(ops)) == comparable(reference.batch(ops))
    assert store.get(("a",), "k").value == {"n": 2}


def nested(depth):
    return {"in": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    "value",
    [
        {},
        {"z": 1, "a": 1.0, "m": True, "": None, "blank": " "},
        {"text": "line\r\nbreak \x00 \U0001f30a"},
        {"value": {"value_in_text": True}, "indexed": False},
        {"big": 2**80, "small": 5e-324, "minus": -0.0},
        {"far": float("inf")},
        {"half": "\ud83c"},
        {"long": "é" * 90_000},
        nested(60),
    ],
    ids=range(9),
)
def test_values_come_back_exactly_after_reopening(open_memory, value):
    first = open_memory()
    EbbtideStore(first).put(("a",), "k", value)
    first.close()
    store = EbbtideStore(open_memory())
    assert json.dumps(store.get(("a",), "k").value) == json.dumps(value)
    assert store.search(("a",), query="anything")[0].value == value


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"long": "x" * 1_000_001}, "the limit is 1,000,000"),
        ({"when": datetime(2026, 1, 1, tzinfo=UTC)}, "holds a datetime"),
        ({1: "one"}, "not a string"),
        ("text", "must be a dict"),
        (nested(600), "nested too deeply"),
    ],
    ids=range(5),
)
def test_a_value_that_cannot_be_kept_is_refused_and_its_batch_writes_nothing(store, value, message):
    store.put(("a",), "old", {"n": 1})
    with pytest.raises(InvalidInputError, match=message):
        store.batch([PutOp(("a",), "old", None), PutOp(("a",), "new", {"n": 2}), PutOp(("a",), "bad", value)])
    assert keys(store.search(())) == ["old"]


def test_changing_a_value_in_hand_does_not_change_the_store(store):
    value = {"list": [1]}
    store.put(("a",), "k", value)
    value["list"].append(2)
    store.get(("a",), "k").value["list"].append(3)
    assert store.get(("a",), "k").value == {"list": [1]}


def test_an_item_has_its_times_its_history_and_its_owners_pin(store, memory, clock):
    born = clock.now
    store.put(("users", "7"), "depot", {"text": "The depot is in Ghent"})
    id = memory.find("depot", scope="langgraph/users/7").id
    memory.update(id, pinned=True)
    clock.advance(days=2)
    store.put(("users", "7"), "depot", {"text": "The depot is in Lille"})
    item = store.get(("users", "7"), "depot")
    assert (item.created_at, item.updated_at) == (born, clock.now)
    assert memory.get(id).pinned
    assert memory.history(id)[0].details["text"] == "The depot is in Ghent"
    store.delete(("users", "7"), "depot")
    assert store.list_namespaces() == []
    memory.undo(memory.position)
    assert store.get(("users", "7"), "depot") == item


def test_equal_items_survive_consolidation_and_years_of_disuse(store, memory, clock):
    for key in "abc":
        store.put(("n",), key, {"text": "The van is green"})
    clock.advance(days=900)
    memory.consolidate()
    assert keys(store.search(("n",))) == list("abc")


def test_other_memories_and_other_roots_stay_out(store, memory):
    memory.remember("The van is green", key="k")
    memory.remember("The van is slow", scope="langgraph/a")
    EbbtideStore(memory, root="langgraph2").put(("a",), "theirs", {"text": "The van is red"})
    store.put(("a",), "ours", {"text": "The van is blue"})
    assert keys(store.search((), limit=1)) == keys(store.search((), query="van")) == ["ours"]


def test_a_query_ranks_by_meaning_straight_after_a_put(open_memory, model):
    store = EbbtideStore(open_memory(embedder=model))
    store.put(("u", "1"), "tax", {"text": "The tax return is due in May"})
    store.put(("u", "1"), "hidden", {"text": "Boat storage is paid for"}, index=False)
    store.put(("u", "1"), "canoe", {"text": "The canoe is kept in the barn"})
    store.put(("u", "2"), "theirs", {"text": "Boat storage"})
    found = store.search(("u", "1"), query="where is the boat stored")
    assert keys(found) == ["canoe", "tax", "hidden"]
    assert found[0].score > found[1].score and found[2].score is None


def test_a_query_filters_before_the_cut_and_pages_without_gaps(store):
    store.batch(PutOp(("n",), f"k{n}", {"text": f"invoice {n}", "paid": True}) for n in range(150))
    store.put(("n",), "open", {"text": "a long overdue and much discussed invoice", "paid": False})
    assert keys(store.search(("n",), query="invoice", filter={"paid": False}, limit=1)) == ["open"]
    pages = [store.search(("n",), query="invoice", limit=40, offset=offset) for offset in range(0, 160, 40)]
    assert len({item.key for page in pages for item in page}) == 151


def test_only_the_named_fields_are_searched(memory):
    store = EbbtideStore(memory, fields=["title"])
    store.put(("n",), "body", {"title": "Minutes", "body": "kiln"})
    store.put(("n",), "title", {"title": "kiln", "body": "Minutes"})
    store.put(("n",), "own", {"title": "Agenda", "notes": [{"line": "kiln"}]}, index=["notes[*].line"])
    assert {item.key for item in store.search(("n",), query="kiln") if item.score} == {"title", "own"}


def test_an_ordering_skips_items_without_the_field_and_compares_dates(store):
    store.put(("n",), "none", {})
    store.put(("n",), "june", {"day": "2026-06-01", "n": 3})
    assert keys(store.search(("n",), filter={"n": {"$gt": 1}})) == ["june"]
    assert keys(store.search(("n",), filter={"day": {"$gte": "2026-05-31"}})) == ["june"]
    with pytest.raises(InvalidInputError, match=r"no '\$regex'"):
        store.search(("n",), filter={"n": {"$regex": "3"}})


def test_the_operators_of_metadata_filters_work_and_only_likely_items_are_read(store, monkeypatch):
    store.batch(PutOp(("n",), str(n), {"n": n, "labels": ["odd" if n % 2 else "even"]}) for n in range(50))
    store.put(("n",), "huge", {"n": 3, "serial": 2**80})
    read, unpacked = [], langgraph.unpacked
    monkeypatch.setattr(langgraph, "unpacked", lambda record: read.append(record) or unpacked(record))
    for filter, found in [
        ({"n": {"$in": [3, 7]}}, ["3", "7", "huge"]),
        ({"n": {"$gt": 45}, "labels": {"$nin": ["odd"]}}, ["46", "48"]),
        ({"$or": [{"n": 2}, {"n": {"$gte": 49}}]}, ["2", "49"]),
        ({"n": 3, "$not": [{"serial": {"$exists": True}}]}, ["3"]),
    ]:
        read.clear()
        assert keys(store.search(("n",), filter=filter)) == found and len(read) <= 5
    assert keys(store.search(("n",), filter={"serial": 2**80})) == ["huge"]


def test_a_dotted_filter_key_is_a_path_unless_a_field_has_that_very_name(store):
    store.put(("n",), "nested", {"user": {"access-level": "staff", "home": {"floor": 3}}})
    store.put(("n",), "literal", {"user.access-level": "guest", "user": {"access-level": "staff"}})
    store.put(("n",), "flat", {"user": "Ines"})
    for wanted, found in [
        ({"user.access-level": "staff"}, ["nested"]),
        ({"user.access-level": "guest"}, ["literal"]),
        ({"user.home.floor": {"$gt": 2}}, ["nested"]),
        ({"user": {"home.floor": 3}}, ["nested"]),
        ({"user.home.floor": None}, ["literal", "flat"]),
        ({"user." * 5000: 3}, []),
    ]:
        assert keys(store.search(("n",), filter=wanted)) == found


class Turn(TypedDict):
    said: str
    answer: str


def respond(state, config, *, store: BaseStore):
    namespace = ("users", config["configurable"]["user"])
    if state["said"].endswith("?"):
        return {"answer": "".join(item.value["text"] for item in store.search(namespace, query=state["said"], limit=1))}
    store.put(namespace, state["said"], {"text": state["said"]})
    return {"answer": "Noted"}


async def respond_async(state, config, *, store: BaseStore):
    found = await store.asearch(("users", config["configurable"]["user"]), query=state["said"], limit=1)
    return {"answer": "".join(item.value["text"] for item in found)}


def test_a_graph_remembers_across_threads_and_restarts_for_each_user(tmp_path, monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "none")

    def graph(node, store):
        builder = StateGraph(Turn).add_node("respond", node).add_edge(START, "respond")
        return builder.compile(store=store, checkpointer=InMemorySaver())

    def config(user, thread):
        return {"configurable": {"user": user, "thread_id": thread}}

    question = {"said": "When does the kiln fire?"}
    with EbbtideStore(tmp_path / "store") as store:
        for said in ("The van is green", "The kiln fires on Mondays"):
            graph(respond, store).invoke({"said": said}, config("7", "first"))
        assert graph(respond, store).invoke(question, config("8", "second"))["answer"] == ""
    with EbbtideStore(tmp_path / "store") as store:
        answered = asyncio.run(graph(respond_async, store).ainvoke(question, config("7", "third")))
    assert answered["answer"] == "The kiln fires on Mondays"


def test_concurrent_puts_all_land(store):
    async def put_all():
        await asyncio.gather(*(store.aput(("n",), f"k{n % 20}", {"n": n % 20}) for n in range(60)))
        return await store.asearch(("n",), limit=100)

    assert sorted(item.value["n"] for item in asyncio.run(put_all())) == list(range(20))
