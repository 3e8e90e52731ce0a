"""The audit page's routes that search memories and show one in full. Neither counts as a use of a memory."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

from ebbtide import InvalidInputError, Reader, Record
from ebbtide.interfaces.findings import finding_about
from ebbtide.interfaces.web.calls import Call, Position
from ebbtide.interfaces.web.cards import card, excerpt

_LINKS = 40
_HISTORY = 500
_VERSION_CHARACTERS = 1000


class _Search(Struct):
    q: str = ""
    scope: str | None = None
    position: Position | None = None
    tier: str | None = None
    status: str = "current"
    tags: str = ""
    context: str | None = None
    min_importance: float | None = None
    since: datetime | None = None
    until: datetime | None = None
    order: str = "newest"
    offset: Annotated[int, Meta(ge=0, le=2**32)] = 0
    limit: Annotated[int, Meta(ge=1, le=200)] = 25


class _One(Struct):
    id: str
    position: Position | None = None


def search(call: Call) -> object:
    wanted = call.arguments(_Search)
    scopes, reader = call.scopes(wanted.scope), call.site.at(wanted.position)
    filters: dict[str, Any] = {name: getattr(wanted, name) for name in ("tier", "context", "min_importance")}
    filters |= {"since": wanted.since, "until": wanted.until}
    filters["tags"] = [tag.strip() for tag in wanted.tags.split(",") if tag.strip()]
    start, stop = wanted.offset, wanted.offset + wanted.limit
    if not wanted.q.strip():
        page = reader.list(
            scopes, limit=wanted.limit, offset=start, order=wanted.order, status=wanted.status, **filters
        )
        cards, as_of = [card(record) for record in page], wanted.position and call.time_of(wanted.position)
        return {"memories": cards, "total": page.total, "more": page.total > stop, "as_of": as_of}
    if wanted.status != "current":
        raise InvalidInputError(
            f"search covers current memories only; clear the query to list the {wanted.status} ones"
        )
    hits = reader.recall(
        wanted.q, scope=scopes or reader.scopes() or "default", limit=stop + 1, record=False, **filters
    )
    found = [card(hit) for hit in hits[start:stop]]
    return {"memories": found, "more": len(hits) > stop, "mode": hits.mode, "notice": hits.notice, "weak": hits.weak}


def one(call: Call) -> object:
    wanted = call.arguments(_One)
    call.record(wanted.id)
    reader = call.site.at(wanted.position)
    record = reader.get(wanted.id)
    history = [
        event
        for event in call.memory.history(record.id)
        if event.kind != "embedded" and (wanted.position is None or event.position <= wanted.position)
    ]
    # The first event says where a memory came from, however long its life has been since.
    shown = history if len(history) <= _HISTORY else [history[0], *history[1 - _HISTORY :]]
    return {
        "memory": record,
        "finding": finding_about(reader, record),
        "curve": None if record.status == "erased" else call.memory.energy_curve(record.id, days_ahead=14),
        "policy": call.memory.policy,
        "as_of": None if wanted.position is None else call.time_of(wanted.position),
        "history": [asdict(event) | {"ids": (), "details": _version(event.details)} for event in shown],
        "omitted_events": len(history) - len(shown),
        **_links(reader, record),
    }


def _version(details: dict[str, Any]) -> dict[str, object]:
    return {"text": excerpt(details["text"], _VERSION_CHARACTERS)} if "text" in details else {}


def _links(reader: Reader, record: Record) -> dict[str, object]:
    links = sorted(reader.links(record.id), key=lambda link: (link.type == "related", -link.strength))
    shown = [
        asdict(link) | {"other": card(reader.get(link.target if link.source == record.id else link.source))}
        for link in links[:_LINKS]
    ]
    return {"links": shown, "omitted_links": len(links) - len(shown)}
