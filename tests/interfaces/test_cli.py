import json
import os
import signal
import subprocess
import sys
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from ebbtide import Memory, Policy
from ebbtide.interfaces.cli import COMMANDS, log
from ebbtide.interfaces.labels import labels_from

from support import ROOT, Clock, run_cli
from support.cli import conflict, data, found, run, save

OWN_MODULES = ("memories", "reading", "upkeep", "review", "log", "erase", "demo", "vault")


@pytest.fixture(autouse=True)
def quick_embedder(isolated, monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "support:WordEmbedder")


@pytest.mark.parametrize("name", [name for name, where in COMMANDS.items() if where.split(":")[0] in OWN_MODULES])
def test_every_command_takes_a_store_and_prints_json(name):
    help = run(name, "--help").stdout
    assert "--store" in help
    assert "--json" in help


@pytest.mark.parametrize(
    ("given", "labels"),
    [
        ('["dock","night shift"]', ["dock", "night shift"]),
        ("dock, night shift,", ["dock", "night shift"]),
        (["a, b", " c ", ""], ["a, b", "c"]),
        ("[draft]", ["[draft]"]),
        ("[2026]", ["2026"]),
        ("", []),
        (None, []),
    ],
)
def test_labels_are_read_however_they_are_sent(given, labels):
    assert labels_from(given) == labels


@pytest.mark.parametrize("command", ["", "status", "show m1", "list --limit", "replica", "shared"])
def test_a_usage_error_hides_a_stray_uri(command):
    said = run(*command.split(), "mongodb://ann:hunter2@127.0.0.1/db", expect=2).output
    assert "[URI]" in said and "hunter2" not in said


def test_remember_passes_on_every_field():
    old = save("The depot is in Ghent", "--scope", "user/7")
    id = save(
        "The depot is in Lille",
        *("--scope", "user/7", "--tag", "depot, north", "--tag", '["night shift"]', "--entity", "Lille"),
        *("--context", "moving", "--importance", 0.8, "--metadata", '{"dock": 4}', "--source", "memo"),
        *("--author", "office", "--conversation", "c1", "--at", "2026-02-01T00:20+13:00", "--key", "depot"),
        *("--supersedes", old, "--pin"),
    )
    expected = {
        "scope": "user/7",
        "tags": ["depot", "north", "night shift"],
        "entities": ["Lille"],
        "context": "moving",
        "importance": 0.8,
        "metadata": {"dock": 4},
        "source": "memo",
        "author": "office",
        "conversation": "c1",
        "at": "2026-01-31T11:20:00Z",
        "key": "depot",
        "pinned": True,
    }
    assert expected.items() <= data("show", id).items()
    assert data("show", old)["superseded_by"] == id


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_comes_from_standard_input_as_any_system_writes_it(encoding):
    saved = data("remember", input="Café opens\r\nat nine\r\n".encode(encoding))
    assert data("show", saved["id"])["text"] == "Café opens\nat nine"


@pytest.mark.parametrize(
    ("arguments", "input", "status", "cause"),
    [
        (["remember"], b"\n", 1, "empty"),
        (["remember"], b"caf\xe9", 1, "not UTF-8"),
        pytest.param(["remember"], b"x" * 5_000_000, 1, "1,000,000", id="long input"),
        (["remember", "x" * 1_000_001], None, 1, "1,000,000"),
        (["remember", "bad \udcff"], None, 1, "surrogate"),
        (["remember", "The van is green", "--tag", "van", "paint"], None, 2, "outside the quoted text"),
        (["remember", "x", "--importance", "nan"], None, 1, "importance"),
        (["remember", "x", "--metadata", "[1]"], None, 2, "JSON object"),
        (["remember", "x", "--metadata", '{"a":' * 5000], None, 2, "JSON object"),
        (["remember", "x", "--at", "01/02/2026"], None, 2, "2026-03-01"),
        (["recall", "x", "--as-of", 99], None, 1, "no position 99"),
        (["show", "nope"], None, 1, "no memory"),
        (["update", "nope"], None, 2, "at least one"),
        (["consolidate", "--actor", "tidy"], None, 1, "no actor named"),
        (["log", "--kind", "saved", "--json"], None, 1, "no kind of event"),
        (["undo", 1], None, 1, "cannot be undone"),
        (["review", "r9", "keep"], None, 1, "no review"),
        (["review", "r9"], None, 1, "no review"),
        (["policy", "missing.toml"], None, 1, "cannot read"),
        (["erase"], None, 2, "either"),
        (["erase", "--scope", "", "--yes"], None, 1, "empty"),
        (["vault"], None, 2, "FOLDER"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_named_and_writes_nothing(arguments, input, status, cause):
    result = run(*arguments, input=input, expect=status)
    assert cause in result.stderr
    assert result.stdout == ""
    assert data("status")["position"] == 1


def test_a_save_is_found_by_meaning_at_the_next_recall(model, monkeypatch):
    monkeypatch.delenv("EBBTIDE_EMBEDDER")
    save("The canoe is kept in the barn")
    save("Invoices are due on the first")
    assert data("status")["backlog"]["embedder"] == 2
    assert found("recall", "boat", "storage")[0] == "The canoe is kept in the barn"


def test_saving_and_recalling_import_nothing_heavy(tmp_path):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "EBBTIDE_VAULT": str(tmp_path / "vault")}
    del environment["EBBTIDE_EMBEDDER"]
    saving = run_cli("remember", "The kiln fires on Mondays", env=environment)
    recalling = run_cli("recall", "kiln", env=environment | {"EBBTIDE_EMBEDDER": "support:WordEmbedder"})
    for done in (saving, recalling):
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "click" in imported
        assert not imported & {"rich", "mcp", "yaml", "onnxruntime", "huggingface_hub"}
    assert "The kiln fires on Mondays" in recalling.stdout


def test_without_the_model_recall_says_so_once_and_off_standard_output(tmp_path):
    save("The kiln fires on Mondays")
    environment = os.environ | {"EBBTIDE_EMBEDDER": "default", "EBBTIDE_MODEL_DIR": str(tmp_path)}
    done = run_cli("recall", "kiln", "--json", env=environment)
    assert json.loads(done.stdout)[0]["text"] == "The kiln fires on Mondays"
    assert done.stderr.count("keyword only") == 1


def test_a_conflict_shows_at_the_save_and_in_recall_without_a_consolidation():
    older = save("The gate is open on Sundays")
    assert f"Conflicts with {older}" in run("remember", "The gate is shut on Sundays").stdout
    newer_line, older_line = run("recall", "gate").stdout.splitlines()[1:]
    assert f"shut on Sundays [conflicts with {older}]" in newer_line
    assert "open on Sundays [conflicts with" in older_line


def test_recall_filters_and_spans_scopes():
    save("Invoice for rope", "--scope", "north", "--tag", "paid", "--at", "2026-01-31T22:00")
    save("Invoice for tar", "--scope", "south", "--importance", 0.9, "--at", "2026-02-01T09:00")
    save("Invoice for nails", "--scope", "west", "--context", "Accounts")
    assert "[Accounts] Invoice for nails" in run("recall", "invoice", "--scope", "west").stdout
    both = ("recall", "invoice", "--scope", "north", "--scope", "south")
    assert sorted(found(*both)) == ["Invoice for rope", "Invoice for tar"]
    assert found(*both, "--tag", "paid") == found(*both, "--until", "2026-01-31") == ["Invoice for rope"]
    assert found(*both, "--min-importance", 0.8) == found(*both, "--since", "2026-02-01") == ["Invoice for tar"]
    assert found(*both, "--tier", "archived") == []
    assert "%" in run(*both, "--why").stdout
    assert "north, south, west" in run("recall", "invoice").stderr


def test_a_time_without_a_zone_is_local():
    done = run_cli("remember", "Tea", "--at", "2026-02-01T00:20", "--json", env=os.environ | {"TZ": "XXX-13"})
    assert data("show", json.loads(done.stdout)["id"])["at"] == "2026-01-31T11:20:00Z"


def test_recall_counts_a_use_unless_told_not_to():
    id = save("The van is green")
    run("recall", "van", "--no-record")
    assert data("show", id)["accesses"] == 0
    run("recall", "van")
    assert data("show", id)["accesses"] == 1


def test_recall_as_of_a_position_or_a_time_gives_the_fact_of_then():
    clock = Clock(datetime(2020, 3, 1, tzinfo=UTC))
    with Memory.open(clock=clock, background=False) as memory:
        old = memory.remember("The depot is in Ghent")
        clock.advance(days=90)
        memory.remember("The depot is in Lille", supersedes=old.id)
    assert found("recall", "depot") == ["The depot is in Lille"]
    for point in (old.position, "2020-04-01"):
        assert found("recall", "depot", "--as-of", point) == ["The depot is in Ghent"]


def test_a_text_cannot_drive_the_terminal():
    evil = "\x1b]0;title\x07 [bold]gate \x9b2J"
    id = save(evil, "--tag", evil, "--scope", evil, "--metadata", json.dumps({"a": evil}))
    other = save(f"{evil} too", "--tag", evil, "--scope", evil)
    commands = [("relate", id, other, evil), ("show", id), ("list", "--all-scopes"), ("consolidate",), ("log",)]
    commands += [("recall", "gate", "--scope", evil), ("brief", "--scope", evil), ("erase", id, "--preview")]
    for command in commands:
        output = run(*command).output
        assert "[bold]gate" in output
        assert not set(output) & set("\x1b\x07\x9b")


def test_list_pages_and_says_what_is_left():
    ids = [save(text) for text in ("Rope", "Tar", "Nails")]
    result = run("list", "--limit", 2, "--order", "oldest")
    assert [line.split()[0] for line in result.stdout.splitlines()[1:]] == ids[:2]
    assert "1 more; go on with --offset 2" in result.stderr
    assert found("list", "--offset", 2, "--order", "oldest") == ["Nails"]


def test_changes_are_made_and_a_forget_is_undone():
    id, other = save("The van is green", "--tag", "van", "--pin"), save("Paint is cheap")
    run("touch", id, "--boost")
    run("update", id, "--text", "-", "--tag", "", "--unpin", input="The van is blue\n")
    run("relate", other, id, "causes")
    shown = data("show", id)
    assert (shown["text"], shown["tags"], shown["pinned"], shown["uses"]) == ("The van is blue", [], False, 1)
    assert shown["strength"] == 1.1
    assert [(link["source"], link["type"]) for link in shown["links"]] == [(other, "causes")]
    position = data("forget", id)["position"]
    assert found("list", "--status", "forgotten") == ["The van is blue"]
    assert f"Forgot {id}" in run("undo", position).stdout
    assert "The van is blue" in data("brief")["brief"]


def test_show_tells_a_decision_with_its_actor_inputs_confidence_and_policy():
    with Memory.open(clock=Clock(datetime(2020, 3, 1, tzinfo=UTC)), background=False) as memory:
        id = memory.remember("The spare fuse is behind the meter").id
        memory.update(id, text="The spare fuse is in the drawer")
    run("consolidate")
    life = run("show", id).stdout.partition("Life")[2]
    assert '"The spare fuse is behind the meter"' in life
    assert f"decay     Archived {id}" in life
    for words in ("confidence 1.00", "inputs: energy", "uses 0", "rule version 1", "policy of position 1"):
        assert words in life


def test_consolidate_runs_one_actor_or_all_and_a_dry_run_changes_nothing():
    save("The van is green.", "--tag", "van")
    save("the van is green", "--tag", "paint")
    save("The van needs a wash", "--tag", "van", "--pin", "--importance", 0.9)
    before = data("status")
    assert before["backlog"]["merge"] == 3
    dry = run("consolidate", "--dry-run").stdout
    assert "Would decide: 1 merged" in dry
    assert "van (2)" in dry
    assert "needs a wash" in dry.partition("Most important")[2].splitlines()[2]
    assert data("status") == before
    assert data("consolidate", "--actor", "promote")["counts"] == {"promoted": 1}
    assert data("consolidate")["counts"]["merged"] == 1
    assert data("status")["tiers"] == {"short_term": 1, "long_term": 1, "archived": 0}
    assert run("consolidate").stdout.startswith("Nothing to decide.")


def test_an_unsure_decision_is_marked():
    save("Rope is in the loft", "--entity", "Pier Nine")
    save("Tar goes out with Friday's tide", "--entity", "Pier Nine")
    assert "[flagged: not sure]" in run("consolidate", "--actor", "relate").stdout


def test_a_script_lists_and_answers_reviews():
    older, newer = conflict()
    (review,) = data("review")
    assert [memory["id"] for memory in review["memories"]] == [older, newer]
    assert f"ebbtide review {review['id']} merge|supersede" in run("review").stdout
    assert data("review", review["id"], "supersede")["id"] == newer
    assert found("recall", "gate") == ["The gate is shut on Sundays"]
    assert data("review") == []


def test_an_interactive_review_asks_again_after_a_slip_and_leaves_what_is_put_off():
    conflict()
    save("Valve 3 opens at 40 bar")
    save("Valve 3 opens at 45 bar")
    result = run("review", "--interactive", input="x\ns\n\n")
    assert "not one of the answers" in result.output
    assert "Answered 1 review." in result.stdout
    assert len(data("review")) == len(data("list", "--status", "superseded")) == 1


def test_an_interactive_review_skips_what_an_earlier_answer_settled():
    for bar in (40, 45, 50):
        save(f"Valve 3 opens at {bar} bar")
    assert len(data("review")) == 2
    assert run("review", "-i", input="merge\nmerge\n").stdout.count("contradict each other") == 1


def test_erase_previews_and_does_not_act_unasked():
    id = save("The locker word is plumtrellis")
    assert "plumtrellis" in run("erase", id, "--preview").stdout
    assert "--yes" in run("erase", id, input="y\n", expect=1).stderr
    assert data("show", id)["status"] == "current"
    output = run("erase", id, "--yes").stdout
    assert "Backups" in output
    assert "plumtrellis" not in output + run("show", id).stdout
    assert data("show", id)["status"] == "erased"


@pytest.mark.parametrize(("answer", "exit", "status"), [(b"y\n", 0, "erased"), (b"\n", 1, "current")])
def test_erase_asks_on_a_terminal(answer, exit, status):
    id = save("The locker word is plumtrellis")
    keyboard, terminal = os.openpty()
    try:
        os.write(keyboard, answer)
        done = run_cli("erase", id, stdin=terminal, expect=exit)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert "would erase 1 memory" in done.stderr
    assert data("show", id)["status"] == status


def test_erasing_a_scope_leaves_the_others():
    north = save("Rope", "--scope", "north")
    save("Tar", "--scope", "south")
    assert data("erase", "--scope", "north", "--yes")["ids"] == [north]
    assert found("list", "--all-scopes") == ["Tar"]


def test_the_printed_policy_is_toml_and_a_file_changes_it(tmp_path):
    printed = run("policy").stdout
    assert tomllib.loads(printed) == msgspec.to_builtins(Policy())
    file = tmp_path / "policy.toml"
    file.write_text(printed.replace("archive_below = 0.05", "archive_below = 0.02"))
    assert data("policy", file)["changes"] == {"decay.archive_below": {"from": 0.05, "to": 0.02}}
    assert data("policy")["decay"]["archive_below"] == 0.02


def test_reembed_switches_the_store_to_the_configured_embedder(model, monkeypatch):
    save("The canoe is kept in the barn")
    run("consolidate")
    monkeypatch.delenv("EBBTIDE_EMBEDDER")
    assert "ebbtide reembed" in run_cli("recall", "canoe").stderr
    assert "1/1" in run("reembed").stderr
    assert data("status")["embedder"] == model.name


def test_the_log_filters_and_pages(monkeypatch):
    monkeypatch.setattr(log, "_PAGE", 2)
    id = save("Rope", "--pin")
    save("Tar")
    run("consolidate")

    def positions(*options):
        return [event["position"] for event in data("log", *options)]

    everything = list(range(1, data("status")["position"] + 1))
    assert positions() == everything
    assert positions("--limit", 2) == everything[-2:]
    assert positions("--after", 1, "--limit", 2) == positions("--kind", "remembered") == [2, 3]
    assert [event["kind"] for event in data("log", "--actor", "promote")] == ["promoted"]
    assert 3 not in positions("--memory", id)
    assert 2 in positions("--memory", id)
    assert positions("--until", "2020-01-01") == []
    assert positions("--since", "2020-01-01") == everything


def test_the_log_follows_another_process_until_interrupted():
    first = save("Rope")
    command = [sys.executable, "-m", "ebbtide", "log", "--follow", "--json", "--kind", "remembered"]

    def interruptible():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored

    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=interruptible) as following:
        try:
            assert json.loads(following.stdout.readline())["ids"] == [first]
            second = save("Tar")
            assert json.loads(following.stdout.readline())["ids"] == [second]
            following.send_signal(signal.SIGINT)
            assert following.wait(30) == 0
        finally:
            following.kill()


def test_reading_works_on_a_store_that_cannot_be_written():
    id, _ = conflict()
    store = Path(os.environ["EBBTIDE_STORE"])
    for path in (*store.iterdir(), store):
        path.chmod(0o500 if path.is_dir() else 0o400)
    # Root ignores permissions unless it gives up that capability.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []

    def command(*arguments):
        return subprocess.run([*prefix, sys.executable, "-m", "ebbtide", *arguments], capture_output=True, text=True)

    try:
        refused = command("touch", id)
        assert (refused.returncode, "Traceback" in refused.stderr) == (1, False)
        for arguments in (["recall", "gate"], ["show", id], ["log"], ["review"], ["consolidate", "--dry-run"]):
            done = command(*arguments)
            assert (done.returncode, id in done.stdout) == (0, True), done.stderr
    finally:
        store.chmod(0o700)


def test_the_example_of_a_hosts_own_actor_runs():
    done = subprocess.run([sys.executable, ROOT / "examples" / "own_actor.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "as follows" in done.stdout
    assert "keep-severe  Promoted" in done.stdout
    assert done.stdout.endswith("The pump has seized. -> long_term\n")


@pytest.mark.parametrize(("typed", "meant"), [("recal", "recall"), ("Status", "status"), ("search", "recall")])
def test_an_unknown_command_is_met_with_the_likely_one(typed, meant):
    assert f"Did you mean '{meant}'?" in run(typed, expect=2).stderr


def test_an_option_before_the_command_is_told_its_place():
    assert "put --store after the command" in run("--store", "here", "status", expect=2).stderr
    assert "No such command 'zzz'" in run("zzz", expect=2).stderr


def test_every_command_takes_a_store():
    for name in COMMANDS:
        assert "--store FOLDER" in run(name, "--help").stdout, name


def test_a_group_hands_its_options_down_and_task_alone_lists(tmp_path):
    here = "--store", tmp_path / "tasks"
    added = json.loads(run("task", *here, "--json", "add", "Order clay", "--metadata", '{"bags": 2}').stdout)
    assert added["metadata"] == {"bags": 2}
    assert data("task", *here) == data("task", "list", *here) == [added]
    assert data("task") == []
    (tmp_path / "tasks" / "settings.toml").write_text('replica = "nonsense"')
    assert "give the replica's URI" in run("replica", "status", expect=2).stderr
    assert "mongodb" in run("replica", *here, "status", expect=1).stderr


def test_import_takes_tags_like_the_other_commands_and_tables_show_the_heading(tmp_path):
    (tmp_path / "home.md").write_text("# Boiler\n\nThe code is 7714.\n")
    run("import", tmp_path / "home.md", "--tags", "house, old", "--tag", '["a,b"]')
    assert data("list")[0]["tags"] == ["house", "old", "a,b"]
    assert "[Boiler] The code is 7714." in run("list").stdout
    assert "[Boiler] The code is 7714." in run("recall", "code").stdout


def test_exporting_a_misspelled_scope_names_the_real_ones():
    save("The kiln is hot", "--scope", "studio")
    assert "The store has: studio" in run("export", "--scope", "stduio").stderr
    assert run("export", "--scope", "studio").stderr == ""


def test_a_named_workspace_wins_over_the_variable_wherever_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("EBBTIDE_WORKSPACE", str(tmp_path / "usual"))
    assert "does not exist" in run("task", expect=2).stderr
    run("task", "--workspace", tmp_path, "add", "Order clay")
    run("task", "add", "Fire the kiln", "--workspace", tmp_path)
    monkeypatch.setenv("EBBTIDE_WORKSPACE", str(tmp_path))
    assert [each["title"] for each in data("task")] == ["Order clay", "Fire the kiln"]


def test_erasing_counts_tasks_and_debates_as_what_they_are():
    save("The kiln is hot")
    run("task", "add", "Order clay")
    run("decisions", "open", "Which glaze?")
    assert "No agent has argued" in run("decisions", "ratings").stdout
    assert "Erased 1 memory, 1 task, 1 debate " in run("erase", "--scope", "default", "--yes").stdout
