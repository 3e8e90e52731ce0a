"""A store of format 1, holding every kind of event, must open whole in every later release."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from ebbtide import Memory

from support import Clock, WordEmbedder

FIXTURE = Path(__file__).parent.parent / "format1"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture
def released(tmp_path):
    shutil.copytree(FIXTURE / "store", tmp_path / "store")
    clock = Clock(datetime(2026, 6, 1, tzinfo=UTC))
    with Memory.open(tmp_path / "store", clock=clock, background=False, embedder=WordEmbedder(dimensions=32)) as memory:
        yield memory


def as_recorded(values, recorded):
    """Only the fields that were recorded: later releases may add others."""
    plain = msgspec.json.decode(msgspec.json.encode(values))
    return [{name: each[name] for name in then} for each, then in zip(plain, recorded, strict=True)]


def test_it_holds_every_kind_of_event_of_its_format(released):
    assert sorted({event.kind for event in released.events()}) == EXPECTED["kinds"]
    assert len(EXPECTED["kinds"]) == 30


def test_its_digest_is_unchanged_and_it_verifies(released):
    assert released.digest() == released.replay().digest == EXPECTED["digest"]
    assert released.verify(EXPECTED["head"]).problems == []


def test_the_digest_at_every_position_is_unchanged(released):
    pinned = Path(__file__).with_name("format1-digests.txt").read_text().split()
    assert [released.as_of(position).digest() for position in range(1, released.position + 1)] == pinned


def test_everything_in_it_reads_as_it_was_written(released):
    found = {
        "memories": released.list(None, status=None, order="oldest"),
        "links": released.links(EXPECTED["linked"]),
        "tasks": released.tasks.list(),
        "debates": released.decisions.debates(),
        "ratings": released.decisions.ratings(),
    }
    for name, values in found.items():
        assert as_recorded(values, EXPECTED[name]) == EXPECTED[name] != []


def test_it_can_be_searched_and_written(released):
    hit = released.recall("where is the depot")[0]
    assert (hit.text, hit.why["meaning"] > 0) == ("The depot is in Lille", True)
    released.remember("The depot is in Metz", supersedes=hit.id)
    released.consolidate()
    assert released.verify().ok
