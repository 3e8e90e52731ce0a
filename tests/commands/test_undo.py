import pytest

from ebbtide import NotFoundError, RefusedError

from support import START, kinds, texts


def last(memory, kind):
    return memory.events(kind=kind)[-1].position


def looks_again(memory):
    """A new policy sends every actor over every memory."""
    memory.set_policy({"proposals_per_minute": memory.policy.proposals_per_minute + 1})
    return kinds(memory.consolidate().decisions)


def test_an_undone_merge_keeps_later_uses_and_is_not_redone_until_an_edit(memory):
    first, twin = (
        memory.remember("The van is green", tags=["a"]),
        memory.remember("the van is green.", tags=["b"], importance=0.9),
    )
    memory.touch(twin.id)
    memory.consolidate()
    memory.touch(twin.id, boost=True)
    memory.undo(last(memory, "merged"))
    records = memory.get(first.id), memory.get(twin.id)
    assert [(r.id, r.tags, r.uses, r.strength) for r in records] == [
        (first.id, ("a",), 1, 1.1),
        (twin.id, ("b",), 1, 1.8),
    ]
    assert not {"merged", "asked"} & set(looks_again(memory))
    memory.update(twin.id, text="The van is green.")
    assert "merged" in memory.consolidate().counts


@pytest.mark.parametrize("kind", ["archived", "promoted", "linked", "clustered"])
def test_the_actors_do_not_redo_what_was_undone(memory, clock, kind):
    saved = memory.remember("one two three four five six seven eight", pinned=kind == "promoted")
    if kind in ("linked", "clustered"):
        memory.remember("one two three four five six seven eight nine ten eleven")
    clock.advance(days=100 * (kind == "archived"))
    memory.consolidate()
    memory.undo(last(memory, kind))
    assert kind not in looks_again(memory)
    record = memory.get(saved.id)
    assert record.tier == "short_term"
    assert {"linked": memory.links(saved.id), "clustered": record.cluster}.get(kind) in (None, [])


def test_an_edit_a_supersession_and_a_forget_can_be_undone(memory):
    old = memory.remember("The depot is in Ghent", tags=["sites"])
    edit = memory.update(old.id, text="The depot is in Bruges", tags=[], importance=1)
    new = memory.remember("We have no depot", supersedes=old.id)
    gone = memory.forget(new.id)
    with pytest.raises(RefusedError, match=f"position {new.position} .superseded"):
        memory.undo(edit.position)
    for change in (gone, new, edit):
        memory.undo(change.position)
    record = memory.get(old.id)
    assert (record.text, record.tags, record.importance, record.strength) == (
        "The depot is in Ghent",
        ("sites",),
        0.5,
        1,
    )
    assert set(texts(memory.recall("depot"))) == {"The depot is in Ghent", "We have no depot"}
    assert memory.recall("Bruges") == []
    with pytest.raises(RefusedError, match="already undone"):
        memory.undo(edit.position)


def test_an_approved_merge_can_be_undone(memory):
    sources = [memory.remember(f"The gate is {state} on Sundays").id for state in ("open", "shut")]
    memory.consolidate()
    merged = memory.resolve(memory.reviews()[0].id, "merge")
    memory.touch(merged.id)
    memory.undo(merged.position)
    assert [(memory.get(id).id, memory.get(id).uses) for id in sources] == [(id, 1) for id in sources]
    assert memory.get(merged.id).status == "forgotten"
    assert "asked" not in looks_again(memory)


def test_the_position_of_a_change_that_changed_nothing_is_about_that_memory_alone(memory):
    saved, other = memory.remember("one"), memory.remember("two")
    hidden = memory.undo(memory.update(saved.id, text="one").position)
    assert (memory.get(saved.id).status, memory.get(other.id).status) == ("forgotten", "current")
    memory.undo(hidden.position)
    assert memory.get(saved.id).status == "current"


def test_what_cannot_be_undone_says_why(memory):
    saved = memory.remember("x")
    edit = memory.update(saved.id, text="y")
    erased = memory.erase(saved.id)
    for position, why in ((1, "cannot be undone"), (edit.position, "erased"), (erased.position, "cannot be undone")):
        with pytest.raises(RefusedError, match=why):
            memory.undo(position)
    with pytest.raises(NotFoundError):
        memory.undo(99)


def test_the_past_answers_as_the_store_did(memory, clock):
    saved = memory.remember("The gate code is 1111")
    memory.settle()
    clock.advance(days=3)
    then, digest, hits = memory.position, memory.digest(), memory.recall("gate code", record=False)
    moment = clock.now
    clock.advance(days=3)
    memory.update(saved.id, text="The door code is 2222")
    later = memory.remember("The gate squeaks")
    memory.consolidate()
    memory.recall("gate")
    past = memory.as_of(moment)
    assert (past.position, past.digest(), past.recall("gate code")) == (then, digest, hits)
    assert (past.get(saved.id).energy, memory.as_of(then).get(saved.id).energy) == (pytest.approx(0.5), 1)
    with pytest.raises(NotFoundError):
        past.get(later.id)
    assert memory.as_of(START.replace(year=2000)).recall("gate") == []


def test_a_history_gives_each_decision_with_its_grounds(memory, clock):
    saved = memory.remember("The spare fuse is behind the meter")
    memory.remember("Elsewhere", scope="other")
    policy = memory.set_policy({"decay": {"archive_below": 0.08}})
    clock.advance(days=40)
    memory.consolidate()
    life = memory.history(saved.id)
    assert kinds(life) == ["remembered", "embedded", "archived"]
    assert {event.ids for event in life} == {(saved.id,)}
    decision = life[-1]
    assert (decision.origin, decision.confidence, decision.policy_position) == ("decay", 1, policy)
    assert decision.inputs["energy"] == pytest.approx(memory.get(saved.id).energy, abs=1e-6)
    assert "below 0.08 after 40 idle days" in decision.summary
    assert kinds(memory.events(scope="other", origin="decay", since=clock.now)) == ["archived"]
