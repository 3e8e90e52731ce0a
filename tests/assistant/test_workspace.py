import os
import random
import subprocess
import sys

import pytest

from ebbtide import InvalidInputError, NotFoundError, StoreError

from support import kinds, run_cli, wait_for, workspaces
from support.workspaces import holding, put

open_workspace, workspace = workspaces.open_workspace, workspaces.workspace

FACTS = "".join(f"- Shelf {n} holds the item{n}x\n" for n in range(30))


def test_missing_files_are_created_and_existing_ones_left_as_they_are(tmp_path, open_workspace):
    theirs = {"SOUL.md": b"Be dry.", "USER.md": b"Keeps bees\r\n", "memory/2025-03-04.md": b"The kiln cracked\n"}
    (tmp_path / "notes/memory").mkdir(parents=True)
    for file, raw in theirs.items():
        (tmp_path / "notes" / file).write_bytes(raw)
    workspace = open_workspace()
    assert {file: (workspace.folder / file).read_bytes() for file in theirs} == theirs
    assert all((workspace.folder / file).is_file() for file in ("MEMORY.md", "HEARTBEAT.md", "users/default.md"))
    assert workspace.search("bees")[0].path == "USER.md"
    assert f"{holding(workspace, 'kiln')[0].at:%F}" == "2025-03-04"
    assert workspace.memory.path == workspace.folder / ".ebbtide"


def test_search_gives_path_lines_and_a_short_snippet(workspace):
    put(workspace, "MEMORY.md", "# Memory\n\nFirst.\n\n" + "Some filler here. " * 20 + "\nThe canoe is in the barn.\n")
    found = workspace.search("canoe", max_results=1)
    assert [(each.path, each.lines) for each in found] == [("MEMORY.md", (5, 6))]
    assert "canoe" in found[0].snippet
    assert len(found[0].snippet) <= 200


def test_a_line_inserted_above_costs_one_event_and_moves_the_lines_below(workspace):
    put(workspace, "shelves.md", FACTS)
    id = holding(workspace, "item29x")[0].id
    workspace.memory.touch(id)
    energy, position = workspace.memory.get(id).energy, workspace.memory.position
    put(workspace, "shelves.md", f"- The ladder is outside\n{FACTS}")
    assert kinds(workspace.memory.events(position)) == ["remembered"]
    assert workspace.memory.get(id).energy == energy
    best = workspace.search("item29x")[0]
    assert (best.id, best.lines) == (id, (31, 31))


def test_a_rename_keeps_ids_and_energy_even_while_the_workspace_is_closed(open_workspace):
    workspace = open_workspace()
    put(workspace, "shelves.md", FACTS)
    workspace.memory.touch(holding(workspace, "item3x")[0].id)
    before = {record.id: record.energy for record in holding(workspace, "Shelf")}
    workspace.close()
    (workspace.folder / "shelves.md").rename(workspace.folder / "store room.md")
    workspace.folder.rename(workspace.folder.with_name("moved"))
    workspace = open_workspace("moved")
    assert {record.id: record.energy for record in holding(workspace, "Shelf")} == before
    assert {record.source for record in holding(workspace, "Shelf")} == {str(workspace.folder / "store room.md")}


def test_an_edit_is_a_new_version_and_removed_text_leaves_recall_until_it_returns(workspace):
    put(workspace, "a.md", "The boiler code is 7714\n\nThe van is green\n")
    boiler, van = (holding(workspace, word)[0].id for word in ("boiler", "van"))
    workspace.memory.update(van, pinned=True)
    synced = put(workspace, "a.md", "The boiler code is 9000\n")
    assert (synced.added, synced.updated, synced.removed) == (0, 1, 1)
    assert workspace.memory.get(boiler).text == "The boiler code is 9000"
    assert not [found for found in workspace.search("van green 7714") if "van" in found.text or "7714" in found.text]
    put(workspace, "b.md", "The van is green\n")
    assert [(record.id, record.pinned) for record in holding(workspace, "van")] == [(van, True)]


def test_a_forgotten_chunk_stays_hidden_and_the_file_overrules_an_update(workspace):
    put(workspace, "a.md", "The van is green\n\nThe boiler code is 7714\n")
    forgetting = workspace.memory.forget(holding(workspace, "van")[0].id)
    workspace.memory.update(holding(workspace, "boiler")[0].id, text="Something else")
    workspace.sync()
    assert [len(holding(workspace, word)) for word in ("van", "Something", "boiler")] == [0, 0, 1]
    workspace.memory.undo(forgetting.position)
    assert workspace.search("van")[0].lines == (1, 1)


def test_after_any_edits_the_store_mirrors_the_files_and_another_sync_logs_nothing(open_workspace):
    first, second, chance = open_workspace(), open_workspace(), random.Random(7)
    files = {name: [] for name in ("a.md", "b.md", "users/ann.md")}
    for _ in range(40):
        lines = files[name := chance.choice(list(files))]
        del lines[chance.randrange(6) :: 4]
        lines += [f"- Crate {chance.randrange(8)} is full" for _ in range(chance.randrange(4))]
        chance.shuffle(lines)
        put(chance.choice([first, second]), name, "\n".join(lines))
        stored = sorted((record.metadata["path"], record.text) for record in holding(first, "Crate"))
        assert stored == sorted((name, line) for name, lines in files.items() for line in lines)
        position = first.memory.position
        first.sync(), second.sync()
        assert first.memory.position == position


def test_the_watcher_syncs_an_atomic_save(open_workspace):
    workspace = open_workspace(watch=True)
    put(workspace, "MEMORY.md", "The van is green\n")
    van = holding(workspace, "van")[0].id
    for word in ("kiln", "canoe"):
        (workspace.folder / "MEMORY.md.tmp").write_text(f"A {word} arrived\n\nThe van is green\n")
        (workspace.folder / "MEMORY.md").rename(workspace.folder / "MEMORY.md~")
        (workspace.folder / "MEMORY.md.tmp").rename(workspace.folder / "MEMORY.md")
        wait_for(lambda word=word: holding(workspace, word) and holding(workspace, "van"))
    assert [record.id for record in holding(workspace, "van")] == [van]


def test_each_write_goes_to_its_file(workspace):
    workspace.write_memory("Daily thing")
    workspace.write_memory("Lasting thing", daily=False)
    workspace.update_soul("Be dry", append=False)
    workspace.update_soul("Be exact")
    workspace.update_user("ann", "Keeps bees")
    written = {
        "memory/2026-01-05.md": "# 2026-01-05\n\nDaily thing\n",
        "MEMORY.md": "# Memory\n\nLasting thing\n",
        "SOUL.md": "Be dry\n\nBe exact\n",
        "users/ann.md": "# ann\n\nKeeps bees\n",
    }
    assert {file: (workspace.folder / file).read_text() for file in written} == written
    assert not holding(workspace, "helpful assistant")


@pytest.mark.parametrize(
    ("encoding", "addition", "afterwards"),
    [
        ("utf-16", "Crème 鍵", "utf-16"),
        ("utf-16-be", "Crème 鍵", "utf-16-be"),
        ("utf-32-le", "Crème 鍵", "utf-32-le"),
        ("utf-8-sig", "Crème 鍵", "utf-8-sig"),
        ("cp1252", "Crème for 5 €", "cp1252"),
        ("cp1252", "Crème 鍵", "utf-8-sig"),
    ],
)
def test_appending_keeps_a_file_readable_in_its_encoding(workspace, encoding, addition, afterwards):
    path = workspace.folder / "MEMORY.md"
    path.write_bytes("The café opens\r\nat nine".encode(encoding))
    workspace.write_memory(addition, daily=False)
    assert path.read_bytes().decode(afterwards) == f"The café opens\r\nat nine\r\n\r\n{addition}\r\n"
    assert [(found.text, found.lines) for found in workspace.search("Crème", 1)] == [(addition, (4, 4))]


def test_a_file_that_cannot_be_read_is_named_and_keeps_its_chunks(workspace):
    put(workspace, "a.md", "The van is green\n")
    (workspace.folder / "a.md").write_bytes(b"\x89PNG\0\0\0")
    (workspace.folder / "huge.md").touch()
    os.truncate(workspace.folder / "huge.md", 10**10)
    skipped = workspace.sync().skipped
    assert "binary" in skipped["a.md"]
    assert "limit" in skipped["huge.md"]
    assert workspace.search("van")[0].path == "a.md"


def test_control_characters_cannot_make_the_notes_unreadable(workspace):
    workspace.write_memory("\0\1\2" * 500 + " kiln")
    assert not workspace.sync().skipped
    assert holding(workspace, "kiln")


def test_workspaces_that_are_given_one_memory_leave_it_open_and_each_other_alone(open_workspace, memory):
    saved = memory.remember("The spare fuse is behind the meter")
    home, work = open_workspace("home", memory=memory), open_workspace("work", memory=memory)
    put(home, "a.md", "The van is green\n")
    put(work, "a.md", "The kiln is hot\n")
    home.sync()
    assert [(found.id, found.path) for found in home.search("fuse", 1)] == [(saved.id, None)]
    home.close()
    assert [len(holding(work, word)) for word in ("van", "kiln")] == [1, 1]
    assert not (home.folder / ".ebbtide").exists()
    with pytest.raises(StoreError, match="closed"):
        home.sync()


def test_two_processes_lose_and_double_nothing_and_exit_without_closing(tmp_path, open_workspace):
    code = (
        "import sys; from ebbtide.assistant import Workspace\n"
        "workspace = Workspace(sys.argv[1], embedder=None)\n"
        "for n in range(15): workspace.write_memory(f'Crate {sys.argv[2]}{n}', daily=False)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, tmp_path / "notes", name]) for name in "ab"]
    assert [writer.wait(200) for writer in writers] == [0, 0]
    workspace = open_workspace()
    crates = [record.text.split()[-1] for record in holding(workspace, "Crate")]
    assert sorted(crates) == sorted(f"{name}{n}" for name in "ab" for n in range(15))
    assert not workspace.memory.events(kind="forgotten")


def test_tasks_keep_their_status_and_times_across_a_restart(open_workspace, clock):
    workspace = open_workspace()
    id, created = workspace.add_task("Fire the kiln", "Cone 6", {"shelf": 2}), clock.now
    other = workspace.add_task("Wash the van")
    clock.advance(hours=1)
    workspace.update_task(id, "in_progress")
    with pytest.raises(InvalidInputError, match="pending, in_progress, completed"):
        workspace.update_task(id, "done")
    with pytest.raises(NotFoundError):
        workspace.update_task("t0", "completed")
    workspace.close()
    workspace = open_workspace()
    (task,) = workspace.get_tasks("in_progress")
    assert (task.id, task.metadata, task.created, task.updated) == (id, {"shelf": 2}, created, clock.now)
    assert [task.id for task in workspace.get_tasks("pending")] == [other]


def test_the_task_command_shares_a_workspaces_tasks(workspace):
    id = run_cli("task", "add", "Fire \x1b[2J the kiln", "--workspace", workspace.folder).stdout.split()[0]
    run_cli("task", "update", id, "completed", "--store", workspace.memory.path)
    assert [task.id for task in workspace.get_tasks("completed")] == [id]
    assert "Fire \\x1b[2J the kiln" in run_cli("task", "list", "--workspace", workspace.folder).stdout
    assert run_cli("task", "list", "--json").stdout.strip() == "[]"
