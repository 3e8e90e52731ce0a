"""Every kind of event about tasks. A `task` is a number that is also its key slot."""

from enum import IntEnum
from typing import Any

from msgspec import Struct

from ebbtide.events.base import Body


class TaskStatus(IntEnum):
    PENDING = 1
    IN_PROGRESS = 2
    COMPLETED = 3


class TaskContent(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """What is sealed."""

    title: str
    description: str
    metadata: dict[str, Any]


class TaskAdded(Body, tag="task_added", frozen=True):
    """A task was added, as pending."""

    task: int
    scope: str
    sealed: bytes


class TaskUpdated(Body, tag="task_updated", frozen=True):
    """A task has another status."""

    task: int
    status: TaskStatus
