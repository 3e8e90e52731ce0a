"""The libraries that report on their use are told not to, before they load."""

import json
import os
import subprocess
import sys

import pytest

SWITCHES = {"onnxruntime": "ORT_DISABLE_TELEMETRY", "huggingface_hub": "HF_HUB_DISABLE_TELEMETRY"}
WATCH = f"""
import json, os, sys

class Watcher:
    def find_spec(name, *_):
        if switch := {SWITCHES}.get(name):
            os.write(2, (json.dumps([name, os.environ.get(switch)]) + "\\n").encode())

sys.meta_path.insert(0, Watcher)
"""
LIBRARY = "from ebbtide import Memory\nwith Memory.open() as memory: memory.remember('Hello'); memory.settle()"
COMMAND = "from ebbtide.interfaces.cli import main\nsys.argv[1:] = ['recall', 'Hello']; main()"


@pytest.fixture(autouse=True)
def one_memory(open_memory):
    open_memory("default-store", embedder=None).remember("Hello there")


def switches_at_import(program, **environment):
    kept = {name: value for name, value in os.environ.items() if name not in SWITCHES.values()}
    done = subprocess.run(
        [sys.executable, "-c", WATCH + program], env=kept | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return dict(json.loads(line) for line in done.stderr.splitlines() if line.startswith("["))


@pytest.mark.parametrize("program", [LIBRARY, COMMAND], ids=["library", "command"])
def test_the_runtime_is_told_before_it_loads(model, program):
    assert switches_at_import(program)["onnxruntime"] == "1"


@pytest.mark.parametrize("program", [LIBRARY, COMMAND], ids=["library", "command"])
@pytest.mark.parametrize(("own", "seen"), [({}, "1"), ({"HF_HUB_DISABLE_TELEMETRY": "0"}, "0")])
def test_the_hub_is_told_before_it_loads_unless_the_user_has_chosen(tmp_path, program, own, seen):
    empty = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    assert switches_at_import(program, **empty, **own)["huggingface_hub"] == seen
