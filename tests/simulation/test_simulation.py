from collections import Counter

import pytest

from ebbtide.audit.trends import energy_curve
from ebbtide.audit.whatif import what_if
from ebbtide.commands import deciding
from ebbtide.events.units import to_datetime
from ebbtide.projections.search.index import Index
from ebbtide.projections.state import State
from ebbtide.store.store import Store

from simulation.simulator import simulate

FAULTS = (
    "repeated message",
    "actor crash",
    "stale proposal",
    "clock back",
    "clock forward",
    "restart",
    "interleaved pass",
    "recall with hits",
    "failed commit",
)
EVENTS = (
    "merged",
    "archived",
    "promoted",
    "clustered",
    "linked",
    "consolidated",
    "superseded",
    "undone",
    "erased",
    "outdated",
    "time_corrected",
)


def test_the_invariants_hold_through_every_kind_of_fault():
    seen = sum((simulate(seed, steps=110) for seed in range(30)), Counter())
    assert [what for what in (*FAULTS, *EVENTS) if not seen[what]] == []


def test_a_seed_always_gives_the_same_run():
    assert simulate(7, steps=120) == simulate(7, steps=120)


@pytest.mark.parametrize(
    ("owner", "name", "broken"),
    [
        (deciding, "_is_stale", lambda *_: False),
        (State, "vetoed", lambda *_: False),
        (Store, "adopt", lambda store, given, adopt=Store.adopt: hasattr(store, "state") or adopt(store, given)),
        (
            Index,
            "_thread",
            lambda index, keys, thread=Index._thread: index.postings._has_removed or thread(index, keys),
        ),
    ],
    ids=[
        "stale proposals are taken",
        "an undo does not veto",
        "a failed commit is not rolled back",
        "turns stay chained",
    ],
)
def test_a_planted_bug_is_caught_and_its_seed_printed(monkeypatch, owner, name, broken):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError) as caught:
        for seed in range(300):
            simulate(seed, steps=110)
    assert f"--start {seed} " in caught.value.__notes__[0]


def test_any_simulated_log_can_be_rerun_and_charted():
    def audit(simulation):
        store = simulation.store
        same = what_if(store, {}, None, None)
        assert same.moves == [] and same.original == same.what_if
        other = what_if(store, {"merge": {"restatements": False}, "decay": {"archive_below": 0}}, None, None)
        assert other.original == same.original
        assert not {"archived", "merged"} & set(other.what_if.decisions)
        latest = int(store.state.times["at"].max())
        for note in simulation.model.current():
            curve = dict(energy_curve(store, note.row, latest, 10, 1).samples)
            assert curve[to_datetime(latest)] == pytest.approx(simulation.model.energy(note, latest))

    for seed in range(100, 106):
        simulate(seed, steps=110, afterwards=audit)


def test_undoing_an_edit_does_not_bring_back_a_save_that_was_undone(memory):
    saved = memory.remember("The van is green")
    edited = memory.update(saved.id, text="The van is red")
    memory.undo(saved.position)
    memory.undo(edited.position)
    assert memory.get(saved.id).status == "forgotten"
