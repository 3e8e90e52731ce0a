"""`memory.tasks`."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec

from ebbtide.actors.runtime.system import Runtime
from ebbtide.commands.tasking import AddTask, UpdateTask
from ebbtide.commands.transaction import Changed
from ebbtide.events import limits
from ebbtide.events.tasks import TaskAdded, TaskContent, TaskStatus
from ebbtide.events.units import to_datetime
from ebbtide.projections.ids import id_of
from ebbtide.store.store import Store


class Task(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    title: str
    description: str
    metadata: dict[str, Any]
    scope: str
    status: str  # "pending", "in_progress" or "completed"
    created: datetime
    updated: datetime


class Tasks:
    """A to-do list on the same log. Tasks never decay or show up in recall; `Memory.erase` takes their ids."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def add(
        self, title: str, *, description: str = "", metadata: Mapping[str, Any] | None = None, scope: str = "default"
    ) -> Changed:
        """Add a pending task."""
        title = limits.text(title, "title", limits.MAX_NOTE)
        content = TaskContent(title, limits.string(description, "description"), limits.metadata(metadata))
        return self._runtime.call(AddTask(limits.name(scope, "scope"), content))

    def update(self, id: str, status: str) -> Changed:
        """Make a task "pending", "in_progress" or "completed"."""
        return self._runtime.call(UpdateTask(id, limits.choice(status, "status", TaskStatus)))

    def list(self, status: str | None = None, *, scope: str = "default") -> builtins.list[Task]:
        """The tasks with this status, or all of them, oldest first."""
        wanted = None if status is None else limits.choice(status, "status", TaskStatus)
        name = limits.name(scope, "scope")
        with self._runtime.priority, self._runtime.store as store:
            table = store.state.tasks
            entries = (entry for entry in range(table.size) if wanted in (None, table.status[entry]))
            tasks = (_task(store, entry) for entry in entries if store.state.scope_of(table.owner[entry]) == name)
            return [task for task in tasks if task]


def _task(store: Store, entry: int) -> Task | None:
    state, table = store.state, store.state.tasks
    added = store.event_at(table.added[entry])
    assert isinstance(added.body, TaskAdded)
    plain = store.unseal(added.body.task, added.body.sealed, table.added[entry])
    if plain is None:
        return None
    return Task(
        id=id_of(state, added.body.task),
        **msgspec.structs.asdict(msgspec.msgpack.decode(plain, type=TaskContent)),
        scope=added.body.scope,
        status=TaskStatus(table.status[entry]).name.lower(),
        created=to_datetime(added.at),
        updated=to_datetime(state.times.at[table.updated[entry] - 1]),
    )
