"""Finding debates in the state."""

from bisect import bisect_left

from ebbtide.projections.state import ERASED, State
from ebbtide.projections.table import Array


def entry_of(state: State, debate: int) -> int:
    return bisect_left(state.debates.owner, debate, hi=state.debates.size)


def held_in(state: State, scope: str | None) -> Array:
    """A mask over the debates: those of a scope, or of all, that are not erased."""
    owners, m = state.debates["owner"], state.memories
    mask: Array = m["status"][owners] != ERASED
    if scope is not None:
        mask &= m["scope"][owners].astype("i8") == state.scope_number(scope)
    return mask
