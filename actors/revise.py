"""Notices that a later memory makes an earlier one untrue. The earlier stays current, and ranks below the later.

The change model judges the pairs where there is one: see `detector.py`. Without it, `decide` takes the clear cases by
their wording.
"""

from collections.abc import Iterator

import numpy as np

from ebbtide.actors.rule import Rule, confidence
from ebbtide.actors.view import RuleView
from ebbtide.events.base import Action, Basis, Decision, LinkType
from ebbtide.events.policy import Policy
from ebbtide.events.units import fixed
from ebbtide.events.vocabulary import Outdated
from ebbtide.projections.kinds import decision_kind
from ebbtide.projections.links import conflicts_of
from ebbtide.projections.outdating import successor_of
from ebbtide.projections.reviews import was_asked
from ebbtide.projections.state import Change, State
from ebbtide.projections.state import pair as question_key
from ebbtide.recall.earlier import Pair
from ebbtide.text.tense import announces_a_change, announces_an_ending
from ebbtide.text.words import word_keys

VERSION = 1

# The model's likelihood from which a finding is taken, and from which it is put to review.
LIKELY, DOUBTFUL = 0.5, 0.35

_BY_WORDING = fixed(0.75)
_SHARED_WORDS = 0.6
_REASONS = {
    "change_model": "the change model gives that a likelihood of {likelihood:.2f}",
    "change_in_wording": "the wording shows it (judged by a simple rule, without the change model)",
}


def finding(pair: Pair, likelihood: float) -> Outdated | None:
    """What the model's answer amounts to. The writer turns a finding that is not confident enough into a review."""
    if likelihood < DOUBTFUL:
        return None
    sure = confidence(likelihood, LIKELY) if fixed(likelihood) >= fixed(LIKELY) else fixed(likelihood)
    return Outdated(pair.older, pair.newer, Basis(VERSION, "change_model", sure, {"likelihood": fixed(likelihood)}))


def is_open(state: State, pair: Pair) -> bool:
    """Whether it is worth asking the model: nothing has been found, asked or refuted about this pair."""
    unsaid = Outdated(pair.older, pair.newer, Basis(VERSION, "", 0, {}))
    return decision_kind(unsaid).allowed(state, unsaid) and not was_asked(state, Action.OUTDATE, pair.older, pair.newer)


def worth_logging(state: State, findings: list[Outdated], now: int) -> list[Outdated]:
    """The sure findings about one memory, or else its likeliest doubtful one, unless that would tell nothing new."""
    if sure := [each for each in findings if each.basis.inputs["likelihood"] >= fixed(LIKELY)]:
        return sure
    news = (
        each
        for each in findings
        if successor_of(state, each.memory, now) is None and not was_asked(state, Action.MERGE, each.memory, each.by)
    )
    return sorted(news, key=lambda each: each.basis.confidence)[-1:]


def decide(view: RuleView, policy: Policy, now: int) -> Iterator[Decision]:
    """A pair in conflict is a clear case. So is a text that announces a change and repeats most of an earlier one."""
    for row, content in view.contents():
        rivals = conflicts_of(view.state, row)
        pairs = [view.pair(row, rival) for rival in rivals if _is_disputed(view.state, row, rival)] if rivals else []
        if announces_a_change(content.text):
            pairs.append(_with_its_subject(view, row, content.text))
        for pair in dict.fromkeys(filter(None, pairs)) if pairs else ():
            if pair.newer == row or not view.in_this_pass(pair.newer):
                yield Outdated(pair.older, pair.newer, Basis(VERSION, "change_in_wording", _BY_WORDING, {}))


def _with_its_subject(view: RuleView, row: int, text: str) -> Pair | None:
    """The closest earlier memory whose subject this text repeats."""
    newness = view.state.newness
    for other in view.sharing_words(row, text, _SHARED_WORDS / 2):
        is_likely = newness(other) <= newness(row) and _repeats_the_subject(view.content(other).text, text)
        if is_likely and (pair := view.pair(row, other)) and pair.newer == row:
            return pair
    return None


def _is_disputed(state: State, row: int, rival: int) -> bool:
    """By the merge actor, over a value or a denial. Two swapped words, or a caller's link, show no change."""
    asked = state.queue.asked.get(question_key(Action.MERGE, row, rival))
    return asked is not None and state.queue.reviews[asked].reason in ("differs_in_value", "differs_in_polarity")


def _repeats_the_subject(older_text: str, newer_text: str) -> bool:
    older, newer = word_keys(older_text), set(word_keys(newer_text))
    shared = newer.intersection(older)
    drops_something = len(shared) < len(older) or announces_an_ending(newer_text)
    return drops_something and len(shared) >= max(2, _SHARED_WORDS * len(older)) and shared.issuperset(older[:2])


def _newly_disputed(state: State, entries: slice) -> Iterator[tuple[int, int]]:
    links, since = state.links, state.changes["position"][entries][:1]
    first = int(links["position"].searchsorted(since[0])) if len(since) else links.size
    for entry in (first + np.flatnonzero(links["type"][first:] == LinkType.CONTRADICTS)).tolist():
        yield links.source[entry], links.position[entry]


def _follows_version_1(view: RuleView, decision: Decision, basis: Basis) -> bool:
    """What the model gave is taken as given."""
    if not isinstance(decision, Outdated) or basis.reason != "change_model":
        return isinstance(decision, Outdated) and (basis.reason, basis.confidence) == ("change_in_wording", _BY_WORDING)
    likelihood = basis.inputs["likelihood"]
    return likelihood >= fixed(DOUBTFUL) and (basis.confidence >= fixed(0.7)) == (likelihood >= fixed(LIKELY))


RULE = Rule(
    "revise",
    decide,
    checkpoint="revise: by wording",  # so that a model that comes later still looks at everything
    consumes=(Change.WRITTEN,),
    revisits=_newly_disputed,
    audits={1: _follows_version_1},
    reasons=_REASONS,
)
