"""Links memories that share entities and tags, a context and a tag, or meaning."""

from bisect import bisect_left
from collections.abc import Iterator

from ebbtide.actors.merge import joins_twins
from ebbtide.actors.rule import Rule, confidence
from ebbtide.actors.view import RuleView
from ebbtide.events.base import Action, Basis, Decision, Link, LinkType
from ebbtide.events.content import Content
from ebbtide.events.policy import Policy
from ebbtide.events.units import fixed
from ebbtide.events.vocabulary import Linked
from ebbtide.projections.links import edges
from ebbtide.projections.search.keys import Field, key
from ebbtide.projections.state import CURRENT, Change
from ebbtide.projections.table import Array

VERSION = 1
_REASONS = {
    "shared_labels": "they share entities, tags or context",
    "similar_meaning": "their similarity is at least {weakest:.2f} (the policy asks {policy.relate.similarity})",
}

_PER_MEMORY = 3  # it leaves room under the cap for the links of later memories
_RARE = 8  # an entity with no more holders than this is a link by itself
_RECENT = 24  # holders of a label that are looked at
_BY_LABELS, _A_POINT, _MOST_BY_LABELS = fixed(0.7), fixed(0.05), fixed(0.95)


def decide(view: RuleView, policy: Policy, now: int) -> Iterator[Decision]:
    state, m, most = view.state, view.state.memories, policy.relate.max_links
    least = policy.relate.similarity
    for row, content in view.contents():
        if m.automatic_links[row] >= most:
            continue
        # For each candidate: the confidence, its row, the reason and the strength.
        # The later of two memories makes the link, if both are in this pass.
        found = {
            other: (by, other, "shared_labels", by)
            for other, by in _sharing_labels(view, row, content)
            if other < row or not view.in_this_pass(other)
        }
        for other, cosine in view.neighbours(row, least):
            if other < row or not view.in_this_pass(other):
                sure = confidence(cosine, least)
                if other not in found or sure > found[other][0]:
                    found[other] = sure, other, "similar_meaning", fixed(cosine)
        if not found:
            continue
        # The best few are chosen before those already linked are left out, so a second look adds nothing.
        linked = {edge.other for edge in edges(state, row)}
        chosen = [
            (sure, Link(other, LinkType.RELATED, strength), reason)
            for sure, other, reason, strength in sorted(found.values(), reverse=True)[:_PER_MEMORY]
            if other not in linked and m.automatic_links[other] < most and not state.vetoed(Action.LINK, row, other)
        ][: most - m.automatic_links[row]]
        for reason in dict.fromkeys([reason for _, _, reason in chosen]):
            sures, links, _ = zip(*[each for each in chosen if each[2] == reason], strict=True)
            inputs = {"weakest": min([link.strength for link in links])}
            yield Linked(row, links, b"", Basis(VERSION, reason, min(sures), inputs))


def _sharing_labels(view: RuleView, row: int, content: Content) -> list[tuple[int, int]]:
    if not (content.entities or content.tags):
        return []
    m = view.state.memories
    entities = [key(Field.ENTITY, entity.casefold()) for entity in content.entities if entity != content.author]
    if content.context and content.tags:
        entities.append(key(Field.CONTEXT, content.context))  # like an entity that is never rare
    if not entities:
        return []
    holders = view.index.find(m.scope[row], entities + [key(Field.TAG, tag) for tag in content.tags])
    if len(holders) == 1 and len(holders[0][0]) > _RARE:
        return []  # one common entity gives one point
    points: dict[int, int] = {}
    for place, (rows, _) in enumerate(holders):
        is_tag, is_context = place >= len(entities), content.context and content.tags and place == len(entities) - 1
        worth = 2 if len(rows) <= _RARE and not (is_tag or is_context) else 1
        for other in _around(row, rows) if len(rows) > 1 else ():
            if other in points:
                points[other] += worth
            elif not is_tag:
                points[other] = worth
    return [
        (other, min(_BY_LABELS + _A_POINT * (count - 2), _MOST_BY_LABELS))
        for other, count in points.items()
        if count >= 2 and other != row and m.status[other] == CURRENT
    ]


def _around(row: int, rows: Array) -> list[int]:
    place = bisect_left(rows.data, row)
    found: list[int] = rows[max(place - _RECENT, 0) : place + _RARE].tolist()
    return found


def _follows_version_1(view: RuleView, decision: Decision, basis: Basis) -> bool:
    if not isinstance(decision, Linked) or basis.inputs["weakest"] != min(link.strength for link in decision.links):
        return False
    least = fixed(view.state.meta.policy.relate.similarity) if basis.reason == "similar_meaning" else _BY_LABELS
    return basis.inputs["weakest"] >= least


RULE = Rule(
    "relate",
    decide,
    consumes=(Change.WRITTEN, Change.AMENDED, Change.EMBEDDED),
    is_premature=joins_twins,
    audits={1: _follows_version_1},
    reasons=_REASONS,
)
