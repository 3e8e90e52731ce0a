"""Each program's format, JSON in its several layouts, and tables."""

import json
from datetime import UTC, datetime

import pytest

from ebbtide.adapters.transfer import import_path, jsonrows

from support import texts

NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)
SECONDS = int(NEW_YEAR.timestamp())


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def load(memory, tmp_path):
    def load_one(content, name="file.json", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return import_path(memory, tmp_path / name, **options)

    return load_one


def lines_of(remarks):
    return [remark.line for remark in remarks]


def test_cortexgraph_keeps_the_last_version_of_what_is_alive(memory, tmp_path):
    def note(id, content, **more):
        return {"id": id, "content": content, "created_at": SECONDS, "use_count": 0, "status": "active"} | more

    def relation(id, start, end):
        return {"id": id, "from_memory_id": start, "to_memory_id": end, "relation_type": "causes", "strength": 0.4}

    meta = {"tags": ["kiln"], "source": "chat", "context": "firing", "extra": {"ticket": 7}}
    (folder := tmp_path / "cortex").mkdir()
    (folder / "memories.jsonl").write_text(
        jsonl(
            note("a", "An early wording"),
            note("b", "The glaze cracked", status="archived"),
            note("c", "Deleted later"),
            note(
                "a", "The kiln ran hot", meta=meta, use_count=3, last_used=SECONDS + 60, strength=1.6, status="promoted"
            ),
            {"id": "c", "_deleted": True},
        )
        + '{"id": "d", "content": "Torn in the mid'
    )
    relations = relation("r", "a", "b"), relation("s", "a", "c"), relation("t", "b", "a"), {"id": "t", "_deleted": True}
    (folder / "relations.jsonl").write_text(jsonl(*relations))
    report = import_path(memory, folder)
    glaze, kiln = memory.list(order="oldest")
    assert (report.ok, report.imported, report.links) == (True, 2, 1)
    assert (kiln.text, kiln.tier, kiln.uses, kiln.strength) == ("The kiln ran hot", "long_term", 3, 1.6)
    assert (kiln.at, kiln.last_used) == (NEW_YEAR, NEW_YEAR.replace(minute=1))
    assert (kiln.tags, kiln.source, kiln.context, kiln.metadata["ticket"]) == (("kiln",), "chat", "firing", 7)
    assert glaze.tier == "archived"
    assert [(link.target, link.type, link.strength) for link in memory.links(kiln.id)] == [(glaze.id, "causes", 0.4)]
    said = "\n".join(map(str, report.notes))
    assert "memories.jsonl:6: left out the last line" in said
    assert "relations.jsonl:2: dangling" in said
    assert "import the folder" not in said
    alone = import_path(None, folder / "memories.jsonl", dry_run=True)
    assert "import the folder" in "\n".join(map(str, alone.notes))


def test_a_whole_but_invalid_last_line_is_not_taken_for_a_torn_one(load):
    report = load(jsonl({"id": "a", "content": "One", "use_count": 0}) + '{"id": "a" "content": "Two"}', "m.jsonl")
    assert lines_of(report.problems) == [2]


def test_the_reference_server_gives_a_memory_for_each_observation(memory, load):
    report = load(
        jsonl(
            {"type": "relation", "from": "Kiln", "to": "Van", "relationType": "stands by"},
            {"type": "entity", "name": "Kiln", "entityType": "tool", "observations": ["Is green", "Runs hot"]},
            {"type": "entity", "name": "Van", "entityType": "vehicle", "observations": ["Is green"]},
            {"type": "entity", "name": "Shed", "entityType": "place", "observations": []},
            {"type": "relation", "from": "Van", "to": "Nowhere", "relationType": "goes"},
        ).rstrip()
    )
    kiln, _, van = found = memory.list(order="oldest")
    assert texts(found) == ["Kiln: Is green", "Kiln: Runs hot", "Van: Is green"]
    assert (kiln.entities, kiln.tags) == (("Kiln",), ("tool",))
    assert [(link.target, link.type) for link in memory.links(kiln.id)] == [(van.id, "stands by")]
    assert van.metadata == {"relations": [{"from": "Van", "to": "Nowhere", "type": "goes"}]}
    assert (report.ok, lines_of(report.notes)) == (True, [4, 5])


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("wrapped", [True, False])
def test_mem0_users_become_scopes(memory, load, wrapped, indent):
    items = [
        {"id": "1", "memory": "Likes tea", "metadata": None, "created_at": "2025-12-31T16:00:00-08:00", "user_id": "a"},
        {"id": "2", "memory": "Likes tea", "metadata": {"k": 1}, "created_at": None, "user_id": "b", "role": "user"},
    ]
    report = load(json.dumps({"results": items} if wrapped else items, indent=indent))
    (first,), (second,) = memory.list("a"), memory.list("b")
    assert list(report.files.values()) == ["mem0"]
    assert (first.at, second.author, second.metadata["k"]) == (NEW_YEAR, "user", 1)


def test_a_mem0_row_without_a_user_belongs_to_its_agent_or_else_to_its_run(memory, load):
    owners = [
        {"user_id": "ines", "agent_id": "cook"},
        {"user_id": None, "agent_id": "cook", "run_id": "r1"},
        {"run_id": "r2"},
    ]
    load(json.dumps({"results": [{"memory": "Likes tea", **owner} for owner in owners]}))
    found = {each.scope: (each.metadata.get("agent_id"), each.conversation) for each in memory.list(None)}
    assert found == {"ines": ("cook", None), "cook": ("cook", "r1"), "r2": (None, "r2")}


def test_clp_times_are_milliseconds(memory, load):
    first = {"id": "x", "content": "The kiln is hot", "timestamp": SECONDS * 1000, "tags": ["kiln"], "importance": 0.9}
    first |= {"context": "shed", "accessCount": 4, "lastAccessed": SECONDS * 1000 + 5000, "relatedMemories": ["y", "z"]}
    report = load(json.dumps([first, {"id": "y", "content": "The van is green", "accessCount": 0}]))
    kiln, van = memory.list(order="oldest")
    assert (kiln.at, kiln.last_used, kiln.uses, kiln.accesses) == (NEW_YEAR, NEW_YEAR.replace(second=5), 4, 4)
    assert (kiln.importance, kiln.context, kiln.tags) == (0.9, "shed", ("kiln",))
    assert [link.target for link in memory.links(kiln.id)] == [van.id]
    assert "'z'" in report.notes[0].message


@pytest.mark.parametrize("layout", [json.dumps, lambda rows: jsonl(*rows), lambda rows: jsonl({"messages": rows})])
def test_a_chat_keeps_its_speakers_and_says_what_is_not_text(memory, load, layout):
    blocks = [{"type": "text", "text": "By the dock."}, {"type": "tool_use"}, {"type": "text", "text": "Go left."}]
    messages = [
        {"role": "user", "content": "Where is the van?"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "assistant", "content": blocks},
    ]
    report = load(layout(messages), "monday.json")
    assert [(each.author, each.text, each.conversation) for each in memory.list(order="oldest")] == [
        ("user", "Where is the van?", "monday.json"),
        ("assistant", "By the dock.\n\nGo left.", "monday.json"),
    ]
    assert report.ok
    assert "tool_calls (1), tool_use (1)" in report.notes[0].message


def test_bad_rows_are_named_and_the_rest_goes_in(memory, load):
    bad = ["{oops", "7", '{"text": ""}', '{"text": "a", "importance": 9}', r'{"text": "\ud800"}', "[" * 100_000]
    bad += ['{"text": "a", "at": "soon"}', '{"text": "a", "n": NaN}', '{"text": "b", "key": "k"}']
    report = load("\n".join(['{"text": "First", "key": "k"}', *bad, '{"Text": "Last"}']), "a.jsonl")
    assert lines_of(report.problems) == list(range(2, 11))
    assert texts(memory.list(order="oldest")) == ["First", "Last"]


def test_an_array_is_read_past_a_broken_item_and_up_to_a_cut(memory, load):
    report = load('[\n{"text": "One"},\n{"text": oops, "tags": ["}"]},\n{"text": "Two"},\n{"text": "Thr')
    assert lines_of(report.problems) == [3, 5]
    assert texts(memory.list(order="oldest")) == ["One", "Two"]


@pytest.mark.parametrize(
    ("content", "problems"),
    [
        ('[{"text": "One"}, {"text": "Two"},]', []),
        ('[\n{"text": "One"}\n{"text": "Two"},\n]', []),
        ('{\n"text": "One"\n},\n{\n"text": "Two"\n}', []),
        ('[\n{"text": "One"},\n{"text": "Two"}\n]\n]', [5]),
        ('{"results": [\n {"text": "One"},\n {"text": "Open,\n  "to":\n  {"text": "x"}},\n {"text": "Two"}\n]}', [3]),
        ('[{"text": "One"}, {"text": "Two"}, {"text": oops}]', [1]),
    ],
)
def test_a_slip_in_a_json_document_spoils_no_other_row(memory, load, content, problems):
    assert lines_of(load(content).problems) == problems
    assert texts(memory.list(order="oldest")) == ["One", "Two"]


@pytest.mark.timeout(20)
@pytest.mark.parametrize("broken", ["][oops", "] [ ,]", "][]["])
def test_a_fault_just_after_a_comma_too_many_is_met_only_once(memory, load, broken):
    assert lines_of(load('[{"text": "One"},\n' + broken).problems) == [2]
    assert texts(memory.list()) == ["One"]


@pytest.mark.parametrize("indent", [None, 1])
def test_rows_that_straddle_the_blocks_of_a_large_array_are_whole(memory, load, indent):
    rows = [{"text": f'Row {n} says "}}]" \\ é' + "x" * (n * 37 % 900), "n": n} for n in range(500)]
    assert load(json.dumps({"count": 500, "results": rows}, indent=indent)).ok
    assert [{"text": each.text} | each.metadata for each in memory.list(order="oldest")] == rows


@pytest.mark.parametrize("name", ["a.json", "a.txt", "a"])
def test_the_format_is_told_by_content(load, name):
    assert list(load('{"role": "user", "content": "Hello"}', name).files.values()) == ["chat"]


def test_json_copied_with_its_fence_is_read(memory, load):
    assert load('```json\n[\n {"text": "One"}\n]\n```\n').ok
    assert texts(memory.list()) == ["One"]


@pytest.mark.parametrize(
    ("name", "encoding", "content"),
    [
        ("a.csv", "utf-8", 'text,tags,importance,date,shelf\n"Café, shut","a, b",0.8,2026-01-01,4\n'),
        ("a.csv", "cp1252", 'sep=;\r\nContent;Tags;Importance;Date;shelf\r\nCafé, shut;"a;b";0,8;01.01.2026;4\r\n'),
        (
            "a.CSV",
            "utf-8-sig",
            "Memory;;\n\nshelf;MEMORY;Tags;Importance;Created At\n4;Café, shut;a,b;80%;Jan 1, 2026\n",
        ),
        ("a.txt", "utf-16", "text\ttags\timportance\tdate\tshelf\nCafé, shut\ta|b\t.8\t46023\t4\n\t\t\t\t\n"),
        ("a.tsv", "utf-8", "text\ttags\timportance\tdate\tshelf\nCafé, shut\ta,b\t0.8\t20260101\t4\nTotal\t\t0.8\t\t4"),
    ],
)
def test_tables_as_people_save_them_read_alike(memory, load, name, encoding, content):
    assert load(content, name, encoding).ok
    (found,) = memory.list()
    assert (found.text, found.tags, found.importance, found.at) == ("Café, shut", ("a", "b"), 0.8, NEW_YEAR)
    assert found.metadata == {"shelf": "4"}


def test_a_stray_quote_or_comma_spoils_only_its_own_row(memory, load):
    report = load('text,status\n"Two\nlines",done\nToo,many,cells\n"Never closed,open\nLast,\n', "a.csv")
    assert lines_of(report.problems) == [4, 5]
    assert [(each.text, each.metadata) for each in memory.list(order="oldest")] == [
        ("Two\nlines", {"status": "done"}),
        ("Last", {}),
    ]


def test_a_table_without_a_text_column_says_so(load):
    assert "text, content or memory" in load("name,age\nAna,7\n", "a.csv").problems[0].message


@pytest.mark.parametrize(
    ("other", "day_first", "month"), [("", True, 2), ("", False, 3), ("25/02/2025", None, 2), ("2/25/2025", None, 3)]
)
def test_the_order_of_day_and_month_comes_from_the_option_or_the_file(memory, load, other, day_first, month):
    assert load(f"text,date\nFirst,03/02/2025\nSecond,{other}\n", "a.csv", day_first=day_first).ok
    assert next(each for each in memory.list() if each.text == "First").at.month == month


@pytest.mark.parametrize(
    ("date", "said"),
    [
        ("03/02/2025", "--day-first"),
        ("25-02-03", "year may come first"),
        ("March 2025", "not a whole date"),
        ("2025", "not a whole date"),
        ("3 Feb 2025 10:00 IST", "time zone IST"),
    ],
)
def test_a_date_in_doubt_is_never_guessed(memory, load, date, said):
    (problem,) = load(f"text,date\nFirst,{date}\n", "a.csv").problems
    assert (problem.line, said in problem.message, memory.list()) == (2, True, [])


@pytest.mark.parametrize(
    "spelled",
    [
        SECONDS,
        SECONDS * 1000,
        str(SECONDS),
        "2026/1/1",
        "2026年1月1日",
        "31 Dec 2025 7:00 pm EST",
        "1 Jan 2026 01:00 GMT+1",
    ],
)
def test_times_are_read_in_their_many_spellings(memory, load, spelled):
    load(jsonl({"text": "Happy new year", "timestamp": spelled}))
    assert memory.list()[0].at == NEW_YEAR


def test_a_users_own_text_is_imported_with_a_note(memory, tmp_path):
    files = {
        "MEMORY.md": "The kiln fires on Mondays",
        "users/ines.md": "- Keeps bees\n- Rows",
        "memory/2026-01-05.md": "**ines**, 09:00 <!-- chat user: ines -->\n> My locker is 12\n<!-- end of chat -->",
    }
    for name, text in files.items():
        (path := tmp_path / "notes" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    report = import_path(memory, tmp_path / "notes")
    assert [note.file.rpartition("/")[2] for note in report.notes] == ["2026-01-05.md", "ines.md"]
    assert report.ok and all("keep users apart" in note.message for note in report.notes)


@pytest.mark.parametrize("block", [1 << 16, *range(20, 32)])
@pytest.mark.parametrize("layout", ["{}", '{{"results": {}}}'])
def test_nan_and_infinity_spoil_their_own_row_at_most(memory, load, monkeypatch, layout, block):
    monkeypatch.setattr(jsonrows, "_BLOCK", block)
    kept = ['It said "a": NaN, then \\', "To -Infinity and back"]
    rows = [
        {"text": "One", "importance": float("nan")},
        {"text": kept[0], "author": None},
        {"text": "Two", "metadata": {"range": [float("-inf"), float("inf")]}},
        {"text": kept[1]},
    ]
    report = load(layout.format(json.dumps(rows)), format="json")
    assert (sorted(texts(memory.list())), report.failed) == (kept, 2)
    assert "importance" in report.problems[0].message and "JSON (" not in str(report.problems)


def test_mem0s_last_day_becomes_the_expiry_and_a_column_of_ones_own_does_not(memory, load):
    load(jsonl({"memory": "The pass is valid", "hash": "a", "expiration_date": "2026-01-09"}))
    load("text,expires\nThe passport is in the desk,2020-01-01\n", "own.csv")
    assert {each.text: (each.expires, each.metadata.get("expires")) for each in memory.list()} == {
        "The pass is valid": (datetime(2026, 1, 9, 23, 59, 59, 999_999, UTC), None),
        "The passport is in the desk": (None, "2020-01-01"),
    }
