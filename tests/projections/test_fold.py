"""Folding many events at once gives what folding them one at a time does."""

import shutil

import pytest

from ebbtide.projections import fold as folding
from ebbtide.projections import history
from ebbtide.projections.digest import digested
from ebbtide.projections.state import State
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
