"""`setup` and `doctor`, in a scratch home folder."""

import json
import random
import shutil
import subprocess
import tomllib

import pytest

from ebbtide.adapters.agents.clients import NAMES, clients
from ebbtide.adapters.agents.documents import JsonDocument

from support.agents import context_in, home  # noqa: F401
from support.cli import data, run

THEIR_HOOK = {"matcher": "", "hooks": [{"type": "command", "command": "say done"}]}
FILES = {
    ".claude/settings.json": json.dumps(
        {"model": "opus", "hooks": {"Stop": [THEIR_HOOK], "SessionStart": []}}, indent=4
    ),
    ".claude.json": '\ufeff{"mcpServers":{},"name":"Zoë \\u00e9","n":1.50}',
    ".codex/config.toml": '# mine\r\nmodel = "x"\r\n\r\n[mcp_servers.other]\r\ncommand = "a" # why\r\n[t]\r\nx = 1',
    ".gemini/settings.json": '{\r\n\t// mine\r\n\t"theme": "a//b" // last\r\n}\r\n',
    ".cursor/hooks.json": '{\n  "version": 1,\n  "hooks": {\n    "stop": [{"command": "x"}]\n  }\n}\n',
    ".config/Code/User/mcp.json": '{\n  "servers": {\n    /* a */ "a": {"env": {"API_KEY": "abc123abc123"}},\n  },\n}',
}
DOTTED = 'mcp_servers.docs.command = "npx"\nmodel = "x"\napproval_policy = "never"\n'


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "none")


def write(home, files):  # noqa: F811
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(text.encode())


def contents(home):  # noqa: F811
    paths = (path for path in home.rglob("*") if ".local" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    "files",
    [{}, FILES, {".codex/config.toml": 'model = "x"\n'}, {".codex/config.toml": DOTTED}],
    ids=["none", "all", "plain", "dotted"],
)
def test_setup_can_be_run_twice_and_remove_gives_back_the_same_bytes(home, files):  # noqa: F811
    write(home, files)
    before = contents(home)
    assert "+ " in run("setup", *NAMES, "--dry-run").output and contents(home) == before
    assert "abc123abc123" not in run("setup", *NAMES).output
    after = contents(home)
    assert run("setup", *NAMES).output.count("set up already") == 6 and contents(home) == after
    assert sum(finding["message"].startswith("it is set up") for finding in data("doctor")) == 6
    run("setup", *reversed(NAMES), "--remove")
    assert {path: text for path, text in contents(home).items() if text is not False} == {
        path: text for path, text in before.items() if text is not False
    }
    assert run("setup", *NAMES, "--remove").output.count("nothing to remove") == 6


def test_the_registered_hook_runs_in_a_shell_whatever_the_path_or_the_project_holds(home, tmp_path):  # noqa: F811
    write(home, FILES)
    store = tmp_path / "my store's $HOME"
    assert f"ebbtide import {home}/.claude/projects" in run("setup", "claude-code", "--store", store).output
    run("remember", "I indent with tabs", "--store", store)
    theirs, ours = json.loads((home / ".claude/settings.json").read_text())["hooks"]["Stop"]
    (tmp_path / "ebbtide.py").write_text("raise SystemExit(2)")
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(tmp_path)})
    printed = subprocess.check_output(ours["hooks"][0]["command"], shell=True, input=event.encode(), cwd=tmp_path)
    assert theirs == THEIR_HOOK and "tabs" in context_in(printed)


def test_another_store_replaces_the_first_and_later_edits_survive_removal(home, tmp_path):  # noqa: F811
    run("setup", "gemini", "--store", tmp_path / "first")
    file = home / ".gemini/settings.json"
    settings = json.loads(file.read_text())
    settings["hooks"]["AfterAgent"][0]["hooks"] += THEIR_HOOK["hooks"]
    file.write_text(json.dumps(settings | {"theme": "dark"}))
    run("setup", "gemini", "--store", tmp_path / "second")
    assert (file.read_text().count("/first"), file.read_text().count("/second")) == (0, 5)
    run("setup", "gemini", "--remove")
    assert json.loads(file.read_text()) == {"hooks": {"AfterAgent": [{"hooks": THEIR_HOOK["hooks"]}]}, "theme": "dark"}


def test_settings_below_a_dotted_key_stay_where_they_belong(home):  # noqa: F811
    write(home, {".codex/config.toml": DOTTED})
    run("setup", "codex")
    settings = tomllib.loads((home / ".codex/config.toml").read_text())
    assert settings["mcp_servers"].pop("ebbtide").keys() == {"command", "args"} and settings == tomllib.loads(DOTTED)


def test_a_file_with_only_comments_is_an_empty_one(home):  # noqa: F811
    write(home, {".config/Code/User/mcp.json": "/* none */ // yet"})
    run("setup", "vscode")
    text = (home / ".config/Code/User/mcp.json").read_text()
    assert text.startswith("/* none */ // yet\n") and "ebbtide" in JsonDocument(text, relaxed=True).data()["servers"]


@pytest.mark.parametrize(
    "named",
    ['args = ["mcp", "--read-only", "--store=HERE"]', 'args = ["mcp", "--read-only"]\nenv.EBBTIDE_STORE = "HERE"'],
)
def test_a_client_keeps_its_store_and_options_and_capture_is_switched_there(home, tmp_path, monkeypatch, named):  # noqa: F811
    monkeypatch.delenv("EBBTIDE_STORE", raising=False)
    run("remember", "I indent with tabs", "--store", store := tmp_path / "mine")
    named = named.replace("HERE", str(store))
    before = f'[mcp_servers.ebbtide]\ncommand = "ebbtide"\n{named}\n# on profiles\n[profiles.x]\n'
    write(home, {".codex/config.toml": before})
    run("setup", "gemini", "codex")
    server = tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"]["ebbtide"]
    assert server["args"][-3:] == ["--read-only", "--store", str(store)]
    assert (home / ".gemini/settings.json").read_text().count(str(store)) == 5
    run("capture", "off")
    assert "off everywhere" in run("capture", "--store", store).output
    run("setup", "codex", "--remove")
    assert (home / ".codex/config.toml").read_text() == before


def test_a_server_that_was_registered_by_hand_comes_back_and_a_link_stays_a_link(home, tmp_path):  # noqa: F811
    by_hand = {"mcpServers": {"ebbtide": {"command": "ebbtide", "args": ["mcp"], "env": {"A": "b"}}}}
    (target := tmp_path / "dotfile.json").write_text(json.dumps(by_hand))
    target.chmod(0o640)
    (home / ".claude.json").symlink_to(target)
    run("setup", "claude-code")
    server = json.loads(target.read_text())["mcpServers"]["ebbtide"]
    assert "--compact" in server["args"] and server["env"] == {"A": "b"}
    run("setup", "claude-code", "--remove")
    assert json.loads(target.read_text()) == by_hand
    assert (home / ".claude.json").is_symlink() and target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".claude/settings.json", '{"a": 1,}'),
        (".claude/settings.json", "[]"),
        (".claude/settings.json", '{"hooks": {"Stop": "x"}}'),
        (".codex/config.toml", "[a"),
        (".codex/config.toml", "mcp_servers = 1"),
    ],
)
def test_a_file_that_cannot_be_parsed_leaves_its_client_alone(home, name, text):  # noqa: F811
    write(home, {name: text})
    before = contents(home)
    assert name in run("setup", expect=1).output and contents(home) == before
    assert name in run("doctor", expect=1).output


def test_the_clients_own_variables_say_where_their_files_are(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    run("setup", "claude-code", "codex", "gemini")
    assert (tmp_path / "CLAUDE_CONFIG_DIR/.claude.json").exists()
    assert (
        "--project"
        in tomllib.loads((tmp_path / "CODEX_HOME/config.toml").read_text())["mcp_servers"]["ebbtide"]["args"]
    )
    settings = json.loads((tmp_path / "GEMINI_CLI_HOME/.gemini/settings.json").read_text())
    assert settings["hooks"]["BeforeAgent"][0]["hooks"][0]["timeout"] == 10_000


def test_doctor_names_each_fault_with_its_remedy(tmp_path, monkeypatch):
    def problems():
        found = data("doctor", expect=1)
        return " ".join(f"{each['message']} {each['remedy']}" for each in found if each["status"] == "problem")

    run("setup", "claude-code", "--store", store := tmp_path / "store")
    file = clients()["claude-code"].hooks_file
    settings = json.loads(file.read_text().replace("bin/python", "gone/python"))
    del settings["hooks"]["Stop"]
    file.write_text(json.dumps(settings | {"disableAllHooks": True}))
    found = problems()
    assert all(part in found for part in ("hooks for Stop", "gone/python", "disableAllHooks", f"--store {store}"))
    file.write_text(json.dumps(settings))
    run("setup", "claude-code", "--store", store)
    run("doctor")
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "default")
    monkeypatch.setenv("EBBTIDE_MODEL_DIR", str(tmp_path))
    assert "lacks onnx" in problems()
    run("remember", "A fact", "--store", store)
    (store / "data.mdb").write_bytes(b"")
    assert "ebbtide verify" in problems()
    shutil.rmtree(store)
    assert "there is none" in problems() and not store.exists()


@pytest.mark.parametrize("seed", range(20))
def test_json_with_comments_anywhere_is_edited_as_its_data_would_be(seed):
    chance, tokens = (
        random.Random(seed),
        ["{", '"a"', ":", "[", "1", ",", '"//,]"', "]", ",", '"b"', ":", "{", "}", "}"],
    )
    text = "".join(token + chance.choice(["", " ", "\n  ", " // a, }\n", "/* ] */"]) for token in tokens)
    document = JsonDocument(text, relaxed=True)
    for place in (("a", 2), ("b", "c"), ("d",)):
        document.put(place, {"e": [1]})
    assert document.data() == {"a": [1, "//,]", {"e": [1]}], "b": {"c": {"e": [1]}}, "d": {"e": [1]}}
    for place in (("d",), ("b", "c"), ("a", 2)):
        document.delete(place)
    assert "".join(document.text.split()) == "".join(text.split())
    document.delete(("a",))
    assert document.data() == {"b": {}}
