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
    curve: Literal["power_law", "exponential", "two_component"] = "power_law"
    use_exponent: Annotated[float, Meta(ge=0, le=1)] = 0.6
    alpha: Annotated[float, Meta(ge=0.01, le=100)] = 1.1
    half_life_days: Annotated[float, Meta(ge=1e-6, le=1e6)] = 3.0
    rate_per_second: Rate = 2.673e-6
    fast_rate_per_second: Rate = 1.603e-5
    slow_rate_per_second: Rate = 1.147e-6
    fast_weight: Fraction = 0.7
    boost_step: Fraction = 0.1
    unrelated_step: Fraction = 0.05
    unrelated_below: Fraction = 0.3


class DecayPolicy(_Section, frozen=True):
    danger_low: Energy = 0.15
    danger_high: Energy = 0.35
    urgent_below: Energy = 0.10
    archive_below: Energy = 0.05

    def __post_init__(self) -> None:
        if self.danger_low >= self.danger_high:
            raise ValueError("danger_low must be below danger_high")


class ClusterPolicy(_Section, frozen=True):
    similarity: Fraction = 0.75
    max_members: Annotated[int, Meta(ge=2, le=100)] = 12


class MergePolicy(_Section, frozen=True):
    restatements: bool = True
    ask_similarity: Fraction = 0.9


class PromotePolicy(_Section, frozen=True):
    touched_days: Count = 2
    min_energy: Energy = 0.65
    uses: Count = 5
    window_days: Count = 14


class RelatePolicy(_Section, frozen=True):
    similarity: Fraction = 0.65
    max_links: Annotated[int, Meta(ge=0, le=100)] = 8


class ConfidencePolicy(_Section, frozen=True):
    act_from: Fraction = 0.7
    sure_from: Fraction = 0.9


class Policy(_Section, frozen=True):
    """Every threshold of every actor, by section."""

    energy: EnergyPolicy = EnergyPolicy()
    decay: DecayPolicy = DecayPolicy()
    cluster: ClusterPolicy = ClusterPolicy()
    merge: MergePolicy = MergePolicy()
    promote: PromotePolicy = PromotePolicy()
    relate: RelatePolicy = RelatePolicy()
    confidence: ConfidencePolicy = ConfidencePolicy()
    proposals_per_minute: Count = 100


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
