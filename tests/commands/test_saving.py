import math
import random
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from ebbtide import EbbtideError, InvalidInputError, Memory, NotFoundError, RefusedError, StoreError
from ebbtide.messages import Remember, Touch

from support import START, WordEmbedder, kinds, texts, wait_for


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def test_every_field_survives_a_restart(open_memory):
    fields = {
        "tags": ("dock", "night shift"),
        "context": "handover",
        "importance": 0.9,
        "metadata": {"bay": [1, 2.5, None, True], "é": {"deep": "\0"}},
        "entities": ("Dock 4",),
        "source": "radio",
        "author": "ana",
        "conversation": "c1",
        "at": datetime(1969, 7, 20, 20, 17, 40, 123456, tzinfo=UTC),
        "pinned": True,
    }
    first = open_memory()
    saved = first.remember("  The crane is locked 🔒\r\n", scope="site/7", **fields)
    first.close()
    record = open_memory().get(saved.id)
    assert {name: getattr(record, name) for name in fields} == fields
    assert (record.text, record.scope, record.strength) == ("  The crane is locked 🔒\r\n", "site/7", 1.8)
    assert (record.status, record.tier, record.created) == ("current", "short_term", START)


def test_a_store_is_private(memory):
    memory.remember("The till code is 4410")
    assert stat.S_IMODE(memory.path.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in memory.path.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": ""}, "empty"),
        ({"text": " \n\t"}, "empty"),
        ({"text": "x" * 1_000_001}, "1,000,000"),
        ({"text": b"bytes"}, "string"),
        ({"text": None}, "string"),
        ({"text": "half a pair \ud83d"}, "surrogate"),
        ({"scope": ""}, "scope is empty"),
        ({"tags": "one"}, "list of strings"),
        ({"tags": [1]}, "string"),
        ({"tags": [str(n) for n in range(101)]}, "100"),
        ({"tags": iter(str, None)}, "100"),
        ({"importance": math.nan}, "between 0 and 1"),
        ({"importance": 1.01}, "between 0 and 1"),
        ({"importance": "high"}, "number"),
        ({"importance": True}, "number"),
        ({"metadata": {"x": "y" * 65_536}}, "64 KiB"),
        ({"metadata": {"x": "é" * 40_000}}, "64 KiB"),
        ({"metadata": nested(33)}, "32 levels"),
        ({"metadata": {"x": math.inf}}, "infinity"),
        ({"metadata": {"x": 2**64}}, "64 bits"),
        ({"metadata": {1: "x"}}, "key"),
        ({"metadata": {"x": {"a set"}}}, "set"),
        ({"metadata": ["x"]}, "dict"),
        ({"at": "2026-01-01"}, "datetime"),
        ({"at": date(2026, 1, 1)}, "datetime"),
        ({"pinned": "yes"}, "True or False"),
    ],
)
def test_bad_input_is_refused_by_its_cause_and_writes_nothing(memory, arguments, cause):
    arguments = {"text": "fine"} | arguments
    with pytest.raises(InvalidInputError, match=cause):
        memory.remember(**arguments)
    with pytest.raises(InvalidInputError, match=f"item 1: .*{cause}"):
        memory.remember_many([{"text": "also fine"}, arguments])
    assert memory.position == 1


def test_input_at_the_limits_is_taken(memory):
    tags = [str(n) for n in range(100)]
    saved = memory.remember("x" * 100_000, tags=tags, metadata=nested(32), importance=np.float32(1))
    assert len(memory.get(saved.id).tags) == 100
    assert memory.remember("y", metadata={"x": "y" * (65_536 - 8)}).position == 3


def test_an_unknown_id_is_not_found(memory, open_memory):
    memory.remember("here")
    foreign = open_memory("other").remember("elsewhere").id
    for id in ("nonsense", "", foreign):
        with pytest.raises(NotFoundError):
            memory.get(id)


def test_a_batch_that_fails_halfway_leaves_no_trace(memory):
    old = memory.remember("The depot is in Ghent")
    digest = memory.digest()
    with pytest.raises(RefusedError, match="superseded"):
        memory.remember_many([{"text": f"The depot is in {town}", "supersedes": old.id} for town in ("Lille", "Metz")])
    assert memory.digest() == digest
    assert texts(memory.recall("depot")) == ["The depot is in Ghent"]


def test_saves_sent_without_waiting_all_read_back(open_memory):
    memory = open_memory()
    with ThreadPoolExecutor(15) as pool:
        ids = list(pool.map(lambda n: memory.remember(f"thread note {n}").id, range(15)))
    for n in range(15):
        memory.writer.tell(Remember(f"told note {n}"))
    memory.close()
    assert len(set(ids)) == 15
    assert len(set(texts(open_memory().list()))) == 30


def test_one_bad_command_does_not_spoil_its_group_or_stop_the_writer(memory):
    memory.writer.tell("not a command")
    futures = [memory.writer.ask(command, block=False) for command in (Remember("a"), Touch("nope"), Remember("b"))]
    with pytest.raises(NotFoundError):
        futures[1].get()
    assert [memory.get(future.get().id).text for future in futures[::2]] == ["a", "b"]
    with pytest.raises(InvalidInputError):
        memory.writer.ask(42)


def test_two_processes_see_each_others_saves_without_a_restart(memory):
    script = """
import sys
from ebbtide import Memory
memory = Memory.open(sys.argv[1], embedder=None)
for n in range(50):
    memory.remember(f"{sys.argv[2]} wrote {n}")
print(flush=True)
input()
print(len(memory.list()))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    children = [subprocess.Popen([sys.executable, "-c", script, memory.path, name], **pipes) for name in "AB"]
    for child in children:
        child.stdout.readline()
    # The children never close their stores, and still exit.
    assert [child.communicate("\n", timeout=60)[0].strip() for child in children] == ["100", "100"]
    assert len(memory.list()) == 100


def test_a_failing_embedder_loses_nothing(open_memory):
    class Flaky(WordEmbedder):
        broken = True

        def embed(self, texts):
            if self.broken:
                raise RuntimeError("out of order")
            return super().embed(texts)

    embedder = Flaky()
    memory = open_memory(embedder=embedder, background=True)
    memory.remember("The kiln fires on Mondays")
    memory.settle()
    hits = memory.recall("kiln")
    assert (texts(hits), hits.mode) == (["The kiln fires on Mondays"], "keyword")
    assert "out of order" in hits.notice
    embedder.broken = False
    wait_for(lambda: memory.stats().backlog["embedder"] == 0)
    assert memory.recall("kiln").mode == "hybrid"


def test_one_text_that_the_embedder_rejects_holds_back_no_other(open_memory):
    class Picky(WordEmbedder):
        def embed(self, texts):
            return super().embed(texts) * (math.nan if "poison" in texts else 1)

    memory = open_memory(embedder=Picky())
    memory.remember_many({"text": text} for text in ("poison", *(f"note {n}" for n in range(300))))
    memory.settle()
    assert memory.stats().backlog["embedder"] == 1


def test_another_embedder_is_named_and_never_mixed_in(open_memory):
    first = open_memory(embedder=WordEmbedder("model-a"))
    first.remember("The ferry leaves at noon")
    first.settle()
    second = open_memory(embedder=WordEmbedder("model-b"))
    second.remember("The bus leaves at dawn")
    second.settle()
    hits = second.recall("ferry")
    assert (texts(hits), hits.mode) == (["The ferry leaves at noon"], "keyword")
    assert "model-a" in hits.notice and "model-b" in hits.notice
    assert second.stats().backlog["embedder"] == 1
    steps = []
    second.reembed(progress=lambda *step: steps.append(step))
    assert steps[-1] == ("embed", 2, 2)
    assert (second.recall("ferry").mode, first.recall("ferry").mode) == ("hybrid", "keyword")


def test_the_store_grows_in_step_with_its_notes_and_not_with_idle_passes(memory):
    def size():
        return (memory.path / "data.mdb").stat().st_size

    sizes = []
    for half in range(2):
        for n in range(800):
            memory.remember(f"Reading {half}-{n} was taken")
        sizes.append(size())
    assert sizes[1] < 2.2 * sizes[0] < 800 * 1000
    memory.consolidate(actors=["merge", "promote", "decay"])
    before = size(), memory.position
    for _ in range(100):
        memory.consolidate(actors=["merge", "promote", "decay"])
    assert (size(), memory.position) == before


def test_a_repeat_gives_the_first_id_and_keeps_what_is_new(memory):
    first = memory.remember("The van is green", tags=["fleet"], metadata={"a": 1})
    again = memory.remember("The van is green", tags=["paint"], metadata={"b": 2}, pinned=True)
    record = memory.get(first.id)
    assert (again.id, again.repeat, first.repeat) == (first.id, True, False)
    assert (record.tags, record.metadata, record.pinned, record.uses) == (("fleet", "paint"), {"a": 1, "b": 2}, True, 1)
    position = memory.position
    assert memory.remember("The van is green").position == position


@pytest.mark.parametrize(
    "differs", [{"scope": "b"}, {"author": "bo"}, {"conversation": "2"}, {"at": START - timedelta(1)}]
)
def test_the_same_words_on_another_occasion_are_no_repeat(memory, differs):
    assert memory.remember("Took the pill").id != memory.remember("Took the pill", **differs).id


def test_what_was_forgotten_or_edited_away_can_be_saved_anew(memory):
    forgotten, edited = memory.remember("one"), memory.remember("two")
    memory.forget(forgotten.id)
    memory.update(edited.id, text="three")
    assert [memory.remember(text).repeat for text in ("one", "two", "three")] == [False, False, True]
    assert memory.get(forgotten.id).status == "forgotten"


def test_a_key_replaces_its_memory_as_a_new_version(memory):
    first = memory.remember("Theme: dark", key="theme", metadata={"v": 1})
    second = memory.remember("Theme: light", key="theme")
    assert second.id == first.id
    assert (memory.find("theme").text, memory.find("theme").metadata) == ("Theme: light", {})
    assert memory.find("theme", scope="other") is None
    assert memory.remember("Theme: light", key="twin").id != first.id
    assert "merged" not in memory.consolidate().counts
    assert [event.details["text"] for event in memory.history(first.id)[:2]] == ["Theme: dark", "Theme: light"]


def test_an_update_that_changes_nothing_logs_nothing(memory):
    saved = memory.remember("Alice has the keys", tags=["a"])
    assert memory.update(saved.id, text="Alice has the keys", tags=["a"], importance=0.5).position == saved.position
    memory.update(saved.id, text="Bruno has the keys")
    assert memory.get(saved.id).entities == ("Bruno",)
    assert memory.recall("Alice") == []


def test_links_have_any_type_and_stay_in_their_scope(memory):
    a, b, elsewhere = memory.remember("rain"), memory.remember("flood"), memory.remember("sun", scope="other")
    first = memory.relate(a.id, b.id, "causes")
    assert memory.relate(a.id, b.id, "causes").position == first.position
    assert [(link.source, link.target, link.type) for link in memory.links(b.id)] == [(a.id, b.id, "causes")]
    with pytest.raises(RefusedError, match="scopes"):
        memory.relate(a.id, elsewhere.id)


def test_lists_are_paged_and_filtered(memory, clock):
    for n in range(7):
        memory.remember(f"note {n}", tags=["odd"] * (n % 2))
        clock.advance(minutes=1)
    memory.remember("foreign", scope="default/x")
    page = memory.list(limit=2, offset=1)
    assert (texts(page), page.total) == (["note 5", "note 4"], 7)
    assert texts(memory.list(tags=["odd"], order="oldest")) == ["note 1", "note 3", "note 5"]
    assert memory.scopes() == ["default", "default/x"]


def test_subscribers_hear_every_process_in_order_and_survive_their_own_errors(memory, open_memory):
    heard = []

    def listen(event):
        heard.append(event)
        raise ValueError

    stop = memory.subscribe(listen)
    open_memory().forget(memory.remember("one").id)
    wait_for(lambda: len(heard) == 2)
    stop()
    memory.remember("two")
    memory.settle()
    assert kinds(heard) == ["remembered", "forgotten"]


def test_a_closed_or_read_only_store_says_so(open_memory):
    memory = open_memory()
    memory.remember("kept")
    memory.close()
    memory.close()
    for call in (lambda: memory.remember("x"), lambda: memory.recall("x"), memory.stats, memory.consolidate):
        with pytest.raises(StoreError, match="closed"):
            call()
    reader = open_memory(read_only=True)
    assert texts(reader.recall("kept")) == ["kept"]
    assert reader.position == 2
    with pytest.raises(StoreError, match="read-only"):
        reader.remember("x")


def test_the_store_comes_from_the_environment_and_bad_settings_are_named(tmp_path):
    with Memory.open(embedder=None) as memory:
        assert memory.path == tmp_path / "default-store"
    (memory.path / "settings.toml").write_text('embeder = "none"')
    with pytest.raises(EbbtideError, match="embeder"):
        Memory.open()


def test_saving_many_at_once_logs_what_saving_each_alone_does(open_memory, clock):
    chance, later = random.Random(5), clock() + timedelta(days=9)
    extras = [{}] * 6 + [{"key": "k"}, {"expires": later}, {"at": later}, {"pinned": True}, {"restore": {"uses": 2}}]
    extras += [{"restore": {"repeated": clock()}}, {"restore": {"status": "forgotten"}}]
    items = [
        {"text": f"Note {chance.randrange(120)}", "scope": chance.choice(["default", "b"]), **chance.choice(extras)}
        for _ in range(300)
    ]
    together, alone, saved = open_memory("together"), open_memory("alone"), []
    for part in (items[:150], items[150:]):
        saved += together.remember_many(part)
        together._store.publish_snapshot(after=0)
        together._store.reset()  # so that the second part meets fingerprints that were saved
    singly = [alone.remember_many([item])[0] for item in items]
    assert [(s.id[:8], s.position, s.repeat) for s in saved] == [(s.id[:8], s.position, s.repeat) for s in singly]
    assert together.digest() == alone.digest()
    assert [r.text for r in together.list(None, limit=300)] == [r.text for r in alone.list(None, limit=300)]
