"""Front matter, and the notes of Obsidian, Logseq, Basic Memory and OpenClaw."""

from datetime import UTC, datetime

import pytest

from ebbtide.adapters.transfer import import_path, wiki

from support.files import notes_of, saved, write

BLOCK_ID = "64a0c0de-0000-4000-8000-00000000000a"


@pytest.fixture
def load(memory, tmp_path):
    return lambda files, **options: import_path(memory, write(tmp_path / "files", files), **options)


def links(memory):
    found = {link for each in memory.list() for link in memory.links(each.id)}
    return sorted((memory.get(link.source).text, link.type, memory.get(link.target).text) for link in found)


@pytest.mark.parametrize("program", ["", ".obsidian/app.json"])
@pytest.mark.parametrize(
    "front",
    [
        "---\ntags: [boat]\n---\n\n---\ntitle: Rigging\ntags:\n- rope\n---\n",
        "---\n---\n---\ntags: boat, rope\n---\n",
        "\n---\ntags: [boat, rope]\n---\n",
        "---\nupdated: Rigging: a list\ntags: [boat, rope]\n---\n",
        "---\ncreated: {{date}}\ntags:\n\t- boat\n\t- rope\n---\n",
        "---\ntags: [boat, rope\n---\n",
        "---\ntags: #boat #rope\n---\n",
        "---\ntags:\n  - #boat\n  - rope\n---\n",
        "---\ntags: boat\ntags: rope\n---\n",
        "---\ntags: [boat, rope]\ndate: one day\nimportance: 9\n---\n",
        "---\ntags: [boat, rope]\n\n",
    ],
)
def test_front_matter_as_other_tools_leave_it_gives_every_tag(memory, load, front, program):
    assert load({"Rigging.md": f"{front}The shroud is new.\n"} | ({program: "{}"} if program else {})).ok
    assert saved(memory, "text", "tags", "context") == [("The shroud is new.", ("boat", "rope"), "Rigging")]


@pytest.mark.parametrize("closing", ["]", ""])
def test_tags_beyond_the_limit_are_reported(memory, load, closing):
    tags = [f"t{number}" for number in range(150)]
    report = load({"a.md": f"---\ntags: [{', '.join(tags)}{closing}\n---\nThe shroud is new.\n"})
    assert report.ok and "only the first 100 tags" in str(notes_of(report))
    assert saved(memory, "tags") == [(tuple(tags[:100]),)]


def test_prose_between_rules_is_not_lost_as_front_matter(memory, load):
    load({"a.md": "---\ntags: [boat]\nJust a line\n---\n\n---\nWarning: the hatch leaks\n\n---\nThe end\n"})
    assert saved(memory) == ["Just a line", "Warning: the hatch leaks", "The end"]


def test_a_note_without_a_title_is_about_its_files_name(memory, load):
    load({"Mika.md": "Rows.\n\n## Food\nNo nuts.", "b.md": "# Bo\nSwims.", "2026-05-20.md": "Rain."})
    assert saved(memory, "text", "context") == [
        ("Rain.", None),
        ("Rows.", "Mika"),
        ("No nuts.", "Mika > Food"),
        ("Swims.", "Bo"),
    ]


VAULT = {
    ".obsidian/templates.json": {"folder": "Meta/Forms"},
    "Meta/Forms/Person.md": "Born on {{date}}",
    "Boats/Marta.md": '---\naliases: [The Ketch]\nowner: "[[Mika]]"\ncategories: ["[[Boats]]"]\nlength: 11\n---\n',
    "Bo.md": "Cannot swim.\n\n## Trips\n\n```dataview\nlist\n```\n\n![[Trips.base]]\n\n## Notes\n",
    "Mika.md": "#crew\n\nCannot swim.\n\nPainted [[the ketch|her]] in #spring, see #12 and `#x [[y]]` #paint ^a1b2\n",
}


def test_obsidian(memory, load):
    report = load(VAULT)
    painted, marta = (
        "Painted her in #spring, see #12 and `#x [[y]]`",
        "Marta\naliases: The Ketch\nowner: Mika\nlength: 11",
    )
    assert saved(memory, "text", "context", "tags", "source") == [
        ("Cannot swim.", "Bo", (), "Bo.md:1"),
        (marta, "Marta", ("Boats",), "Boats/Marta.md:1"),
        ("Cannot swim.", "Mika", ("crew",), "Mika.md:3"),
        (painted, "Mika", ("crew", "spring", "paint"), "Mika.md:5"),
    ]
    assert links(memory) == [(marta, "owner", "Cannot swim."), (painted, "related", marta)]
    assert "templates" in notes_of(report) and "view (2)" in notes_of(report)
    position = memory.position
    assert (load({}).imported, memory.position) == (0, position)


def test_an_inline_tag_may_be_in_any_script(memory, load):
    load({".obsidian/app.json": "{}", "a.md": "Tar, #12, #ff0000 and #船。 #नाव #cafe\u0301/old #2026-refit"})
    assert saved(memory, "text", "tags") == [("Tar, #12, #ff0000 and #船。", ("船", "नाव", "café/old", "2026-refit"))]


def test_brackets_in_code_do_not_make_a_note_obsidians(load):
    report = load({"a.md": "Run `[[x]]`\n\n```toml\n[[tool]]\n```\n", "b.md": "See [[a]]"})
    assert list(report.files.values()) == ["markdown", "obsidian"]


def test_logseq(memory, load):
    journal = f"""\
- Caulked the hull #[[boat work]]
  id:: {BLOCK_ID}
  cost:: 40
\t- With oakum
\t  :LOGBOOK:
\t  CLOCK: [2026-05-20 Wed 09:00]
\t  :END:
- ## Scripts
\t- ```yaml
\t  - a:: b
\t  ```
\t- {{{{query (todo now)}}}}
- A form
  template:: trip
\t- Where to?
-
"""
    load(
        {
            "logseq/config.edn": "{}",
            "logseq/bak/pages/old.md": "- An old copy",
            "journals/2026_05_20.md": journal,
            "journals/2026_05_21.org": "#+TITLE: May 21st\n\n** Sailed to [[yard]]\n:PROPERTIES:\n:done: 1\n:END:\n",
            "pages/Places___Old Yard%3F.md": f"alias:: Slip, yard\ntags:: [[harbour]], tar\n\n- After (({BLOCK_ID}))",
        }
    )
    hull, place = "Caulked the hull\ncost: 40\n- With oakum", "Places/Old Yard?"
    assert saved(memory, "text", "context", "tags") == [
        (hull, "2026-05-20", ("boat work",)),
        ("```yaml\n- a:: b\n```", "2026-05-20 > Scripts", ()),
        ("Sailed to yard", "May 21st", ()),
        ("alias: Slip, yard", place, ("harbour", "tar")),
        ("After Caulked the hull", place, ("harbour", "tar", "boat work")),
    ]
    assert saved(memory, "at")[1:3] == [(datetime(2026, 5, day, tzinfo=UTC),) for day in (20, 21)]
    assert links(memory) == [
        ("After Caulked the hull", "quotes", hull),
        ("Sailed to yard", "related", "alias: Slip, yard"),
    ]


def test_basic_memory(memory, load):
    plan = """\
---
title: 'PLAN-1: Refit'
type: spec
permalink: plans/refit
---
# PLAN-1: Refit

**Order**:
- [ ] Two winches
- [x] A sail

Afterwards she goes back.

## Observations
- [decision] Keep the mast #rig #money

## Relations
- is blocked by [[Plan-2: Money]]
- needs [[Crane]]
"""
    report = load({"PLAN-1 Refit.md": plan, "PLAN-2 Money.md": "---\ntype: note\npermalink: money\n---\nA loan."})
    order = "**Order**:\n- [ ] Two winches\n- [x] A sail"
    assert saved(memory, "text", "context", "tags")[:3] == [
        (order, "PLAN-1: Refit", ()),
        ("Afterwards she goes back.", "PLAN-1: Refit", ()),
        ("Keep the mast", "PLAN-1: Refit > Observations", ("decision", "rig", "money")),
    ]
    assert (links(memory), report.imported) == ([(order, "is blocked by", "A loan.")], 4)
    assert "needs 'crane'" in notes_of(report)


def test_openclaw(memory, load):
    session = """\
# Session: 2026-05-20 09:30:00 UTC

- **Session Key**: agent:main:main
- **Session ID**: s-1

## Conversation Summary

user:\x20
## What a plug-in adds

- Its advice


Conversation info (untrusted metadata):
```json
{"message_id": "4"}
```

[Wed 2026-05-20 11:30 GMT+2] Who runs the job?
assistant: [[reply_to_current]] ## The unit

```yaml
user: deploy
```
user:\x20
## What a plug-in adds


Read HEARTBEAT.md if it exists.
assistant: HEARTBEAT_OK
user: System: [2026-05-20 12:00] Tides

Look them up

A scheduled reminder has been triggered.
"""
    load({"memory/2026-05-20-0930.md": session})
    at = datetime(2026, 5, 20, 9, 30, tzinfo=UTC)
    assert saved(memory, "author", "text", "at", "conversation") == [
        ("user", "Who runs the job?", at, "s-1"),
        ("assistant", "## The unit\n\n```yaml\nuser: deploy\n```", at, "s-1"),
    ]


def test_a_notes_own_tags_are_tidied_once_and_not_for_each_line(memory, load, monkeypatch):
    tidied, normalized = [], wiki.normalized
    monkeypatch.setattr(wiki, "normalized", lambda form, text: tidied.append(text) or normalized(form, text))
    lines = "".join(f"- Plank {number}\n" for number in range(100))
    load({".obsidian/app.json": "{}", "Hull.md": f"---\ntags: [boat, oak]\n---\n{lines}"})
    assert saved(memory, "tags") == [(("boat", "oak"),)] * 100
    assert len(tidied) < 10


def test_a_very_long_line_of_underscores_does_not_stall_basic_memorys_reader(memory, load):
    load({"Hull.md": f"## Observations\n- [fact] Oak\n\nSigned {'_' * 500_000}\n"}, format="basic-memory")
    assert sum(each.text.count("_") for each in memory.list(limit=1000)) == 500_000
