"""Files read as the release read them, so importing or indexing them again adds nothing to its stores.

`read-1.0.json` holds the memories that the release made of them, for a checkout without history.
"""

import json
import subprocess
from pathlib import Path

import pytest

from ebbtide import Memory

from promises import read_files
from promises.test_released_stores import RELEASE


def test_files_give_the_memories_that_they_gave_the_release(tmp_path):
    read_files.write(tmp_path)
    memories, _ = read_files.read(tmp_path)
    assert memories == json.loads(Path(__file__).with_name("read-1.0.json").read_text(encoding="utf-8"))


@pytest.mark.skipif(not RELEASE, reason="EBBTIDE_TEST_RELEASE_PYTHON is not set")
def test_stores_that_the_release_filled_gain_nothing_from_the_same_files(tmp_path):
    memories, positions = json.loads(subprocess.check_output([RELEASE, read_files.__file__, tmp_path], cwd=tmp_path))
    assert read_files.read(tmp_path) == (memories, tuple(positions))
    with Memory.open(tmp_path / "mended-store", background=False, embedder=None) as memory:
        position = memory.position
    assert read_files.read_mended(tmp_path) == position
