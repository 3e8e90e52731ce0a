"""The audit page's route that lists the events of the log, newest first, a page at a time."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ebbtide import Event
from ebbtide.interfaces.web.calls import Call, Position
from ebbtide.interfaces.web.cards import entries

_DECISIONS = ("flagged", "archived", "promoted", "clustered", "linked", "merged", "outdated", "asked")
_CHANGES = ("answered", "consolidated", "superseded", "edited", "expiry_set", "forgotten", "erased", "undone")
_MOST_COUNTED = 100
_KINDS = {
    "decisions": (*_DECISIONS, *_CHANGES),
    "merges": ("merged", "consolidated", "superseded"),
    "changes": ("outdated", "superseded", "edited", "expiry_set"),
    "tiers": ("flagged", "archived", "promoted"),
    "links": ("clustered", "linked"),
    "given": ("given",),
    "all": None,
}


class _Feed(Struct):
    scope: str | None = None
    show: Literal["decisions", "merges", "changes", "tiers", "links", "given", "all"] = "decisions"
    before: Position | None = None
    limit: Annotated[int, Meta(ge=1, le=200)] = 30


def feed(call: Call) -> object:
    """`newer` counts the events from `before` on, up to 100."""
    wanted = call.arguments(_Feed)

    def latest(after: int, before: int | None, limit: int) -> list[Event]:
        found = {
            event.position: event
            for scope in call.each_scope(wanted.scope)
            for event in call.memory.events(
                after, scope=scope, kind=_KINDS[wanted.show], before=before, limit=limit, newest_first=True
            )
        }
        return [found[position] for position in sorted(found, reverse=True)[:limit]]

    events = latest(0, wanted.before, wanted.limit + 1)
    newer = len(latest(wanted.before - 1, None, _MOST_COUNTED)) if wanted.before else 0
    return {"events": entries(call, events[: wanted.limit]), "more": len(events) > wanted.limit, "newer": newer}
