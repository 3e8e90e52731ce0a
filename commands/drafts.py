"""The arguments of a save, checked before the writer sees them."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct

from ebbtide.events import limits
from ebbtide.events.base import Status, Tier
from ebbtide.events.content import Content
from ebbtide.events.errors import InvalidInputError
from ebbtide.events.units import fixed
from ebbtide.text.entities import entities_in

_MAPPINGS = (dict, Mapping)  # the first is far quicker to check
_MOST_USES = 10**8
_LARGEST_NUMBER = 10**200


class Arguments(Struct, frozen=True):
    text: str
    scope: str = "default"
    tags: Iterable[str] = ()
    context: str | None = None
    importance: float = 0.5
    metadata: Mapping[str, Any] | None = None
    entities: Iterable[str] = ()
    source: str | None = None
    author: str | None = None
    conversation: str | int | None = None
    at: datetime | None = None
    supersedes: str | None = None
    key: str | None = None
    pinned: bool = False
    restore: Mapping[str, Any] | None = None
    expires: datetime | None = None


class Restore(NamedTuple):
    status: Status
    tier: Tier
    uses: int
    accesses: int
    used_at: int | None
    repeated: int | None
    strength: int | None
    dated: bool  # false if `at` is only when another store logged it


class Draft(Struct, frozen=True, gc=False):
    """A save whose arguments have been checked."""

    scope: str
    content: Content
    at: int | None
    importance: int
    pinned: bool
    supersedes: str | None
    restore: Restore | None
    expires: int | None


def _restore(given: object) -> Restore:
    known = ("status", "tier", "uses", "accesses", "last_used", "repeated", "strength", "dated")
    if not isinstance(given, Mapping) or not set(given) <= set(known):
        raise InvalidInputError(f"restore must be a dict with any of {', '.join(known)}")
    status = limits.choice(given.get("status", "current"), "status", Status)
    if status in (Status.MERGED, Status.ERASED):
        raise InvalidInputError("a restored memory is current, superseded or forgotten")
    used_at, repeated, strength = map(given.get, ("last_used", "repeated", "strength"))
    return Restore(
        status,
        limits.choice(given.get("tier", "short_term"), "tier", Tier),
        limits.count(given.get("uses", 0), "uses", most=_MOST_USES),
        limits.count(given.get("accesses", 0), "accesses", most=_MOST_USES),
        None if used_at is None else limits.moment(used_at, "last_used"),
        None if repeated is None else limits.moment(repeated, "repeated"),
        None if strength is None else fixed(limits.number(strength, "strength", 2)),
        limits.flag(given.get("dated", True), "dated"),
    )


def expiry(value: object) -> int:
    return limits.moment(value, "expires") or 1  # in the state, 0 stands for never


def drafted(given: Arguments) -> Draft:
    text, entities = limits.text(given.text), limits.labels(given.entities, "entities")
    conversation = given.conversation
    if type(conversation) is int:
        conversation = str(limits.count(conversation, "conversation", -_LARGEST_NUMBER, _LARGEST_NUMBER))
    restore = None if given.restore is None else _restore(given.restore)
    content = Content(
        text,
        limits.labels(given.tags, "tags"),
        entities or entities_in(text),
        not entities,
        given.at is not None and (restore is None or restore.dated),
        limits.optional(given.context, "context", limits.MAX_NOTE),
        limits.optional(given.source, "source", limits.MAX_NOTE),
        limits.optional(given.author, "author"),
        limits.optional(conversation, "conversation"),
        None if given.key is None else limits.text(given.key, "key", limits.MAX_NOTE),
        limits.metadata(given.metadata),
    )
    return Draft(
        limits.name(given.scope, "scope"),
        content,
        None if given.at is None else limits.moment(given.at, "at"),
        limits.fraction(given.importance, "importance"),
        limits.flag(given.pinned, "pinned"),
        None if given.supersedes is None else limits.name(given.supersedes, "supersedes"),
        restore,
        None if given.expires is None else expiry(given.expires),
    )


def drafts_of(items: object) -> list[Draft]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InvalidInputError(f"remember_many takes a list of dicts, not {type(items).__name__}")
    drafts = []
    for place, item in enumerate(items):
        if not isinstance(item, _MAPPINGS):
            raise InvalidInputError(f"item {place} must be a dict of remember's arguments, not {type(item).__name__}")
        try:
            drafts.append(drafted(Arguments(**item)))
        except (InvalidInputError, TypeError) as error:
            raise InvalidInputError(f"item {place}: {error}; nothing was saved") from None
    return drafts
