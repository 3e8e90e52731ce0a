"""The one function that turns events into state, live and in replay."""

from collections.abc import Callable, Iterable
from typing import Any
from zlib import crc32

from ebbtide.events import debates as d
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Body
from ebbtide.events.codec import Envelope, kind_of
from ebbtide.events.tasks import TaskAdded, TaskUpdated
from ebbtide.projections import catalog, clusters, debates, energy, links, reviews, tasks, tiers
from ebbtide.projections.state import State

FOLDS: dict[type[Body], Callable[[State, Any, int, str], None]] = {
    v.Created: catalog.created,
    v.PolicyChanged: catalog.policy_changed,
    v.EmbedderChosen: catalog.embedder_chosen,
    v.Embedded: catalog.embedded,
    v.Remembered: catalog.remembered,
    v.Edited: catalog.edited,
    v.Superseded: catalog.superseded,
    v.Forgotten: catalog.forgotten,
    v.Merged: catalog.merged,
    v.Consolidated: catalog.consolidated,
    v.Erased: catalog.erased,
    v.Undone: catalog.undone,
    v.Touched: energy.touched,
    v.Repeated: energy.repeated,
    v.Recalled: energy.recalled,
    v.Flagged: tiers.flagged,
    v.Archived: tiers.archived,
    v.Promoted: tiers.promoted,
    v.Clustered: clusters.clustered,
    v.Linked: links.linked,
    v.Asked: reviews.asked,
    v.Answered: reviews.answered,
    TaskAdded: tasks.task_added,
    TaskUpdated: tasks.task_updated,
    d.DebateOpened: debates.opened,
    d.DebateEmbedded: debates.embedded,
    d.Argued: debates.argued,
    d.StepRecorded: debates.step_recorded,
    d.DebateDecided: debates.decided,
    d.OutcomeVerified: debates.verified,
}


def kind_code(kind: str) -> int:
    """Lets events be filtered by kind without being read."""
    return crc32(kind.encode()) & 0xFFFF


_DISPATCH = {body: (kind_code(kind_of(body)), handler) for body, handler in FOLDS.items()}


def fold(state: State, event: Envelope) -> None:
    times, body = state.times, event.body
    row = times.add()
    times.kind[row], handler = _DISPATCH[type(body)]
    times.at[row], state.position = event.at, row + 1
    handler(state, body, event.at, event.origin)


class _WithoutTrail(State):
    def note_change(self, row: int, change: int) -> None:
        return None


def fold_tiers(events: Iterable[Envelope]) -> State:
    """Status, tier and energy alone, by the same folds. Nothing else in the result may be relied on."""
    state = _WithoutTrail()
    folds = {body: handler for body, handler in FOLDS.items() if body not in (v.Embedded, v.Linked, v.Clustered)}
    for state.position, event in enumerate(events, 1):
        if handler := folds.get(type(event.body)):
            handler(state, event.body, event.at, event.origin)
    return state
