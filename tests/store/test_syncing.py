"""A killed process loses nothing that the system has cached, so the crash tests cannot see a missing sync."""

import os

import pytest

from ebbtide.store.keys import KEY_FILE


@pytest.fixture
def synced_keys(tmp_path, monkeypatch):
    """What the key file held at each of its syncs. A power cut would leave the last."""
    path, versions, fsync = tmp_path / "store" / KEY_FILE, [b""], os.fsync

    def recording(descriptor):
        fsync(descriptor)
        if path.exists() and os.path.samestat(os.fstat(descriptor), path.stat()):
            versions.append(path.read_bytes())

    monkeypatch.setattr(os, "fsync", recording)
    return versions


def test_a_key_and_its_destruction_are_on_disk_when_the_call_returns(synced_keys, memory):
    path = memory._store.folder / KEY_FILE
    saved = memory.remember("The door code is 1234")
    with_key = path.read_bytes()
    assert synced_keys[-1] == with_key
    memory.erase(saved.id)
    assert synced_keys[-1] == path.read_bytes() != with_key


def test_the_log_is_synced_by_each_commit(memory):
    flags = memory._store.disk_log._env.flags()
    assert flags["sync"] and flags["metasync"] and not flags["map_async"]
