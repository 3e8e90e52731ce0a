"""Tasks and their statuses."""

from ebbtide.events import tasks as t
from ebbtide.events.tasks import TaskStatus
from ebbtide.projections.kinds.base import E, InWhatIf, Kind, Replica, Sentence
from ebbtide.projections.kinds.context import Logged
from ebbtide.projections.state import Change, Owner, State
from ebbtide.projections.tasks import entry_of


class _TaskKind(Kind[E]):
    replica = Replica.LOG_ONLY
    in_what_if = InWhatIf.LEFT_OUT
    undo_first = None


class TaskAdded(_TaskKind[t.TaskAdded]):
    def fold(self, state: State, event: t.TaskAdded, at: int, origin: str) -> None:
        state.claim(event.task, event.scope)
        state.memories.owner[event.task] = Owner.TASK
        tasks, entry = state.tasks, state.tasks.add()
        tasks.owner[entry], tasks.status[entry] = event.task, TaskStatus.PENDING
        tasks.added[entry] = tasks.updated[entry] = state.position
        state.note_change(event.task, Change.NOTED)

    def sentence(self, event: t.TaskAdded, logged: Logged) -> Sentence:
        return f"Added task {logged.ids(event.task)}", {}


class TaskUpdated(_TaskKind[t.TaskUpdated]):
    def fold(self, state: State, event: t.TaskUpdated, at: int, origin: str) -> None:
        entry = entry_of(state, event.task)
        state.tasks.status[entry], state.tasks.updated[entry] = event.status, state.position
        state.note_change(event.task, Change.NOTED)

    def sentence(self, event: t.TaskUpdated, logged: Logged) -> Sentence:
        status = event.status.name.lower()
        return f"Task {logged.ids(event.task)} is now {status.replace('_', ' ')}", {"status": status}
