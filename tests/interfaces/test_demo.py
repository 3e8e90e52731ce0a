import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from urllib.request import ProxyHandler, build_opener

import pytest

from ebbtide import Memory

from support import run_cli

ACTORS = {"decay", "cluster", "merge", "promote", "relate", "revise"}


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_the_demo_shows_each_actor_answers_rightly_and_replays(model, tmp_path, monkeypatch, mode):
    if mode == "keyword":
        monkeypatch.setenv("EBBTIDE_MODEL_DIR", str(tmp_path / "no-model"))
    monkeypatch.setenv("EBBTIDE_DETECTOR", "model")  # which the demo must not follow
    outcome = json.loads(run_cli("demo", "--json", "--store", tmp_path / "demo").stdout)
    assert {decision["actor"] for decision in outcome["decisions"]} == ACTORS
    assert {answer["mode"] for answer in outcome["answers"]} == {mode}
    expected = ["Fridays", "Tuesdays", "behind the flour bins", "5 degrees", "in the yard", "side door"]
    for answer, words in zip(outcome["answers"], expected, strict=True):
        assert words in answer["hits"][0]["text"]
    with Memory.open(tmp_path / "demo", background=False, embedder=None) as memory:
        assert memory.digest() == outcome["live_digest"] == outcome["replayed_digest"]
        assert {event.reason for event in memory.events(origin="revise")} == {"change_in_wording"}
        yard, door = outcome["answers"][-2]["hits"]
        assert (door["status"], door["outdated_by"], door["conflicts"]) == ("current", yard["id"], [])
        events = memory.events()
        for shown in (decision["event"] for decision in outcome["decisions"]):
            assert shown["reason"]
            assert shown["summary"] == events[shown["position"] - 1].summary
        assert timedelta(days=90) <= datetime.now(UTC) - events[0].at < timedelta(days=91)
        assert [review.kind for review in memory.reviews()].count("conflict") == 2


def test_the_demo_leaves_nothing_behind_and_keeps_out_of_the_users_store_and_vault(tmp_path):
    settings = {"TMPDIR": str(tmp_path), "EBBTIDE_VAULT": str(tmp_path / "vault"), "EBBTIDE_EMBEDDER": "none"}
    output = run_cli("demo", env=os.environ | settings).stdout
    assert all(f"\n{actor}, on day" in output for actor in ACTORS)
    assert "by their wording alone" in output
    assert output.endswith("The digests match.\n")
    assert list(tmp_path.iterdir()) == []


def test_the_demo_refuses_a_folder_that_is_in_use(memory):
    assert "not empty" in run_cli("demo", "--store", memory.path, expect=1).stderr
    assert memory.position == 1


def test_the_demo_serves_its_page_and_cleans_up_when_stopped(tmp_path):
    command = [sys.executable, "-m", "ebbtide", "demo", "--serve", "--port", "0"]
    environment = os.environ | {"TMPDIR": str(tmp_path), "EBBTIDE_EMBEDDER": "none"}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as demo:
        try:
            url = next(word for line in demo.stderr for word in line.split() if word.startswith("http://127.0.0.1:"))
            with build_opener(ProxyHandler({})).open(url, timeout=60) as page:
                assert b"Ebbtide" in page.read()
            demo.terminate()
            assert demo.wait(60) == 0
        finally:
            demo.kill()
    assert list(tmp_path.iterdir()) == []
