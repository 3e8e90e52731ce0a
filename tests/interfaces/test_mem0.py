import asyncio
import json
import os
import subprocess

import numpy as np
import pytest

from ebbtide import ModelError
from ebbtide.adapters.models.reranker import CrossEncoder
from ebbtide.interfaces.mem0 import AsyncMemory, Memory

from support import mem0_calls
from support.fake_llm import OPENAI_KEY, server  # noqa: F401

ANN = {"user_id": "ann"}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    if not (python := os.environ.get("EBBTIDE_TEST_MEM0_PYTHON")):
        assert os.environ.get("CI") != "true", "EBBTIDE_TEST_MEM0_PYTHON must name an interpreter that has mem0ai"
        pytest.skip("set EBBTIDE_TEST_MEM0_PYTHON to an interpreter that has mem0ai")
    home = str(tmp_path_factory.mktemp("mem0"))
    env = {"HOME": home, "MEM0_DIR": home, "MEM0_TELEMETRY": "False", "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([python, "-P", mem0_calls.__file__], env=env, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


@pytest.fixture
def mem0(memory):
    return Memory(memory=memory)


def said(reply):
    return [each["memory"] for each in reply["results"]]


def test_seeded_calls_give_what_the_real_mem0_gives(real, open_memory):
    for seed, expected in zip(mem0_calls.SEEDS, real["answers"], strict=True):
        for ours, theirs in zip(mem0_calls.answers(Memory(memory=open_memory(str(seed))), seed), expected, strict=True):
            assert ours == theirs
        reads = [answer for (name, _, _), answer in expected if name in ("get_all", "search") and answer != "refused"]
        assert sum(bool(answer["results"]) for answer in reads) >= 10
    assert mem0_calls.parameters(Memory) == mem0_calls.parameters(AsyncMemory) == real["parameters"]


def test_rerank_reaches_recall(mem0, monkeypatch):
    monkeypatch.setattr(CrossEncoder, "scores", lambda _, query, texts: np.array([10.0 * len(text) for text in texts]))
    for text in ("the red gate", "the red gate sticks in winter"):
        mem0.add(text, infer=False, **ANN)
    assert said(mem0.search("red gate", filters=ANN))[0] == "the red gate"
    assert said(mem0.search("red gate", filters=ANN, rerank=True))[0] == "the red gate sticks in winter"


def test_a_search_ranks_by_recall_and_a_higher_threshold_leaves_out_the_unrelated(mem0):
    for text in ("The kayak is in the shed", "Prefers green tea", "Plays the violin"):
        mem0.add(text, infer=False, **ANN)
    best, *others = mem0.search("where is the kayak", filters=ANN, explain=True)["results"]
    assert (
        best["memory"] == "The kayak is in the shed" and 0.5 < best["score"] <= 1 and best["score_details"]["keyword"]
    )
    assert 0.3 > others[0]["score"] >= others[1]["score"] == 0.1
    assert said(mem0.search("where is the kayak", filters=ANN, threshold=0.3)) == [best["memory"]]
    assert len(said(mem0.search("where is the kayak", filters=ANN, top_k=2))) == 2


def test_no_id_reaches_the_memories_of_another(memory):
    first, second = (
        Memory({"vector_store": {"config": {"collection_name": n}}}, memory=memory) for n in ("a", "a/user")
    )
    owners = [{name: id} for name in mem0_calls.IDS for id in ("ann", "Ann", "*", "user/ann", "../ann")]
    for owner in owners:
        first.add(f"Secret of {owner}", infer=False, **owner)
    (other,) = second.add("Another collection's", infer=False, **ANN)["results"]
    outside = memory.remember("Not mem0's").id
    for owner in owners:
        assert (
            said(first.get_all(filters=owner)) == said(first.search("secret", filters=owner)) == [f"Secret of {owner}"]
        )
    first.delete_all(user_id="*")
    assert len(said(first.get_all(filters=ANN | {"run_id": "*"}))) == 1
    assert first.get(other["id"]) is first.get(outside) is None and first.history(outside) == []
    first.reset()
    assert memory.scopes() == ["a%2Fuser/user/ann", "default"]


def test_the_actors_leave_repeats_apart(mem0, clock):
    mem0.add([{"role": "user", "content": "Prefers green tea"}] * 2, infer=False, **ANN)
    clock.advance(days=400)
    mem0.memory.consolidate()
    assert said(mem0.get_all(filters=ANN)) == said(mem0.search("tea", filters=ANN)) == ["Prefers green tea"] * 2


def test_history_shows_an_undo_and_nothing_after_an_erasure(mem0, memory):
    id = mem0.add("Lives in Oslo", infer=False, **ANN)["results"][0]["id"]
    mem0.update(id, "Lives in Rome")
    memory.undo(memory.position)
    mem0.delete(id)
    memory.undo(memory.position)
    assert [(row["event"], row["new_memory"]) for row in mem0.history(id)] == [
        ("ADD", "Lives in Oslo"),
        ("UPDATE", "Lives in Rome"),
        ("UPDATE", "Lives in Oslo"),
        ("DELETE", None),
        ("ADD", "Lives in Oslo"),
    ]
    memory.erase(id)
    assert mem0.history(id) == [] and mem0.get(id) is None


def test_without_an_llm_the_messages_are_saved_once_and_that_is_said_once(mem0, caplog):
    chat = [{"role": "user", "content": f"Turn {n}"} for n in range(3000)]
    assert said(mem0.add(chat[:2] + chat[:1], **ANN)) == ["Turn 0", "Turn 1"]
    assert said(mem0.add(chat[:3], **ANN)) == ["Turn 2"]
    assert len(said(mem0.add(chat, **ANN))) == 2997
    assert said(mem0.add(chat[:1], user_id="bo")) == ["Turn 0"]
    assert caplog.text.count("No LLM is configured") == 1


def test_the_configured_llm_distils(memory, server):  # noqa: F811
    llm = {"provider": "openai", "config": {"model": "small"}}
    mem0 = Memory({"llm": llm, "custom_instructions": "Only food."}, memory=memory)
    facts = json.dumps({"facts": [{"text": "The user is vegetarian.", "turns": [1]}]})
    server.will(facts, facts, "not JSON", "1. Opened the page.")
    (result,) = mem0.add("I don't eat meat", metadata={"app": "chef"}, **ANN)["results"]
    assert result == {"id": result["id"], "memory": "The user is vegetarian.", "event": "ADD"}
    assert mem0.add("No meat for me", **ANN) == {"results": []}
    with pytest.raises(ModelError):
        mem0.add("I like leeks", **ANN)
    assert [each["metadata"] for each in mem0.get_all(filters=ANN)["results"]] == [{"app": "chef"}]
    assert said(mem0.add("Open it", agent_id="bot", memory_type="procedural_memory")) == ["1. Opened the page."]
    request = server.requests[0]
    assert request.body["model"] == "small" and "Only food." in request.system and OPENAI_KEY in request.everything


def test_settings_that_have_no_effect_are_named_without_their_values(tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "none")
    config = {
        "vector_store": {"provider": "qdrant", "config": {"path": str(tmp_path), "api_key": "hush"}},
        "llm": {"provider": "gemini", "config": {"temperature": 0.1}},
        "embedder": {"provider": "openai"},
        "graph_store": {"provider": "neo4j"},
        "version": "v1.1",
    }
    with Memory.from_config(config) as mem0:
        assert mem0.memory.path == tmp_path / "ebbtide" and mem0.llm is None
    names = ["vector_store.provider", "config.api_key", "llm.provider", "config.temperature", "embedder", "graph_store"]
    assert all(name in caplog.text for name in names) and "hush" not in caplog.text and "version" not in caplog.text
    caplog.clear()
    with Memory.from_config({"vector_store": {"provider": "ebbtide", "config": {"path": tmp_path / "own"}}}) as mem0:
        assert mem0.memory.path == tmp_path / "own" and not caplog.text


def test_the_async_form_serves_many_users_at_once(memory):
    async def visit(mem0, user):
        (added,) = (await mem0.add(f"I am {user}", user_id=user, infer=False))["results"]
        await asyncio.gather(*(mem0.update(added["id"], metadata={field: 1}) for field in "abc"))
        (found,) = (await mem0.search("who am I", filters={"user_id": user}))["results"]
        assert (found["memory"], found["metadata"]) == (f"I am {user}", dict.fromkeys("abc", 1))

    async def main():
        async with AsyncMemory(memory=memory) as mem0:
            await asyncio.gather(*(visit(mem0, f"user{n}") for n in range(20)))

    asyncio.run(main())
    assert len(memory.scopes()) == 20


def test_a_search_that_begins_while_another_embeds_waits_for_the_vectors_too(open_memory, model, monkeypatch):
    mem0, during = Memory(memory=(store := open_memory(embedder=model))), []
    mem0.add("I am allergic to peanuts", infer=False, **ANN)

    def interrupted():
        monkeypatch.delattr(store, "settle")
        during.extend(said(mem0.search("food intolerance", filters=ANN, threshold=0.11)))

    monkeypatch.setattr(store, "settle", interrupted)
    mem0.search("food", filters=ANN)
    assert during == ["I am allergic to peanuts"]


@pytest.mark.parametrize("operator", ["between", "$gte"])
def test_an_unknown_operator_is_refused_in_mem0s_words(mem0, operator):
    with pytest.raises(ValueError, match="operators are eq, ne, ") as refusal:
        mem0.get_all(filters={"n": {operator: 3}, **ANN})
    assert str(refusal.value).endswith(repr(operator))
