"""A store of each release must open whole in every later one. Together, they hold every kind of event."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from ebbtide import Memory
from ebbtide.events import codec

from support import Clock, WordEmbedder

TESTS = Path(__file__).parent.parent
FIXTURES = ("format1", "release-1.1")
EXPECTED = {name: json.loads((TESTS / name / "expected.json").read_text(encoding="utf-8")) for name in FIXTURES}


@pytest.fixture(params=FIXTURES)
def name(request):
    return request.param


@pytest.fixture
def released(tmp_path, name):
    shutil.copytree(TESTS / name / "store", tmp_path / "store")
    clock = Clock(datetime(2026, 6, 1, tzinfo=UTC))
    with Memory.open(tmp_path / "store", clock=clock, background=False, embedder=WordEmbedder(dimensions=32)) as memory:
        yield memory


@pytest.fixture
def expected(name):
    return EXPECTED[name]


def as_recorded(values, recorded):
    """Only the fields that were recorded: later releases may add others."""
    plain = msgspec.json.decode(msgspec.json.encode(values))
    return [{name: each[name] for name in then} for each, then in zip(plain, recorded, strict=True)]


def test_every_kind_of_event_is_in_a_kept_store():
    kept = {kind for expected in EXPECTED.values() for kind in expected["kinds"]}
    assert kept == set(map(codec.kind_of, codec.EVENTS))


def test_it_holds_the_kinds_of_event_that_it_is_said_to(released, expected):
    assert sorted({event.kind for event in released.events()}) == expected["kinds"]


def test_its_digest_is_unchanged_and_it_verifies(released, expected):
    assert released.digest() == released.replay().digest == expected["digest"]
    assert released.verify(expected["head"]).problems == []


def test_the_digest_at_every_position_is_unchanged(released, name):
    pinned = Path(__file__).with_name(f"{name}-digests.txt").read_text().split()
    assert [released.as_of(position).digest() for position in range(1, released.position + 1)] == pinned


def test_everything_in_it_reads_as_it_was_written(released, expected):
    found = {
        "memories": released.list(None, status=None, order="oldest"),
        "links": released.links(expected["linked"]),
        "tasks": released.tasks.list(),
        "debates": released.decisions.debates(),
        "ratings": released.decisions.ratings(),
    }
    for part, values in found.items():
        assert as_recorded(values, expected[part]) == expected[part] != []


def test_it_can_be_searched_and_written(released):
    hit = released.recall("where is the depot")[0]
    assert (hit.text, hit.why["meaning"] > 0) == ("The depot is in Lille", True)
    released.remember("The depot is in Metz", supersedes=hit.id)
    released.consolidate()
    assert released.verify().ok
