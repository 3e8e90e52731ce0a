"""A scratch home folder for coding agents' files, and hooks as their clients run them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

_CLIENTS_VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Import it into every test module that touches a client's files or runs a hook."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME") or str(cache / "huggingface"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name in (*_CLIENTS_VARIABLES, *(name for name in os.environ if name.startswith("XDG_"))):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def repository(folder, origin=None):
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/config").write_text(
        "[core]\n\tbare = false\n" + f'[remote "origin"]\n\turl = {origin}\n' * bool(origin)
    )
    return folder


def run_hook(*arguments, event, python=()):
    """Run the real process, which must exit with 0."""
    sent = event if isinstance(event, bytes) else json.dumps(event).encode()
    command = [sys.executable, *python, "-P", "-m", "ebbtide", "hook", *map(str, arguments)]
    return subprocess.run(command, input=sent, capture_output=True, check=True, timeout=60)


def context_in(printed):
    return json.loads(printed)["hookSpecificOutput"]["additionalContext"] if printed else ""
