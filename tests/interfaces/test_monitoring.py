import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from ebbtide.interfaces.mcp import http

LOCAL = "http://127.0.0.1:8765"
OWNER = {"Authorization": "Bearer owner", "Accept": "application/json, text/event-stream"}


@pytest.fixture
def client(memory):
    with TestClient(http.app(memory, tokens={"owner": None, "guest": ["quince"]}), base_url=LOCAL) as client:
        yield client


def figures(reply):
    assert reply.status_code == 200
    families = text_string_to_metric_families(reply.text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_health_needs_no_token_and_fails_with_the_store(memory):
    with TestClient(http.app(memory, tokens={"owner": None}, rate_limit=1), base_url=LOCAL) as client:
        assert [client.get("/api/position").status_code for _ in range(2)] == [401, 429]
        assert client.get("/health").json() == {"status": "ok"}
        assert client.get("/health", headers={"Host": "other.example"}).status_code == 421
        memory.close()
        assert client.get("/health").status_code == 503
        assert figures(client.get("/metrics", headers=OWNER))["ebbtide_store_up",] == 0


def test_metrics_give_latency_backlog_position_and_problems_and_no_callers_words(client, memory):
    class Broken:
        name = "broken"

        def decide(self, view, policy, now):
            raise ValueError(view.changed[0].text)

    def call(tool, **arguments):
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        client.post("/mcp?scope=quince", json=body, headers=OWNER)

    call("memory_store", content="The quince is ripe")
    memory.add_actor(Broken())
    memory.consolidate(actors="broken")
    call("memory_store", content="Pick the quince")
    call("quince")
    client.get("/quince", headers=OWNER)
    client.post("/mcp", content=b"quince")
    reply = client.get("/metrics", headers=OWNER)
    found = figures(reply)
    assert "quince" not in reply.text
    assert found["ebbtide_position",] == memory.position and found["ebbtide_backlog", "merge"] == 2
    assert (found["ebbtide_problems", "broken"], found["ebbtide_problems", "merge"]) == (1, 0)
    counts = {name[1:]: value for name, value in found.items() if name[0] == "ebbtide_request_seconds_count"}
    assert counts == {
        ("/mcp", "200", "memory_store"): 2,
        ("/mcp", "200", ""): 1,
        ("other", "404", ""): 1,
        ("/mcp", "401", ""): 1,
    }
    assert found["ebbtide_request_seconds_sum", "/mcp", "200", "memory_store"] > 0


def test_metrics_are_for_a_caller_who_reaches_all_that_is_served(client, memory):
    assert client.get("/metrics").status_code == 401
    assert client.get("/metrics", headers={"Authorization": "Bearer guest"}).status_code == 403
    memory.remember_many({"text": "Ripe", "scope": scope} for scope in ("quince", "medlar"))
    with TestClient(http.app(memory, scope="quince"), base_url=LOCAL) as bound:
        assert figures(bound.get("/metrics"))["ebbtide_memories", "short_term"] == 1
