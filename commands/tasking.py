"""The commands that add a task and change its status."""

import msgspec

from ebbtide.commands.transaction import Changed, Command, Transaction
from ebbtide.events.errors import RefusedError
from ebbtide.events.tasks import TaskAdded, TaskContent, TaskStatus, TaskUpdated
from ebbtide.projections.ids import row_of
from ebbtide.projections.state import ERASED, Owner
from ebbtide.projections.tasks import entry_of


class AddTask(Command[Changed], frozen=True):
    scope: str
    content: TaskContent

    def apply(self, txn: Transaction) -> Changed:
        label, task = txn.scope_label(self.scope), txn.next_owner()
        txn.emit(TaskAdded(task, label, txn.store.keys.seal(task, msgspec.msgpack.encode(self.content))))
        return txn.changed(task)


class UpdateTask(Command[Changed], frozen=True):
    id: str
    status: TaskStatus

    def apply(self, txn: Transaction) -> Changed:
        task = row_of(txn.state, self.id, Owner.TASK)
        if txn.state.memories.status[task] == ERASED:
            raise RefusedError(f"task {self.id} is erased")
        if txn.state.tasks.status[entry_of(txn.state, task)] != self.status:
            txn.emit(TaskUpdated(task, self.status))
        return txn.changed(task)
