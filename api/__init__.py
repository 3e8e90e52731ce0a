"""Long-term memory for AI agents that its owner can audit."""

from ebbtide._erasure import Erasure
from ebbtide._memory import Memory
from ebbtide._reader import Page, Reader
from ebbtide._reports import Report, Stats
from ebbtide._tasks import Task, Tasks
from ebbtide.actors.custom import Decider, Proposal, View
from ebbtide.actors.judge import Judge
from ebbtide.audit.backup import Backup
from ebbtide.audit.events import Event
from ebbtide.audit.replay import Replay
from ebbtide.audit.trends import EnergyCurve, Moment, Move
from ebbtide.audit.verify import Problem, Verification
from ebbtide.audit.whatif import Contrast, Outcome, WhatIf
from ebbtide.commands.saving import Saved
from ebbtide.commands.transaction import Changed
from ebbtide.events.errors import (
    DamagedStoreError,
    EbbtideError,
    InvalidInputError,
    ModelError,
    NotFoundError,
    RefusedError,
    StoreError,
)
from ebbtide.events.policy import Policy
from ebbtide.recall.embedding import Embedder
from ebbtide.recall.likeness import Similar
from ebbtide.recall.recaller import Hit, Hits
from ebbtide.recall.records import Link, Record
from ebbtide.recall.reviews import Review

__all__ = [
    "Backup",
    "Changed",
    "Contrast",
    "DamagedStoreError",
    "Decider",
    "EbbtideError",
    "Embedder",
    "EnergyCurve",
    "Erasure",
    "Event",
    "Hit",
    "Hits",
    "InvalidInputError",
    "Judge",
    "Link",
    "Memory",
    "ModelError",
    "Moment",
    "Move",
    "NotFoundError",
    "Outcome",
    "Page",
    "Policy",
    "Problem",
    "Proposal",
    "Reader",
    "Record",
    "RefusedError",
    "Replay",
    "Report",
    "Review",
    "Saved",
    "Similar",
    "Stats",
    "StoreError",
    "Task",
    "Tasks",
    "Verification",
    "View",
    "WhatIf",
]
