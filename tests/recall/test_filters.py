import random
import struct
import sys
import unicodedata
from datetime import UTC, date, datetime

import pytest

from ebbtide import InvalidInputError
from ebbtide.projections.search import keys
from ebbtide.projections.search.keys import scope_salt
from ebbtide.projections.search.metadata import path_key, value_key
from ebbtide.recall.metadata import parsed
from ebbtide.store import disk

from support import texts
from support.cli import found, run, save

ORDERS = {
    "a": {"client": "north", "total": 100, "due": "2026-03-01", "labels": ["rush", "gift"], "to": {"city": "Oslo"}},
    "b": {"client": "south", "total": 99.5, "due": "2026-03-01T01:00:00+02:00", "paid": True, "to.city": "Bergen"},
    "c": {"client": "North Ltd", "total": "100", "paid": 1, "lines": [{"n": 1}, {"n": 7}], "note": None},
    "d": {"serial": 2**60 + 1, "labels": []},
    "e": {},
}


@pytest.fixture
def orders(memory):
    memory.remember_many({"text": f"invoice {name}", "metadata": each} for name, each in ORDERS.items())
    memory.remember("invoice z", scope="other", metadata=ORDERS["a"])
    return memory


def names(records):
    return "".join(sorted(text[-1] for text in texts(records)))


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ({}, "abcde"),
        ({"client": "north"}, "a"),
        ({"client": ["north", "south"]}, "ab"),
        ({"client": {"$in": {"north"}}}, "a"),
        ({"client": {"$in": []}}, ""),
        ({"client": {"$ne": "north"}}, "bcde"),
        ({"client": {"$nin": ["north", "south"], "$exists": True}}, "c"),
        ({"client": "north", "total": 99.5}, ""),
        ({"total": 100.0}, "a"),
        ({"total": "100"}, "c"),
        ({"paid": True}, "b"),
        ({"paid": {"$gte": 1}}, "c"),
        ({"total": {"$gte": 99.5, "$lt": 100}}, "b"),
        ({"total": {"gt": 99.5}}, "a"),
        ({"serial": {"$gt": 2**60}}, "d"),
        ({"serial": {"$lte": 2**60}}, ""),
        ({"due": {"$lt": "2026-03-01"}}, "b"),
        ({"due": {"$gte": date(2026, 3, 1)}}, "a"),
        ({"due": {"$lte": datetime(2026, 2, 28, 23, tzinfo=UTC)}}, "b"),
        ({"due": {"$gt": 0}}, ""),
        ({"client": {"$gte": "n", "$lt": "s"}}, "a"),
        ({"client": {"$contains": "orth"}}, "ac"),
        ({"client": {"$icontains": "NORTH l"}}, "c"),
        ({"labels": "gift"}, "a"),
        ({"labels": {"$eq": ["rush", "gift"]}}, "a"),
        ({"labels": {"$eq": []}}, "d"),
        ({"to.city": "Oslo"}, "a"),
        ({"to": {"city": ["Oslo", "Bergen"]}}, "ab"),
        ({"lines.n": {"$gt": 5}}, "c"),
        ({"lines.n": {"$lt": 5}}, "c"),
        ({"note": None}, "abcde"),
        ({"note": {"$exists": True}}, "c"),
        ({"$or": [{"client": "south"}, {"total": {"$gte": 100}}]}, "ab"),
        ({"$not": [{"client": "south"}, {"labels": "rush"}]}, "cde"),
        ({"$and": [{"labels": "rush"}, {"labels": "gift"}], "$not": {"paid": True}}, "a"),
    ],
    ids=str,
)
def test_a_metadata_filter_gives_these_memories(orders, filter, expected):
    assert names(orders.list(metadata=filter)) == names(orders.recall("invoice", metadata=filter)) == expected
    assert "".join(name for name, each in ORDERS.items() if parsed(filter).passes(each)) == expected


def test_a_bad_filter_is_an_error_even_where_there_is_nothing_to_filter(memory):
    endless = {}
    endless["a"] = endless
    for filter, cause in [
        ({"n": {"$regex": "a"}}, r"there is no '\$regex'"),
        ({"n": {"gt": 1, "under": 3}}, "there is no 'under'"),
        ({"$gt": 1}, "where a field should be"),
        ({"n": {"$in": "abc"}}, "takes a list"),
        ({"n": {"$gt": None}}, "takes a number"),
        ({"$or": {"n": 1}}, "list of filters"),
        ({"n": float("nan")}, "NaN"),
        ({1: 2}, "must be a string"),
        ("n=1", "must be a dict"),
        (endless, "contains itself"),
    ]:
        for read in (memory.list, memory.recall):
            with pytest.raises(InvalidInputError, match=cause):
                read(metadata=filter)


def test_author_conversation_entities_and_source_each_take_one_value_or_several(memory):
    memory.remember("plan a", author="Ann Lee", conversation=7, entities=["Oslo"], source="mail")
    memory.remember("plan b", author="Ann", conversation="8", entities=["Bergen", "Oslo"], source="chat")
    memory.remember("plan c", author="Bo")
    for filters, expected in [
        ({"author": "Ann"}, "b"),
        ({"author": ["Ann Lee", "Bo"]}, "ac"),
        ({"conversation": "7"}, "a"),
        ({"conversation": [7, 8]}, "ab"),
        ({"entities": ["oslo"]}, "ab"),
        ({"entities": "Bergen"}, "b"),
        ({"source": "mail"}, "a"),
        ({"source": "mail", "author": "Ann"}, ""),
    ]:
        assert names(memory.list(None, **filters)) == names(memory.recall("plan", **filters)) == expected, filters
    with pytest.raises(InvalidInputError, match="author must be a string"):
        memory.list(author=3)


@pytest.mark.parametrize(("saved", "asked"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_labels_are_equal_in_any_unicode_form(memory, saved, asked):
    def labels(form):
        word = unicodedata.normalize(form, "Café 한글")
        single = dict.fromkeys(("context", "author", "conversation", "source"), word)
        return single | {"tags": [word], "entities": [word], "metadata": {word: word}}

    memory.remember("menu a", **labels(saved))
    memory.remember("menu b", tags=["Cafe 한글"])
    for name, value in labels(asked).items():
        assert names(memory.list(**{name: value})) == names(memory.recall("menu", **{name: value})) == "a", name
    memory.remember("menu c", tags=labels(asked)["tags"])
    assert memory.stats().tags == 2


def test_the_command_line_takes_each_filter(monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "none")
    labels = {"--author": "Lee, Ann", "--conversation": "7", "--entity": "Oslo", "--source": "mail"}
    save("plan a", "--metadata", '{"n": 2}', *(word for pair in labels.items() for word in pair))
    save("plan b", "--metadata", '{"n": 1}')
    for option in (labels | {"--metadata": '{"n": {"$gt": 1}}'}).items():
        assert found("list", *option) == found("recall", "plan", *option) == ["plan a"], option
    assert "no '$near'" in run("list", "--metadata", '{"n": {"$near": 1}}', expect=1).stderr


def test_a_long_name_is_hashed_once_however_much_it_holds(memory, monkeypatch):
    hashed, digest = [], keys.xxh3_64_intdigest
    monkeypatch.setattr(keys, "xxh3_64_intdigest", lambda data, seed: hashed.append(len(data)) or digest(data, seed))
    name = "é" * 10_000
    memory.remember("wide", metadata={name: [{"n": n} for n in range(1000)]})
    assert len(memory.list(metadata={name: {"n": {"$gte": 999}}})) == 1 and sum(hashed) < 200_000


def test_filters_apply_before_the_cut(memory):
    memory.remember_many({"text": f"invoice paid {n}", "metadata": {"n": n}} for n in range(2000))
    memory.remember("An old reminder about one invoice that nobody sent", metadata={"n": -1})
    memory.settle()
    assert [hit.metadata for hit in memory.recall("invoice paid", limit=1, metadata={"n": {"$lt": 0}})] == [{"n": -1}]
    assert memory.list(limit=1, metadata={"n": {"$gte": 1500}}).total == 500


def test_the_index_follows_edits_erasures_snapshots_and_the_past(open_memory, monkeypatch):
    monkeypatch.setattr(disk, "SNAPSHOT_AFTER", 0)
    rng, memory, ids = random.Random(1), open_memory(), []
    filters = [{"n": {"$gte": 5}}, {"n": {"$lt": 3}}, {"n": 4}, {"n": {"$ne": 2}}, {"n": {"$exists": False}}]

    def check(reader):
        for filter in filters:
            passing = [each for each in reader.list() if parsed(filter).passes(each.metadata)]
            assert reader.list(metadata=filter) == passing

    for step in range(60):
        metadata = rng.choice([{}, {"n": rng.randrange(9)}, {"n": rng.sample(range(9), 2)}])
        if len(ids) < 5 or (roll := rng.random()) < 0.4:
            ids.append(memory.remember(f"note {step}", metadata=metadata).id)
        elif roll < 0.9:
            memory.update(rng.choice(ids), metadata=metadata)
        else:
            memory.erase(ids.pop(rng.randrange(len(ids))))
        check(memory)
        if step % 20 == 19:
            check(memory.as_of(memory.position // 2))
            memory.close()
            memory = open_memory()
    assert memory.verify().ok


def test_erasure_takes_metadata_out_of_the_index(open_memory, monkeypatch):
    monkeypatch.setattr(disk, "SNAPSHOT_AFTER", 0)
    with open_memory() as memory:
        memory.remember("Another note", metadata={"salary": 1})
        id = memory.remember("The offer", metadata={"salary": 81234.56, "name": "Quince"}).id
    traces = [
        struct.pack("d", 81234.56),
        (value_key(path_key("name"), "Quince") ^ scope_salt(0)).to_bytes(8, sys.byteorder),
    ]
    memory = open_memory()
    assert all(trace in (memory.path / "snapshot").read_bytes() for trace in traces)
    assert len(memory.list(metadata={"salary": {"$gt": 2}})) == 1
    memory.erase(id)
    assert memory.list(status=None, metadata={"salary": {"$gt": 2}}) == []
    for _ in ("open", "closed, with a new snapshot"):
        assert not any(
            trace in file.read_bytes() for trace in traces for file in memory.path.iterdir() if file.is_file()
        )
        memory.close()
    assert (memory.path / "snapshot").exists()
