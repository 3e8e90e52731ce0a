"""What every rule must declare, and what the writer checks of every proposal."""

import inspect

import pytest

from ebbtide.actors import decay, promote, relate
from ebbtide.actors.rules import RULES
from ebbtide.commands.deciding import Proposed
from ebbtide.events.base import Action, Link, LinkType
from ebbtide.events.units import ONE
from ebbtide.events.vocabulary import Edited, Forgotten, Linked, Touched

from support.rules import EARLIER, Given, policy, saved, veto

every_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)


@every_rule
def test_a_rule_has_an_audit_for_each_of_its_versions(rule):
    assert sorted(rule.audits) == list(range(1, inspect.getmodule(rule.decide).VERSION + 1))


@every_rule
def test_each_reason_has_words_and_belongs_to_one_rule(rule):
    """`Given.proposals` checks the other way round: that each reason that a rule gives is among these."""
    others = {reason for other in RULES if other is not rule for reason in other.reasons}
    assert rule.reasons and all(rule.reasons.values()) and not others & set(rule.reasons)


def edited(given, row):
    before = given.store.state.standing(row)
    return Edited(row, b"", False, before.at, ONE, before.strength, before.pinned, before)


@pytest.mark.parametrize(
    ("meanwhile", "taken"),
    [
        (lambda given: saved(2), True),
        (lambda given: Touched(1, 0), True),
        (lambda given: Touched(0, 0), False),
        (lambda given: edited(given, 0), False),
        (lambda given: Forgotten(0, 1), False),
        (lambda given: policy(decay={"archive_below": 0.0}), False),
        (lambda given: veto(Action.ARCHIVE, 0), False),
    ],
    ids=["a save", "another's use", "its use", "an edit", "forgetting", "a new policy", "an undo"],
)
def test_the_writer_drops_a_proposal_that_was_overtaken(meanwhile, taken):
    given = Given(saved(0), saved(1, pinned=True))
    proposals = given.proposals(decay.RULE, 400)
    assert given.then(meanwhile(given)).accepted(decay.RULE, proposals) == [taken]


def test_a_veto_holds_until_the_memory_is_edited():
    given = Given(saved(0, pinned=True), veto(Action.PROMOTE, 0))
    assert given.accepted(promote.RULE, given.proposals(promote.RULE)) == [False]
    assert given.then(edited(given, 0)).accepted(promote.RULE, given.proposals(promote.RULE)) == [True]


@pytest.mark.parametrize(("scope", "taken"), [("default", True), ("other", False)])
def test_the_writer_drops_a_proposal_that_crosses_scopes(scope, taken):
    given = Given(saved(0), saved(1, scope=scope))
    link = Linked(1, (Link(0, LinkType.RELATED, ONE),), b"", EARLIER)
    assert given.accepted(relate.RULE, [Proposed(link, given.store.state.position)]) == [taken]


def test_the_checkpoint_stays_until_no_proposal_of_the_batch_is_dropped():
    given = Given(saved(0, pinned=True), saved(1, pinned=True))
    proposals = given.proposals(promote.RULE)
    assert given.then(edited(given, 1)).accepted(promote.RULE, proposals, checkpoint=3) == [True, False]
    assert given.store.log.checkpoint("promote") == 0
    assert given.accepted(promote.RULE, given.proposals(promote.RULE), checkpoint=4) == [True]
    assert given.store.log.checkpoint("promote") == 4
