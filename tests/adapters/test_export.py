"""Exporting, and reading an export back."""

import csv
import json
from datetime import UTC, datetime

import pytest

from ebbtide import EbbtideError
from ebbtide.adapters.transfer import export, export_path, exporter, import_path, native

from support import run_cli, texts

AWKWARD = [
    "=SUM(A1:A9)",
    "+32 9 555",
    "-1",
    "@home",
    " =1+1",
    "\tTabbed",
    "'quoted'",
    "007",
    "TRUE",
    "1/2",
    "3 March",
    'a;=1,"b"\r\nc\rd\u2028e ',
    "<script>alert(1)</script>\n```\n# 鍵 ☕",
]


def contents(memory):
    """Everything that an export promises, without the ids."""
    records = [each for each in memory.list(None, status=None) if each.status not in ("merged", "erased")]
    name = {each.id: f"{each.scope}/{each.text}/{each.status}" for each in records}
    return {
        name[each.id]: (
            [getattr(each, field) for field in native.FIELDS if field != "id"],
            name.get(each.superseded_by),
            sorted(
                (name[link.source], name[link.target], link.type, link.strength)
                for link in memory.links(each.id)
                if link.target in name
            ),
        )
        for each in records
    }


@pytest.fixture
def lived(memory, clock):
    old = memory.remember("The spare fuse is behind the meter", tags=["a, b", "fuse"], metadata={"n": [1, None]})
    clock.advance(days=90)
    ghent = memory.remember("The depot is in Ghent", scope="north")
    lille = memory.remember("The depot is in Lille", scope="north", supersedes=ghent.id)
    memory.remember("The depot is in Ghent", scope="north", supersedes=lille.id)
    memory.forget(memory.remember("An old mood", key="mood").id)
    memory.remember("A new mood", key="mood")
    at = datetime(2020, 2, 2, 2, 2, 2, 2, UTC)
    rule = memory.remember("Lock the gate", pinned=True, importance=0.9, author=" Ana", conversation=7, at=at)
    memory.touch(rule.id, boost=True)
    memory.relate(rule.id, old.id, "reminds of", strength=0.25)
    memory.remember_many({"text": text, "tags": ["van"]} for text in ("The van is green", "the van is green."))
    memory.remember("The van is not green", tags=["van"])
    memory.erase(memory.remember("The locker word is plumtrellis").id)
    memory.consolidate()
    memory.recall("gate", limit=1)
    return memory


def test_importing_an_export_gives_the_same_memories_tiers_and_links(lived, open_memory, tmp_path, monkeypatch):
    monkeypatch.setattr(exporter, "_PAGE", 2)
    assert export_path(lived, tmp_path / "all.jsonl") == 9
    copy = open_memory("copy")
    report = import_path(copy, tmp_path / "all.jsonl")
    assert (report.problems, report.notes, report.imported) == ([], [], 9)
    assert contents(copy) == contents(lived)
    assert {each.tier for each in copy.list()} == {"short_term", "long_term", "archived"}
    assert copy.verify().ok
    for store in (lived, copy):
        position = store.position
        import_path(store, tmp_path / "all.jsonl")
        assert store.position == position
    assert copy.remember("The van is green").repeat


@pytest.mark.parametrize("format", ["jsonl", "csv", "markdown"])
def test_erased_text_and_other_scopes_stay_out(lived, format):
    everything, north = [], []
    export(lived, everything.append, format=format)
    export(lived, north.append, format=format, scope="north")
    assert "Lock the gate" in "".join(everything)
    assert "plumtrellis" not in "".join(everything)
    assert "Ghent" in "".join(north)
    assert "gate" not in "".join(north)


def test_cells_stay_text_in_a_spreadsheet_and_come_back_as_they_were(memory, open_memory, tmp_path):
    memory.remember_many({"text": text, "tags": [text], "context": text} for text in [*AWKWARD, "Plain words"])
    export_path(memory, tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == [*("'" + text for text in AWKWARD[:-2]), *AWKWARD[-2:], "Plain words"]
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for row in rows for cell in row.values())
    copy = open_memory("copy")
    assert import_path(copy, tmp_path / "all.csv").ok
    assert contents(copy) == contents(memory)


def test_markdown_fences_whatever_could_be_markup(memory, tmp_path):
    memory.remember("Plain words", scope="<b>", tags=["a\n# b"])
    memory.remember(AWKWARD[-1], scope="<b>")
    export_path(memory, tmp_path / "all.md")
    page = (tmp_path / "all.md").read_text()
    assert page.startswith("# \\<b\\>\n")
    assert "a \\# b\n\nPlain words\n" in page
    assert f"\n````text\n{AWKWARD[-1]}\n````\n" in page


def test_a_failed_export_leaves_the_old_file(memory, tmp_path):
    (file := tmp_path / "all.jsonl").write_text("old")
    memory.close()
    with pytest.raises(EbbtideError, match="closed"):
        export_path(memory, file)
    assert (file.read_text(), sorted(path.name for path in tmp_path.iterdir())) == ("old", ["all.jsonl", "store"])


@pytest.mark.parametrize(
    ("name", "said"), [("a.xlsx", "choose a format"), ("no/a.csv", "cannot write"), ("store/keys", "inside a store")]
)
def test_a_bad_target_is_refused(memory, tmp_path, name, said):
    with pytest.raises(EbbtideError, match=said):
        export_path(memory, tmp_path / name)


def test_the_command_writes_to_standard_output_or_by_the_files_ending(memory, tmp_path):
    memory.remember_many({"text": text} for text in AWKWARD)
    printed = run_cli("export", "--store", memory.path).stdout
    assert [json.loads(line)["text"] for line in printed.splitlines()] == texts(memory.list(order="oldest"))
    done = run_cli("export", tmp_path / "all.csv", "--store", memory.path, "--json")
    assert json.loads(done.stdout)["exported"] == len(AWKWARD)
    assert (tmp_path / "all.csv").read_text(encoding="utf-8-sig").startswith("id,text,")


def test_a_fact_that_was_said_again_is_still_the_newer_after_a_round_trip(memory, open_memory, clock, tmp_path):
    for state in ("open", "shut", "open"):
        memory.remember(f"The door is {state}")
        clock.advance(hours=1)
    export_path(memory, tmp_path / "all.jsonl")
    copy = open_memory("copy")
    import_path(copy, tmp_path / "all.jsonl")
    copy.consolidate()
    assert texts(copy.recall("door")) == ["The door is open", "The door is shut"]
    assert [each.repeated for each in copy.list()] == [each.repeated for each in memory.list()]


@pytest.mark.parametrize("name", ["all.jsonl", "all.csv"])
def test_an_expiry_survives_a_round_trip(memory, open_memory, tmp_path, name):
    for text, year in (("The door code is 4471", 2025), ("The van is hired", 2027), ("Figs are sweet", None)):
        memory.remember(text, expires=year and datetime(year, 1, 2, 3, 4, 5, 6, UTC))
    export_path(memory, tmp_path / name)
    import_path(copy := open_memory("copy"), tmp_path / name)
    original, imported = ({each.text: (each.expires, each.metadata) for each in one.list()} for one in (memory, copy))
    assert imported == original and copy.recall("door code") == []


def test_a_finding_comes_back_as_one_and_a_callers_link_of_that_name_as_a_link(memory, open_memory, tmp_path):
    old = memory.remember("The team standup is at nine")
    new = memory.remember(
        "The team standup moved to the afternoon, after lunch", expires=datetime(2027, 1, 1, tzinfo=UTC)
    )
    memory.relate(memory.remember("Figs are sweet").id, old.id, "outdates")
    memory.consolidate()
    for name in ("all.jsonl", "all.md"):
        export_path(memory, tmp_path / name)
    assert all(words in (tmp_path / "all.md").read_text() for words in (f"outdated by {new.id}", "expires 2027-01-01"))
    import_path(copy := open_memory("copy"), tmp_path / "all.jsonl")
    old, new, _ = copy.list(order="oldest")
    assert old.outdated_by == new.id and contents(copy) == contents(memory)
    (finding,) = copy.events(kind="outdated")
    assert copy.verify().ok and copy.what_if({}).original.inapplicable == 0
    copy.undo(finding.position)
    assert import_path(copy, tmp_path / "all.jsonl").links == 0 and copy.get(old.id).outdated_by is None
