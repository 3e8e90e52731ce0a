"""The audit page's routes that write. Anything outside the token's scopes is answered as if it did not exist."""

from msgspec import Struct
from msgspec.structs import asdict

from ebbtide import NotFoundError, RefusedError
from ebbtide.interfaces.web.calls import Call, ForbiddenError, Position
from ebbtide.interfaces.web.cards import card

_PREVIEWED = 20


class _Undo(Struct, forbid_unknown_fields=True):
    position: Position


class _Resolve(Struct, forbid_unknown_fields=True):
    review: str
    verdict: str


class _Forget(Struct, forbid_unknown_fields=True):
    id: str


class _Erase(Struct, forbid_unknown_fields=True):
    id: str
    confirm: list[str] | None = None  # the ids that the preview named


def _sees_position(call: Call, position: int) -> bool:
    if call.access.scopes is None:
        return True
    found = call.memory.events(position - 1, limit=1) if 1 <= position <= call.memory.position else []
    return any(call.sees(event.scope) for event in found)


def undo(call: Call) -> object:
    position = call.arguments(_Undo).position
    if not _sees_position(call, position):
        raise NotFoundError(f"there is no position {position} in this token's scopes")
    return call.memory.undo(position)


def resolve(call: Call) -> object:
    wanted = call.arguments(_Resolve)
    # A review is named after its fading memory, or after the position of its question.
    kind, subject = wanted.review[:1], wanted.review[1:]
    if kind == "f":
        call.record(subject)
    elif not (subject.isdecimal() and len(subject) < 19 and _sees_position(call, int(subject))):
        raise NotFoundError(f"there is no review with the id {wanted.review!r}")
    return call.memory.resolve(wanted.review, wanted.verdict)


def forget(call: Call) -> object:
    record = call.record(call.arguments(_Forget).id)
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
        doomed = {record.id: card(record) for record in map(call.record, preview.ids[:_PREVIEWED])}
        return asdict(preview) | {"memories": list(doomed.values())}
    if set(wanted.confirm) != set(preview.ids):
        raise RefusedError("this would now erase other memories than the preview named; look at a new preview")
    return call.memory.erase(wanted.id)
