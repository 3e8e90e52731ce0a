import socket

import httpx2
import pytest
from starlette.testclient import TestClient

from ebbtide import InvalidInputError, Memory, NotFoundError, RefusedError
from ebbtide.interfaces.access import Access
from ebbtide.interfaces.mcp import http, tokens

from support import run_cli, wait_for
from support.mcp import contents, environment, over_http, serving

LOCAL = "http://127.0.0.1:8765"
STATS = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "memory_stats", "arguments": {}}}


def ask(client, token=None, **headers):
    """The statuses of an MCP call and of a request from the page."""
    headers |= {"Accept": "application/json, text/event-stream"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    replies = client.post("/mcp", json=STATS, headers=headers), client.get("/api/position", headers=headers)
    return {reply.status_code for reply in replies}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One real process, with a token from each source."""
    folder = tmp_path_factory.mktemp("serve")
    (folder / "tokens").write_text("# The yard's agents\nsecret-south: south\n")
    with Memory.open(folder / "store", embedder=None, background=False) as memory:
        for scope in ("default", "north", "south", "west"):
            memory.remember(f"The {scope} gate", scope=scope)
    flags = "--token", "secret-north:north,west", "--token-file", folder / "tokens"
    with serving(folder / "store", *flags, env=environment(EBBTIDE_TOKEN="secret-owner==")) as url:
        yield url


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_callers_at_the_same_time_each_stay_in_their_tokens_scope(server, mode):
    url = f"{server}/mcp"
    with over_http(url, "secret-north", mode) as north, over_http(url, "secret-south", mode) as south:
        callers = {"north": north, "south": south}
        sent = [
            (name, call.send("store", content=f"{name} {mode} {n}"))
            for n in range(15)
            for name, call in callers.items()
        ]
        ids = {name: each.result().structured_content["id"] for name, each in sent}
        for name, call in callers.items():
            found = contents(call.read("memory://all"))
            assert all(name in text for text in found) and sum(mode in text for text in found) == 15
        assert "no memory" in north.refusal("forget", id=ids["south"])
        assert "no memory" in south.refusal("read", uri=f"memory://entry/{ids['north']}")
        assert "memory_erase" not in north.tools()


def test_the_url_picks_among_a_tokens_scopes(server):
    for token, query, expected in [
        ("secret-owner==", "", "The default gate"),
        ("secret-owner==", "?scope=south", "The south gate"),
        ("secret-north", "?scope=west", "The west gate"),
    ]:
        with over_http(f"{server}/mcp{query}", token) as call:
            assert contents(call("search", query="gate", limit=1)) == [expected]
    with over_http(f"{server}/mcp?scope=south", "secret-north") as call:
        assert "no access to the scope 'south'" in call.refusal("search", query="gate")


def test_only_the_pages_own_files_are_served_without_a_token(server):
    with httpx2.Client(base_url=server, trust_env=False, timeout=60) as client:
        assert ask(client) == ask(client, "secret-nort") == ask(client, "secret-north:north,west") == {401}
        assert ask(client, Authorization="Basic secret-north") == {401}
        assert ask(client, "secret-north") == {200}
        assert client.get("/").status_code == 200
        assert client.get("/static/missing.js").status_code == 404
        assert client.get("/api/position").headers["WWW-Authenticate"] == "Bearer"


def test_a_body_past_the_limit_is_refused_and_the_largest_memory_is_not(server):
    headers = {"Authorization": "Bearer secret-owner==", "Content-Type": "application/json"}
    with httpx2.Client(base_url=server, trust_env=False, timeout=60, headers=headers) as client:
        body = b" " * (http.MAX_BODY_BYTES + 1)
        assert client.post("/mcp", content=body).status_code == 413
        assert client.post("/api/forget", content=iter([body])).status_code == 413
    with over_http(f"{server}/mcp?scope=large", "secret-owner==") as call:
        assert not call("store", content="\x01 " * 50_000, metadata={"k": "v" * 60_000})["repeat"]


def test_host_and_origin_are_checked_on_every_path(memory):
    with TestClient(http.app(memory, allowed_hosts=["Memory.example"]), base_url=LOCAL) as client:
        for host in ("127.0.0.1:8765", "LOCALHOST:8765", "[::1]:8765", "memory.example"):
            assert ask(client, Host=host) == {200}
        for host in ("other.example", "127.0.0.1.other.example", "other.example@localhost", "192.0.2.1", "[", ""):
            assert ask(client, Host=host) == {client.get("/", headers={"Host": host}).status_code} == {421}
        for origin in (LOCAL, "http://localhost:8765", "https://memory.example"):
            assert ask(client, Origin=origin) == {200}
        for origin in ("http://other.example:8765", "http://127.0.0.1:3000", "null", f"{LOCAL}.other.example"):
            assert ask(client, Origin=origin) == {403}


def test_on_a_network_any_address_is_answered_but_not_any_name(memory):
    with TestClient(http.app(memory, host="0.0.0.0", tokens={"secret": None}), base_url=LOCAL) as client:
        assert ask(client, "secret", Host="192.0.2.1:8765") == {200}
        assert ask(client, "secret", Host="other.example") == {421}
        assert ask(client, "secret", Host="192.0.2.1:8765", Origin="http://192.0.2.2:8765") == {403}


def test_each_caller_has_its_own_rate_limit(memory):
    with TestClient(http.app(memory, tokens={"a": None, "b": None}, rate_limit=1), base_url=LOCAL) as client:

        def get(token):
            return client.get("/api/position", headers={"Authorization": f"Bearer {token}"})

        assert [get(token).status_code for token in ("x", "y", "a", "a", "b")] == [401, 429, 200, 429, 200]
        assert 0 < int(get("a").headers["Retry-After"]) <= 60


def test_a_limited_caller_is_let_back_in(memory):
    with TestClient(http.app(memory, rate_limit=60), base_url=LOCAL) as client:
        wait_for(lambda: client.get("/api/position").status_code == 429)
        wait_for(lambda: client.get("/api/position").status_code == 200)


def test_the_servers_scope_narrows_every_token(memory):
    application = http.app(memory, scope="north", tokens={"wide": None, "two": ["south", "north"]})
    with TestClient(application, base_url=LOCAL) as client:
        for token in ("wide", "two"):
            headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
            assert (
                client.post("/mcp", json=STATS, headers=headers).json()["result"]["structuredContent"]["scope"]
                == "north"
            )
            assert client.post("/mcp?scope=south", json=STATS, headers=headers).json()["result"]["isError"]
    with pytest.raises(InvalidInputError, match="none of the scopes"):
        http.app(memory, scope="north", tokens={"other": ["south"]})


def test_a_store_that_is_read_only_is_served_so_without_being_told(memory, open_memory):
    id = memory.remember("The van is green").id
    memory.close()
    with TestClient(http.app(open_memory(read_only=True), allow_erase=True), base_url=LOCAL) as client:
        request, accept = STATS | {"method": "tools/list", "params": {}}, "application/json, text/event-stream"
        tools = client.post("/mcp", json=request, headers={"Accept": accept}).json()["result"]["tools"]
        assert {tool["annotations"]["readOnlyHint"] for tool in tools} == {True}
        assert "read-only" in client.post("/api/forget", json={"id": id}, headers={"Origin": LOCAL}).text


def test_another_interface_needs_a_token(memory, tmp_path):
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "localhost.other.example"):
        with pytest.raises(RefusedError, match="needs a token"):
            http.app(memory, host=host)
    assert "needs a token" in run_cli("serve", "--host", "0.0.0.0", "--store", tmp_path / "new", expect=1).stderr
    assert not (tmp_path / "new").exists()


def test_a_port_in_use_is_named(memory):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(RefusedError, match="already in use"):
        http.serve(memory, port=taken.getsockname()[1])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_token_file_is_read_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "tokens").write_bytes("one== \r\n\r\n# Zoë's\r\ntwo: user/7, team:café\r\n".encode(encoding))
    assert tokens.parsed(tokens.in_file(tmp_path / "tokens")) == {"one==": None, "two": ("user/7", "team:café")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# none yet\n", "holds no token"),
        ("secret:\n", "line 1: a scope is empty"),
        ("\n:north", "line 2: a token is"),
        ("secret north", "without spaces"),
        ("secret:north\nsecret", "line 2: this token was already given"),
    ],
)
def test_a_doubtful_token_is_refused_without_being_quoted(text, message):
    with pytest.raises(InvalidInputError, match=message) as refused:
        tokens.parsed(tokens.in_text(text, "the file"))
    assert "secret" not in str(refused.value)


def test_access_matches_scopes_whole(memory):
    access, id = Access(("user/7", "team")), memory.remember("The van is green", scope="user/77").id
    assert (access.scope(None), access.scope("team"), Access().scope(None)) == ("user/7", "team", "default")
    with pytest.raises(RefusedError):
        access.scope("user/77")
    with pytest.raises(NotFoundError):
        access.record(memory, id)
    assert Access().record(memory, id).text == "The van is green"


def test_the_compact_tools_are_served_over_http_within_the_tokens_scope(tmp_path):
    with (
        serving(tmp_path / "store", "--compact", "--token", "a:ann", "--token", "b:bob") as url,
        over_http(f"{url}/mcp", "a") as ann,
        over_http(f"{url}/mcp", "b") as bob,
    ):
        assert set(ann.tools()) == {"memory_store", "memory_recall", "memory_get", "memory_forget"}
        ann.send("store", content="The kiln fires on Mondays").result()
        assert "kiln" in ann.send("recall").result().content[0].text
        assert bob.send("recall").result().content[0].text == "No memories."
