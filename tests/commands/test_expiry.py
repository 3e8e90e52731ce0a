from datetime import timedelta

import pytest

from ebbtide import InvalidInputError

from support import START, texts

FRIDAY, CODE = START + timedelta(days=4), "The door code is 4471"


def test_an_expired_memory_leaves_recall_and_the_brief_and_stays_everywhere_else(memory, clock):
    saved = memory.remember(CODE, expires=FRIDAY, pinned=True)
    assert texts(memory.recall("door code")) == [CODE] and "until 2026-01-09" in memory.brief()
    clock.now = FRIDAY
    assert (memory.recall("door code"), memory.recall(), memory.brief("door code")) == ([], [], "")
    assert (memory.get(saved.id).expires, texts(memory.list())) == (FRIDAY, [CODE])
    assert texts(memory.as_of(saved.position).recall("door code")) == [CODE]
    assert "expires on 2026-01-09" in memory.history(saved.id)[1].summary
    assert memory.verify().ok


def test_an_expiry_can_be_moved_cleared_and_undone_with_its_edit(memory):
    saved = memory.remember(CODE, expires=FRIDAY)
    moved = memory.update(saved.id, text="The door code is 9000", expires=FRIDAY + timedelta(days=7))
    cleared = memory.update(saved.id, expires="")
    assert memory.get(saved.id).expires is None
    memory.undo(cleared.position)
    memory.undo(moved.position)
    assert (memory.get(saved.id).text, memory.get(saved.id).expires) == (CODE, FRIDAY)
    memory.undo(saved.position)
    assert memory.get(saved.id).status == "forgotten"


def test_saying_an_expired_fact_again_brings_it_back(memory, clock):
    saved = memory.remember(CODE, expires=FRIDAY)
    assert memory.get(memory.remember(CODE).id).expires == FRIDAY
    clock.advance(days=9)
    assert memory.remember(CODE).id == saved.id == memory.recall("door code")[0].id


def test_a_lasting_fact_is_not_merged_into_one_that_expires(memory, clock):
    memory.remember(CODE, expires=FRIDAY)
    memory.remember(CODE.lower())
    memory.consolidate()
    clock.advance(days=9)
    assert texts(memory.recall("door code")) == [CODE.lower()]


def test_the_digest_covers_the_time(open_memory):
    stores = [open_memory(name) for name in "ab"]
    for days, memory in enumerate(stores):
        memory.remember(CODE, expires=FRIDAY + timedelta(days=days))
    assert stores[0].digest() != stores[1].digest()


def test_a_bad_expiry_changes_nothing(memory):
    saved = memory.remember(CODE)
    with pytest.raises(InvalidInputError, match="expires must be a datetime"):
        memory.update(saved.id, text="Another", expires="Friday")
    assert memory.position == saved.position
