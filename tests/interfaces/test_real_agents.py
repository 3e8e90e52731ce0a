"""Codex and Gemini CLI themselves, in a scratch home folder, against a mock model on loopback.

Opt-in: EBBTIDE_TEST_AGENTS is a folder in which `npm install @openai/codex @google/gemini-cli` was run.
"""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from ebbtide import Memory

from support import texts
from support.agents import home, repository  # noqa: F401
from support.cli import data, run

AGENTS = os.environ.get("EBBTIDE_TEST_AGENTS")
pytestmark = pytest.mark.skipif(not AGENTS, reason="EBBTIDE_TEST_AGENTS is not set")

FACT = "Remember that the staging database listens on port 6543."
REPLY = "The invoice exporter writes Parquet files to the bucket named heron."


class MockModel(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        if "/responses" in self.path:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": REPLY}]}
            events = [
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": {"id": "r"}},
            ]
        else:
            events = [
                {"candidates": [{"content": {"role": "model", "parts": [{"text": REPLY}]}, "finishReason": "STOP"}]}
            ]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock(model):
    with ThreadingHTTPServer(("127.0.0.1", 0), MockModel) as server:
        server.bodies, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def environment(mock, **more):
    """The mock is also the proxy, and refuses to be one, so nothing leaves the machine."""
    kept = {name: os.environ[name] for name in ("HOME", "HF_HOME", "HF_HUB_OFFLINE", "EBBTIDE_DETECTOR")}
    path = f"{Path(AGENTS) / 'node_modules/.bin'}{os.pathsep}{os.environ['PATH']}"
    return kept | {"PATH": path, "HTTPS_PROXY": mock.url, "HTTP_PROXY": mock.url, "NO_PROXY": "127.0.0.1"} | more


def see_facts_carry_over(command, env, mock, tmp_path, store):
    project = repository(tmp_path / "project")

    def sent_for(prompt):
        mock.bodies.clear()
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
        done = subprocess.run([*command, prompt], cwd=project, env=env, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return mock.bodies[-1]

    assert "heron" not in sent_for(FACT)
    second = sent_for("Where does the invoice exporter write its files?")
    assert "6543" in second and "heron" in second  # by the brief, and by the prompt's hook
    assert "ebbtide" in json.dumps(json.loads(second)["tools"])
    assert "heron" not in sent_for("Write a limerick about autumn")
    with Memory.open(store, background=False) as memory:
        assert FACT in texts(turns := memory.list(None))
        assert {turn.author for turn in turns} == {"user", "assistant"}
        assert not any("Saved earlier" in turn.text for turn in turns)
    assert {finding["status"] for finding in data("doctor")} == {"ok"}


def store_in(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store/settings.toml").write_text('detector = "none"\n')
    return tmp_path / "store"


def trust_hooks(config, env):
    """As a user does under /hooks: Codex lists its hooks with their hashes, and the hashes go into its settings."""
    hello = {"clientInfo": {"name": "test", "version": "1"}}
    calls = [{"id": 1, "method": "initialize", "params": hello}, {"id": 2, "method": "hooks/list", "params": {}}]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], env=env, cwd=env["HOME"], **pipes) as server:
        for call in calls:
            print(json.dumps(call), file=server.stdin, flush=True)
            reply = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == call["id"])
        server.stdin.close()
    with config.open("a") as file:
        for hook in reply["result"]["data"][0]["hooks"]:
            file.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')


def test_a_fact_from_one_codex_conversation_reaches_the_model_in_the_next(home, mock, tmp_path):  # noqa: F811
    config, store = home / ".codex/config.toml", store_in(tmp_path)
    config.parent.mkdir()
    config.write_text(
        f"""model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics = {{ enabled = false }}
feedback = {{ enabled = false }}
otel = {{ exporter = "none", metrics_exporter = "none" }}
features = {{ plugins = false, apps = false }}
model_providers.mock = {{ name = "mock", base_url = "{mock.url}/v1", wire_api = "responses" }}
"""
    )
    run("setup", "codex", "--store", store)
    env = environment(mock, CODEX_HOME=str(config.parent))
    assert "trust" in run("doctor").output
    trust_hooks(config, env)
    waits_for_server = ["--config", "mcp_servers.ebbtide.required=true"]
    see_facts_carry_over(["codex", "exec", "--skip-git-repo-check", *waits_for_server], env, mock, tmp_path, store)


def test_a_fact_from_one_gemini_conversation_reaches_the_model_in_the_next(home, mock, tmp_path):  # noqa: F811
    settings, store = home / ".gemini/settings.json", store_in(tmp_path)
    settings.parent.mkdir()
    quiet = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "mcpServers": {"ebbtide": {"command": "ebbtide", "trust": True}},  # with nobody to ask, it hides other tools
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    settings.write_text(json.dumps(quiet))
    settings.with_name("trustedFolders.json").write_text(json.dumps({str(tmp_path): "TRUST_FOLDER"}))
    run("setup", "gemini", "--store", store)
    env = environment(mock, GEMINI_CLI_HOME=str(home), GEMINI_API_KEY="mock", GOOGLE_GEMINI_BASE_URL=mock.url)
    see_facts_carry_over(["gemini", "--model", "gemini-2.5-flash", "--prompt"], env, mock, tmp_path, store)
