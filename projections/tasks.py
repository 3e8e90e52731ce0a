"""Finding a task in the state."""

from bisect import bisect_left

from ebbtide.projections.state import State


def entry_of(state: State, task: int) -> int:
    return bisect_left(state.tasks.owner, task, hi=state.tasks.size)
