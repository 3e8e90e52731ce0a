"""What the "full" export holds beyond the memories: their versions, the events, and the tasks and debates."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from msgspec.structs import asdict

from ebbtide.adapters.transfer import native
from ebbtide.audit import history
from ebbtide.events.vocabulary import Consolidated, Edited, Remembered
from ebbtide.projections.ids import id_of
from ebbtide.store.store import Store

_OF_A_VERSION = ("text", "tags", "entities", "context", "source", "author", "conversation", "key", "metadata")


class Source(Protocol):
    """An open `Memory`."""

    _store: Store

    @property
    def tasks(self) -> Any: ...

    @property
    def decisions(self) -> Any: ...


def lines(memory: Source, scope: str | None, scopes: Sequence[str], position: int) -> Iterator[str]:
    """`scopes` are those that hold anything, and `scope` is None if the export is of them all."""
    store = memory._store
    for event in history.select(store, 0, history.Selection(scope, before=position + 1)):
        yield native.side_line("event", event)
        if version := _version(store, event.position):
            yield native.side_line("version", {"position": event.position, "saved": event.at, **version})
    for name in scopes:
        for task in memory.tasks.list(scope=name):
            yield native.side_line("task", task)
        for debate in reversed(memory.decisions.debates(scope=name)):
            said = {"rounds": memory.decisions.replay(debate.id), "steps": memory.decisions.steps(debate.id)}
            yield native.side_line("debate", asdict(debate) | said)
        for rating in memory.decisions.ratings(scope=name):
            yield native.side_line("rating", rating)


def _version(store: Store, position: int) -> dict[str, Any] | None:
    """What the event at this position wrote into a memory, unless that is erased."""
    body = store.event_at(position).body
    if not isinstance(body, Remembered | Edited | Consolidated) or not body.sealed:
        return None
    with store:
        content, state = store.content_at(body.memory, position), store.state
        about = {"id": id_of(state, body.memory), "scope": state.scope_of(body.memory)}
    return about | {name: getattr(content, name) for name in _OF_A_VERSION} if content else None
