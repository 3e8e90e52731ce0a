"""The health route, and metrics for Prometheus. Every label is a name from the code, never one from a caller."""

import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import suppress

import msgspec
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ebbtide import EbbtideError, Memory
from ebbtide.interfaces.mcp.guard import HEALTH

_BUCKETS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_NO_STORE = {"Cache-Control": "no-store"}


class _Parameters(msgspec.Struct):
    name: str = ""


class _Call(msgspec.Struct):
    params: _Parameters


class _StoreFigures(Collector):
    def __init__(self, memory: Memory, scope: str | None) -> None:
        self._memory, self._scope = memory, scope

    def collect(self) -> Iterator[Metric]:
        try:
            stats = self._memory.stats(self._scope)
        except EbbtideError:
            stats = None
        yield GaugeMetricFamily("ebbtide_store_up", "1 if the store answers.", int(stats is not None))
        if stats is None:
            return
        yield GaugeMetricFamily("ebbtide_position", "The position of the last event.", stats.position)
        yield GaugeMetricFamily("ebbtide_reviews", "Reviews that wait for a verdict.", stats.reviews)
        failing = dict.fromkeys(stats.backlog, 0) | dict.fromkeys(stats.problems, 1)  # the reason may quote a path
        for name, meaning, label, values in (
            ("ebbtide_memories", "Current memories.", "tier", stats.tiers),
            ("ebbtide_backlog", "Memories that an actor has yet to look at.", "actor", stats.backlog),
            ("ebbtide_problems", "1 for an actor or follower that is failing.", "actor", failing),
        ):
            family = GaugeMetricFamily(name, meaning, labels=[label])
            for each, value in values.items():
                family.add_metric([each], value)
            yield family


class Monitor:
    """`scope` is the one scope that the server serves, if it is bound to one."""

    def __init__(self, memory: Memory, scope: str | None) -> None:
        self._memory, self._scope = memory, scope
        self._registry = CollectorRegistry()
        self._registry.register(_StoreFigures(memory, scope))
        ProcessCollector(registry=self._registry)
        self.latency = Histogram(
            "ebbtide_request_seconds",
            "The time until a reply begins.",
            ("route", "tool", "status"),
            registry=self._registry,
            buckets=_BUCKETS_SECONDS,
        )

    def routes(self) -> list[Route]:
        return [Route(HEALTH, self._health), Route("/metrics", self._metrics)]

    def _health(self, request: Request) -> Response:
        """It needs no token, so it tells nothing more. A failing actor is no reason to restart the server."""
        try:
            self._memory.policy  # noqa: B018 - reading it catches up with the log
        except EbbtideError:
            return JSONResponse({"status": "unavailable"}, 503, _NO_STORE)
        return JSONResponse({"status": "ok"}, 200, _NO_STORE)

    def _metrics(self, request: Request) -> Response:
        if request.state.access.scopes is not None and self._scope is None:
            return JSONResponse({"error": "metrics cover every scope, so they need a token that is bound to none"}, 403)
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), 200, _NO_STORE | {"Content-Type": media_type})


class Timing:
    """ASGI middleware that times each request, by its route and by the MCP tool that it calls."""

    def __init__(
        self, app: ASGIApp, *, latency: Histogram, paths: Collection[str], tools: Callable[[], Awaitable[set[str]]]
    ) -> None:
        self._app, self._latency, self._paths = app, latency, paths
        self._list_tools, self._tools = tools, set[str]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        self._tools = self._tools or await self._list_tools()
        began, body = time.perf_counter(), bytearray()
        route, status = scope["path"] if scope["path"] in self._paths else "other", None

        def observe(code: int) -> None:
            self._latency.labels(route, self._tool_in(body), code).observe(time.perf_counter() - began)

        async def receiving() -> Message:
            message = await receive()
            if route == "/mcp":
                body.extend(message.get("body", b""))
            return message

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                observe(status := message["status"])
            await send(message)

        try:
            await self._app(scope, receiving, sending)
        except Exception:
            if status is None:
                observe(500)
            raise

    def _tool_in(self, body: bytearray) -> str:
        with suppress(msgspec.MsgspecError, RecursionError, UnicodeError):
            if (name := msgspec.json.decode(body, type=_Call).params.name) in self._tools:
                return name
        return ""
