"""A scope's name is sealed, so erasing the scope takes the name too."""

import shutil

import pytest

from ebbtide import Memory, NotFoundError
from ebbtide.store import disk

from support import ROOT, texts

NAME = "jane.roe@example.org"


def holders(folder):
    return [path.name for path in folder.iterdir() if NAME.encode() in path.read_bytes()]


def test_no_file_holds_the_name_and_it_is_gone_after_the_erase(open_memory, monkeypatch):
    monkeypatch.setattr(disk, "SNAPSHOT_AFTER", 0)
    with open_memory() as memory:
        saved = memory.remember("The van is green", scope=NAME)
        task, debate = memory.tasks.add("Call", scope=NAME), memory.decisions.open("Which van?", scope=NAME)
        memory.remember("The van is red", scope="kept")
    memory, other = open_memory(), open_memory()
    assert (holders(memory.path), other.scopes(), memory.get(saved.id).scope) == ([], [NAME, "kept"], NAME)
    digest, erasure = memory.digest(), memory.erase_scope(NAME)
    assert erasure.ids == (saved.id, task.id, debate.id) and "name" not in " ".join(erasure.unreached)
    for reader in (memory, other, memory.as_of(saved.position), open_memory()):
        assert NAME not in repr((reader.scopes(), reader.list(None, status=None), reader.get(saved.id)))
    assert NAME not in repr(memory.events()) and memory.as_of(erasure.position - 1).digest() == digest
    assert memory.erase_scope(NAME).ids == () and memory.verify().ok
    with pytest.raises(NotFoundError):
        memory.erase_scope("never")


def test_an_erased_name_can_begin_a_new_scope(memory, open_memory):
    watcher = open_memory()
    memory.remember("The van is green", scope=NAME)
    assert watcher.scopes() == [NAME] and watcher.list(NAME)
    memory.erase_scope(NAME)
    memory.remember("The van is blue", scope=NAME)
    assert texts(watcher.recall("van", scope=NAME)) == texts(watcher.list(NAME, status=None)) == ["The van is blue"]


def test_a_name_that_looks_like_a_label_is_a_scope_of_its_own(memory):
    for scope in ("first", "#0", "#1"):
        memory.remember(f"In {scope}", scope=scope)
    assert [texts(memory.list(scope)) for scope in ("first", "#0", "#1", "#2")] == [
        ["In first"],
        ["In #0"],
        ["In #1"],
        [],
    ]


def test_an_older_scope_goes_on_saying_that_its_name_stays(tmp_path):
    shutil.unpack_archive(ROOT / "tests/promises/seeded-1.0.zip", tmp_path)
    with Memory.open(tmp_path / "store", background=False, embedder=None) as memory:
        memory.remember("One more", scope="user/7")
        assert memory.events(kind="scope_opened") == []
        assert "name stays" in memory.erase_scope("user/7").unreached[0]
