import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ebbtide import EbbtideError, RefusedError
from ebbtide.events.codec import seals
from ebbtide.events.content import Content
from ebbtide.projections.search.identities import fingerprint
from ebbtide.projections.search.keys import Field, key, scope_salt
from ebbtide.projections.search.vectors import quantised
from ebbtide.store import disk, snapshot
from ebbtide.store.files import maintenance_lock
from ebbtide.store.log import scan
from ebbtide.text.words import word_keys

from support import WordEmbedder, run_cli, texts, wait_for
from support.stopping import in_a_thread

SECRET = "The locker word is plumtrellis"
EARLIER = "The locker word is quincelattice"

# It reads the secret into its index, waits, and then reads again and publishes a snapshot of its own.
BYSTANDER = """
import sys, ebbtide.store.disk
ebbtide.store.disk.SNAPSHOT_AFTER = 0
with ebbtide.Memory.open(sys.argv[1], background=False, embedder=None) as memory:
    for _ in sys.stdin:
        print([hit.text for hit in memory.recall("plumtrellis", record=False)], flush=True)
    memory.remember("The bystander was here")
"""

# It dies after the erase is logged, and before any key is destroyed.
INTERRUPTED = """
import os, sys, ebbtide.store.keys
ebbtide.store.keys.Keys.destroy = lambda *_: os._exit(9)
ebbtide.Memory.open(sys.argv[1], background=False, embedder=None).erase(sys.argv[2])
"""


@pytest.fixture(autouse=True)
def every_close_publishes(monkeypatch):
    monkeypatch.setattr(disk, "SNAPSHOT_AFTER", 0)


@pytest.fixture
def secret(open_memory):
    """The id of a memory that was edited, merged, linked and promoted, in a store with a snapshot."""
    with open_memory() as memory:
        other = memory.remember("The locker room is upstairs")
        saved = memory.remember(EARLIER, tags=["damsontag"], metadata={"hint": "medlarnote"})
        memory.settle()
        memory.update(saved.id, text=SECRET, pinned=True)
        memory.remember(f"{SECRET}.")
        memory.relate(saved.id, other.id, "sloelink")
        assert {"merged", "promoted"} <= set(memory.consolidate().counts)
    return saved.id


def traces():
    """Bytes that would give the secret away: its words, and everything computed from them."""
    salt = scope_salt(0)
    words = ("plumtrellis", "quincelattice", "damsontag", "medlarnote", "sloelink")
    found = {word: word.encode() for word in words}
    found["index key"] = (word_keys("plumtrellis")[0] ^ salt).to_bytes(8, sys.byteorder)
    found["earlier index key"] = (word_keys("quincelattice")[0] ^ salt).to_bytes(8, sys.byteorder)
    found["tag key"] = key(Field.TAG, "damsontag").to_bytes(8, sys.byteorder)
    found["indexed tag key"] = (key(Field.TAG, "damsontag") ^ salt).to_bytes(8, sys.byteorder)
    for name, text in (("", SECRET), ("earlier ", EARLIER), ("twin's ", f"{SECRET}.")):
        codes = quantised(WordEmbedder().embed([text]))["codes"][0]
        found[f"{name}fingerprint"] = fingerprint("default", Content(text)).to_bytes(8, sys.byteorder)
        found[f"{name}vector"] = codes.tobytes()[:16]
        found[f"{name}signs"] = np.packbits(codes > 0).tobytes()[:8]
    return found


def everything_in(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


def recoverable(memory):
    """The traces in all files of the store, and in whatever any key in the key file unseals."""
    held, store, keys = everything_in(memory.path), memory._store, (memory.path / "keys").read_bytes()
    for _, event in scan(store.log):
        for owner, sealed in seals(event.body):
            for start in range(0, min(len(keys), 512), 16):
                try:
                    bound = store.state.meta.store + owner.to_bytes(4)
                    held += AESGCM(keys[start : start + 16]).decrypt(sealed[:12], sealed[12:], bound)
                except InvalidTag:
                    continue
    return {name for name, trace in traces().items() if trace in held}


@contextmanager
def bystander(folder):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", BYSTANDER, folder], **options) as process:

        def recall():
            print(file=process.stdin, flush=True)
            return process.stdout.readline()

        yield recall
    assert process.returncode == 0


@pytest.mark.parametrize("whole_scope", [False, True])
def test_no_file_gives_back_the_text_its_words_or_its_vector(secret, open_memory, whole_scope):
    memory = open_memory()
    key = (memory.path / "keys").read_bytes()[64:80]
    assert set(traces()) - recoverable(memory) <= {"earlier index key", "earlier signs"}  # the search can find them
    with bystander(memory.path) as recall:
        assert SECRET in recall()
        memory.erase_scope("default") if whole_scope else memory.erase(secret)
        assert recoverable(memory) == set() and key not in everything_in(memory.path)
        assert recall().strip() == "[]"
    assert (memory.path / "snapshot").exists() and recoverable(memory) == set()
    assert memory.verify().ok


def test_a_process_that_has_not_seen_the_erase_publishes_no_trace(secret, open_memory):
    memory = open_memory()
    with bystander(memory.path) as recall:
        assert SECRET in recall()
        memory.erase(secret)
    assert recoverable(memory) == set()


def test_half_a_snapshot_from_a_killed_process_goes_too(secret, open_memory):
    memory = open_memory()
    (memory.path / ".snapshot.partial").write_bytes((memory.path / "snapshot").read_bytes())
    memory.erase(secret)
    assert recoverable(memory) == set()


def test_many_erases_cost_one_snapshot(memory, open_memory, monkeypatch):
    saved = memory.remember_many({"text": f"Crate {number}"} for number in range(20))
    memory.close()
    written, write = [], snapshot.write
    monkeypatch.setattr(snapshot, "write", lambda *arguments: written.append(write(*arguments)))
    with open_memory() as memory:
        for each in saved[:10]:
            memory.erase(each.id)
        assert written == [] and not (memory.path / "snapshot").exists()
    assert len(written) == 1 and len(open_memory().list()) == 10


def test_a_store_that_stays_open_replaces_the_snapshot_that_an_erase_took(passes, secret, open_memory):
    memory = open_memory(background=True)
    memory.erase(secret)
    wait_for((memory.path / "snapshot").exists)
    memory.close()
    assert recoverable(open_memory()) == set()


def test_a_snapshot_from_before_the_memory_stays(secret, open_memory):
    memory = open_memory()
    before = (memory.path / "snapshot").read_bytes()
    memory.erase(memory.remember("The van is green").id)
    assert (memory.path / "snapshot").read_bytes() == before
    assert "The van is green" not in texts(open_memory().recall("van")) and memory.verify().ok


def test_an_erase_outwaits_a_snapshot_writer_and_keeps_no_reader_waiting(secret, open_memory):
    memory = open_memory()
    with maintenance_lock(memory.path):
        erasing = in_a_thread(lambda: memory.erase(secret))
        wait_for(lambda: memory.get(secret).status == "erased")
        assert memory.verify().ok and open_memory().recall("locker") and not erasing.done()
    erasing.result(60)
    assert recoverable(memory) == set()


def test_an_interrupted_erase_is_finished_at_the_next_opening(secret, open_memory, tmp_path):
    assert subprocess.run([sys.executable, "-c", INTERRUPTED, tmp_path / "store", secret]).returncode == 9
    reader = open_memory(read_only=True)
    assert "plumtrellis" in recoverable(reader) and "still exists" in reader.verify().problems[0].message
    assert (reader.get(secret).status, reader.get(secret).text) == ("erased", "")
    reader.backup(tmp_path / "copy")
    assert recoverable(open_memory("copy", read_only=True)) == set()
    assert recoverable(open_memory()) == set() and reader.verify().ok


def test_erased_text_is_gone_from_every_view_export_and_vault(secret, open_memory, tmp_path):
    memory = open_memory(vault=tmp_path / "vault")
    memory.settle()
    position, digest, past = memory.position, memory.digest(), memory.as_of(memory.position)
    assert SECRET.encode() in everything_in(tmp_path / "vault") and SECRET in texts(past.recall("plumtrellis"))
    assert len(memory.erase(secret).ids) == 2
    views = [memory, past, memory.as_of(position), memory.as_of(3)]
    shown = [
        (view.recall("plumtrellis locker"), view.list(status=None), view.get(secret), view.brief()) for view in views
    ]
    shown += [memory.history(secret), memory.events(), memory.diff(0), memory.reviews(), memory.what_if({})]
    shown += [view.links(secret) for view in views]
    exported = run_cli("export", "--store", memory.path).stdout
    assert "upstairs" in exported
    everywhere = (repr(shown) + exported + str(list((tmp_path / "vault").rglob("*")))).encode() + everything_in(
        tmp_path / "vault"
    )
    assert [name for name, trace in traces().items() if trace in everywhere] == []
    assert recoverable(memory) == set() and memory.as_of(position).digest() == digest


def test_a_preview_names_the_same_and_destroys_nothing(secret, open_memory):
    memory = open_memory()
    position, preview = memory.position, memory.erase(secret, preview=True)
    assert memory.position == position and memory.get(secret).text == SECRET
    assert memory.erase(secret).ids == preview.ids
    with pytest.raises(RefusedError, match="cannot be undone"):
        memory.undo(memory.position)


@pytest.mark.parametrize("undone", [False, True])
def test_a_text_consolidated_from_it_goes_too_and_its_other_source_returns(memory, undone):
    saved, other = memory.remember(f"{SECRET} in bay 4"), memory.remember(f"{SECRET} in bay 5")
    memory.consolidate()
    whole = memory.resolve(memory.reviews(kind="conflict")[0].id, "merge")
    if undone:
        memory.undo(whole.position)
    erased = memory.erase(saved.id)
    assert erased.ids == (saved.id, whole.id) and erased.released == (() if undone else (other.id,))
    assert texts(memory.recall("plumtrellis")) == [f"{SECRET} in bay 5"] and memory.verify().ok


def test_a_twin_whose_merge_was_undone_is_named_as_out_of_reach(memory):
    saved, twin = memory.remember(SECRET), memory.remember(f"{SECRET}.")
    memory.consolidate()
    memory.undo(memory.events(kind="merged")[0].position)
    assert twin.id in memory.erase(saved.id).unreached[0]


def test_erasing_one_scope_leaves_the_others_and_an_empty_name_is_refused(memory):
    for scope in ("north", "north/1", "south"):
        memory.remember("The gate code is 7714", scope=scope)
    task = memory.tasks.add("Change the gate code", scope="north")
    assert task.id in memory.erase_scope("north").ids
    position = memory.position
    for name in ("", " ", None, "*", "nor"):
        with pytest.raises(EbbtideError):
            memory.erase_scope(name)
    assert memory.position == position and memory.scopes() == ["north/1", "south"]
    assert texts(memory.recall("gate", scope=["north", "south"])) == ["The gate code is 7714"]


def test_recall_after_erasing_a_turn_is_that_of_the_rebuilt_store(memory, open_memory, tmp_path):
    turns = ["Hello there", "Where did you go on holiday?", "My passport is X123", "Lisbon, mostly", "Lovely city"]
    saved = [memory.remember(turn, conversation="chat") for turn in turns]
    memory.settle()
    memory.erase(saved[2].id)
    memory.backup(tmp_path / "rebuilt")
    live, rebuilt = (each.recall("where was the holiday?", record=False) for each in (memory, open_memory("rebuilt")))
    assert live == rebuilt and "Lisbon, mostly" in [hit.text for hit in live]
