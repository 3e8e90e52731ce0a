"""Replays, and the views of the past that need none."""

import json
import os
import re
import subprocess
import sys
from datetime import timedelta

import pytest

from ebbtide import NotFoundError
from ebbtide.events import base, content, debates, tasks, vocabulary
from ebbtide.events.codec import EVENTS, kind_of

from support import ROOT, START, run_cli
from support.tampering import live_a_little

AUDIT = """
import sys, ebbtide
with ebbtide.Memory.open(sys.argv[1], read_only=True, embedder=None) as memory:
    print(memory.replay().digest, memory.verify(), memory.what_if({"decay": {"archive_below": 0.01}}))
"""


@pytest.fixture
def ids(memory, clock):
    ids = live_a_little(memory, clock)
    memory.resolve(memory.reviews(kind="conflict")[0].id, "supersede")
    memory.undo(memory.events(kind="merged")[0].position)
    memory.tasks.add("Order more clay")
    memory.erase(ids["far"])
    return ids


def audited(python, folder, seed):
    environment = os.environ | {"PYTHONHASHSEED": str(seed)}
    return subprocess.run(
        [python, "-c", AUDIT, folder], env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def test_the_digest_does_not_depend_on_the_hash_seed(memory, ids):
    first, second = (audited(sys.executable, memory.path, seed) for seed in (1, 2))
    assert first == second and first.startswith(memory.digest())


def test_the_digest_does_not_depend_on_the_python_version(memory, ids):
    if not (other := os.environ.get("EBBTIDE_TEST_OTHER_PYTHON")):
        pytest.skip("set EBBTIDE_TEST_OTHER_PYTHON to another version of Python that has ebbtide installed")
    version = subprocess.check_output([other, "-c", "import sys; print(sys.version_info[:2])"], text=True)
    assert version.strip() != str(sys.version_info[:2])
    assert audited(other, memory.path, 3) == audited(sys.executable, memory.path, 4)


def test_a_replay_gives_the_live_state_and_every_earlier_one(memory, clock):
    digests = {}
    for number in range(5):
        memory.remember(f"Crate {number} has arrived")
        digests[memory.position] = memory.digest()
        clock.advance(days=1)
    replayed = memory.replay()
    assert (replayed.matches, replayed.digest, replayed.events) == (True, memory.digest(), 6)
    assert replayed.tiers["short_term"] == 5 and memory.replay(quick=True).tiers == replayed.tiers
    assert {position: memory.replay(position).digest for position in digests} == digests
    assert memory.replay(START + timedelta(days=1)).position == 3 and memory.replay(3).matches is None
    with pytest.raises(NotFoundError):
        memory.replay(7)


def test_a_replay_notices_a_live_state_that_has_drifted(memory, ids):
    memory._store.state.memories.uses[0] += 1
    assert memory.replay().matches is False and not memory.verify().ok


def test_the_timeline_agrees_with_a_replay_at_every_point(memory, ids):
    moments = memory.timeline(points=1000)
    assert [moment.counts for moment in moments] == [memory.replay(p + 1).tiers for p in range(memory.position)]
    assert memory.timeline(points=1) == moments[-1:] and memory.timeline(points=2) == [moments[0], moments[-1]]
    assert {place: n for place, n in memory.timeline(scope="travel")[-1].counts.items() if n} == {"erased": 1}


def test_a_diff_lists_what_moved_in_either_direction(memory, ids):
    start = memory.events(kind="promoted")[0].position
    assert [(m.id, m.before, m.after) for m in memory.diff(start - 1, start)] == [
        (ids["rule"], "short_term", "long_term")
    ]
    assert [(m.before, m.after) for m in memory.diff(start, start - 1)] == [("long_term", "short_term")]
    assert [(m.text, m.before, m.after) for m in memory.diff(0, scope="travel")] == [("", "absent", "erased")]
    assert memory.diff(memory.position) == []


def test_an_energy_curve_agrees_with_the_past_and_falls_in_the_future(memory, ids, clock):
    curve = memory.energy_curve(ids["rule"], points=20, days_ahead=10)
    assert curve.uses == (START + timedelta(days=1), START + timedelta(days=2))
    assert (curve.samples[0].at, curve.samples[-1].at) == (START, clock.now + timedelta(days=10))
    for at, energy in curve.samples:
        assert energy == pytest.approx(memory.as_of(at).get(ids["rule"]).energy)


def test_the_command_prints_both_digests_and_diffs(memory, ids):
    store = ("--store", memory.path)
    assert run_cli("replay", *store).stdout.count(memory.digest()) == 2
    assert json.loads(run_cli("replay", "--to", 4, "--json", *store).stdout)["digest"] == memory.as_of(4).digest()
    assert "The kiln fires on Mondays" in run_cli("replay", "--from", 1, "--to", 2, *store).stdout


def test_the_format_page_lists_every_kind_with_its_fields_in_stored_order():
    page = (ROOT / "docs/reference/format.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| `([^`]+)` \|", page, re.MULTILINE)
    listed = {name: tuple(re.findall(r"(?:^|, )(\w+)", fields)) for name, fields in rows}
    for body in EVENTS:
        assert listed[kind_of(body)] == body.__struct_fields__
    for module in (base, content, debates, tasks, vocabulary):
        for name in listed.keys() & vars(module).keys():
            part = getattr(module, name)
            fields = getattr(part, "__struct_fields__", None) or tuple(code.name.lower() for code in part if code)
            assert listed[name] == fields
