import os
import random
import shutil

import pytest

from ebbtide.projections.fold import fold
from ebbtide.store import disk, snapshot

from support import texts
from support.tampering import flip, live_a_little


@pytest.fixture(autouse=True)
def every_close_publishes(monkeypatch):
    monkeypatch.setattr(disk, "SNAPSHOT_AFTER", 0)


@pytest.fixture
def closed(memory, clock):
    """The path of a closed store's snapshot, and what the store answered."""
    live_a_little(memory, clock)
    answered = answers(memory)
    memory.close()
    return memory.path / "snapshot", answered


@pytest.fixture
def folded(monkeypatch):
    """Every event that a store folds as it catches up."""
    events = []

    def noting(state, batch):
        fold(state, (events.append(event) or event for event in batch))

    monkeypatch.setattr("ebbtide.store.store.fold", noting)
    return events


def answers(memory):
    return memory.digest(), [(hit.id, hit.score) for hit in memory.recall("kiln gate", record=False)]


def test_opening_folds_only_the_tail(closed, open_memory, folded):
    path, answered = closed
    writer = open_memory()
    assert answers(writer) == answered and folded == []
    writer.remember("The van is green")
    reader = open_memory()
    assert len(folded) == 1 and texts(reader.recall("van", limit=1)) == ["The van is green"]
    assert path.exists() and reader.verify().ok


@pytest.mark.parametrize("is_closed", [True, False])
def test_a_few_long_texts_get_a_snapshot_and_as_many_short_ones_do_not(open_memory, monkeypatch, is_closed):
    monkeypatch.setattr(disk, "SNAPSHOT_AFTER", 1000)
    monkeypatch.setattr(disk, "_SNAPSHOT_WHILE_OPEN_AFTER", 1000)
    for words in (1, 15_000):
        memory = open_memory(str(words), embedder=None)
        memory.remember_many({"text": f"{number}" + " crate" * words} for number in range(5))
        memory.close() if is_closed else memory._store.renew_snapshot()
        assert (memory.path / "snapshot").exists() == (words > 1)


def test_a_flip_anywhere_changes_no_answer(closed, open_memory):
    path, answered = closed
    sound = path.read_bytes()
    for offset in random.Random(1).sample(range(len(sound)), 60):
        path.write_bytes(sound)
        flip(path, offset)
        with open_memory(read_only=True) as memory:
            assert answers(memory) == answered, offset


@pytest.mark.parametrize("keep", [0, 10, 5000, -1])
def test_a_cut_snapshot_is_rebuilt(closed, open_memory, keep):
    path, answered = closed
    path.write_bytes(path.read_bytes()[:keep])
    with open_memory() as memory:
        assert answers(memory) == answered and memory.verify().ok
    assert snapshot.load(path.parent, thorough=True)


def test_another_stores_snapshot_is_not_used(closed, open_memory):
    path, _ = closed
    with open_memory("other") as other:
        other.remember_many({"text": f"Crate {number}"} for number in range(40))
        digest = other.digest()
    shutil.copy2(path, other.path)
    assert open_memory("other").digest() == digest


def test_a_snapshot_that_is_ahead_of_the_log_is_not_used(closed, open_memory, tmp_path):
    path, answered = closed
    with open_memory() as memory:
        memory.backup(tmp_path / "earlier")
        memory.remember("The kiln gate is new")
    shutil.copy2(path, tmp_path / "earlier")
    assert answers(open_memory("earlier")) == answered


def test_a_snapshot_of_another_fold_version_is_not_used(closed, open_memory, folded):
    path, answered = closed
    path.write_bytes(path.read_bytes().replace(b"snapshot %d" % snapshot.FOLD_VERSION, b"snapshot 0", 1))
    memory = open_memory()
    assert answers(memory) == answered and len(folded) == memory.position


def _one_more_use(projections):
    projections.state.memories.uses[0] += 1


def _a_word_in_the_wrong_memory(projections):
    projections.search.postings.compacted()[0].rows[0] ^= 1


def _a_wrong_vector(projections):
    projections.search.windows["codes"][0, 0] ^= 1


def _no_labels(projections):
    projections.search.labels["field"][:] = 0


def _no_fingerprints(projections):
    projections.identities._prints[0] += 1


@pytest.mark.parametrize(
    ("spoil", "part"),
    [
        (_one_more_use, "state"),
        (_a_word_in_the_wrong_memory, "words"),
        (_a_wrong_vector, "vectors"),
        (_no_labels, "labels"),
        (_no_fingerprints, "fingerprints"),
    ],
)
def test_verify_finds_a_wrong_snapshot_with_sound_checksums(closed, open_memory, spoil, part):
    path, _ = closed
    loaded = snapshot.load(path.parent)
    spoil(loaded.projections)
    snapshot.write(path.parent, loaded)
    with open_memory() as memory:
        assert any("snapshot" in p.message and part in p.message for p in memory.verify().problems)
    path.unlink()
    assert open_memory().verify().ok


def test_verify_finds_rot_in_a_snapshot_too_large_to_hash_at_each_opening(closed, open_memory, monkeypatch):
    path, _ = closed
    monkeypatch.setattr(snapshot, "_ALWAYS_HASH_BYTES", 0)
    stamp, vector = path.stat().st_mtime_ns, snapshot.load(path.parent).projections.search.windows["codes"][0]
    flip(path, path.read_bytes().index(vector.tobytes()))
    os.utime(path, ns=(stamp, stamp))
    assert "checksums" in open_memory().verify().problems[0].message


def test_the_index_of_a_long_embedding_pass_is_the_one_that_the_log_gives(open_memory, monkeypatch):
    monkeypatch.setattr("ebbtide.actors.embedder.INDEX_BATCH", 16)
    monkeypatch.setattr("ebbtide.actors.embedder._BATCH", 4)
    memory = open_memory()
    saved = memory.remember_many({"text": f"Crate {n} holds part{n % 7}", "conversation": "a"} for n in range(60))
    memory.forget(saved[5].id)

    def meddle(_, done, total):
        if done == 12:  # these have been unsealed, and are not indexed yet
            memory.update(saved[2].id, text="The ladder is outside")
            memory.erase(saved[3].id)

    memory.settle(progress=meddle)
    memory.settle()
    rebuilt = open_memory()
    for query in ("ladder", "crate 3 part3", "crate 6 part6", "part2"):
        assert memory.recall(query, record=False) == rebuilt.recall(query, record=False) != []
