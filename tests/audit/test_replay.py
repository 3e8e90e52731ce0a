"""Live state equals replayed state, at every prefix of any history."""

import tempfile
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide import Memory, RefusedError
from ebbtide.events.errors import InvalidInputError

from support import Clock, WordEmbedder

TEXTS = ["The van is green", "the van is green.", "The van is blue", "Ana drives the van", "Ana is not in", "Ana is in"]
STEPS = {
    "remember": lambda m, id, n: m.remember(
        TEXTS[n % 6], scope="ab"[n % 7 == 0], tags=[str(n % 3)], pinned=n % 11 == 0
    ),
    "replace": lambda m, id, n: m.remember(TEXTS[n % 6], scope="a", key=str(n % 2)),
    "supersede": lambda m, id, n: m.remember(TEXTS[n % 6], scope="a", supersedes=id),
    "touch": lambda m, id, n: m.touch(id, boost=n % 2 == 0),
    "recall": lambda m, id, n: m.recall(TEXTS[n % 6], scope="a"),
    "update": lambda m, id, n: m.update(id, text=TEXTS[n % 6], importance=n % 10 / 10),
    "relate": lambda m, id, n: m.relate(id, m.list("a", status=None)[0].id, "causes"),
    "forget": lambda m, id, n: m.forget(id),
    "erase": lambda m, id, n: m.erase(id),
    "undo": lambda m, id, n: m.undo(max(m.position - n % 6, 1)),
    "consolidate": lambda m, id, n: m.consolidate(),
    "resolve": lambda m, id, n: [m.resolve(r.id, r.verdicts[n % len(r.verdicts)]) for r in m.reviews(limit=1)],
}
HISTORIES = st.lists(
    st.tuples(
        st.sampled_from([*STEPS, "remember", "remember", "consolidate"]), st.integers(0, 999), st.integers(-2, 20)
    ),
    min_size=10,
    max_size=40,
)


def observed(reader):
    return reader.digest(), reader.list(None, status=None), reader.recall("Ana van", scope="a", record=False)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(HISTORIES)
def test_live_state_equals_replayed_state_at_every_prefix(history):
    clock, digests = Clock(), {}
    options = {"clock": clock, "background": False, "embedder": WordEmbedder(dimensions=32)}
    with tempfile.TemporaryDirectory() as folder:
        with Memory.open(folder, **options) as memory:
            memory.remember(TEXTS[0], scope="a")
            for step, n, days in history:
                clock.advance(days=days)
                known = memory.list(None, status=None)
                with suppress(RefusedError, InvalidInputError):
                    STEPS[step](memory, known[n % len(known)].id, n)
                digests[memory.position] = memory.digest()
            assert {position: memory.as_of(position).digest() for position in digests} == digests
            live = observed(memory)
            with Memory.open(folder, **options) as replayed:
                assert observed(replayed) == live
            memory._store.publish_snapshot(after=0)
        with Memory.open(folder, **options) as from_snapshot:
            assert observed(from_snapshot) == live


def test_a_quick_replay_gives_the_tiers_of_a_full_one_after_a_late_edit(memory):
    saved = memory.remember_many({"text": f"Note {n}"} for n in range(40))
    memory.update(saved[-1].id, text="Reworded")
    memory.forget(saved[0].id)
    assert memory.replay(quick=True).tiers == memory.replay().tiers
