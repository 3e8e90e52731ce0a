import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide import EbbtideError
from ebbtide.adapters.beads import bd
from ebbtide.adapters.beads import follower as beads
from ebbtide.adapters.beads.follower import Beads

from support import ROOT, run_cli, texts, wait_for

REAL_BD = os.environ.get("EBBTIDE_TEST_BD") or shutil.which("bd")


class Tracker:
    def __init__(self, folder):
        self.folder = folder

    def behave(self, mode):
        (self.folder / "mode").write_text(mode)

    @property
    def issues(self):
        file = self.folder / "issues.json"
        return json.loads(file.read_text()) if file.exists() else []

    @property
    def calls(self):
        file = self.folder / "calls.jsonl"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def block(self, id, blocked=True):
        issues = [issue | {"blocked": blocked and issue["id"] == id} for issue in self.issues]
        (self.folder / "issues.json").write_text(json.dumps(issues))

    def close(self, id, reason):
        subprocess.run(["bd", "close", id, "--reason", reason], cwd=self.folder, check=True, capture_output=True)


@pytest.fixture
def tracker(tmp_path, monkeypatch):
    (folder := tmp_path / "tracker").mkdir()
    command = shlex.join([sys.executable, "-S", str(ROOT / "tests/support/fake_bd.py")])
    (folder / "bd").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "bd").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return Tracker(folder)


@pytest.fixture
def review(memory):
    memory.remember("The gate is open on Sundays", scope="plumtrellis")
    memory.remember("The gate is shut on Sundays", scope="plumtrellis")
    memory.consolidate()
    return memory.reviews()[0]


@pytest.fixture
def mirror(memory, tracker):
    """Driven by the test, and not by a thread."""
    return Beads(memory._runtime, tracker.folder)


@pytest.mark.parametrize("mode", ["", "wrap"])
def test_a_review_is_filed_once_by_id_and_without_its_text(review, mirror, tracker, mode):
    tracker.behave(mode)
    mirror.sync()
    mirror.sync()
    (issue,) = tracker.issues
    assert {"consolidation:merge", "urgency:high"} < set(issue["labels"])
    assert all(id in issue["title"] for id in (review.id, *(memory.id for memory in review.memories)))
    assert not any(word in json.dumps(tracker.calls) for word in ("gate", "Sundays", "plumtrellis"))


@pytest.mark.parametrize("reason", ["supersede", "Supersede.", "supersede: the hours changed"])
def test_an_issue_closed_with_a_verdict_resolves_its_review(memory, review, mirror, tracker, reason):
    mirror.sync()
    tracker.close("bd-1", reason)
    mirror.sync()
    assert texts(memory.list(None)) == ["The gate is shut on Sundays"]
    assert [event.origin for event in memory.events(kind="answered")] == ["judge:beads"]
    assert memory.verify().ok


def test_closing_without_a_verdict_approves_nothing_and_files_nothing_new(memory, review, mirror, tracker):
    mirror.sync()
    for reason in ("Closed", "merge would be wrong", "do not merge", "merge?", "accept", "unsure"):
        tracker.close("bd-1", reason)
        mirror.sync()
        assert [each.id for each in memory.reviews()] == [review.id]
    assert len(tracker.issues) == 1


def test_a_review_answered_here_closes_its_issue(memory, review, mirror, tracker):
    mirror.follow()
    memory.resolve(review.id, "keep")
    mirror.follow()
    assert [issue["status"] for issue in tracker.issues] == ["closed"]


def test_an_undone_verdict_is_asked_anew_and_not_applied_again(memory, review, mirror, tracker):
    mirror.sync()
    tracker.close("bd-1", "keep")
    mirror.sync()
    memory.undo(memory.events(kind="answered")[0].position)
    mirror.sync()
    mirror.sync()
    assert [each.id for each in memory.reviews()] == [review.id]
    assert [issue["status"] for issue in tracker.issues] == ["closed", "open"]


def test_bd_is_not_called_while_there_is_nothing_new(memory, mirror, tracker, request):
    memory.remember("Rope is in the loft")
    mirror.sync()
    assert tracker.calls == []
    request.getfixturevalue("review")
    mirror.follow()
    memory.remember("Tar is in the shed")
    mirror.follow()
    Beads(memory._runtime, tracker.folder).follow()
    assert [call[0] for call in tracker.calls] == ["list", "create"]


def test_mirrors_at_once_file_no_duplicate(memory, review, tracker):
    with ThreadPoolExecutor() as pool:
        list(pool.map(Beads.sync, [Beads(memory._runtime, tracker.folder) for _ in range(4)]))
    assert len(tracker.issues) == 1


def test_a_create_that_timed_out_but_worked_is_not_repeated(review, mirror, tracker, monkeypatch):
    tracker.behave("hang-after-create")
    with monkeypatch.context() as patch:
        patch.setattr(bd, "TIMEOUT_SECONDS", 2.5)
        with pytest.raises(EbbtideError, match="no answer"):
            mirror.sync()
    tracker.behave("")
    mirror.sync()
    assert len(tracker.issues) == 1


def test_a_bd_that_timed_out_may_finish_its_write(review, mirror, tracker, monkeypatch):
    tracker.behave("slow-create")
    monkeypatch.setattr(bd, "TIMEOUT_SECONDS", 2.5)
    with pytest.raises(EbbtideError, match="`bd create` gave no answer"):
        mirror.sync()
    assert len(tracker.issues) == 1


def test_closing_the_store_lets_bd_finish_its_write(review, mirror, tracker, monkeypatch):
    tracker.behave("slow-create")
    monkeypatch.setattr(beads, "_CLOSE_SECONDS", 0)
    with ThreadPoolExecutor() as pool:
        pool.submit(mirror.sync)
        wait_for(lambda: len(tracker.calls) == 2)
        mirror.close()
        assert len(tracker.issues) == 1


def test_an_issue_that_beads_will_not_close_holds_up_no_other(memory, review, mirror, tracker, caplog):
    mirror.sync()
    tracker.block("bd-1")
    memory.resolve(review.id, "keep")
    memory.remember_many({"text": f"Valve 3 opens at {bar} bar"} for bar in (40, 45))
    memory.consolidate()
    mirror.sync()
    memory.resolve(memory.reviews()[0].id, "keep")
    mirror.sync()
    assert [issue["status"] for issue in tracker.issues] == ["open", "closed"]
    assert caplog.text.count("blocked by open issues") == 1
    tracker.block("bd-1", False)
    mirror.sync()
    assert [issue["status"] for issue in tracker.issues] == ["closed", "closed"]


@pytest.mark.parametrize("variable", ["BEADS_DIR", "BEADS_DB", "BD_DB"])
def test_an_inherited_variable_does_not_lead_to_another_tracker(
    review, mirror, tracker, tmp_path, monkeypatch, variable
):
    monkeypatch.setenv(variable, str(tmp_path))
    mirror.sync()
    assert len(tracker.issues) == 1


@pytest.mark.parametrize(
    ("mode", "cause"), [("missing", "install beads"), ("fail", "no beads database"), ("babble", "cannot be read")]
)
def test_a_missing_or_failing_bd_costs_one_warning(memory, review, tracker, monkeypatch, mode, cause):
    tracker.behave(mode)
    if mode == "missing":
        (tracker.folder / "bd").unlink()
    monkeypatch.setenv("EBBTIDE_BEADS", str(tracker.folder))
    done = run_cli("review", "--json", "--store", memory.path)
    assert [each["id"] for each in json.loads(done.stdout)] == [review.id]
    assert done.stderr.count(cause) == 1


def test_a_hanging_bd_holds_up_neither_writes_nor_closing(memory, review, open_memory, tracker, monkeypatch):
    tracker.behave("hang")
    monkeypatch.setattr(bd, "TIMEOUT_SECONDS", 3600)
    monkeypatch.setattr(bd, "_GRACE_SECONDS", 0.1)
    monkeypatch.setenv("EBBTIDE_BEADS", str(tracker.folder))
    with open_memory() as mirrored:
        wait_for(lambda: tracker.calls)
        mirrored.remember("Rope is in the loft")
        mirrored.consolidate()
    assert texts(memory.list()) == ["Rope is in the loft"]


def test_a_short_program_files_its_reviews_before_it_ends(open_memory, tracker, monkeypatch, caplog):
    monkeypatch.setattr(beads, "_CLOSE_SECONDS", 60)
    monkeypatch.setenv("EBBTIDE_BEADS", str(tracker.folder))
    with open_memory() as memory:
        memory.remember_many({"text": f"Valve 3 opens at {bar} bar"} for bar in (40, 45))
        memory.consolidate()
    assert (len(tracker.issues), caplog.text) == (1, "")


def test_an_open_store_mirrors_and_takes_verdicts_by_itself(memory, review, open_memory, tracker, monkeypatch):
    monkeypatch.setattr(beads, "ASK_EVERY_SECONDS", 0)
    monkeypatch.setattr(Beads, "poll_seconds", 0.05)
    monkeypatch.setenv("EBBTIDE_BEADS", str(tracker.folder))
    mirrored = open_memory()
    wait_for(lambda: tracker.issues)
    tracker.close("bd-1", "merge")
    wait_for(lambda: len(mirrored.list(None)) == 1)


@pytest.mark.skipif(not REAL_BD, reason="the real `bd` is neither on PATH nor in $EBBTIDE_TEST_BD")
def test_the_real_bd_takes_every_flag_that_is_used(memory, review, mirror, tracker, tmp_path):
    mirror.sync()
    memory.resolve(review.id, "keep")
    mirror.sync()
    calls = {call[0]: call for call in tracker.calls}
    assert set(calls) == {"list", "create", "close"}
    (empty := tmp_path / "empty").mkdir()
    environment = {"HOME": str(empty), "PATH": os.defpath, "BD_DISABLE_METRICS": "1"}

    def complaint(*arguments):
        options = {"cwd": empty, "env": environment, "capture_output": True, "text": True, "timeout": 60}
        done = subprocess.run([REAL_BD, *arguments], **options)
        return done.stdout + done.stderr

    # Flags are parsed before the database is looked for, so that complaint means that they were accepted.
    for call in calls.values():
        assert "no beads database" in complaint(*call)
    assert "unknown flag" in complaint(*calls["list"], "--labelled")


@pytest.mark.parametrize("verdict", ["accept", "keep_older"])
def test_a_doubtful_change_is_filed_and_takes_its_verdicts(memory, mirror, tracker, verdict):
    memory.set_policy({"confidence": {"act_from": 0.8}})  # the wording rule is less sure than that
    old = memory.remember("The team standup is at nine")
    new = memory.remember("The team standup moved to the afternoon, after lunch")
    memory.consolidate()
    mirror.sync()
    (issue,) = tracker.issues
    assert f"doubtful change about {old.id} and {new.id}" in issue["title"]
    assert "consolidation:revise" in issue["labels"] and verdict in json.dumps(tracker.calls)
    tracker.close("bd-1", f"{verdict}: we asked the team")
    mirror.sync()
    expected = (new.id, None) if verdict == "accept" else (None, old.id)
    assert (memory.get(old.id).outdated_by, memory.get(new.id).superseded_by) == expected
