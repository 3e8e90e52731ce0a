"""Folding many events at once gives what folding them one at a time does."""

import random
import shutil

import pytest

from ebbtide.events import vocabulary as v
from ebbtide.events.base import Basis, Link, LinkType, Status, Tier, Urgency
from ebbtide.events.codec import Envelope
from ebbtide.projections import fold as folding
from ebbtide.projections import history
from ebbtide.projections.digest import digested
from ebbtide.projections.runs import RUNS
from ebbtide.projections.state import QuickState, State
from ebbtide.store import log
from ebbtide.store.log import scan

from support import ROOT


@pytest.fixture
def events(tmp_path, open_memory):
    """Those of a released store, which has every kind."""
    shutil.copytree(ROOT / "tests/format1/store", tmp_path / "store")
    return [event for _, event in scan(open_memory(embedder=None)._store.log)]


def folded(events, size):
    state = State()
    for start in range(0, len(events), size):
        folding.fold(state, events[start : start + size])
    return state


def columns(state):
    return {name: [each.tolist() for each in table.arrays().values()] for name, table in state.tables().items()}


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_whole_columns_are_written_as_single_rows_are(events, monkeypatch, size):
    monkeypatch.setattr(history, "_MANY_VALUES", 10**9)
    plain = folded(events, 1)
    monkeypatch.setattr(history, "_MANY_VALUES", 0)
    assert columns(folded(events, size)) == columns(plain)


def runs():
    """Long and short runs of plain events, some with one among them that is not plain."""
    chance, bodies, size, basis = random.Random(7), [], 0, Basis(1, "similar_meaning", 1, {})
    for turn in range(48):
        for _ in range(2 if turn % 5 == 4 else 40):
            is_odd, (row, *others) = turn > 23 and chance.random() < 0.05, chance.choices(range(size or 1), k=4)
            if turn % 4 == 0:
                carried = v.Carried(Status.CURRENT, Tier.ARCHIVED, 3, 2, 9) if is_odd else None
                flags = chance.choices((True, False), k=2)
                bodies.append(v.Remembered(size, chance.choice("abc"), row, *others[:2], *flags, b"", carried))
                size += 1
            elif turn % 4 == 1:
                bodies.append(chance.choice((v.Archived(row, basis), v.Flagged(row, Urgency.FADING, basis))))
            elif turn % 4 == 2:
                bodies.append(v.Touched(row, 5 * is_odd))
            else:
                kind = LinkType.CONTRADICTS if is_odd and turn % 8 == 3 else LinkType.RELATED
                links = tuple(Link(other, kind, other + 1) for other in others[: chance.randint(1, 3)] if other != row)
                bodies.append(v.Linked(row, links, b"", None if is_odd and turn % 8 == 7 else basis))
    return [Envelope(1, chance.randrange(1000), "caller", 0, body) for body in bodies]


@pytest.mark.parametrize("empty", [State, QuickState])
def test_a_run_of_like_events_is_folded_as_each_would_be(monkeypatch, empty):
    plain, quick, taken = empty(), empty(), set()
    folding.fold(plain, iter(runs()))
    monkeypatch.setattr(folding, "_LONG_RUN", 10)
    for kind, run in RUNS.items():
        monkeypatch.setitem(RUNS, kind, lambda *a, run=run: taken.add((run, done := run(*a))) or done)
    folding.fold(quick, runs())
    assert (columns(quick), quick.meta, quick.position) == (columns(plain), plain.meta, plain.position)
    assert len(taken) == (6 if empty is State else 4)


@pytest.mark.parametrize("row", [-(10**6), 10**6, 2**40])
def test_an_impossible_event_in_a_run_stops_the_fold_at_its_own_position(row):
    state = folded(runs(), 1000)
    before, touches = state.position, [Envelope(1, 0, "caller", 0, v.Touched(each, 0)) for each in [0] * 150 + [row, 0]]
    with pytest.raises(IndexError):
        folding.fold(state, touches)
    assert state.position == before + 151


def test_two_states_compare_as_their_digests_do(events):
    ours, theirs = folded(events, 1), folded(events, 1000)
    before = digested(ours)
    assert before.equals(digested(theirs)) and before.hashed() == digested(theirs).hashed()
    ours.memories.uses[0] += 1
    assert not digested(ours).equals(before) and digested(ours).hashed() != before.hashed()
    theirs.meta.embedder = "another"
    assert not digested(theirs).equals(before)


@pytest.mark.parametrize("page_bytes", [1, 700, 10**9])
def test_pages_of_any_size_hold_each_record_once(events, open_memory, page_bytes):
    stored = open_memory(embedder=None)._store.log
    found = list(log.pages(stored, 2, len(events) - 1, page_bytes=page_bytes))
    assert [record for page in found for record in page] == stored.records(2, len(events) - 3)
    assert (max(map(len, found)) == 1) == (page_bytes == 1)
