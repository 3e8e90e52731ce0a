"""`import_path(sync=True)` and `ebbtide import --sync [--watch]`."""

import shutil
import subprocess
import sys

import pytest

from ebbtide import EbbtideError, Memory
from ebbtide.adapters.transfer import import_path

from support import run_cli, wait_for
from support.files import saved, write

BOAT = "# Boat\n- The mooring is number 14\n- The tender leaks\n- Rent: 900\n"
LINES = ["The mooring is number 14", "The tender leaks", "Rent: 900"]


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "notes", {"boat.md": BOAT})


@pytest.fixture
def sync(memory, folder):
    return lambda files=None, **options: import_path(memory, write(folder, files or {}), sync=True, **options)


def ids(memory):
    return dict(saved(memory, "text", "id"))


def test_an_edit_keeps_id_and_energy_and_a_deleted_line_is_forgotten(memory, sync):
    assert sync().imported == 3
    before = ids(memory)
    memory.touch(before[LINES[0]], boost=True)
    energy = memory.get(before[LINES[0]]).energy
    report = sync({"boat.md": BOAT.replace("14", "15").replace("- The tender leaks\n", "")})
    assert (report.imported, report.updated, report.forgotten, report.repeats) == (0, 1, 1, 1)
    edited = memory.get(before[LINES[0]])
    assert (edited.text, edited.energy, edited.source, edited.context) == (
        LINES[0][:-1] + "5",
        energy,
        "boat.md",
        "Boat",
    )
    assert memory.get(before[LINES[1]]).status == "forgotten"
    sync({"boat.md": BOAT})
    sync({"boat.md": BOAT.replace("900", "950")})
    assert list(ids(memory).values()) == list(before.values())


def test_lines_that_move_cost_no_event_and_the_folder_is_never_written_to(memory, folder, sync):
    sync()
    position = memory.position
    write(folder, {"boat.md": "# Boat\n\n\n" + "".join(f"- {line}\n" for line in reversed(LINES))})
    changed = [path.stat().st_ctime_ns for path in (folder, *folder.iterdir())]
    assert (sync().repeats, memory.position) == (3, position)
    assert [path.stat().st_ctime_ns for path in (folder, *folder.iterdir())] == changed


def test_a_file_or_the_whole_folder_can_be_moved(memory, folder, sync):
    sync()
    before = ids(memory)
    (folder / "boat.md").rename(folder / "ketch.md")
    sync()
    moved = folder.rename(folder.with_name("moved"))
    assert import_path(memory, write(moved, {"ketch.md": BOAT.replace("- Rent: 900\n", "")}), sync=True).forgotten == 1
    assert saved(memory, "id", "source") == [(before[line], "ketch.md") for line in LINES[:2]]


def test_a_missing_or_unmounted_folder_forgets_nothing(memory, folder, sync):
    sync()
    shutil.rmtree(folder)
    with pytest.raises(EbbtideError, match="No such file"):
        sync()
    folder.mkdir()
    assert "may not be mounted" in sync({".DS_Store": ""}).problems[0].message
    assert saved(memory) == LINES
    assert sync({"empty.md": ""}).forgotten == 3


@pytest.mark.parametrize("damaged", ['[\n{"text": "One"},\n{"text": "Tw', "\0" * 50])
def test_a_file_that_cannot_be_read_in_full_forgets_nothing(memory, sync, damaged):
    sync({"rows.json": [{"text": "One"}, {"text": "Two"}]})
    assert sync({"rows.json": damaged}).forgotten == 0
    assert sync({"rows.json": [{"text": "Two"}]}).forgotten == 1
    assert saved(memory) == [*LINES, "Two"]


@pytest.mark.parametrize("alone", [False, True])
def test_a_sync_takes_over_a_plain_import_of_the_same_files_only(memory, folder, tmp_path, alone):
    other = write(tmp_path / "other", {"boat.md": "# Boat\n- The dinghy is red\n"})
    path = folder / "boat.md" if alone else folder
    import_path(memory, path, other)
    memory.remember("Said by hand")
    before = ids(memory)
    memory.forget(before["Rent: 900"])
    write(folder, {"boat.md": BOAT.replace("- The tender leaks\n", "")})
    for _ in range(2):
        assert import_path(memory, path, sync=True).imported == 0
        assert ids(memory) == {text: before[text] for text in (LINES[0], "The dinghy is red", "Said by hand")}


def test_a_plain_import_or_a_sync_of_a_part_doubles_nothing(memory, folder, sync):
    sync({"rows.csv": "text\nA row"})
    assert import_path(memory, folder).imported == 0
    assert import_path(memory, folder / "boat.md", sync=True).imported == 0
    assert (sync().imported, saved(memory)) == (0, [*LINES, "A row"])


def test_folders_and_scopes_do_not_touch_each_other(memory, folder, sync, tmp_path):
    sync(), sync(scope="crew")
    import_path(memory, write(tmp_path / "copy", {"boat.md": BOAT}), sync=True)
    assert sync({"boat.md": ""}).forgotten == 3
    assert saved(memory, scope="crew") == saved(memory, scope="default") == LINES


def test_what_its_owner_forgot_or_erased_stays_out(memory, sync):
    sync()
    memory.forget(ids(memory)[LINES[0]])
    memory.erase(ids(memory)[LINES[1]])
    for _ in range(2):
        assert sync().imported == 0
        assert saved(memory) == LINES[2:]


def test_labels_follow_the_file_and_the_owners_stay(memory, sync):
    sync({"boat.md": "---\ntags: [old]\nberth: 4\n---\nA line"})
    (record,) = memory.list()
    memory.update(record.id, tags=[*record.tags, "mine"], metadata=record.metadata | {"seen": True}, pinned=True)
    sync({"boat.md": "---\ntags: [new]\n---\n# Ketch\nA line"})
    record = memory.get(record.id)
    assert (record.tags, record.pinned, record.context) == (("new", "mine"), True, "Ketch")
    assert set(record.metadata) == {"seen", "synced"}


def test_a_row_with_a_key_of_its_own_can_be_rewritten(memory, sync):
    sync({"boat.md": "", "a.jsonl": [{"text": "Moored at Hull", "key": "place"}]})
    sync({"a.jsonl": [{"text": "In the yard", "key": "place"}]})
    assert saved(memory) == ["In the yard"]


def test_links_between_synced_notes_are_made_once(sync):
    assert [sync({"crew.md": "Sails the [[boat]]"}).links for _ in range(2)] == [1, 0]


def test_the_command_watches_a_folder_even_after_it_was_replaced(folder, tmp_path):
    store = tmp_path / "watched"
    run_cli("import", "-", "--sync", expect=2)
    command = [sys.executable, "-m", "ebbtide", "import", folder, "--sync", "--watch", "--no-embed", "--store", store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Imported 3 memories" in process.stdout.readline()
            with Memory.open(store, background=False, embedder=None) as memory:
                folder.rename(tmp_path / "away")
                assert any("No such file" in line for line in process.stderr)
                assert saved(memory) == LINES
                for text in ("A new folder", "Changed once more"):
                    write(folder, {"boat.md": text})
                    wait_for(lambda text=text: saved(memory) == [text], 60)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_a_line_that_is_added_later_has_its_place_in_the_section(memory, sync):
    mooring, tender, rent = LINES
    for lines in (
        LINES,
        ["Berth: north", mooring, "Depth is two metres", "Fuel at noon", tender, rent, "Sold in May"],
        ["Keys: office", "Berth: north", mooring, "Depth is three metres", "Gate shuts early", "Fuel at noon", rent],
    ):
        sync({"boat.md": "# Boat\n" + "".join(f"- {line}\n" for line in lines)})
        (hit,) = memory.recall("mooring", limit=1)
        assert [each.text for each in memory.section(hit.id)] == hit.surroundings.split("\n") == lines
        position = memory.position
        assert [each.text for each in memory.as_of(position).section(hit.id)] == lines
        assert (sync().repeats, memory.position) == (len(lines), position)


def test_a_short_edit_keeps_its_id_though_a_line_is_added_beside_it(memory, sync):
    sync()
    rent = ids(memory)["Rent: 900"]
    sync({"boat.md": BOAT.replace("900", "950") + "- Sold in May\n"})
    assert ids(memory)["Rent: 950"] == rent
