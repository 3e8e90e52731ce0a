"""Changed and expiring facts at the command line."""

from datetime import datetime

import numpy as np
import pytest

from ebbtide import _wiring
from ebbtide.actors import detector

from support.cli import conflict, data, found, run, save

OLD, NEW = "The team standup is at nine", "The team standup moved to the afternoon, after lunch"


@pytest.fixture(autouse=True)
def quick_embedder(isolated, monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "support:WordEmbedder")


@pytest.fixture
def asked(monkeypatch):
    """The pairs that were put to a change model, which is sure about the standup and in doubt about the rest."""
    pairs = []

    class Model:
        def probabilities(self, some):
            pairs.extend(some)
            return np.array([0.9 if pair == (OLD, NEW) else 0.4 for pair in some])

    monkeypatch.setenv("EBBTIDE_DETECTOR", "model")
    monkeypatch.setattr(_wiring, "_change_model", lambda settings: Model())
    return pairs


def test_a_save_names_what_it_may_outdate_and_the_command_that_checks(asked):
    assert "consolidate" not in run("remember", "Figs ripen in August").stdout
    old = save(OLD)
    said = run("remember", NEW).stdout
    assert f"May outdate {old}: {OLD}" in said and "`ebbtide consolidate`" in said
    assert [each["id"] for each in data("remember", NEW)["may_outdate"]] == [old]
    assert asked == []


def test_an_outdated_memory_is_marked_explained_and_restored(asked):
    old, new = save(OLD), save(NEW)
    assert "1 outdated" in run("consolidate").stdout
    for command in (["recall", "is the standup at nine?"], ["list"]):
        assert f"{OLD} [outdated by {new}]" in run(*command).stdout.splitlines()[2]
    assert [hit["outdated_by"] for hit in data("recall", "standup at nine")] == [None, new]
    position = data("log", "--kind", "outdated")[0]["position"]
    why = run("recall", "standup at nine", "--why").stdout
    assert "it outdates a hit" in why
    for said in (why, run("show", old).stdout):
        assert f"{new}, with confidence 0.94; `ebbtide undo {position}`" in said
    run("undo", position)
    assert "outdated" not in run("recall", "standup at nine", "--why").stdout


def test_the_real_model_finds_a_change_in_other_words(model, monkeypatch):
    for name in ("EBBTIDE_EMBEDDER", "EBBTIDE_DETECTOR"):
        monkeypatch.delenv(name)
    save("I live in Lisbon")
    save("Just finished unpacking in my new flat in Berlin")
    run("consolidate")
    assert "Berlin" in found("recall", "where do I live?")[0]


def test_an_expiry_is_set_shown_and_cleared():
    id = save("The door code is 4471", "--at", "2020-01-01", "--expires", "2999-03-01")
    assert datetime.fromisoformat(data("show", id)["expires"]).astimezone().hour == 23
    assert "[expires 2999-03-01 23:59]" in run("recall", "door code").stdout
    run("update", id, "--expires", "2020-02-01T09:00")
    assert found("recall", "door code") == []
    assert all("expired 2020-02-01 09:00" in run(*command).stdout for command in (["list"], ["show", id]))
    run("update", id, "--expires", "")
    assert data("recall", "door code")[0]["expires"] is None
    assert data("show", save("The van is green", "--expires", ""))["expires"] is None
    assert "'Friday' is not a date" in run("update", id, "--expires", "Friday", expect=2).stderr


def test_a_weak_best_hit_gets_a_notice_off_standard_output(monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "none")
    save("The kiln fires on Mondays")
    weak = run("recall", "who repaired the cracked kiln lid?", "--json")
    assert "best hit is weak" in weak.stderr and "Mondays" in weak.stdout
    assert all("weak" not in run("recall", *query).stderr for query in (["kiln fires"], ["zebra"], []))


@pytest.mark.parametrize(
    ("typed", "verdict"),
    [("k", "keep"), ("ke", "keep"), ("keep", "keep"), ("o", "keep_older"), ("KEEP_OLDER", "keep_older")],
)
def test_the_prompt_tells_keep_from_keep_older(typed, verdict):
    conflict()
    assert "keep_(o)lder" in run("review", "-i", input=f"{typed}\n").stdout
    assert data("log", "--kind", "answered")[0]["details"]["verdict"] == verdict


def test_a_doubtful_change_takes_keep_older_and_one_undo_asks_again(asked):
    old, _ = save(OLD), save("The team standup felt long, so we may try something else")
    run("consolidate")
    (review,) = data("review")
    answered = data("review", review["id"], "keep_older")
    assert answered["id"] == old and found("list") == [OLD]
    run("undo", answered["position"])
    assert [each["id"] for each in data("review")] == [review["id"]] and len(found("list")) == 2


def test_an_import_runs_the_change_model_only_when_asked(asked, tmp_path, monkeypatch):
    (notes := tmp_path / "notes.csv").write_text(f'text,at\n{OLD},2026-01-01\n"{NEW}",2026-02-01\n')
    assert "Not yet checked for changed facts: 2 memories" in run("import", notes).stdout and asked == []
    monkeypatch.setattr(detector, "_SPELL_SECONDS", -1)
    revised = run("import", notes, "--revise")
    assert "Found 1 change of fact" in revised.stdout
    assert "revise" in revised.stderr and "2/2" in revised.stderr
    assert "does not go with" in run("import", notes, "--revise", "--dry-run", expect=2).stderr
