"""The audit page's route that lists the events of the log, newest first, a page at a time."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ebbtide.interfaces.web.calls import Call, Position
from ebbtide.interfaces.web.cards import entries

_DECISIONS = ("flagged", "archived", "promoted", "clustered", "linked", "merged", "outdated", "asked")
_CHANGES = ("answered", "consolidated", "superseded", "edited", "expiry_set", "forgotten", "erased", "undone")
_KINDS = {
    "decisions": (*_DECISIONS, *_CHANGES),
    "merges": ("merged", "consolidated", "superseded"),
    "changes": ("outdated", "superseded", "expiry_set"),
    "tiers": ("flagged", "archived", "promoted"),
    "links": ("clustered", "linked"),
    "all": None,
}


class _Feed(Struct):
    scope: str | None = None
    show: Literal["decisions", "merges", "changes", "tiers", "links", "all"] = "decisions"
    before: Position | None = None
    limit: Annotated[int, Meta(ge=1, le=200)] = 30


def feed(call: Call) -> object:
    wanted = call.arguments(_Feed)
    found = {
        event.position: event
        for scope in call.each_scope(wanted.scope)
        for event in call.memory.events(
            scope=scope, kind=_KINDS[wanted.show], before=wanted.before, limit=wanted.limit + 1, newest_first=True
        )
    }
    newest = sorted(found, reverse=True)[: wanted.limit]
    return {"events": entries(call, (found[position] for position in newest)), "more": len(found) > wanted.limit}
