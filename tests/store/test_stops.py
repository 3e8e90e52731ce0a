"""A suspended process keeps its locks. Opening, reading and closing go on without them."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from ebbtide import Memory, StoreError
from ebbtide.commands.using import Touch
from ebbtide.store import disk, turns
from ebbtide.store.files import FileLock

from support import texts, wait_for
from support.stopping import in_a_thread

DEPOT = "The depot is in Ghent"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr("ebbtide.actors.runtime.system._STOP_SECONDS", 0.1)
    monkeypatch.setattr(disk, "SNAPSHOT_AFTER", 0)


def stop_within(folder, during):
    def stop_if(is_due):
        if is_due and armed:
            armed.clear()
            signal.raise_signal(signal.SIGSTOP)

    def clock():  # it is read inside the write
        stop_if(during == "write")
        return datetime.now(UTC)

    armed, disk.SNAPSHOT_AFTER = [], 0
    sys.addaudithook(lambda event, arguments: stop_if(event == "os.rename" and "snapshot" in str(arguments[1])))
    with Memory.open(folder, background=False, embedder=None, clock=clock) as memory:
        memory.remember(DEPOT)
        armed.append(True)
        memory.remember("The van is green")


@contextmanager
def suspended(folder, during):
    with subprocess.Popen([sys.executable, __file__, folder, during]) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            yield
        finally:
            process.send_signal(signal.SIGCONT)
    assert process.returncode == 0


@pytest.mark.parametrize("during", ["write", "snapshot"])
def test_every_read_goes_on_while_a_process_is_suspended(open_memory, tmp_path, during):
    def read(name, **options):
        with open_memory(**options) as memory:
            memory.settle()
            found = memory.recall("depot")[0]
            assert found.text == memory.get(found.id).text == DEPOT and memory.history(found.id)
            assert memory.stats().memories and memory.list() and memory.brief("depot") and memory.verify().ok
            assert memory.backup(tmp_path / name).position

    with suspended(tmp_path / "store", during):
        in_a_thread(lambda: read("plain")).result(60)
        in_a_thread(lambda: read("busy", background=True)).result(60)
        in_a_thread(lambda: read("read-only", read_only=True)).result(60)
    memory = open_memory()
    assert len(memory.list()) == 2 and memory.verify().ok


def test_what_was_held_up_is_logged_once_the_other_process_goes_on(memory, caplog):
    saved = memory.remember(DEPOT)
    with FileLock(memory.path / "writer.lock"):
        in_a_thread(memory.settle).result(60)
        assert "not embedded" in caplog.text and texts(memory.recall("depot")) == [DEPOT]
        assert memory.get(saved.id).accesses == 0
    wait_for(lambda: memory.get(saved.id).accesses == 1 and not memory.stats().backlog["embedder"])


def test_closing_waits_for_a_command_that_was_told(memory, open_memory):
    saved = memory.remember(DEPOT)
    with FileLock(memory.path / "writer.lock"):
        memory.writer.tell(Touch(saved.id))
        closing = in_a_thread(memory.close)
        with pytest.raises(TimeoutError):
            closing.result(0.5)
    closing.result(60)
    assert open_memory().events(kind="touched")


def test_a_save_that_is_still_waiting_at_the_close_is_refused(memory, open_memory):
    with FileLock(memory.path / "writer.lock"):
        saving = in_a_thread(lambda: memory.remember(DEPOT))
        wait_for(memory._store.disk_log.turns.is_held_up)
        in_a_thread(memory.close).result(60)
    with pytest.raises(StoreError, match="closed"):
        saving.result(60)
    assert open_memory().list() == []


def test_a_process_that_is_suspended_in_the_vault_holds_up_no_reader(memory, open_memory, tmp_path):
    def read():
        with open_memory(vault=tmp_path / "vault") as reader:
            reader.settle()
            return texts(reader.recall("depot"))

    memory.remember(DEPOT)
    with FileLock(memory.path / "vault.lock"):
        assert in_a_thread(read).result(60) == [DEPOT]


if __name__ == "__main__":
    stop_within(*sys.argv[1:])
