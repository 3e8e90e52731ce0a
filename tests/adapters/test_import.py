"""Importing as a whole: folders, repeats, interruption, the command, and hostile bytes."""

import json
import signal
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from ebbtide import EbbtideError, Memory
from ebbtide.adapters.transfer import FORMATS, import_path, table

from support import run_cli, texts, wait_for


@pytest.fixture(autouse=True)
def no_model(isolated, monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "none")


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_a_folder_is_walked_and_what_is_skipped_is_said(memory, tmp_path):
    for name, content in {
        "deep/er/a.md": b"The kiln is hot",
        ".git/HEAD": b"ref: main",
        "photo.png": b"\x89PNG",
        "noise.txt": bytes(50),
        "package.json": b'{"name": "app"}',
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "loop").symlink_to(tmp_path)
    report = import_path(memory, tmp_path, scope="shed", tags=["old"])
    assert [(each.text, each.tags) for each in memory.list("shed")] == [("The kiln is hot", ("old",))]
    assert report.ok
    skipped = {note.file.removeprefix(f"{tmp_path}/") for note in report.notes}
    assert skipped == {".git", "photo.png", "noise.txt", "package.json", "loop", "store"}


def test_a_missing_path_and_a_store_are_refused(memory, tmp_path):
    with pytest.raises(EbbtideError, match="No such file"):
        import_path(memory, tmp_path / "nothing.md")
    with pytest.raises(EbbtideError, match="export it"):
        import_path(memory, memory.path)


def test_importing_again_appends_nothing_even_after_merging_forgetting_and_undoing(memory, clock, tmp_path):
    said = ["The van is green", "the van is green.", "The van is green", "The kiln is hot", "The gate is shut"]
    rows = [{"id": str(n), "content": text, "relatedMemories": ["3"]} for n, text in enumerate(said)]
    file = write_rows(tmp_path / "a.jsonl", rows)
    first = import_path(memory, file)
    assert (first.imported, first.repeats, first.links) == (4, 1, 3)
    memory.undo(memory.position)
    memory.consolidate()
    memory.forget(memory.recall("kiln", record=False)[0].id)
    assert len(memory.list()) == 2
    clock.advance(days=2)
    position = memory.position
    again = import_path(memory, file)
    assert (again.imported, again.repeats, again.links, memory.position) == (0, 5, 0, position)


def test_a_row_that_the_store_refuses_does_not_take_its_batch_with_it(memory, tmp_path):
    memory.remember("Full", tags=[f"t{n}" for n in range(100)])
    rows = [{"text": "Before"}, {"text": "Full", "tags": ["one more"]}, {"text": "After"}]
    report = import_path(memory, write_rows(tmp_path / "a.jsonl", rows))
    assert ([problem.line for problem in report.problems], report.imported) == ([2], 2)


def test_progress_rises_to_the_count(memory, tmp_path):
    calls = []
    file = write_rows(tmp_path / "a.jsonl", ({"text": f"Note {n}"} for n in range(650)))
    import_path(memory, file, progress=lambda *call: calls.append(call))
    assert [done for _, done, _ in calls] == [200, 400, 600, 650]
    assert [done == total for _, done, total in calls] == [False, False, False, True]


def test_a_large_array_is_never_held_whole(tmp_path):
    rows = [{"text": f"{n}", "filler": "x" * 4000} for n in range(4000)]
    (file := tmp_path / "a.json").write_text(json.dumps(rows))
    tracemalloc.start()
    try:
        assert import_path(None, file, dry_run=True).imported == 4000
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 3
    finally:
        tracemalloc.stop()


def test_an_import_that_is_killed_halfway_is_finished_by_running_it_again(tmp_path):
    file = write_rows(tmp_path / "notes.jsonl", ({"text": f"Crate {n} is packed"} for n in range(2000)))
    store, halfway = tmp_path / "killed", tmp_path / "halfway"
    script = """
import pathlib, sys, threading
from ebbtide import Memory
from ebbtide.adapters.transfer import import_path
def progress(what, done, total):
    if done == 1200:
        pathlib.Path(sys.argv[3]).touch()
        threading.Event().wait()
import_path(Memory.open(sys.argv[1]), sys.argv[2], progress=progress)
"""
    with subprocess.Popen([sys.executable, "-c", script, store, file, halfway]) as process:
        try:
            wait_for(halfway.exists, 120)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    report = json.loads(run_cli("import", file, "--store", store, "--json").stdout)
    assert 0 < report["repeats"] == 2000 - report["imported"] < 2000
    with Memory.open(store, background=False) as memory:
        assert sorted(texts(memory.list())) == sorted(f"Crate {n} is packed" for n in range(2000))


def test_the_command_names_a_bad_row_and_exits_with_one(tmp_path):
    (file := tmp_path / "a.jsonl").write_text('{"text": "Good"}\n{"text": "Bad", "at": "\\u001b[2J"}\n')
    dry = run_cli("import", file, "--store", tmp_path / "s", "--dry-run", expect=1)
    assert ("read 1 memory" in dry.stdout, (tmp_path / "s").exists()) == (True, False)
    done = run_cli("import", file, "--store", tmp_path / "s", expect=1)
    assert f"{file}:2: " in done.stderr
    assert "\x1b" not in done.stderr
    assert "Imported 1 memory" in done.stdout


def test_the_command_reads_a_pipe_and_embeds_what_it_imported(tmp_path, monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "support:WordEmbedder")
    for name, options, embedded in (("a", (), 1), ("b", ("--no-embed",), 0)):
        run_cli("import", "-", "--store", tmp_path / name, *options, input="text,tags\nThe van is green,van\n")
        with Memory.open(tmp_path / name, background=False, embedder=None) as memory:
            assert memory.list()[0].tags == ("van",)
            assert len(memory.events(kind="embedded")) == embedded


SEEDS = [
    b'{"id":"a","content":"One","meta":{"tags":["t"],"extra":{}},"use_count":1,"created_at":1767225600}\n'
    b'{"id":"r","from_memory_id":"a","to_memory_id":"b","strength":0.5}\n{"id":"b","_deleted":true}\n',
    b'{"type":"entity","name":"A","entityType":"t","observations":["x"]}\n{"from":"A","to":"B","relationType":"r"}',
    b'{"results": [{"memory":"One","user_id":"u","created_at":"3 Jan 2026 10:00 +01:00"}], "n": 1}',
    b'[\n{"id":"a","content":"One","accessCount":2,"relatedMemories":["a"],"timestamp":1767225600000}\n]',
    b'[{"role":"user","content":[{"type":"text","text":"Hi"}]}]',
    b'{"ebbtide":1,"id":"a","text":"One","status":"superseded","links":[{"to":"a","type":"supersedes"}]}',
    b'Title\ntext;date;time;importance;pinned\n"One; two";13/01/2026;10:00;0,5;yes\n',
    b"---\ntags: [a]\ndate: 2026-01-03\n---\n# One\n\n- two\n  ```\n  x\n  ```\nThree\n===\n",
]
SPLICES = st.binary(max_size=4) | st.sampled_from(
    [b"null", b"[]", b"{}", b"1e999", b"9" * 30, b'"', b"\\ud800", b"\n", b"\r", b"\0", b",", b"#", b"&a", b"\xff\xfe"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "to", "tags"]), inner),
    max_leaves=3,
)
NAMES = "id text content memory role at tags meta metadata uses strength links key scope name observations ebbtide"
ROWS = st.lists(st.dictionaries(st.sampled_from(NAMES.split()), VALUES, max_size=4), max_size=3).map(
    lambda rows: "\n".join(json.dumps({"id": "a", "content": "One"} | row) for row in rows).encode()
)


@st.composite
def mutated(draw):
    data = bytearray(draw(st.sampled_from(SEEDS)))
    for _ in range(draw(st.integers(0, 4))):
        start = draw(st.integers(0, len(data)))
        data[start : start + draw(st.integers(0, 6))] = draw(SPLICES)
    return bytes(data)


@seed(6)
@settings(max_examples=400, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    data=mutated() | ROWS | st.binary(max_size=200),
    ending=st.sampled_from(["", ".json", ".csv", ".md"]),
    format=st.none() | st.sampled_from(FORMATS),
)
def test_any_bytes_give_a_report_that_matches_the_store(memory, tmp_path, data, ending, format):
    (file := tmp_path / f"fuzz{ending}").write_bytes(data)
    before = memory.list(None, status=None, limit=0).total
    report = import_path(memory, file, format=format)
    assert memory.list(None, status=None, limit=0).total <= before + report.imported  # a key may replace one
    assert report.failed == len(report.problems)
    assert all(str(remark).encode() for remark in report.problems + report.notes)


def test_a_short_row_does_not_cost_the_width_of_its_header(memory, tmp_path, monkeypatch):
    widths, fields_of = [], table.fields_of
    monkeypatch.setattr(table, "fields_of", lambda cells, dates: widths.append(len(cells)) or fields_of(cells, dates))
    (path := tmp_path / "wide.csv").write_text("tags,text" + "," * 1000 + "\nshed,The kiln is hot\nshed\n")
    report = import_path(memory, path)
    assert (texts(memory.list()), widths) == (["The kiln is hot"], [2, 2])
    assert "the text is empty" in repr(report)
