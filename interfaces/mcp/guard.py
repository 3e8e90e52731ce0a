"""The checks that every HTTP request passes first: Host, Origin, rate and bearer token."""

import hashlib
import hmac
import math
import socket
import time
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ebbtide.interfaces.access import Access

HEALTH = "/health"

_BURST_SECONDS = 10
_MOST_CALLERS = 10_000


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"


def split_host(authority: str) -> tuple[str, int | None]:
    """The name and port of `name:port`. Anything else has no name."""
    try:
        parts = urlsplit(f"//{authority}")
        if parts.netloc == authority and "@" not in authority:
            return parts.hostname or "", parts.port
    except ValueError:
        pass
    return "", None


class _Buckets:
    """A token bucket for each caller, which holds ten seconds' worth of requests."""

    def __init__(self, per_minute: int) -> None:
        self._rate = per_minute / 60
        self._full = max(self._rate * _BURST_SECONDS, 1)
        self._levels: OrderedDict[object, tuple[float, float]] = OrderedDict()

    def take(self, caller: object) -> int:
        """0, or the seconds to wait."""
        now = time.monotonic()
        level, then = self._levels.pop(caller, (self._full, now))
        level = min(self._full, level + (now - then) * self._rate)
        self._levels[caller] = level - (level >= 1), now
        if len(self._levels) > _MOST_CALLERS:
            self._levels.popitem(last=False)
        return 0 if level >= 1 else math.ceil((1 - level) / self._rate)


def _refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


class Guard:
    """ASGI middleware. A request that it lets through to any data has `request.state.access`."""

    def __init__(
        self,
        app: ASGIApp,
        *,
        host: str,
        allowed_hosts: Iterable[str],
        tokens: Mapping[str, Access],
        anonymous: Access | None,
        rate_limit: int,
    ) -> None:
        self._app = app
        self._public = not is_loopback(host)
        self._named = {split_host(name)[0] for name in allowed_hosts} - {""}
        self._own = {host.lower(), socket.gethostname().lower()} - {""} if self._public else set()
        self._tokens = [(_digest(token), access) for token, access in tokens.items()]
        self._anonymous = anonymous
        self._buckets = _Buckets(rate_limit)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._check(scope)
        await (refusal or self._app)(scope, receive, send)

    def _check(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = ",".join(headers.getlist("host"))
        if not self._is_ours(split_host(host)[0]):
            return _refusal(421, "this server does not answer to that Host; start it with --allow-host NAME")
        if not all(self._is_our_page(origin, host) for origin in headers.getlist("origin")):
            return _refusal(403, "pages of another Origin may not call this server")
        if scope["path"] == HEALTH:  # a probe has no token, and may share its address with a caller who is too busy
            return None
        digest, access = self._authenticated(headers.get("authorization", ""))
        # Wrong tokens are counted by address, so guessing is slow and uses up no one else's allowance.
        if seconds := self._buckets.take(digest or (scope.get("client") or ("",))[0]):
            return _refusal(429, f"too many requests; try again in {seconds} s", {"Retry-After": str(seconds)})
        if access is not None:
            scope["state"] = {**scope.get("state", {}), "access": access}
        elif scope["path"] != "/" and not scope["path"].startswith("/static/"):
            return _refusal(401, "send a valid token as `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"})
        return None

    def _is_ours(self, name: str) -> bool:
        # DNS rebinding needs a name, so a server that is on the network may be called by any of its addresses.
        return is_loopback(name) or name in self._named or name in self._own or (self._public and bool(_address(name)))

    def _is_our_page(self, origin: str, host: str) -> bool:
        scheme, _, authority = origin.partition("://")
        (name, port), (own_name, own_port) = split_host(authority), split_host(host)
        same = port == own_port and (name == own_name or (is_loopback(name) and is_loopback(own_name)))
        return scheme in ("http", "https") and (same or name in self._named)

    def _authenticated(self, authorization: str) -> tuple[bytes | None, Access | None]:
        """Digests are all one length and every one is compared, so the time taken tells nothing."""
        scheme, _, token = authorization.partition(" ")
        given = _digest(token.strip())
        matches = [known for known in self._tokens if hmac.compare_digest(known[0], given)]
        return matches[0] if matches and scheme.lower() == "bearer" else (None, self._anonymous)
