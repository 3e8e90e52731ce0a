import pytest

from ebbtide.actors.promote import RULE
from ebbtide.events.base import Action
from ebbtide.events.vocabulary import Forgotten, Merged, Promoted, Recalled

from support.rules import EARLIER, Day, Given, policy, saved, time_of, touched, veto


def recalled(row, *days):
    return [event for day in days for event in (Day(day), Recalled(time_of(day), (row,), (row,)))]


def test_a_pinned_memory_is_promoted_and_a_merely_strong_one_is_not():
    given = Given(saved(0, strength=2_000_000), saved(1, pinned=True))
    assert given.decisions(RULE) == [Promoted(1, "pinned")]


@pytest.mark.parametrize(
    ("uses", "reason"),
    [
        (touched(0, 1, 2), "touched_on_later_days"),
        (touched(0, 1), None),
        (touched(0, 0, 1), None),
        (touched(0, 3, 3, 3), None),
        (recalled(0, 1, 2), None),
        (recalled(0, 0, 1, 2, 3, 14), "used_often"),
        (recalled(0, 0, 1, 2, 3, 14.001), None),
        (recalled(0, 0, 1, 2, 3), None),
        (recalled(0, 0, 20, 21, 22, 23, 24), "used_often"),
        (touched(0, 0, 0, 0, 0, 0), "used_often"),
    ],
)
@pytest.mark.parametrize("day", [25, 400])
def test_uses_are_judged_at_their_own_time_whenever_the_pass_runs(uses, reason, day):
    assert Given(saved(0), *uses).decisions(RULE, day) == ([Promoted(0, reason)] if reason else [])


@pytest.mark.parametrize(("strength", "expected"), [(337_000, [Promoted(0, "touched_on_later_days")]), (336_000, [])])
def test_the_second_touch_must_leave_enough_energy(strength, expected):
    """Two uses multiply the strength by 1.9332, so an energy of 0.65 takes a strength of 0.3362."""
    assert Given(saved(0, strength=strength), *touched(0, 1, 2)).decisions(RULE, 2) == expected


def test_the_thresholds_are_the_policys():
    given = Given(saved(0), *touched(0, 1), saved(1), *recalled(1, 2, 3))
    assert given.decisions(RULE, 3) == []
    given.then(policy(promote={"touched_days": 1, "uses": 2}))
    assert given.decisions(RULE, 3) == [Promoted(0, "touched_on_later_days"), Promoted(1, "used_often")]


@pytest.mark.parametrize(("days", "expected"), [((4, 5), [Promoted(0, "used_often")]), ((3, 4), [])])
def test_the_uses_of_merged_twins_count_together_but_once_a_day(days, expected):
    given = Given(saved(0), saved(1), *recalled(0, 1, 2, 3), *recalled(1, *days))
    given.then(Merged(0, 1, given.store.state.standing(0), EARLIER))
    assert given.decisions(RULE, 5) == expected


@pytest.mark.parametrize("event", [Promoted(0, EARLIER), Forgotten(0, 1)])
def test_a_long_term_or_hidden_memory_is_left_alone(event):
    assert Given(saved(0, pinned=True), event).decisions(RULE) == []


def test_only_a_promotion_that_would_be_taken_is_worth_waking_for():
    state = Given(saved(0), saved(1, pinned=True), saved(2, pinned=True), veto(Action.PROMOTE, 2)).store.state
    assert [RULE.is_pressing(state, row) for row in range(3)] == [False, True, False]
