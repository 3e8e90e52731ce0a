"""A judge that fails on some pairs, or on all."""

import pytest

VALVES = range(10, 18)


class Judge:
    name = "fussy"

    def __init__(self, fails_on, wrong_answer=None):
        self.fails_on, self.wrong_answer, self.asked = fails_on, wrong_answer, []

    def judge(self, kind, older, newer):
        self.asked.append(valve := int(older.scope))
        if valve not in self.fails_on:
            return "keep"
        if self.wrong_answer:
            return self.wrong_answer
        raise ValueError("not this one")


def with_conflicts(memory):
    for valve in VALVES:
        memory.remember_many({"text": f"The valve opens at {bar} bar", "scope": str(valve)} for bar in (40, 45))
    memory.consolidate(actors="merge")
    return memory


def waiting(memory):
    return sorted(int(review.memories[0].scope) for review in memory.reviews())


@pytest.mark.parametrize("wrong_answer", [None, "perhaps"])
@pytest.mark.parametrize("bad", [[10], [13], [17], [10, 11, 12, 13]])
def test_pairs_that_the_judge_fails_on_hold_up_no_others(open_memory, bad, wrong_answer):
    judge = Judge(bad, wrong_answer)
    memory = with_conflicts(open_memory(judge=judge))
    assert "judge" in memory.consolidate().problems
    assert waiting(memory) == bad
    judge.fails_on = ()
    assert not memory.consolidate().problems
    assert waiting(memory) == []


def test_a_judge_that_is_down_is_asked_little_and_each_pair_gets_its_turn(open_memory):
    judge = Judge(VALVES)
    memory = with_conflicts(open_memory(judge=judge))
    memory.consolidate(actors="judge")
    assert len(judge.asked) == 3
    memory.consolidate(actors="judge")
    memory.consolidate(actors="judge")
    assert set(judge.asked) == set(VALVES)
    assert len(memory.events(kind="answered")) == 0
