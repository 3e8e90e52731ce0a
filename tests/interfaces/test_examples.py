"""The examples for frameworks run, against a mock model on loopback."""

import asyncio
import json
import runpy

import pytest
from starlette.testclient import TestClient

from support import ROOT
from support.fake_llm import Say, server  # noqa: F401


@pytest.fixture
def llm(server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "support:WordEmbedder")
    monkeypatch.setenv("ASSISTANT_MODEL", "mock")
    return server


def completion(reason, **message):
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": "mock", "choices": [choice]}
    return Say(raw=json.dumps(body).encode())


def calling(tool, **arguments):
    call = {"id": "1", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return completion("tool_calls", tool_calls=[call])


def test_the_fastapi_assistant_remembers_each_user_apart_and_erases_one(llm, monkeypatch):
    monkeypatch.setenv("ASSISTANT_USERS", json.dumps({"one": "ann", "two": "bo"}))
    ann, bo, stranger = ({"Authorization": f"Bearer {token}"} for token in ("one", "two", "three"))

    def briefing(user, message):
        assert client.post("/chat", json={"message": message}, headers=user).json() == {"reply": "Noted."}
        return llm.requests[-1].system

    with TestClient(runpy.run_path(f"{ROOT}/examples/fastapi_assistant.py")["app"]) as client:
        briefing(ann, "I keep bees")
        assert "bees" in briefing(ann, "What do I keep?") and "bees" not in briefing(bo, "What do I keep?")
        assert client.delete("/me", headers=stranger).status_code == 401
        assert [client.delete("/me", headers=ann).status_code for _ in range(2)] == [204, 204]
        assert "bees" not in briefing(ann, "What do I keep?")


@pytest.mark.parametrize("example", ["pydantic_ai_agent.py", "openai_agent.py"])
def test_an_agent_saves_a_fact_and_finds_it_in_a_later_run(llm, capsys, example):
    main, done = runpy.run_path(f"{ROOT}/examples/{example}")["main"], completion("stop", content="Done.")
    search = calling("recall", question="what does the user keep?")
    llm.will(calling("remember", fact="The user keeps bees."), done, search, done, search, done)
    for user, message in (("ann", "I have a hive"), ("ann", "What do I keep?"), ("bo", "What do I keep?")):
        asyncio.run(main(user, message))
    assert capsys.readouterr().out == "Done.\n" * 3
    assert "keeps bees" in llm.requests[2].system and "keeps bees" in llm.requests[3].body["messages"][-1]["content"]
    assert "bees" not in llm.requests[5].everything
