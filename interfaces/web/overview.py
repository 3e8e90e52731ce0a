"""The audit page's routes for the whole store: what the token may do, and the tier counts now and earlier."""

import shlex
from datetime import datetime

from msgspec import Struct

from ebbtide.audit.past import locate
from ebbtide.interfaces.web.calls import Call, Position, opened
from ebbtide.recall import reviews

_POINTS = 160
_LISTED_SCOPES = 1000
_TIERS = ("short_term", "long_term", "archived")


class _Scoped(Struct):
    scope: str | None = None


class _When(Struct):
    at: datetime | None = None


class _Moment(Struct):
    position: Position
    scope: str | None = None


def session(call: Call) -> object:
    chosen = call.arguments(_Scoped).scope
    # A link to a scope out of reach must still open the page, so that another scope can be picked.
    chosen = chosen if chosen and call.sees(chosen) else None
    scopes = call.memory.scopes() if call.access.scopes is None else sorted(call.access.scopes)
    position = call.memory.position  # first, so that the page asks again if it moves meanwhile
    with opened(call.memory) as view:
        waiting = reviews.counts(view.store.state, view.mask(call.scopes(chosen)), view.now)
    return {
        "scopes": scopes[:_LISTED_SCOPES],
        "more_scopes": max(len(scopes) - _LISTED_SCOPES, 0),
        "default_scope": call.access.scope(chosen),
        "allow_erase": call.access.allow_erase,
        "read_only": call.access.read_only,
        "position": position,
        "reviews": waiting.total() - waiting["fading"],
        "fading": waiting["fading"],
        "ledger": any(call.memory.decisions.debates(scope=scope, limit=1) for scope in call.each_scope(chosen)),
        "flags": _flags(call, chosen or (call.access.scopes and call.access.scope()) or None),
    }


def _flags(call: Call, scope: str | None) -> dict[str, str] | None:
    """What makes a command reach this store and scope. A token for only some scopes is not told the folder."""
    if call.has_token and call.access.scopes is not None:
        return None
    values = {"store": str(call.memory.path.absolute()), "scope": scope}
    return {name: shlex.join((f"--{name}", value)) for name, value in values.items() if value}


def position(call: Call) -> object:
    """What the page polls. With `at`, the last position that was logged by then, or 0."""
    if (at := call.arguments(_When).at) is None:
        return {"position": call.memory.position}
    with opened(call.memory) as view:
        return {"position": locate(view.store.state, at)[0]}


def timeline(call: Call) -> object:
    scopes = call.each_scope(call.arguments(_Scoped).scope)
    # A write between two of these moves the samples a little, which a chart does not show.
    lines = [call.memory.timeline(scope=scope, points=_POINTS) for scope in scopes]
    return [
        {
            "position": moments[0].position,
            "at": moments[0].at,
            "counts": {tier: sum(moment.counts[tier] for moment in moments) for tier in _TIERS},
        }
        for moments in zip(*lines, strict=False)
    ]


def moment(call: Call) -> object:
    """The exact counts at one position. The timeline only samples them."""
    wanted = call.arguments(_Moment)
    scopes, reader = call.scopes(wanted.scope), call.site.at(wanted.position)
    counts = {tier: reader.list(scopes, tier=tier, limit=0).total for tier in _TIERS}
    return {"position": wanted.position, "at": call.time_of(wanted.position), "counts": counts}
