"""Links memories that share entities and tags, a context and a tag, or meaning."""

from collections import Counter
from collections.abc import Iterator

from ebbtide.actors.merge import joins_twins
from ebbtide.actors.rule import Rule, confidence
from ebbtide.actors.view import RuleView
from ebbtide.events.base import Action, Basis, Decision, Link, LinkType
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
_BY_LABELS = fixed(0.7)


def decide(view: RuleView, policy: Policy, now: int) -> Iterator[Decision]:
    state, m, most = view.state, view.state.memories, policy.relate.max_links
    for row in view.rows:
        if m.automatic_links[row] >= most:
            continue
        found = {other: ("shared_labels", strength, strength) for other, strength in _sharing_labels(view, row)}
        for other, cosine in view.neighbours(row, policy.relate.similarity):
            sure = confidence(cosine, policy.relate.similarity)
            found[other] = max(
                found.get(other, ("", 0, 0)), ("similar_meaning", sure, fixed(cosine)), key=lambda f: f[1]
            )
        # The best few are chosen before those already linked are left out, so a second look adds nothing.
        # The later of two memories makes the link, if both are in this pass.
        mine = [other for other in found if other < row or not view.in_this_pass(other)]
        best = sorted(mine, key=lambda other: (-found[other][1], -other))[:_PER_MEMORY]
        linked = {edge.other for edge in edges(state, row)} if best else set()
        chosen = [
            other
            for other in best
            if other not in linked and m.automatic_links[other] < most and not state.vetoed(Action.LINK, row, other)
        ][: most - m.automatic_links[row]]
        for reason in dict.fromkeys(found[other][0] for other in chosen):
            others = [other for other in chosen if found[other][0] == reason]
            links = tuple(Link(other, LinkType.RELATED, found[other][2]) for other in others)
            inputs = {"weakest": min(link.strength for link in links)}
            yield Linked(row, links, b"", Basis(VERSION, reason, min(found[other][1] for other in others), inputs))


def _sharing_labels(view: RuleView, row: int) -> Iterator[tuple[int, int]]:
    content, m = view.content(row), view.state.memories
    entities = [key(Field.ENTITY, entity.casefold()) for entity in content.entities if entity != content.author]
    if content.context and content.tags:
        entities.append(key(Field.CONTEXT, content.context))  # like an entity that is never rare
    if not entities:
        return
    holders = view.index.find(m.scope[row], entities + [key(Field.TAG, tag) for tag in content.tags])
    points: Counter[int] = Counter()
    for place, (rows, _) in enumerate(holders[: len(entities)]):
        is_context = bool(content.context and content.tags) and place == len(entities) - 1
        if len(rows) > 1:
            near = _around(row, rows)
            points.update(near * (2 if len(rows) <= _RARE and not is_context else 1))
    for rows, _ in holders[len(entities) :]:
        points.update(points.keys() & _around(row, rows))
    for other, count in points.items():
        if count >= 2 and other != row and m.status[other] == CURRENT:
            yield other, min(_BY_LABELS + fixed(0.05) * (count - 2), fixed(0.95))


def _around(row: int, rows: Array) -> list[int]:
    place = int(rows.searchsorted(rows.dtype.type(row)))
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
