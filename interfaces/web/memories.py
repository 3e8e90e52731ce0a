"""The audit page's routes that search memories and show one in full. Neither counts as a use of a memory."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from ebbtide import Event, Hits, NotFoundError, Reader, Record
from ebbtide.audit import history, trends
from ebbtide.audit.search import StatusRecaller, authors_like, tags_like
from ebbtide.audit.versions import chain
from ebbtide.events import limits
from ebbtide.events.base import Status
from ebbtide.interfaces.web.calls import Call, Opened, Position, opened
from ebbtide.interfaces.web.cards import card, excerpt, version
from ebbtide.projections.ids import id_of
from ebbtide.projections.kinds.conversations import conversation_number
from ebbtide.recall.conversations import CAPTURED
from ebbtide.recall.filters import Filters
from ebbtide.recall.records import links_of

_LINKS = 40
_HISTORY = 500
_SECTION = 30
_VERSION_CHARACTERS = 1000
_CURVE_POINTS, _DAYS_AHEAD = 120, 14


class _Search(Struct):
    q: str = ""
    scope: str | None = None
    position: Position | None = None
    tier: str | None = None
    status: str = "current"  # or "any"
    tags: str = ""
    context: str | None = None
    source: str | None = None
    author: str = ""
    min_importance: float | None = None
    since: datetime | None = None
    until: datetime | None = None
    order: str = "newest"
    offset: Annotated[int, Meta(ge=0, le=2**32)] = 0
    limit: Annotated[int, Meta(ge=1, le=200)] = 25


class _One(Struct):
    id: str
    position: Position | None = None
    itself: bool = False  # a merged memory is shown as it was, in place of the one that it was merged into


def search(call: Call) -> object:
    wanted = call.arguments(_Search)
    scopes, reader = call.scopes(wanted.scope), call.site.at(wanted.position)
    as_of = wanted.position and call.time_of(wanted.position)
    status, filters = None if wanted.status == "any" else wanted.status, _filters(reader, scopes, wanted)
    start, stop = wanted.offset, wanted.offset + wanted.limit
    if not wanted.q.strip():
        notice = call.memory.stale
        page = reader.list(scopes, limit=wanted.limit, offset=start, order=wanted.order, status=status, **filters)
        cards = [card(record) for record in page]
        return {"memories": cards, "total": page.total, "more": page.total > stop, "as_of": as_of, "notice": notice}
    names = scopes or tuple(reader.scopes()) or ("default",)
    if status == "current":
        hits = reader.recall(wanted.q, scope=names, limit=stop + 1, record=False, **filters)
    else:
        hits = _among(call, reader, status, wanted.q, names, filters, stop + 1)
    found = [card(hit) for hit in hits]
    if named := _by_id(reader, scopes, wanted.q):
        first = card(named) | {"score": max((hit.score for hit in hits), default=1.0), "why": {"id": 1.0}}
        found = [first, *(card(hit) for hit in hits if named.id in hit.text and hit.id != named.id)]
    return {
        "memories": found[start:stop],
        "more": len(found) > stop,
        "mode": hits.mode,
        "notice": hits.notice if status == "current" else None,  # a retired memory never waits to be embedded
        "weak": hits.weak and not named,
    }


def _by_id(reader: Reader, scopes: tuple[str, ...] | None, query: str) -> Record | None:
    """The memory that the query names, whatever the other filters say."""
    with suppress(NotFoundError), opened(reader) as view:
        record = view.record(query.strip().lower()[: limits.MAX_NAME])
        return record if scopes is None or record.scope in scopes else None
    return None


def _filters(reader: Reader, scopes: tuple[str, ...] | None, wanted: _Search) -> dict[str, Any]:
    filters = {
        name: getattr(wanted, name) for name in ("tier", "context", "min_importance", "since", "until", "source")
    }
    tags = [tag.strip() for tag in wanted.tags.split(",") if tag.strip()]
    authors = [wanted.author.strip()] if wanted.author.strip() else []
    with opened(reader) as view:
        among = view.mask(scopes)
        return filters | {
            "tags": tags_like(view.store, among, tags),
            "author": authors_like(view.store, among, authors),
        }


def _among(
    call: Call,
    reader: Reader,
    status: str | None,
    query: str,
    names: tuple[str, ...],
    given: dict[str, Any],
    limit: int,
) -> Hits:
    """A search that `recall` does not offer: among retired memories."""
    wanted = None if status is None else limits.choice(status, "status", Status)
    store = reader._store
    filters = Filters.checked(**given, conversation=None, entities=(), metadata=None, contents=store.contents)
    with reader._priority:
        recaller = StatusRecaller(store, call.memory._runtime.model, wanted)
        return recaller.recall(query.strip(), names, filters, limit, reader._clock(), exact=False)[0]


def one(call: Call) -> object:
    wanted = call.arguments(_One)
    call.record(wanted.id)
    reader = call.site.at(wanted.position)
    survivor = reader.get(wanted.id)
    with opened(reader) as view:
        record = view.record(wanted.id if wanted.itself else survivor.id)
        row, state = view.row(record.id), view.store.state
        merged_into = id_of(state, state.survivor(row)) if record.id != survivor.id else None
        events = [event for event in history.history(view.store, record.id) if event.kind != "embedded"]
        wordings = [replace(each, text=excerpt(each.text)) for each in chain(view.store, row, view.now)]
        links = _links(view, record)
        is_turn = record.conversation and record.metadata.get(CAPTURED) is True
        conversation = f"{conversation_number(state, record.conversation or ''):014x}" if is_turn else None
    with opened(call.memory) as live:
        curve = trends.energy_curve(live.store, row, live.now, _CURVE_POINTS, _DAYS_AHEAD)
        is_over = live.record(record.id).status == "merged"
    if merged_into:  # its uses and its fading have been the survivor's since
        record = replace(record, energy=curve.samples[-1].energy)
    # The first event says where a memory came from, however long its life has been since.
    shown = events if len(events) <= _HISTORY else [events[0], *events[1 - _HISTORY :]]
    return {
        "memory": record,
        "version": version(record),
        "merged_into": merged_into,
        "chain": wordings,
        "section": [] if is_turn or merged_into else _section(reader, record),
        "conversation": conversation,
        "curve": None if record.status == "erased" else curve,
        "curve_ends": is_over,
        "policy": call.memory.policy,
        "as_of": None if wanted.position is None else call.time_of(wanted.position),
        "history": [asdict(event) | {"ids": (), "details": _details(event)} for event in shown],
        "omitted_events": len(events) - len(shown),
        **links,
    }


def _details(event: Event) -> dict[str, object]:
    if "text" in event.details:
        return {"text": excerpt(event.details["text"], _VERSION_CHARACTERS)}
    return {"conversation": event.details["conversation"]} if event.kind == "given" else {}


def _section(reader: Reader, record: Record) -> list[dict[str, object]]:
    """The lines around it in the note that it came from."""
    lines = reader.section(record.id)
    own = next((n for n, line in enumerate(lines) if line.id == record.id), None)
    start = max((own or 0) - _SECTION // 2, 0)
    return [card(line) for line in lines[start : start + _SECTION]] if own is not None and len(lines) > 1 else []


def _links(view: Opened, record: Record) -> dict[str, object]:
    every = links_of(view.store, view.row(record.id))
    links = sorted(every, key=lambda link: (link.type == "related", -link.strength))
    shown = [
        asdict(link) | {"other": card(view.record(link.target if link.source == record.id else link.source))}
        for link in links[:_LINKS]
    ]
    return {"links": shown, "omitted_links": len(links) - len(shown)}
