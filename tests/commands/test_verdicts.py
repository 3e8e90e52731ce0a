"""Undoing a verdict is one step, which takes back its effect and asks the question again."""

import pytest

from ebbtide import RefusedError

from support import texts

OLDER, NEWER = "The depot is in Ghent", "The depot is in Lille"


@pytest.fixture
def review(memory):
    memory.remember_many({"text": text} for text in (OLDER, NEWER))
    memory.consolidate()
    return memory.reviews()[0]


def test_the_older_can_be_the_right_one(memory, review):
    assert memory.get(memory.resolve(review.id, "keep_older").id).text == OLDER
    assert [(hit.text, hit.outdated_by) for hit in memory.recall("depot")] == [(OLDER, None)]
    assert memory.get(review.memories[1].id).superseded_by == review.memories[0].id


@pytest.mark.parametrize("verdict", ["merge", "supersede", "keep_older", "keep", "dismiss"])
@pytest.mark.parametrize("by", ["the result", "the verdict"])
def test_one_undo_puts_everything_back(memory, review, verdict, by):
    before, result = memory.list(), memory.resolve(review.id, verdict)
    position = result.position if by == "the result" else memory.events(kind="answered")[0].position
    memory.undo(position)
    assert memory.list() == before and memory.reviews() == [review]
    with pytest.raises(RefusedError, match="already undone"):
        memory.undo(position)
    memory.resolve(review.id, verdict)
    assert memory.verify().ok and memory.what_if({}).original.inapplicable == 0


def test_a_program_that_undoes_the_effect_and_then_the_verdict_still_works(memory, review):
    effect = memory.resolve(review.id, "supersede").position
    memory.undo(effect)
    memory.undo(effect - 1)
    assert sorted(texts(memory.list())) == [OLDER, NEWER] and memory.reviews() == [review]


@pytest.mark.parametrize("verdict", ["keep", "dismiss"])
def test_a_verdict_on_a_fading_memory_is_undone_too(memory, clock, verdict):
    saved = memory.remember("The spare fuse is behind the meter")
    clock.advance(days=8)
    (review,), before = memory.reviews(), memory.get(saved.id)
    result = memory.resolve(review.id, verdict)
    assert memory.reviews() == [] and memory.history(saved.id)[-1].undoable
    memory.undo(result.position)
    assert memory.get(saved.id) == before and memory.reviews() == [review]
    with pytest.raises(RefusedError, match="cannot be undone"):
        memory.undo(memory.touch(saved.id).position)
