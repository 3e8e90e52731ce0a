"""The audit page's routes for coding agents' conversations: what the hooks captured, and what they gave."""

from typing import Annotated

from msgspec import Meta, Struct

from ebbtide import NotFoundError
from ebbtide.audit.conversations import Logged
from ebbtide.events.units import to_datetime
from ebbtide.interfaces.web.calls import Call, Opened, opened
from ebbtide.interfaces.web.cards import card_at, excerpt
from ebbtide.projections.ids import id_of
from ebbtide.projections.table import Array
from ebbtide.recall.records import record

_TITLE_CHARACTERS = 160


class _Latest(Struct):
    scope: str | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 25


class _One(Struct):
    id: str
    limit: Annotated[int, Meta(ge=1, le=5000)] = 100


def _id(logged: Logged) -> str:
    return f"{logged.number:014x}"


def _summary(view: Opened, logged: Logged, visible: Array) -> dict[str, object]:
    state = view.store.state
    first = record(view.store, logged.turns[0], view.now) if logged.turns else None
    return {
        "id": _id(logged),
        "name": first and first.conversation,
        "title": first and excerpt(first.text, _TITLE_CHARACTERS),
        "client": first and first.source,
        "scope": first and first.scope,
        "at": to_datetime(state.times.at[logged.last - 1]),
        "turns": len(logged.turns),
        "given": len({row for event in logged.given.values() for row in event.memories if visible[row]}),
    }


def latest(call: Call) -> object:
    wanted = call.arguments(_Latest)
    with opened(call.memory) as view:
        found = call.site.conversations.among(view.store, view.mask(call.scopes(wanted.scope)))
        visible = view.mask(call.access.scopes)
        shown = [_summary(view, logged, visible) for logged in found[: wanted.limit]]
    return {"conversations": shown, "more": len(found) > wanted.limit}


def one(call: Call) -> object:
    """Its latest steps in order, with each memory as it read then. A brief draws on every scope that the token has."""
    wanted = call.arguments(_One)
    with opened(call.memory) as view:
        state, visible = view.store.state, view.mask(call.access.scopes)
        every = call.site.conversations.among(view.store, visible)
        if not (logged := next((each for each in every if _id(each) == wanted.id), None)):
            raise NotFoundError(f"there is no conversation with the id {wanted.id!r}")
        turns = {state.memories.born[row]: row for row in logged.turns}
        positions = sorted({*turns, *logged.given})

        def step(position: int) -> dict[str, object]:
            notes: object = ()
            if event := logged.given.get(position):
                kind, rows = "brief" if event.brief else "compacted" if event.afresh else "given", event.memories
            else:
                kind, rows = "said", (turns[position],)
                notes = record(view.store, rows[0], view.now).metadata.get("notes")
            return {
                "kind": kind,
                "position": position,
                "at": to_datetime(state.times.at[position - 1]),
                "memories": [card_at(view, id_of(state, row), position) for row in rows if visible[row]],
                "notes": [str(note) for note in notes] if isinstance(notes, list) else [],
            }

        steps = [step(position) for position in positions[-wanted.limit :]]
        return _summary(view, logged, visible) | {"steps": steps, "omitted_steps": len(positions) - len(steps)}
