"""What a decider declares. Its file holds pure functions, and ends with a `RULE` that names them."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ebbtide.actors.view import RuleView
from ebbtide.commands.deciding import Proposed
from ebbtide.events.base import Basis, Decision
from ebbtide.events.policy import Policy
from ebbtide.events.units import ONE, fixed
from ebbtide.projections.state import Change, State
from ebbtide.projections.table import Array


class Rule(NamedTuple):
    name: str  # of its actor, and the origin of its events
    decide: Callable[[RuleView, Policy, int], Iterable[Decision | Proposed]]
    checkpoint: str = ""  # the name of its checkpoint, if that is not its own
    # It looks at the memories that had one of these changes since its checkpoint.
    consumes: tuple[Change, ...] = ()
    # More memories to look at because of those rows of the table of changes, each with a position.
    revisits: Callable[[State, slice], Iterable[tuple[int, int]]] = lambda state, entries: ()
    # For a rule that follows time and has no checkpoint: the memories to look at now.
    due: Callable[[State, int], Array] | None = None
    # Whether a change to this memory is worth waking for at once, and not when writing pauses.
    is_pressing: Callable[[State, int], bool] | None = None
    # Whether another decision must come first, or has got in the way. The writer checks it, so that no actor waits.
    is_premature: Callable[[RuleView, Decision], bool] = lambda view, decision: False
    # It asks `is_unlike_any`, so that is found for a whole pass at once.
    compares_texts: bool = False
    # For every version ever released: whether a decision follows from its inputs and the state before it.
    audits: Mapping[int, Callable[[RuleView, Decision, Basis], bool]] = {}
    # Each reason in words: a template over the decision's inputs and the policy.
    reasons: Mapping[str, str] = {}
    # It may be slow or call the store itself, so it runs without the store's lock.
    is_custom: bool = False


def confidence(value: float, threshold: float) -> int:
    """0.7 at the threshold, rising to 1 as the value does."""
    return min(fixed(0.7 + 0.3 * (value - threshold) / max(1 - threshold, 1e-6)), ONE)
