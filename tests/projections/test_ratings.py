import runpy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide import InvalidInputError, RefusedError
from ebbtide.events.units import ONE
from ebbtide.projections.ratings import K, exchanged, multiplier

from support import ROOT


@pytest.fixture
def ledger(open_memory):
    return open_memory(embedder=None).decisions


def held(ledger, decision="a", **opinions):
    id = ledger.open("Which?").id
    for agent, (position, confidence) in opinions.items():
        ledger.argue(id, agent, "Because.", position=position, confidence=confidence)
    if decision:
        ledger.decide(id, decision, 0.5)
    return id


def standings(ledger):
    return {agent.agent_id: (round(agent.elo, 2), agent.matches, agent.accuracy) for agent in ledger.ratings()}


def test_a_newcomer_has_the_starting_values(ledger):
    new = ledger.reliability("nobody")
    assert (new.elo, new.matches, new.multiplier, new.mean_confidence, new.accuracy) == (1200, 0, 1, None, None)


def test_ratings_follow_the_expected_score_rule_once_per_debate(ledger):
    id = held(ledger, ann=("a", 0.8), bob=("b", 0.9))
    assert standings(ledger) == {"ann": (1200, 0, None), "bob": (1200, 0, None)}
    assert ledger.verify(id, True) == ledger.verify(id, True) == ledger.verify(id, right_position="A")
    with pytest.raises(RefusedError, match="only once"):
        ledger.verify(id, False)
    assert standings(ledger) == {"ann": (1216, 1, 1), "bob": (1184, 1, 0)}
    ledger.verify(held(ledger, ann=("a", 0.6), bob=("b", 0.9)), False)
    assert standings(ledger) == {"ann": (1198.53, 2, 0.5), "bob": (1201.47, 2, 0.5)}  # 32 * (1 - 0.4541)
    ann = ledger.reliability("ann")
    assert (ann.mean_confidence, ann.calibration, ann.overconfidence) == pytest.approx((0.7, 1 - 0.4 / 2, 0.2))


def test_agreement_moves_no_rating_but_counts_towards_accuracy(ledger):
    ledger.verify(held(ledger, ann=("a", 0.8), bob=("a", 0.9), chair=(None, 0.5)), True)
    assert standings(ledger) == {"ann": (1200, 0, 1), "bob": (1200, 0, 1), "chair": (1200, 0, None)}


def test_a_wrong_decision_among_several_rivals_judges_only_its_backers(ledger):
    ledger.verify(held(ledger, ann=("a", 0.8), bob=("b", 0.9), cy=("c", 0.9)), False)
    assert standings(ledger) == {"ann": (1200, 0, 0), "bob": (1200, 0, None), "cy": (1200, 0, None)}


def test_who_was_right_is_never_guessed_from_the_wording(ledger):
    id = held(ledger, "Anything but a", ann=("a", 0.8), bob=("b", 0.9))
    for partial in ({"correct": True}, {"right_position": "b"}):
        with pytest.raises(RefusedError, match="'a', 'b'"):
            ledger.verify(id, **partial)
    ledger.decide(id, "Anything but a", 0.5, position="b")
    with pytest.raises(InvalidInputError, match="contradicts"):
        ledger.verify(id, True, right_position="a")
    ledger.verify(id, True)
    ledger.verify(held(ledger, "The second", cy=("a", 0.8), di=("b", 0.9)), True, right_position="b")
    assert [name for name, (elo, *_) in standings(ledger).items() if elo == 1216] == ["bob", "di"]


def test_a_misspelled_right_position_does_not_make_everyone_wrong(ledger):
    id = held(ledger, ann=("a", 0.8), bob=("b", 0.9))
    with pytest.raises(RefusedError, match="'a', 'b'"):
        ledger.verify(id, right_position="c")
    ledger.verify(id, False, right_position="c")
    assert standings(ledger) == {"ann": (1200, 0, 0), "bob": (1200, 0, 0)}


def test_confident_and_wrong_weighs_least(ledger):
    for _ in range(5):
        ledger.verify(held(ledger, sure=("b", 0.99), unsure=("b", 0.4), good=("a", 0.7), shy=("a", 0.1)), True)
    weights = [ledger.reliability(name).multiplier for name in ("sure", "unsure", "new", "shy", "good")]
    assert weights == sorted(set(weights))
    assert ledger.tally(held(ledger, None, sure=("x", 1.0), unsure=("y", 0.1))).winner == "y"
    assert ledger.tally(held(ledger, None, one=("x", 1.0), two=("y", 0.1))).winner is None


RATINGS = st.lists(st.integers(0, 3000 * ONE), max_size=8)


@settings(derandomize=True, deadline=None, database=None)
@given(RATINGS, RATINGS)
def test_a_debate_moves_a_rating_by_k_at_most_and_the_points_sum_to_zero(right, wrong):
    points = exchanged(dict(enumerate(right)), dict(enumerate(wrong, 100)))
    assert sum(points.values()) == 0
    assert all(0 <= (won if agent < 100 else -won) <= K * ONE + 8 for agent, won in points.items())


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**6), st.floats(0, 1), st.floats(0, 1))
def test_the_multiplier_stays_within_its_bounds(verified, accuracy, brier):
    assert 0.5 <= multiplier(verified, round(accuracy * verified), round(brier * verified * ONE)) <= 1.5


def test_the_tally_beats_a_plain_majority_and_a_vote_by_confidence(ledger):
    simulate = runpy.run_path(str(ROOT / "bench" / "team.py"))["simulate"]
    right = simulate(ledger, debates=200, seed=1)
    assert right["tally"] > right["majority"] + 0.05 and right["tally"] > right["confidence"] + 0.05
