"""Stores that the release itself wrote open whole, and answer as they did there.

EBBTIDE_TEST_RELEASE_PYTHON names an interpreter that has the release installed, which then writes fresh stores.
`seeded-1.0.zip` is one that it wrote, for a checkout without history.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from promises import seeded_store

RELEASE = os.environ.get("EBBTIDE_TEST_RELEASE_PYTHON")


def as_recorded(now, then):
    """Today's answer without the fields that were added since, and with floats that are close made equal."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: as_recorded(now[name], value) for name, value in then.items()}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_recorded, now, then))
    return then if isinstance(then, float) and now == pytest.approx(then) else now


@pytest.mark.parametrize("seed", [None, *range(2, 7 if RELEASE else 0)], ids=lambda seed: str(seed or "committed"))
def test_a_store_of_the_release_answers_as_it_did_and_takes_new_work(seed, tmp_path):
    if seed:
        subprocess.run([RELEASE, seeded_store.__file__, tmp_path, str(seed)], check=True, cwd=tmp_path)
    else:
        shutil.unpack_archive(Path(__file__).with_name("seeded-1.0.zip"), tmp_path)
    then = json.loads((tmp_path / "answers.json").read_text(encoding="utf-8"))
    assert then["verification"]["ok"] and then["verification"]["checked"]
    for event in then["events"]:
        if not event["undoable"]:  # more may be undone now, but nothing less
            del event["undoable"]
    with seeded_store.opened(tmp_path) as memory:
        now = seeded_store.answers(memory)
        for name, recorded in then.items():
            assert as_recorded(now[name], recorded) == recorded, name
        saved = memory.remember("The kiln fires on Mondays")
        memory.consolidate()
        assert memory.recall("kiln")[0].id == saved.id
        assert memory.verify(then["verification"]["head"]).problems == []
