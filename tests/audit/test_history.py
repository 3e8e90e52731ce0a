"""`events` reads the log in batches. Each result here spans several."""

import pytest

from ebbtide import NotFoundError


@pytest.fixture
def counter(memory):
    """The id of a memory with 700 versions, which lie among the events of another scope."""
    for number in range(700):
        saved, _ = memory.remember_many(
            [{"text": f"Counter: {number}", "key": "counter"}, {"text": f"Note {number}", "scope": "other"}]
        )
    return saved.id


@pytest.mark.parametrize("newest_first", [False, True])
def test_filters_give_what_sifting_the_whole_log_gives(memory, counter, newest_first):
    whole = memory.events()
    assert [event.position for event in whole] == list(range(1, memory.position + 1))
    for filters, passes in (
        ({}, lambda event: True),
        ({"id": counter}, lambda event: counter in event.ids),
        ({"scope": "other"}, lambda event: event.kind == "remembered" and counter not in event.ids),
        ({"id": counter, "scope": "default", "kind": "edited"}, lambda event: event.kind == "edited"),
    ):
        expected = [event.position for event in whole if 9 < event.position < 1390 and passes(event)]
        found = memory.events(9, before=1390, newest_first=newest_first, **filters)
        assert len(expected) > 600
        assert [event.position for event in found] == sorted(expected, reverse=newest_first)


def test_the_latest_event_of_a_memory_does_not_cost_its_whole_life(memory, counter, monkeypatch):
    state, walked = memory._store.state, []
    positions_of = state.positions_of
    monkeypatch.setattr(type(state), "positions_of", lambda _, row: (walked.append(p) or p for p in positions_of(row)))
    (latest,) = memory.events(id=counter, limit=1, newest_first=True)
    assert latest.position == walked[0]
    assert len(walked) < 200


def test_an_unknown_id_is_refused_even_for_an_empty_page(memory):
    with pytest.raises(NotFoundError):
        memory.events(id="no such id", limit=0)
