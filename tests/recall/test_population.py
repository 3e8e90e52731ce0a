import random
from contextlib import suppress
from datetime import UTC, datetime

from ebbtide import EbbtideError
from ebbtide.recall import population
from ebbtide.recall.filters import scope_numbers
from ebbtide.recall.population import Population, Populations

TEXTS = ("pump {}", "valve {} leaked last night", "Die Pumpe {} ist nicht mehr in der Halle", "Gate {} is shut. " * 90)


def facts(people):
    plain = people.size, people.mean_length, people.has_authors, people.languages, people.is_foreign, people.years()
    arrays = [people.mask, people.rows, people.windows, people.unembedded, people.mentioning]
    arrays += [people.window_bits.nonzero()[0], people.window_bits[people.window_bits > 0]]
    arrays += [people.mean_vector, people.mean_direction(0.5), people.balance] if people.window_count else []
    return plain, [array.tolist() for array in arrays]


def test_a_population_that_is_kept_up_to_date_equals_a_fresh_one(memory, monkeypatch):
    for name, value in {"_RECENT": 4, "_MOST_RECENT": 30, "_SAMPLE": 16}.items():
        monkeypatch.setattr(population, name, value)
    chance, populations, ids = random.Random(1), Populations(), [memory.remember("first", pinned=True).id]

    def text():
        return chance.choice(TEXTS).replace("{}", str(chance.randrange(10**6)))

    def save():
        at, author = datetime(chance.randrange(2000, 2025), 1, 1, tzinfo=UTC), chance.choice([None] * 30 + ["Ana"])
        ids.append(memory.remember(text(), scope=chance.choice(["default", "other"]), at=at, author=author).id)

    def some():
        return chance.choice(chance.choice([ids[1:], ids[-2:]]))

    save(), save()
    steps = [save] * 6 + [memory.settle] * 3
    steps += [lambda: memory.update(some(), text=text()), lambda: memory.forget(some()), lambda: memory.erase(some())]
    steps += [lambda: memory.touch(some()), lambda: memory.undo(memory.position)]
    for _ in range(300):
        with suppress(EbbtideError):
            chance.choice(steps)()
        with memory._store as store:
            arguments = store.state, store.index(), scope_numbers(store.state, ["default"])
            assert facts(populations.of(*arguments)) == facts(Population(*arguments))


def test_the_past_does_not_count_what_was_erased_since_as_waiting_to_be_embedded(memory):
    kept, gone = (memory.remember(text).id for text in ("the pump is red", "the pump code is 4471"))
    memory.settle()
    then = memory.position
    memory.erase(gone)
    hits = memory.as_of(then).recall("pump")
    assert ([hit.id for hit in hits], hits.mode, hits.notice) == ([kept], "hybrid", None)


def test_a_save_does_not_have_the_older_memories_counted_again(memory):
    memory.remember_many({"text": f"pump {n}"} for n in range(400))
    populations, seen = Populations(), []
    for text in ("a valve", "a gate"):
        memory.remember(text)
        memory.settle()
        with memory._store as store:
            seen.append(populations.of(store.state, store.index(), (0,)))
    assert [people.size for people in seen] == [401, 402]
    assert seen[0]._older is seen[1]._older


def test_a_small_scope_that_is_picked_out_has_the_memories_that_sifting_finds(memory, monkeypatch):
    memory.remember_many({"text": f"pump {n}", "scope": "large"} for n in range(400))
    ids = [memory.remember(f"valve {n}").id for n in range(4)]
    memory.forget(ids[0])
    then = memory.position
    memory.erase(ids[1])
    for reader in (memory, memory.as_of(then)):
        masks = []
        for sparse in (1, 10**9):
            monkeypatch.setattr(population, "_SPARSE", sparse)
            with reader._store as store:
                masks.append(Population(store.state, store.index(), scope_numbers(store.state, ["default"])).mask)
        assert masks[0].tolist() == masks[1].tolist() and masks[0].sum() == 2
