"""The audit page's routes for the whole store: what the token may do, and the tier counts now and earlier."""

from msgspec import Struct

from ebbtide.interfaces.web.calls import Call, Position

_POINTS = 160
_LISTED_SCOPES = 1000
_TIERS = ("short_term", "long_term", "archived")


class _Scoped(Struct):
    scope: str | None = None


class _Moment(Struct):
    position: Position
    scope: str | None = None


def session(call: Call) -> object:
    chosen = call.arguments(_Scoped).scope
    # A link to a scope out of reach must still open the page, so that another scope can be picked.
    shown = call.each_scope(chosen if chosen and call.sees(chosen) else None)
    scopes = call.memory.scopes() if call.access.scopes is None else sorted(call.access.scopes)
    return {
        "scopes": scopes[:_LISTED_SCOPES],
        "more_scopes": max(len(scopes) - _LISTED_SCOPES, 0),
        "allow_erase": call.access.allow_erase,
        "read_only": call.access.read_only,
        "position": call.memory.position,
        "reviews": sum(call.memory.stats(scope).reviews for scope in shown),
        "ledger": any(call.memory.decisions.debates(scope=scope, limit=1) for scope in shown),
    }


def position(call: Call) -> object:
    """What the page polls. All else is asked again only when this moves."""
    return {"position": call.memory.position}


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
