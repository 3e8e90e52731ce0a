"""The numbers that the actors decide by. The log holds the policy in force."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ebbtide.events.errors import InvalidInputError

Fraction = Annotated[float, Meta(ge=0, le=1)]
Energy = Annotated[float, Meta(ge=0, le=1000)]
Rate = Annotated[float, Meta(gt=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=100_000)]


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class EnergyPolicy(_Section, frozen=True):
    curve: Literal["power_law", "exponential", "two_component"] = "power_law"  # how energy falls with time
    use_exponent: Annotated[float, Meta(ge=0, le=1)] = 0.6  # how strongly uses raise energy
    alpha: Annotated[float, Meta(ge=0.01, le=100)] = 1.1  # the steepness of the power law
    half_life_days: Annotated[float, Meta(ge=1e-6, le=1e6)] = 3.0  # of the power law
    rate_per_second: Rate = 2.673e-6  # of the exponential curve
    fast_rate_per_second: Rate = 1.603e-5  # of the two-component curve's fast part
    slow_rate_per_second: Rate = 1.147e-6  # of its slow part
    fast_weight: Fraction = 0.7  # the fast part's share
    boost_step: Fraction = 0.1  # the strength that a boosted touch adds
    unrelated_step: Fraction = 0.05  # the strength that a touch under unrelated tags adds
    unrelated_below: Fraction = 0.3  # tags count as unrelated below this Jaccard overlap


class DecayPolicy(_Section, frozen=True):
    danger_low: Energy = 0.15  # fading memories are reviewed first if they are midway between this and danger_high
    danger_high: Energy = 0.35  # a memory with less energy is flagged as fading
    urgent_below: Energy = 0.10  # a memory with less energy is flagged as urgent
    archive_below: Energy = 0.05  # a memory with less energy is archived

    def __post_init__(self) -> None:
        if self.danger_low >= self.danger_high:
            raise ValueError("danger_low must be below danger_high")


class ClusterPolicy(_Section, frozen=True):
    similarity: Fraction = 0.75  # the least mean similarity in a cluster; no pair may be more than 0.1 below it
    max_members: Annotated[int, Meta(ge=2, le=100)] = 12  # the most memories in one cluster


class MergePolicy(_Section, frozen=True):
    restatements: bool = True  # whether restatements are merged without asking
    ask_similarity: Fraction = 0.9  # from this similarity, a pair may be put to review as a duplicate


class PromotePolicy(_Section, frozen=True):
    touched_days: Count = 2  # a memory becomes long-term once it is touched on this many days after its first
    min_energy: Energy = 0.65  # the energy that it must have at that touch
    uses: Count = 5  # a memory also becomes long-term after this many uses within window_days
    window_days: Count = 14  # the days within which those uses must fall


class RelatePolicy(_Section, frozen=True):
    similarity: Fraction = 0.65  # from this similarity, two memories are linked
    max_links: Annotated[int, Meta(ge=0, le=100)] = 8  # the most automatic links for one memory


class ConfidencePolicy(_Section, frozen=True):
    act_from: Fraction = 0.7  # a proposal with less confidence waits as a review
    sure_from: Fraction = 0.9  # a decision with less confidence is marked in the report


class Policy(_Section, frozen=True):
    """Every threshold of every actor, by section."""

    energy: EnergyPolicy = EnergyPolicy()
    decay: DecayPolicy = DecayPolicy()
    cluster: ClusterPolicy = ClusterPolicy()
    merge: MergePolicy = MergePolicy()
    promote: PromotePolicy = PromotePolicy()
    relate: RelatePolicy = RelatePolicy()
    confidence: ConfidencePolicy = ConfidencePolicy()
    proposals_per_minute: Count = 100  # the batches that each actor may submit in the background


def amended(policy: Policy, changes: Policy | Mapping[str, Any]) -> Policy:
    """`policy` with the values that `changes` names, such as `{"decay": {"archive_below": 0.02}}`."""
    if isinstance(changes, Policy):
        changes = msgspec.to_builtins(changes)
    if not isinstance(changes, Mapping):
        raise InvalidInputError(f"a policy must be a dict of sections, not {type(changes).__name__}")
    merged = msgspec.to_builtins(policy)
    for name, value in changes.items():
        both_sections = isinstance(value, Mapping) and isinstance(merged.get(name), dict)
        merged[name] = {**merged[name], **value} if both_sections else value
    try:
        return msgspec.convert(merged, Policy)
    except (msgspec.ValidationError, ValueError, OverflowError) as error:
        hint = "; the curves are power_law, exponential and two_component" if "energy.curve" in str(error) else ""
        raise InvalidInputError(f"the policy is not valid: {error}{hint}") from None
