"""Tasks and their statuses."""

from bisect import bisect_left

from ebbtide.events.tasks import TaskAdded, TaskStatus, TaskUpdated
from ebbtide.projections.state import Change, Owner, State


def entry_of(state: State, task: int) -> int:
    return bisect_left(state.tasks.owner, task, hi=state.tasks.size)


def task_added(state: State, event: TaskAdded, at: int, origin: str) -> None:
    state.claim(event.task, event.scope)
    state.memories.owner[event.task] = Owner.TASK
    tasks, entry = state.tasks, state.tasks.add()
    tasks.owner[entry], tasks.status[entry] = event.task, TaskStatus.PENDING
    tasks.added[entry] = tasks.updated[entry] = state.position
    state.note_change(event.task, Change.NOTED)


def task_updated(state: State, event: TaskUpdated, at: int, origin: str) -> None:
    entry = entry_of(state, event.task)
    state.tasks.status[entry], state.tasks.updated[entry] = event.status, state.position
    state.note_change(event.task, Change.NOTED)
