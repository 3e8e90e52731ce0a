import json
import subprocess
import sys
import threading

import pytest

from ebbtide import DamagedStoreError, InvalidInputError, RefusedError
from ebbtide.store import lmdb_log
from ebbtide.store.keys import SLOT_BYTES

from support import run_cli, texts, wait_for
from support.tampering import flip, live_a_little


def test_a_backup_opens_as_the_same_store(memory, clock, open_memory, tmp_path):
    ids = live_a_little(memory, clock)
    memory.erase(ids["far"])
    made = memory.backup(tmp_path / "copy")
    copy = open_memory("copy")
    assert (copy.digest(), copy.verify().head) == (memory.digest(), made.head)
    assert copy.verify(memory.verify().head).ok and made.position == memory.position
    assert copy.list(None, status=None) == memory.list(None, status=None)
    assert copy.stats().backlog == memory.stats().backlog
    assert (tmp_path / "copy").stat().st_mode & 0o777 == 0o700


def test_a_backup_holds_no_key_to_what_is_saved_later(memory, open_memory, tmp_path):
    memory.remember("The van is green")
    memory.backup(tmp_path / "copy")
    assert (tmp_path / "copy/keys").stat().st_size == 2 * SLOT_BYTES
    open_memory("copy").remember("The van is red")
    slot = slice(2 * SLOT_BYTES, 3 * SLOT_BYTES)
    assert (tmp_path / "copy/keys").read_bytes()[slot] != (memory.path / "keys").read_bytes()[slot]


def test_an_erase_does_not_reach_an_older_backup_and_says_so(memory, open_memory, tmp_path):
    saved = memory.remember("The locker word is plumtrellis")
    memory.backup(tmp_path / "copy")
    assert "Backups" in memory.erase(saved.id).unreached[-1]
    assert open_memory("copy").get(saved.id).text == "The locker word is plumtrellis"


def test_backups_taken_during_saves_and_erases_all_verify(memory, open_memory, tmp_path):
    stop, saved = threading.Event(), []

    def churn(other=open_memory()):  # noqa: B008 - one handle for the thread
        while not stop.is_set():
            saved.append(other.remember(f"Crate {len(saved)} has arrived").id)
            other.erase(other.remember("The locker word is plumtrellis").id)

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        for number in range(5):
            wait_for(lambda: len(saved) > 2 * number)  # noqa: B023
            before = list(saved)
            memory.backup(tmp_path / f"copy{number}")
            copy = open_memory(f"copy{number}", read_only=True)
            assert copy.verify().problems == [] and all(copy.get(id).text.startswith("Crate") for id in before)
    finally:
        stop.set()
        thread.join()


def test_a_backup_grows_past_the_first_map(memory, open_memory, tmp_path, monkeypatch):
    memory.remember_many({"text": f"{number} " + "long " * 10_000} for number in range(20))
    monkeypatch.setattr(lmdb_log, "INITIAL_MAP_BYTES", 1 << 17)
    memory.backup(tmp_path / "copy")
    assert open_memory("copy").digest() == memory.digest()


def test_a_target_that_holds_anything_is_refused_and_untouched(memory, tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/thesis.txt").write_text("years of work")
    for target in (tmp_path / "papers", tmp_path / "papers/thesis.txt"):
        with pytest.raises(RefusedError, match="not an empty folder"):
            memory.backup(target)
    for target in (memory.path, memory.path / "inner"):
        with pytest.raises(InvalidInputError, match="inside it"):
            memory.backup(target)
    assert [path.read_text() for path in (tmp_path / "papers").iterdir()] == ["years of work"]


def test_a_damaged_store_is_not_backed_up_as_if_it_were_sound(memory, tmp_path):
    memory.remember("The van is green")
    flip(memory.path / "keys", SLOT_BYTES + 1)
    with pytest.raises(DamagedStoreError, match="key file"):
        memory.backup(tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


def test_a_backup_that_was_killed_does_not_open_as_a_store(memory, open_memory, tmp_path):
    memory.remember("The van is green")
    script = (
        "import ebbtide, os, sys; ebbtide.Memory.open(sys.argv[1]).backup(sys.argv[2], progress=lambda *_: os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script, memory.path, tmp_path / "copy"]).returncode == 9
    with pytest.raises(DamagedStoreError, match="not finished"):
        open_memory("copy")


def test_a_backup_can_be_moved_into_place_while_the_old_files_are_open(memory, open_memory, tmp_path):
    memory.remember("The van is green")
    memory.backup(tmp_path / "copy")
    memory.remember("The van is lost")
    memory.path.rename(tmp_path / "old")
    (tmp_path / "copy").rename(memory.path)
    assert texts(open_memory().list()) == ["The van is green"]


def test_the_command_backs_up_a_store_that_is_open_elsewhere(memory, open_memory, tmp_path):
    memory.remember("The van is green")
    made = json.loads(run_cli("backup", tmp_path / "copy", "--store", memory.path, "--json").stdout)
    assert made["head"] == memory.verify().head and texts(open_memory("copy").list()) == ["The van is green"]
    assert "not an empty folder" in run_cli("backup", tmp_path / "copy", "--store", memory.path, expect=1).stderr
