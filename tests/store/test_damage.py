"""Damaged files and hostile conditions give a clear error: no signal, no hang, no silently emptier store.

Whatever could end in a signal runs in a process of its own. A long run of flipped bytes:
PYTHONPATH=tests python tests/store/test_damage.py [--flips N]
"""

import argparse
import os
import random
import resource
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import traceback
from collections import Counter
from hashlib import sha256
from pathlib import Path

import msgspec
import pytest

from ebbtide import DamagedStoreError, EbbtideError, Memory, StoreError
from ebbtide.events.codec import HASH_BYTES
from ebbtide.store import lmdb_log, pages
from ebbtide.store.disk import DiskStore
from ebbtide.store.keys import SLOT_BYTES

from support import Clock, WordEmbedder, run_cli, texts
from support.tampering import flip, flip_event, live_a_little

NOBODY = 65534
PAGE = resource.getpagesize()
QUIET = {"background": False, "embedder": None}


def isolated_run(function, *arguments):
    """Call a function of this module in a fresh interpreter, which must end well."""
    script = f"import sys, test_damage; test_damage.{function.__name__}(*sys.argv[1:])"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr


def forked(function):
    """The exit code of a child that runs the function: what it returns, 70 if it raises, or minus a signal."""
    if (child := os.fork()) == 0:
        signal.alarm(30)
        try:
            os._exit(function() or 0)
        except BaseException:
            traceback.print_exc()
            os._exit(70)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.fixture
def folder(memory, clock):
    live_a_little(memory, clock)
    memory.close()
    return memory.path


# Flipped bytes


def telling_offsets(data):
    """Both meta records, every page's header and offsets, and the start of its first and last node."""
    offsets = [page * PAGE + at for page in (0, 1) for at in range(152)]
    for start in range(2 * PAGE, len(data), PAGE):
        kind, end = struct.unpack_from("=HH", data, start + 10)
        end = end if kind in (1, 2) else 16
        nodes = struct.unpack_from(f"={(end - 16) // 2}H", data, start + 16)
        offsets += range(start, start + min(end, 24))
        offsets += [start + at for node in nodes[:1] + nodes[-1:] for at in range(node, min(node + 64, PAGE))]
    return offsets


def fuzz(root, flips, seed=0):
    sound, work, clock, chance = Path(root, "sound"), Path(root, "work"), Clock(), random.Random(int(seed))
    with Memory.open(sound, clock=clock, background=False, embedder=WordEmbedder()) as memory:
        live_a_little(memory, clock)
        for text in ("long " * 2000, *(f"Crate {number} has arrived " * 4 for number in range(25))):
            memory.remember(text)
        digest = memory.digest()
    data = (sound / "data.mdb").read_bytes()

    def use(as_if_large):
        if as_if_large:
            pages.WALK_ALWAYS_BYTES = 0
        try:
            with Memory.open(work, clock=clock, **QUIET) as memory:
                assert memory.digest() == digest, "the store opened with other contents"
                memory.touch(memory.remember("The van is green").id)
                memory.consolidate(actors="promote")
                assert memory.replay().matches
        except EbbtideError:
            return 1

    # These once ended in SIGBUS, or silently in the commit before the last.
    known = [(start + 17, 0xFF) for start in range(2 * PAGE, len(data), PAGE)]
    known += [(page * PAGE + at, 2) for page in (0, 1) for at in (144, 147)]
    telling, outcomes = telling_offsets(data), Counter()
    offsets = [chance.choice(telling) if n % 4 else chance.randrange(len(data)) for n in range(int(flips))]
    masks = (0xFF, 0xFF, *(1 << bit for bit in range(8)))
    for number, (offset, bits) in enumerate(known + [(offset, chance.choice(masks)) for offset in offsets]):
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(sound, work)
        flip(work / "data.mdb", offset, bits)
        code = forked(lambda: use(number < len(known) or number % 2))  # noqa: B023
        assert code in (0, 1), f"exit code {code} with bits {bits:#x} of byte {offset % PAGE} in page {offset // PAGE}"
        outcomes["refused" if code else "harmless"] += 1
    assert outcomes["refused"] and outcomes["harmless"]
    print(dict(outcomes))


def test_a_flipped_byte_is_harmless_or_a_clear_error(tmp_path):
    isolated_run(fuzz, tmp_path, 50)


def test_a_flipped_byte_in_an_event_behind_the_snapshot_is_met_when_it_is_read(memory, open_memory):
    saved = memory.remember_many({"text": f"Crate {number}"} for number in range(1200))
    record = memory._store.log.records(9, 1)[0]
    memory.close()
    flip(memory.path / "data.mdb", (memory.path / "data.mdb").read_bytes().rindex(record) + len(record) - 5)
    with pytest.raises(DamagedStoreError, match="position 10 "):
        open_memory().get(saved[8].id)


def test_an_altered_event_that_still_decodes_is_not_folded(memory, open_memory):
    position = memory.touch(memory.remember("The van is green").id).position
    memory.close()
    flip_event(memory.path, position)  # the last byte of a touch is its step in strength
    with pytest.raises(DamagedStoreError, match=f"position {position} does not match its hash"):
        open_memory()


# Files that are cut, empty or missing


@pytest.mark.parametrize("size", [0, 1, 100, PAGE, 2 * PAGE, 3 * PAGE + 7, -PAGE, -1])
def test_a_truncated_or_empty_data_file_is_an_error(folder, size):
    data = (folder / "data.mdb").read_bytes()[:size]
    (folder / "data.mdb").write_bytes(data)
    assert "data.mdb" in run_cli("remember", "The van is green", "--store", folder, expect=1).stderr
    assert (folder / "data.mdb").read_bytes() == data


def test_a_data_file_that_is_missing_or_zeroed_is_an_error(folder, open_memory):
    (folder / "data.mdb").write_bytes(bytes(20 * PAGE))
    with pytest.raises(DamagedStoreError, match=r"data\.mdb"):
        open_memory()
    (folder / "data.mdb").unlink()
    with pytest.raises(DamagedStoreError, match="empty or missing"):
        open_memory()
    assert "empty or missing" in run_cli("verify", "--store", folder, expect=1).stderr


@pytest.mark.parametrize("size", [None, 0, 20, SLOT_BYTES, 3 * SLOT_BYTES + 5])
def test_a_missing_or_cut_key_file_is_an_error_and_never_all_erased(folder, open_memory, size):
    keys = (folder / "keys").read_bytes()
    (folder / "keys").unlink() if size is None else (folder / "keys").write_bytes(keys[:size])
    for read_only in (False, True):
        with pytest.raises(DamagedStoreError, match="key file"):
            open_memory(read_only=read_only)
    (folder / "keys").write_bytes(keys)
    assert open_memory().verify().ok


def test_a_damaged_key_is_an_error_and_a_damaged_spare_is_replaced(memory, open_memory):
    saved = memory.remember("The van is green")
    memory.close()
    flip(memory.path / "keys", 2 * SLOT_BYTES + 3)
    reopened = open_memory()
    assert reopened.get(reopened.remember("The van is red").id).text == "The van is red"
    flip(memory.path / "keys", SLOT_BYTES + 3)
    with pytest.raises(DamagedStoreError, match="slot 0 of the key file"):
        reopened.get(saved.id)


# What a later version might write


@pytest.mark.parametrize(
    ("envelope", "message"),
    [
        ([2, 0, "caller", 0, ["touched", 0, 0]], "newer format"),
        ([2, {"shaped": "otherwise"}], "reads format 1"),
        ([1, 0, "caller", 0, ["dreamt", 0]], "unknown kind"),
        ([1, 0, "caller", 0, ["touched", 0, 0, "one more field"]], "unknown kind"),
    ],
)
def test_a_newer_format_or_unknown_kind_stops_every_reader(memory, open_memory, envelope, message):
    memory.remember("The van is green")
    log, position, payload = memory._store.log, memory.position, msgspec.msgpack.encode(envelope)
    with log.writing():
        log.append(position + 1, sha256(log.records(position - 1, 1)[0][:HASH_BYTES] + payload).digest() + payload)
    for attempt in (lambda: memory.recall("van"), lambda: memory.remember("The van is red"), open_memory):
        with pytest.raises(StoreError, match=f"position 3 .*{message}.*upgrade"):
            attempt()
    (problem,) = memory.verify().problems
    assert problem.position == 3 and log.length() == 3


# A full disk and a read-only folder


def fill_the_disk(folder):
    """To a process, a limit on the size of its files is a full disk."""
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Memory.open(folder, **QUIET) as memory:
        before, saved = len(memory.list()), []
        resource.setrlimit(resource.RLIMIT_FSIZE, (Path(folder, "data.mdb").stat().st_size + 9 * PAGE, unlimited[1]))
        with pytest.raises(StoreError, match="disk"):
            for number in range(1000):
                digest = memory.digest()
                saved.append(memory.remember(f"Crate {number} " * 100))
        assert saved and memory.digest() == digest and len(memory.list()) == before + len(saved)
        assert memory.recall("kiln")[0].text == "The kiln fires on Mondays"
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 * PAGE, unlimited[1]))
        with pytest.raises(StoreError):
            memory.remember_many({"text": f"Needs key {number}"} for number in range(2000))
        with pytest.raises(StoreError):
            memory.backup(f"{folder}-copy")
        assert memory.verify().ok and not Path(f"{folder}-copy").exists()
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        memory.remember("There is room again")
    with Memory.open(folder, **QUIET) as memory:
        assert memory.verify().ok and len(memory.list()) == before + len(saved) + 1


def test_a_full_disk_loses_nothing_and_the_store_recovers(folder):
    isolated_run(fill_the_disk, folder)


def create_on_a_full_disk(root):
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    for limit in (0, 10, PAGE, 2 * PAGE, 4 * PAGE, 17 * PAGE):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, unlimited[1]))
        with pytest.raises(StoreError), Memory.open(f"{root}/{limit}", **QUIET) as memory:
            memory.remember("long " * 20_000)
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        with Memory.open(f"{root}/{limit}", **QUIET) as memory:
            assert memory.remember("There is room now").position == 2


def test_a_store_whose_creation_ran_out_of_room_is_created_later(tmp_path):
    isolated_run(create_on_a_full_disk, tmp_path)


def read_on_a_full_disk(folder):
    with Memory.open(folder, **QUIET) as memory:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 * PAGE, 2 * PAGE))
        reads = (memory.list, memory.stats, memory.events, memory.reviews, memory.timeline, memory.settle)
        for read in reads:
            assert memory.recall("kiln")
            read()
        assert memory.get(memory.recall("kiln")[0].id).text and memory.recall("kiln")
    with Memory.open(folder, **QUIET) as memory:
        assert memory.recall("kiln") and memory.verify().ok


def test_recalls_that_cannot_be_logged_fail_no_later_read(folder):
    isolated_run(read_on_a_full_disk, folder)


def test_no_mapped_file_has_a_hole_that_a_full_disk_could_not_fill(memory):
    memory.remember_many({"text": f"Crate {number}"} for number in range(1200))
    memory.settle()
    memory.close()
    for name in ("lock.mdb", "snapshot"):
        with (memory.path / name).open("rb") as file:
            assert file.seek(0, os.SEEK_HOLE) == file.seek(0, os.SEEK_END), name


def live_in_little_address_space(folder):
    def allow(more):
        used = int(Path("/proc/self/statm").read_text().split()[0]) * PAGE
        resource.setrlimit(resource.RLIMIT_AS, (used + more, resource.RLIM_INFINITY))

    allow(512 << 20)
    with Memory.open(folder, **QUIET) as memory:
        memory.remember("The van is green")
        assert memory.recall("van")
    allow(1 << 20)
    with pytest.raises(StoreError, match="ulimit -v"):
        Memory.open(folder, **QUIET)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's count of mapped pages")
def test_a_limit_on_address_space_is_coped_with_or_named(tmp_path):
    isolated_run(live_in_little_address_space, tmp_path / "store")


def use_read_only(source):
    def read(folder):
        with Memory.open(folder, read_only=True, embedder=None) as memory:
            assert memory.recall("kiln")[0].text == "The kiln fires on Mondays" and memory.verify().ok
            assert memory.backup(folder.with_name(f"copy-{os.getpid()}-{os.geteuid()}-{folder.name}")).position
            with pytest.raises(StoreError, match="read-only"):
                memory.remember("The van is green")

    def as_a_user(root):
        if os.geteuid() == 0:  # permissions do not bind root
            os.setuid(NOBODY)
        for folder in (root / "locked", root / "locked/new"):
            with pytest.raises(StoreError, match=r"(?i)permission"):
                Memory.open(folder, **QUIET)
        read(root / "locked")

    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o777)
        read(Path(shutil.copytree(source, root / "open")))  # imports what the user may not be able to read
        shutil.copytree(source, root / "locked")
        for path in (*(root / "locked").iterdir(), root / "locked"):
            path.chmod(0o555 if path.is_dir() else 0o444)
        assert forked(lambda: as_a_user(root)) == 0


def test_a_read_only_folder_is_refused_for_writing_and_can_be_read_and_backed_up(folder):
    isolated_run(use_read_only, folder)


# Other processes


def outgrow_the_map(folder):
    lmdb_log.INITIAL_MAP_BYTES = 1 << 17
    with Memory.open(folder, **QUIET) as memory:
        for number in range(40):
            memory.remember(f"{os.getpid()} {number} " + "long " * 10_000)


def test_the_map_grows_while_another_process_reads_and_writes(open_memory, monkeypatch):
    monkeypatch.setattr(lmdb_log, "INITIAL_MAP_BYTES", 1 << 17)
    memory = open_memory(embedder=None)
    isolated_run(outgrow_the_map, memory.path)
    assert len(memory.list()) == 40
    isolated_run(outgrow_the_map, memory.path)
    memory.remember("The van is green")
    assert len(memory.list()) == 81 and memory.verify().ok


def test_the_map_grows_ahead_of_the_writes_so_that_nothing_is_rebuilt(open_memory, monkeypatch):
    monkeypatch.setattr(lmdb_log, "INITIAL_MAP_BYTES", 1 << 20)
    memory, rebuilt, reset = open_memory(embedder=None), [], DiskStore.reset
    monkeypatch.setattr(DiskStore, "reset", lambda store: (rebuilt.append(store.state.position), reset(store)))
    for number in range(100):
        memory.remember(f"{number} " + "long " * 10_000)
    assert (memory.path / "data.mdb").stat().st_size > 4 << 20 and rebuilt == []


def test_a_write_that_outgrows_the_map_by_itself_is_made_once(open_memory, monkeypatch):
    monkeypatch.setattr(lmdb_log, "INITIAL_MAP_BYTES", 1 << 17)
    memory = open_memory(embedder=None)
    memory.remember("long " * 150_000)
    assert len(memory.list()) == 1 and memory.verify().ok


def test_a_store_opens_that_is_outgrowing_the_map_at_that_moment(tmp_path, monkeypatch):
    def outgrown_first(log, writable):
        isolated_run(outgrow_the_map, tmp_path)
        prepare(log, writable)

    write_once(tmp_path)
    prepare = lmdb_log.LmdbLog._prepare
    monkeypatch.setattr(lmdb_log, "INITIAL_MAP_BYTES", 1 << 17)
    monkeypatch.setattr(lmdb_log.LmdbLog, "_prepare", outgrown_first)
    with Memory.open(tmp_path, **QUIET) as memory:
        assert len(memory.list()) == 41


def open_in_forks(folder):
    def child():
        with pytest.raises(StoreError, match="fork"):
            parent.remember("Through the parent's handle")
        with Memory.open(folder, **QUIET) as memory:
            memory.remember(f"From child {os.getpid()}", scope="children")

    def keep_writing():
        while not stop.is_set():
            written.append(parent.remember(f"Crate {len(written)}", scope="parent"))

    with Memory.open(folder, **QUIET) as parent:
        stop, written = threading.Event(), []
        writer = threading.Thread(target=keep_writing)  # so that forks land inside its transactions
        writer.start()
        try:
            assert all(forked(child) == 0 for _ in range(8))
        finally:
            stop.set()
            writer.join()
        assert len(parent.list("children")) == 8
        assert len(parent.list("parent")) == len(written) and parent.verify().ok


def test_a_forked_child_can_open_the_store_that_its_parent_is_writing(tmp_path):
    isolated_run(open_in_forks, tmp_path / "store")


def write_once(folder):
    with Memory.open(folder, **QUIET) as memory:
        memory.remember("The van is red")


def test_copying_the_folder_of_an_open_store_does_not_let_a_second_writer_in(memory, tmp_path):
    shutil.copytree(memory.path, tmp_path / "copy")
    # LMDB takes a process that gets this lock for the only one, and resets the writers' mutex.
    probe = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+b'), fcntl.LOCK_EX | fcntl.LOCK_NB, 1)"
    done = subprocess.run([sys.executable, "-c", probe, memory.path / "lock.mdb"], capture_output=True, text=True)
    assert "BlockingIOError" in done.stderr
    isolated_run(write_once, memory.path)
    assert texts(memory.list()) == ["The van is red"]


def test_a_lock_file_full_of_noise_is_harmless(folder, open_memory):
    (folder / "lock.mdb").write_bytes(random.Random(0).randbytes(5000))
    assert texts(open_memory().recall("kiln", limit=1)) == ["The kiln fires on Mondays"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flips", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        fuzz(root, options.flips, options.seed)
