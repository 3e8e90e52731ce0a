"""Groups memories that are all close to one another. One close member is not enough, so groups do not chain."""

from collections.abc import Iterator
from itertools import combinations

from ebbtide.actors.merge import joins_twins
from ebbtide.actors.rule import Rule, confidence
from ebbtide.actors.view import RuleView
from ebbtide.events.base import Action, Basis, Decision
from ebbtide.events.policy import Policy
from ebbtide.events.units import fixed
from ebbtide.events.vocabulary import Clustered
from ebbtide.projections import clusters
from ebbtide.projections.state import Change

VERSION = 1
_REASONS = {
    "new_cluster": "their cohesion is {cohesion:.2f} (the policy asks {policy.cluster.similarity})",
    "joins_cluster": "its cohesion is then {cohesion:.2f} (the policy asks {policy.cluster.similarity})",
}

_SLACK = 0.1  # the weakest pair of a cluster may be this far below the threshold


def decide(view: RuleView, policy: Policy, now: int) -> Iterator[Decision]:
    state, least, most = view.state, policy.cluster.similarity, policy.cluster.max_members

    def is_free(row: int) -> bool:
        return not state.memories.cluster[row] and not state.vetoed(Action.CLUSTER, row, row)

    for row in filter(is_free, view.rows):
        near = [other for other, _ in view.neighbours(row, least)]
        for cluster in dict.fromkeys(filter(None, (state.memories.cluster[other] for other in near))):
            if clusters.size(state, cluster) < most:
                group = [row, *clusters.members(state, cluster)]
                if basis := _basis("joins_cluster", view.similarities(group), list(range(len(group))), least):
                    yield Clustered(cluster, (row,), basis.inputs["cohesion"], basis)
                    break
        else:
            yield from _founded(view, [row, *filter(is_free, near)], least, most)


def _founded(view: RuleView, rows: list[int], least: float, most: int) -> Iterator[Decision]:
    if len(rows) < 2:
        return
    matrix, chosen, basis = view.similarities(rows), [0], None
    for place in range(1, len(rows)):
        if len(chosen) < most and (wider := _basis("new_cluster", matrix, [*chosen, place], least)):
            chosen, basis = [*chosen, place], wider
    if basis:
        yield Clustered(0, tuple(sorted(rows[place] for place in chosen)), basis.inputs["cohesion"], basis)


def _basis(reason: str, matrix: list[list[float]], places: list[int], least: float) -> Basis | None:
    pairs = [matrix[a][b] for a, b in combinations(places, 2)]
    if not pairs:
        return None
    cohesion = sum(pairs) / len(pairs)
    inputs = {"cohesion": fixed(cohesion), "weakest": fixed(min(pairs))}
    return Basis(VERSION, reason, confidence(cohesion, least), inputs) if _is_cohesive(inputs, least) else None


def _is_cohesive(inputs: dict[str, int], least: float) -> bool:
    return inputs["cohesion"] >= fixed(least) and inputs["weakest"] >= fixed(least) - fixed(_SLACK)


def _follows_version_1(view: RuleView, decision: Decision, basis: Basis) -> bool:
    return isinstance(decision, Clustered) and _is_cohesive(basis.inputs, view.state.meta.policy.cluster.similarity)


RULE = Rule(
    "cluster",
    decide,
    consumes=(Change.WRITTEN, Change.AMENDED, Change.EMBEDDED),
    is_premature=joins_twins,
    audits={1: _follows_version_1},
    reasons=_REASONS,
)
