"""Decoding, chunking, Markdown and plain text."""

import random
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from ebbtide import EbbtideError
from ebbtide.adapters.files.markdown import chunks, front_matter
from ebbtide.adapters.files.textfiles import read_text
from ebbtide.adapters.transfer import import_path
from ebbtide.events.limits import MAX_TEXT

from support import texts

NOTES = """\
---
tags: [depot, vans]
date: 2026-01-03
reviewed: yes
---
# Depot

The café is shut.
It opens in May.

## Vans
- One is green
  - and old
- Two is red

```sh
# not a heading

make
```

Empty
-----
"""


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, end):
    text = "“Café crème” costs 4 €\nsecond line\n"
    (tmp_path / "a").write_bytes(text.replace("\n", end).encode(encoding))
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize(
    ("saved", "text"),
    [
        ("倉庫の鍵は受付にある\n".encode("utf-16-le"), "倉庫の鍵は受付にある\n"),
        ("Ключ лежит под ковриком\n".encode("utf-16-be"), "Ключ лежит под ковриком\n"),
        (b"a" * 2_000_000 + b"\xe9 ", "a" * 2_000_000 + "é "),
        ("Zoë à Zürich\n".encode() + b"caf\xe9\n", "Zoë à Zürich\ncafé\n"),
        ("The café is shut.\0\n".encode() + b"x" * 200, "The café is shut.\0\n" + "x" * 200),
        ("café".encode("cp1252"), "café"),
        ("„Gruß“ à l'île, ½ µm".encode("cp1252"), "„Gruß“ à l'île, ½ µm"),
        ("5 €".encode("utf-16-le"), "5 €"),
        (b"The caf\xe9 is shut\0\0\0\0", "The café is shut\0\0\0\0"),
        ("\ufffd stands for a lost letter".encode(), "\ufffd stands for a lost letter"),
        ("Ключ лежит под ковриком\n".encode("utf-32-le"), "Ключ лежит под ковриком\n"),
    ],
    ids=["japanese", "russian", "late", "mixed", "zero", "word", "symbols", "price", "crash", "lost", "utf-32"],
)
def test_the_encoding_is_told_from_the_whole_file(tmp_path, saved, text):
    (tmp_path / "a").write_bytes(saved)
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize(
    ("saved", "said"),
    [
        (random.Random(1).randbytes(4000), "binary"),
        (b"%PDF-1.7 and so on", "binary"),
        (bytes(100), "binary"),
        (b"text,tags\nThe van is green\0,a\n", "binary"),
        ("Ключ лежит под ковриком".encode("cp1251"), "save it as UTF-8"),
    ],
    ids=["noise", "pdf", "zeros", "a zero is not utf-16", "other code page"],
)
def test_what_is_not_readable_text_is_refused(tmp_path, saved, said):
    (tmp_path / "a").write_bytes(saved)
    with pytest.raises(EbbtideError, match=said):
        read_text(tmp_path / "a")


def test_chunks_follow_the_blocks_and_leave_out_the_front_matter():
    assert [tuple(chunk) for chunk in chunks(NOTES)] == [
        ("# Depot\n\nThe café is shut.\nIt opens in May.", 6, 9, "Depot"),
        ("## Vans\n- One is green\n  - and old", 11, 13, "Depot > Vans"),
        ("- Two is red", 14, 14, "Depot > Vans"),
        ("```sh\n# not a heading\n\nmake\n```", 16, 20, "Depot > Vans"),
        ("Empty\n-----", 22, 23, "Depot > Empty"),
    ]
    assert front_matter(NOTES.split("\n")) == NOTES.split("\n")[:5]


@pytest.mark.parametrize(
    "parts",
    [
        ["```md\n    ```\n\n# Code\n```"],
        ["- Run:\n  ```sh\n  make", "- Then rest"],
        ["Open a fence with:", "    ```"],
        ["<!--\n# Old title\n-->"],
        ["<!--", "Old title\n=====\n-->"],
        ["<!--\nAn old example:", "```\nmake\n-->"],
    ],
    ids=["indented fence in a fence", "open in an item", "in indented code", "heading", "underline", "open in comment"],
)
def test_a_fence_or_a_comment_ends_where_commonmark_says(parts):
    found = chunks("\n\n".join(["# Depot", "First", *parts, "## Vans", "Last"]))
    assert [(chunk.text, chunk.heading) for chunk in found] == [
        ("# Depot\n\nFirst", "Depot"),
        *((part, "Depot") for part in parts),
        ("## Vans\n\nLast", "Depot > Vans"),
    ]


def test_a_heading_is_found_after_a_deep_outline():
    outline = "".join(f"{'  ' * depth}- Level {depth}\n" for depth in range(40))
    assert chunks(f"{outline}# Vans\nLast")[-1].heading == "Vans"


def test_reading_utf8_settings_loads_no_parser_or_detector(tmp_path):
    (tmp_path / "settings.toml").write_text('# Café\nembedder = "none"\n', encoding="utf-8")
    script = "import ebbtide, sys; ebbtide.Memory.open(sys.argv[1]).close(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert not {"charset_normalizer", "ijson", "markdown_it"} & set(loaded)


def test_an_edit_changes_one_chunk():
    before, after = chunks(NOTES), chunks(NOTES.replace("in May.", "in May.\nOr so they say." * 9))
    assert [old.text == new.text for old, new in zip(before, after, strict=True)] == [False, True, True, True, True]


def test_a_long_paragraph_is_cut_at_sentences_and_recovers_from_an_edit():
    text = " ".join(f"Crate {number} is on shelf {number * 7 % 13}." for number in range(400))
    before, after = texts(chunks(text)), texts(chunks("A new first sentence. " + text))
    assert " ".join(before) == text
    assert all(len(part) <= 500 and part.endswith(".") for part in before)
    assert len(set(after) - set(before)) <= 3


def test_markdown_gives_a_memory_for_each_block_with_its_place(memory, tmp_path):
    (tmp_path / "depot.md").write_text(NOTES)
    assert import_path(memory, tmp_path / "depot.md").ok
    found = memory.list(order="oldest")
    assert [(each.text, each.context, each.source) for each in found] == [
        ("The café is shut.\nIt opens in May.", "Depot", "depot.md:8-9"),
        ("One is green\n- and old", "Depot > Vans", "depot.md:12-13"),
        ("Two is red", "Depot > Vans", "depot.md:14"),
        ("```sh\n# not a heading\n\nmake\n```", "Depot > Vans", "depot.md:16-20"),
        ("Empty", "Depot > Empty", "depot.md:22"),
    ]
    assert (found[0].tags, found[0].metadata) == (("depot", "vans"), {"reviewed": "yes"})
    assert found[0].at == datetime(2026, 1, 3, tzinfo=UTC)


def test_a_workspace_keeps_its_days_and_its_people_apart(memory, tmp_path):
    files = {
        "SOUL.md": "Be brief.",
        "users/ana.md": "- Likes tea",
        "users/bo.md": "- Likes tea",
        "memory/2025-12-30.md": "- Fired the kiln",
    }
    for name, text in files.items():
        (path := tmp_path / "workspace" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    import_path(memory, tmp_path / "workspace")
    memory.consolidate()
    found = {each.source: each for each in memory.list()}
    assert sorted(found) == sorted(f"{name}:1" for name in files)
    assert found["memory/2025-12-30.md:1"].at == datetime(2025, 12, 30, tzinfo=UTC)
    assert found["SOUL.md:1"].tags == ("persona",)
    assert memory.recall("what does bo like")[0].source == "users/bo.md:1"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("One line\nand its end.\n\nAnother.\n", ["One line\nand its end.", "Another."]),
        ("buy clay\n- fix the kiln\n\n\n", ["buy clay", "fix the kiln"]),
        (f"{'word ' * 12}and\nthe rest.", [f"{'word ' * 12}and\nthe rest."]),
        ("text, and nothing else\nmore of it", ["text, and nothing else", "more of it"]),
    ],
)
def test_plain_text_is_read_by_paragraph_or_by_line(memory, tmp_path, content, expected):
    (tmp_path / "a.txt").write_text(content)
    import_path(memory, tmp_path / "a.txt")
    assert texts(memory.list(order="oldest")) == expected


@pytest.mark.parametrize(
    "text",
    ["x" * (MAX_TEXT * 7 // 2), " ".join(f"{n:x>99}" for n in range(MAX_TEXT // 40))],
    ids=["equal parts", "words"],
)
def test_a_text_past_the_limit_is_split_and_nothing_is_lost(memory, tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    import_path(memory, tmp_path / "a.txt")
    parts, position = texts(memory.list(order="oldest")), memory.position
    assert "".join(parts).replace(" ", "") == text.replace(" ", "")
    assert import_path(memory, tmp_path / "a.txt").repeats == len(parts) > 2
    assert memory.position == position
