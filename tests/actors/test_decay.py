"""An unused memory's energy passes 0.35 after 5.458 days, 0.10 after 24.302 and 0.05 after 48.636."""

import pytest

from ebbtide.actors.decay import RULE
from ebbtide.events.base import Action, Urgency
from ebbtide.events.vocabulary import Archived, Flagged, Forgotten, Promoted

from support.rules import EARLIER, Given, policy, saved, touched, veto

FADING = Flagged(0, Urgency.FADING, "in_danger_zone")
URGENT = Flagged(0, Urgency.URGENT, "nearly_out_of_energy")
ARCHIVED = Archived(0, "out_of_energy")


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        (-9, []),
        (5.45, []),
        (5.46, [FADING]),
        (24.3, [FADING]),
        (24.31, [URGENT]),
        (48.63, [URGENT]),
        (48.64, [ARCHIVED]),
    ],
)
def test_an_unused_memory_is_flagged_and_then_archived(day, expected):
    assert Given(saved(0)).decisions(RULE, day) == expected


@pytest.mark.parametrize(
    ("urgency", "day", "expected"),
    [
        (Urgency.FADING, 24.3, []),
        (Urgency.FADING, 24.31, [URGENT]),
        (Urgency.URGENT, 48.63, []),
        (Urgency.URGENT, 48.64, [ARCHIVED]),
    ],
)
def test_a_flag_is_not_raised_twice(urgency, day, expected):
    assert Given(saved(0), Flagged(0, urgency, EARLIER)).decisions(RULE, day) == expected


def test_pinned_long_term_archived_and_hidden_memories_are_spared():
    spared = Promoted(1, EARLIER), Archived(2, EARLIER), Forgotten(3, 1), saved(4, pinned=True)
    assert Given(*map(saved, range(4)), *spared).decisions(RULE, 400) == [ARCHIVED]


@pytest.mark.parametrize(("day", "expected"), [(109.5, []), (109.6, [FADING])])
def test_a_use_brings_a_memory_back_and_it_fades_more_slowly(day, expected):
    """After one use, the energy passes 0.35 in 9.536 days."""
    assert Given(saved(0), Archived(0, EARLIER), *touched(0, 100)).decisions(RULE, day) == expected


@pytest.mark.parametrize(("day", "expected"), [(2.99, []), (3.01, [ARCHIVED])])
def test_the_thresholds_are_the_policys(day, expected):
    assert Given(saved(0), policy(decay={"archive_below": 0.5})).decisions(RULE, day) == expected


@pytest.mark.parametrize(
    ("action", "day", "expected"),
    [(Action.FLAG, 30, []), (Action.FLAG, 50, [ARCHIVED]), (Action.ARCHIVE, 30, [URGENT]), (Action.ARCHIVE, 50, [])],
)
def test_an_undo_stops_only_the_action_that_it_took_back(action, day, expected):
    assert Given(saved(0), veto(action, 0)).decisions(RULE, day) == expected


@pytest.mark.parametrize("day", [30, 400], ids=["flagging", "archiving"])
@pytest.mark.parametrize(
    ("events", "decays"),
    [(touched(0, 1, 2), False), (touched(0, 1, 1), True), ([*touched(0, 1, 2), veto(Action.PROMOTE, 0)], True)],
    ids=["earned", "not earned", "earned but undone"],
)
def test_the_writer_lets_nothing_decay_that_is_about_to_be_promoted(day, events, decays):
    given = Given(saved(0), *events)
    assert given.accepted(RULE, given.proposals(RULE, day)) == [decays]
