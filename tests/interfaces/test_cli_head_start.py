"""`ebbtide recall` starts to load the embedding model before it imports the library, and does nothing needless."""

import json
import subprocess
import sys

import pytest

from ebbtide import Memory, ModelError
from ebbtide.adapters.models import minilm, native
from ebbtide.interfaces.cli.head_start import load_the_embedder_ahead


@pytest.fixture(autouse=True)
def started(monkeypatch):
    monkeypatch.setattr(native, "_started", {})
    return native._started


def test_a_model_that_was_loaded_ahead_is_used_and_embeds_as_any_other(model, started):
    expected = model.embed(["The van is green"])
    load_the_embedder_ahead(["-n", "3", "van"])
    assert len(started) == 2
    assert (minilm.MiniLM().embed(["The van is green"]) == expected).all() and not started


@pytest.mark.parametrize(
    "settings", ['embedder = "none"', 'embedder = "multilingual"', "not TOML", 'model_dir = "/no"']
)
def test_nothing_is_loaded_for_a_store_that_would_not_use_it(model, started, tmp_path, settings):
    (tmp_path / "settings.toml").write_text(settings)
    load_the_embedder_ahead(["van", f"--store={tmp_path}"])
    assert not started


@pytest.mark.parametrize("arguments", [[], ["van", "--help"], ["--store"]])
def test_nothing_is_loaded_without_a_query(model, started, arguments):
    load_the_embedder_ahead(arguments)
    assert not started


def test_a_damaged_model_is_reported_where_it_is_used(tmp_path, started):
    for name in minilm.FILES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("damaged")
    minilm.load_ahead(tmp_path)
    assert started
    with pytest.raises(ModelError, match="does not load"):
        minilm.MiniLM(tmp_path).embed(["van"])


RECALL = """
import atexit, sys
from ebbtide.interfaces import cli

class Watch:
    def __del__(self, write=sys.stderr.write):
        write("torn down")

def at_exit_too(arguments, imports=cli._import_command):
    imports(arguments)
    atexit.register(lambda: print(*sys.modules, end=" ", file=sys.stderr))

sys.modules["watch"], cli._import_command = Watch(), at_exit_too
cli.main()
"""


def test_a_recall_skips_the_audit_and_the_teardown_and_loses_nothing_by_it(tmp_path, monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "none")
    with Memory.open(tmp_path, background=False) as memory:
        saved = memory.remember("The van is green")
    command = [sys.executable, "-c", RECALL, "recall", "--store", str(tmp_path), "--json", "van"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [hit["id"] for hit in json.loads(done.stdout)] == [saved.id]
    assert "ebbtide._memory" in done.stderr and "ebbtide.audit.verify" not in done.stderr
    assert "torn down" not in done.stderr
    with Memory.open(tmp_path, background=False) as memory:
        assert memory.get(saved.id).accesses == 1
    assert subprocess.run([*command, "--limit", "-1"], capture_output=True).returncode == 2
