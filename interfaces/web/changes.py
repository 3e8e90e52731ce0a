"""The audit page's routes that write. Anything outside the token's scopes is answered as if it did not exist."""

from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict, replace

from ebbtide import InvalidInputError, NotFoundError, Record, RefusedError
from ebbtide.audit.versions import every_text
from ebbtide.interfaces.web.calls import Call, ForbiddenError, Position, opened
from ebbtide.interfaces.web.cards import card, excerpt, version
from ebbtide.recall.reviews import still_waiting

_AT_ONCE = Meta(max_length=1000)
_REFUSALS = (InvalidInputError, NotFoundError, RefusedError)


class _Remember(Struct, forbid_unknown_fields=True):
    text: str
    scope: str | None = None
    tags: list[str] = []
    context: str | None = None
    importance: float = 0.5
    pinned: bool = False
    expires: datetime | None = None


class _Update(Struct, forbid_unknown_fields=True):
    id: str
    version: str | None = None
    text: str | None = None
    tags: list[str] | None = None
    context: str | None = None
    importance: float | None = None
    pinned: bool | None = None
    expires: datetime | UnsetType | None = UNSET  # null clears it


class _Verdict(Struct, forbid_unknown_fields=True):
    review: str
    verdict: str
    older: str | None = None  # the memory that was shown as the older one


class _ResolveMany(Struct, forbid_unknown_fields=True):
    verdicts: Annotated[list[_Verdict], _AT_ONCE]


class _UndoMany(Struct, forbid_unknown_fields=True):
    positions: Annotated[list[Position], _AT_ONCE]


class _Undo(Struct, forbid_unknown_fields=True):
    position: Position


class _Resolve(Struct, forbid_unknown_fields=True):
    review: str
    verdict: str


class _Forget(Struct, forbid_unknown_fields=True):
    id: str
    version: str | None = None


class _Erase(Struct, forbid_unknown_fields=True):
    id: str
    confirm: list[str] | None = None  # the ids that the preview named


def _sees_position(call: Call, position: int) -> bool:
    if call.access.scopes is None:
        return True
    found = call.memory.events(position - 1, limit=1) if 1 <= position <= call.memory.position else []
    return any(call.sees(event.scope) for event in found)


def _undone(call: Call, position: int) -> object:
    if not _sees_position(call, position):
        raise NotFoundError(f"there is no position {position} in this token's scopes")
    return call.memory.undo(position)


def undo(call: Call) -> object:
    return _undone(call, call.arguments(_Undo).position)


def undo_many(call: Call) -> object:
    """The latest first. One that is refused does not stop the others."""
    refused = []
    for position in sorted(set(call.arguments(_UndoMany).positions), reverse=True):
        try:
            _undone(call, position)
        except _REFUSALS as error:
            refused.append({"position": position, "error": str(error)})
    return {"refused": refused}


def resolve(call: Call) -> object:
    wanted = call.arguments(_Resolve)
    # A review is named after its fading memory, or after the position of its question.
    kind, subject = wanted.review[:1], wanted.review[1:]
    if kind == "f":
        call.record(subject)
    elif not (subject.isdecimal() and len(subject) < 19 and _sees_position(call, int(subject))):
        raise NotFoundError(f"there is no review with the id {wanted.review!r}")
    return call.memory.resolve(wanted.review, wanted.verdict)


def resolve_many(call: Call) -> object:
    """In order. One that is refused, perhaps because an earlier one has settled it, does not stop the others."""
    done, refused = [], []
    for wanted in call.arguments(_ResolveMany).verdicts:
        try:
            with opened(call.memory) as view:
                waiting = still_waiting(view.store.state, view.mask(call.access.scopes), [wanted.review], view.now)
            if not waiting:
                raise RefusedError(f"review {wanted.review} does not wait for a verdict any more")
            if wanted.older not in (None, waiting[wanted.review]):
                raise RefusedError("the older one has been said again, and is now the newer; look at them once more")
            position = call.memory.resolve(wanted.review, wanted.verdict).position
            done.append({"review": wanted.review, "position": position})
        except _REFUSALS as error:
            refused.append({"review": wanted.review, "error": str(error)})
    return {"done": done, "refused": refused}


def _as_shown(call: Call, id: str, shown: str | None) -> Record:
    record = call.record(id)
    if shown not in (None, version(record)):
        raise RefusedError(f"{id} has changed since it was shown, so nothing was done")
    return record


def remember(call: Call) -> object:
    wanted = call.arguments(_Remember)
    call.scopes(wanted.scope)
    saved = call.memory.remember(**asdict(replace(wanted, scope=call.access.scope(wanted.scope))))
    return {"id": saved.id, "position": saved.position, "repeat": saved.repeat}


def update(call: Call) -> object:
    """`position` is null if the memory was like that already."""
    wanted, before = call.arguments(_Update), call.memory.position
    record = _as_shown(call, wanted.id, wanted.version)
    changed = call.memory.update(
        record.id,
        text=wanted.text,
        tags=wanted.tags,
        context=wanted.context,
        importance=wanted.importance,
        pinned=wanted.pinned,
        expires=None if wanted.expires is UNSET else wanted.expires or "",
    )
    return {"id": changed.id, "position": changed.position if changed.position > before else None}


def forget(call: Call) -> object:
    wanted = call.arguments(_Forget)
    record = _as_shown(call, wanted.id, wanted.version)
    if record.status == "forgotten":
        # The page offers to undo the position that comes back, which here would be some other event's.
        raise RefusedError(f"{record.id} is already forgotten")
    return call.memory.forget(record.id)


def erase(call: Call) -> object:
    """A preview, unless `confirm` repeats the ids that a preview gives."""
    if not call.access.allow_erase:
        raise ForbiddenError("erasing is off; start the server with --allow-erase")
    wanted = call.arguments(_Erase)
    call.record(wanted.id)
    preview = call.memory.erase(wanted.id, preview=True)
    if wanted.confirm is None:
        doomed, spared = ([_with_texts(call, id) for id in ids] for ids in (preview.ids, preview.released))
        return asdict(preview) | {"memories": doomed, "released_memories": spared}
    if set(wanted.confirm) != set(preview.ids):
        raise RefusedError("this would now erase other memories than the preview named; look at a new preview")
    return call.memory.erase(wanted.id)


def _with_texts(call: Call, id: str) -> dict[str, object]:
    with opened(call.memory) as view:
        earlier = every_text(view.store, view.row(id))[1:]
        return card(view.record(id)) | {"earlier": [excerpt(text) for text in earlier]}
