"""`ebbtide mcp` as a real process."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from ebbtide import Memory
from ebbtide.interfaces.hooks import wire

from support import ROOT, WordEmbedder, run_cli, wait_for
from support.mcp import EBBTIDE, contents, environment, over_stdio, serving

TYPESCRIPT = ROOT / "tests/typescript"
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_thirty_saves_sent_without_waiting_survive_a_restart(tmp_path, mode):
    notes = [f"Crate {n} is on shelf {n * 7}" for n in range(30)]
    with over_stdio(tmp_path / "store", mode=mode) as call:
        assert "memory_erase" not in call.tools()
        sent = [call.send("store", content=note) for note in notes]
        ids = {each.result().structured_content["id"] for each in sent}
        assert "Unknown tool" in call.refusal("erase", id=min(ids))
    with over_stdio(tmp_path / "store", "--allow-erase", mode=mode) as call:
        found = call.read("memory://all")["memories"]
        assert sorted(contents(found)) == sorted(notes) and {entry["id"] for entry in found} == ids
        assert call("erase", id=min(ids))["count"] == 1


def test_requests_that_are_piped_in_are_all_answered_though_input_has_ended(tmp_path):
    saves = [{"name": "memory_store", "arguments": {"content": f"Crate {n}"}} for n in range(30)]
    messages = [{"id": "hello", "method": "initialize", "params": HELLO}, {"method": "notifications/initialized"}]
    messages += [{"id": n, "method": "tools/call", "params": save} for n, save in enumerate(saves)]
    lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages) + "not JSON\n"
    done = run_cli("mcp", "--store", tmp_path / "store", input=lines, env=environment())
    replies = {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}
    assert len({replies[n]["result"]["structuredContent"]["id"] for n in range(30)}) == 30


def test_two_servers_share_a_store_and_tags_may_arrive_as_strings(tmp_path):
    with over_stdio(tmp_path / "store") as one, over_stdio(tmp_path / "store", mode="legacy") as two:
        sent = [call.send("store", content=f"{name} {n}") for n in range(50) for name, call in (("A", one), ("B", two))]
        assert not any(each.result().is_error for each in sent)
        assert one("stats")["totalMemories"] == two("stats")["totalMemories"] == 100
        for n, tags in enumerate(['["dock","night shift"]', "dock, night shift", [" dock", "night shift", ""]]):
            id = one("store", content=f"Rota {n}", tags=tags)["id"]
            assert two.read(f"memory://entry/{id}")["tags"] == ["dock", "night shift"]
            assert two("recall", tags=tags)["count"] == n + 1
        two("update", id=id, tags="yard, day shift")
        assert one.read(f"memory://entry/{id}")["tags"] == ["yard", "day shift"]


@pytest.mark.parametrize("ending", ["hang up", "signal"])
def test_every_line_on_stdout_is_json_rpc_whatever_the_embedder_prints(tmp_path, ending):
    with Memory.open(tmp_path / "store", embedder=None) as memory:
        memory.remember("The kiln fires on Mondays")
    command, noise = [*EBBTIDE, "mcp", "--store", tmp_path / "store"], tmp_path / "stderr"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        noise.open("w") as stderr,
        subprocess.Popen(command, stderr=stderr, env=environment("support.mcp:NoisyEmbedder"), **pipes) as server,
    ):

        def send(method, params, **id):
            print(
                json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **id}), file=server.stdin, flush=True
            )
            return id and json.loads(server.stdout.readline())["result"]

        def recall():
            return send("tools/call", {"name": "memory_search", "arguments": {"query": "kiln"}}, id=2)

        assert send("initialize", HELLO, id=1)["serverInfo"]["name"] == "ebbtide"
        send("notifications/initialized", {})
        wait_for(lambda: recall()["structuredContent"]["mode"] == "hybrid")
        server.stdin.close() if ending == "hang up" else server.send_signal(signal.SIGINT)
        assert server.stdout.read() == ""
        assert server.wait(60) == 0
    assert "noise from print" in noise.read_text() and "noise on the descriptor" in noise.read_text()
    assert "Traceback" not in noise.read_text()
    with Memory.open(tmp_path / "store", embedder=None) as memory:
        assert memory.list()[0].accesses > 0


def test_a_model_that_is_still_loading_holds_nothing_up(tmp_path):
    with Memory.open(tmp_path / "store", embedder=WordEmbedder()) as memory:
        memory.remember("The kiln fires on Mondays")
        memory.settle()
    gate = tmp_path / "gate"
    env = environment("support.mcp:SlowEmbedder", EBBTIDE_TEST_GATE=str(gate))
    with over_stdio(tmp_path / "store", env=env) as call:
        wait_for(gate.with_suffix(".loading").exists)
        call("store", content="The boiler code is 7714")
        reply = call("recall", query="boiler")
        assert contents(reply) == ["The boiler code is 7714"]
        assert reply["mode"] == "keyword" and "keyword only" in reply["notice"]
        assert call("stats")["totalMemories"] == 2
        assert "loading" in json.dumps(call("consolidate"))
        gate.touch()
        wait_for(lambda: call("recall", query="kiln")["mode"] == "hybrid")


def test_no_read_fills_the_context_window_and_each_can_be_continued(tmp_path):
    long = "".join(f"ledger {n:05} " for n in range(4_000))[:50_000]
    with Memory.open(tmp_path / "store", embedder=None, background=False) as memory:
        memory.remember_many({"text": f"Invoice {n} was paid"} for n in range(3_000))
        memory.remember(long, importance=0.9)
    with over_stdio(tmp_path / "store", "--read-only", env=environment("none")) as call:
        replies = [call("recall", query="ledger"), call("recall"), call("get_recent"), call("get_important")]
        for reply in replies:
            assert reply["truncated"] and reply["memories"][0]["contentLength"] == 50_000
        assert "".join(piece["content"] for piece in call.following(replies[0]["memories"][0])) == long

        for first, expected in [
            (call.read("memory://all"), 3_001),
            (call("get_recent", limit=250), 250),
            (call("search", query="invoice", limit=10**6), 100),
        ]:
            pages = list(call.following(first))
            ids = [entry["id"] for page in pages for entry in page["memories"]]
            assert first["truncated"] and len(ids) == len(set(ids)) == expected
            replies += pages
        assert "at most 100" in first["notice"]
        replies += [call.read(f"memory://{name}") for name in ("recent", "important", "brief", "stats")]
        assert max(len(json.dumps(reply)) for reply in replies) < 24_000

        assert all(tool.annotations.read_only_hint for tool in call.tools().values())
        assert "Unknown tool" in call.refusal("store", content="New")


def test_the_scope_flag_binds_the_server(tmp_path):
    with Memory.open(tmp_path / "store", embedder=None) as memory:
        other = memory.remember("The van is green").id
        with over_stdio(tmp_path / "store", "--scope", "north", "--decisions") as call:
            assert memory.get(call("store", content="The van is red")["id"]).scope == "north"
            assert contents(call("search", query="van")) == ["The van is red"]
            assert "no memory" in call.refusal("forget", id=other)
            assert any(not name.startswith("memory_") for name in call.tools())


@pytest.mark.parametrize("command", ["mcp", "serve"])
def test_a_server_answers_hooks_until_it_is_stopped(tmp_path, command):
    store = tmp_path / "store"
    Memory.open(store, embedder=None, background=False).close()
    arguments = [*EBBTIDE, command, "--store", store, *(["--port", "0"] if command == "serve" else [])]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment("none")) as server:
        try:
            wait_for(lambda: wire.server_for(str(store)), seconds=90).close()
        finally:
            server.terminate()
            server.wait(60)
    assert list(Path(wire.socket_folder()).glob(f"{wire.socket_prefix(str(store))}*")) == []


def test_a_server_that_cannot_start_says_why_on_stderr(tmp_path):
    (tmp_path / "file").touch()
    failed = run_cli("mcp", "--store", tmp_path / "file", expect=1, input="")
    assert failed.stdout == "" and str(tmp_path / "file") in failed.stderr
    assert "--scope is empty" in run_cli("mcp", "--scope", "", expect=1, input="").stderr


@pytest.mark.parametrize("command", [["mcp"], ["serve", "--port", "0"], ["demo", "--serve", "--port", "0"]])
def test_with_an_older_sdk_the_servers_say_what_to_do_and_the_rest_works(tmp_path, command):
    (installed := tmp_path / "mcp-1.30.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: mcp\nVersion: 1.30.0\n")
    (tmp_path / "mcp.py").touch()
    env = environment("none") | {"PYTHONPATH": str(tmp_path)}
    failed = run_cli(*command, "--store", tmp_path / "store", expect=1, input="", env=env)
    assert failed.stdout == "" and "1.30.0" in failed.stderr and "ebbtide[mcp]" in failed.stderr
    run_cli("remember", "The kiln fires on Mondays", "--store", tmp_path / "store", env=env)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_typescript_client_drives_the_server(tmp_path, transport):
    if not (shutil.which("node") and (TYPESCRIPT / "node_modules").is_dir()):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs Node.js, and `npm install` in tests/typescript")

    def drive(*arguments):
        command = ["node", TYPESCRIPT / "client.js", transport, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env=environment(HOME=str(tmp_path)), timeout=240)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    if transport == "stdio":
        seen = drive(*EBBTIDE, "mcp", "--project", "--store", tmp_path / "store")
        assert seen["stats"]["scope"] == "project:/srv/pottery"
    else:
        with serving(tmp_path / "store", "--token", "secret-1") as url:
            seen = drive(f"{url}/mcp", "secret-1")
    assert seen["faults"] == [] and "memory_store" in seen["tools"]
    assert len(set(seen["ids"])) == 30 and seen["stats"]["totalMemories"] == 31
    assert [entry["tags"] for entry in seen["recalled"]] == [["dock", "night shift"]]
    assert seen["refused"]["isError"] and "no memory" in seen["refused"]["content"][0]["text"]
