"""Long-term memory for AI agents that its owner can audit."""

# A name is imported when it is first used, so that a coding agent's hook can start without numpy, or even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ebbtide._async import AsyncMemory
    from ebbtide._erasure import Erasure
    from ebbtide._memory import Memory
    from ebbtide._partitions import Partitions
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
    from ebbtide.store.log import OutcomeUnknownError

__all__ = [
    "AsyncMemory",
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
    "OutcomeUnknownError",
    "Page",
    "Partitions",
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

_MODULES = {
    "_async": "AsyncMemory",
    "_erasure": "Erasure",
    "_memory": "Memory",
    "_partitions": "Partitions",
    "_reader": "Page Reader",
    "_reports": "Report Stats",
    "_tasks": "Task Tasks",
    "actors.custom": "Decider Proposal View",
    "actors.judge": "Judge",
    "audit.backup": "Backup",
    "audit.events": "Event",
    "audit.replay": "Replay",
    "audit.trends": "EnergyCurve Moment Move",
    "audit.verify": "Problem Verification",
    "audit.whatif": "Contrast Outcome WhatIf",
    "commands.saving": "Saved",
    "commands.transaction": "Changed",
    "events.errors": "DamagedStoreError EbbtideError InvalidInputError ModelError NotFoundError "
    "RefusedError StoreError",
    "events.policy": "Policy",
    "recall.embedding": "Embedder",
    "recall.likeness": "Similar",
    "recall.recaller": "Hit Hits",
    "recall.records": "Link Record",
    "recall.reviews": "Review",
    "store.log": "OutcomeUnknownError",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _MODULES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"{__name__}.{module}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
