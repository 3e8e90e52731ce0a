"""Builds the JSON answers that both the MCP tools and the memory:// resources give."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote, urlencode

from ebbtide import Event, InvalidInputError, Record
from ebbtide.events import limits
from ebbtide.interfaces.mcp import paging, replies
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.replies import NOTE, Reply

PAGE = 100  # more than a reply can hold

_PIECE_BYTES = 12_000
_FIELDS = ("content", "context", "tags", "metadata", "author", "source", "links")


def page(binding: Binding, order: str, start: int | str = 0, limit: int | None = None, **filters: Any) -> Reply:
    """Current memories in an order, from an offset or a cursor on: `limit` of them, or all."""
    most = PAGE if limit is None else min(limits.count(limit, "limit"), PAGE)
    filters = {name: value for name, value in filters.items() if value is not None}
    found = paging.stretch(binding.memory, binding.scopes, order, start, most, filters)
    left = max(found.total - found.offset, 0)

    def rest(shown: int) -> str:
        query = {"order": order, "limit": limit and limit - shown, "filters": filters and replies.encoded(filters)}
        given = {name: value for name, value in query.items() if value}
        return f"memory://from/{found.cursor(shown)}?{urlencode(given, quote_via=quote)}"

    wanted = left if limit is None else min(limit, left)
    return replies.listing(binding, found.records[:most], wanted, rest) | {"total": found.total}


def chosen(binding: Binding, records: Sequence[Record], query: str = "") -> Reply:
    """These memories. The rest go on by id, since a recall's order may change once it has counted as a use."""

    def rest(shown: int) -> str:
        return f"memory://entries/{'.'.join(record.id for record in records[shown:])}"

    return replies.listing(binding, records, len(records), rest, query)


def section(binding: Binding, id: str, offset: int = 0) -> Reply:
    """A memory from a note with the rest of its section, in the note's order."""
    found, start = binding.memory.section(binding.record(id).id), limits.count(offset, "offset")

    def rest(shown: int) -> str:
        return f"memory://section/{id}?offset={start + shown}"

    wanted = found[start:]
    return replies.listing(binding, wanted[:PAGE], len(wanted), rest) | {"total": len(found)}


def one(binding: Binding, id: str, field: str | None, offset: int | None) -> Reply:
    """A memory, or a piece of one of its long fields. Fields that are not text come as pieces of their JSON."""
    record = binding.record(id)
    if field is None and offset is None:
        return {"note": NOTE} | replies.entry(binding, record, _PIECE_BYTES // 2)
    field, start = field or "content", limits.count(offset or 0, "offset")
    if field not in _FIELDS:
        raise InvalidInputError(f"field must be one of {', '.join(_FIELDS)}, not {field!r}")
    value = binding.memory.links(id) if field == "links" else getattr(record, "text" if field == "content" else field)
    text = value if isinstance(value, str) else replies.encoded(value)
    piece = replies.clipped(text[start:], _PIECE_BYTES)
    end = start + len(piece)
    reply: Reply = {"note": NOTE, "id": record.id, "field": field, "offset": start, "length": len(text)}
    reply |= {"content": piece, "truncated": end < len(text)}
    if end < len(text):
        reply["next"] = f"memory://entry/{record.id}?field={field}&offset={end}"
    return reply


def stats(binding: Binding) -> Reply:
    """Nothing here counts other scopes. A failing actor's message might quote one, so a bound caller gets none."""
    found = [binding.memory.stats(scope) for scope in binding.scopes]
    memories = sum(each.memories for each in found)
    return {
        "scope": binding.scope,
        **({"scopes": binding.scopes} if len(found) > 1 else {}),
        "totalMemories": memories,
        "totalContexts": sum(each.contexts for each in found),
        "totalTags": sum(each.tags for each in found),
        "avgImportance": round(sum(each.mean_importance * each.memories for each in found) / max(memories, 1), 4),
        "oldestMemory": replies.milliseconds(min((each.oldest for each in found if each.oldest), default=None)),
        "newestMemory": replies.milliseconds(max((each.newest for each in found if each.newest), default=None)),
        "tiers": summed(each.tiers for each in found),
        "statuses": summed(each.statuses for each in found),
        "links": sum(each.links for each in found),
        "pendingReviews": sum(each.reviews for each in found),
        **problems(binding, found[-1].problems),
    }


def summed(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for each in counts:
        total.update(each)
    return dict(total)


def problems(binding: Binding, found: dict[str, str]) -> Reply:
    bound = binding.access.scopes is not None
    told = {name: "failing; see the server's log" if bound else why[:300] for name, why in found.items()}
    return {"problems": told} if told else {}


def event(found: Event) -> Reply:
    reply: Reply = {
        "position": found.position,
        "at": found.at.isoformat(timespec="seconds"),
        "kind": found.kind,
        "by": found.origin,
        "summary": replies.clipped(found.summary, 600),
    }
    if text := found.details.get("text"):
        reply["content"] = replies.clipped(text, 1_000)
        if reply["content"] != text:
            reply |= {"truncated": True, "next": f"memory://version/{found.ids[0]}/{found.position}"}
    marks = {"confidence": found.confidence, "flagged": found.flagged, "undoneAt": found.undone_at}
    return reply | {name: value for name, value in marks.items() if value}


def history(binding: Binding, id: str, offset: int = 0) -> Reply:
    """Oldest event first."""
    record, start = binding.record(id), limits.count(offset, "offset")
    events = binding.memory.history(id)
    shown = replies.fitting(map(event, events[start:]))
    end = start + len(shown)
    reply = {"note": NOTE, "id": record.id, "status": record.status, "total": len(events), "events": shown}
    if end < len(events):
        return reply | {"truncated": True, "next": f"memory://history/{id}?offset={end}"}
    return reply | {"truncated": any("truncated" in each for each in shown)}


def version(binding: Binding, id: str, position: int, offset: int = 0) -> Reply:
    """A piece of the text that a memory was given at a position."""
    binding.record(id)
    texts = {each.position: each.details.get("text") for each in binding.memory.history(id)}
    if not (text := texts.get(position)):
        raise InvalidInputError(f"{id} has no version at position {position}")
    start = limits.count(offset, "offset")
    piece = replies.clipped(text[start:], _PIECE_BYTES)
    end = start + len(piece)
    reply: Reply = {"note": NOTE, "id": id, "offset": start, "length": len(text), "content": piece}
    if end < len(text):
        return reply | {"truncated": True, "next": f"memory://version/{id}/{position}?offset={end}"}
    return reply | {"truncated": False}
