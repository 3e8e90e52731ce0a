"""The server over streamable HTTP: MCP at /mcp, the audit page at /, /health and /metrics, behind one guard."""

import socket
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import uvicorn
from mcp.server.transport_security import RequestBodyLimitMiddleware, TransportSecuritySettings
from starlette.applications import Starlette

from ebbtide import InvalidInputError, Memory, Partitions, RefusedError
from ebbtide.events import limits
from ebbtide.interfaces import web
from ebbtide.interfaces.access import Access
from ebbtide.interfaces.mcp import PORT, RATE_LIMIT
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.guard import Guard, is_loopback, split_host
from ebbtide.interfaces.mcp.monitoring import Monitor, Timing
from ebbtide.interfaces.mcp.routing import Routing, callers_memory
from ebbtide.interfaces.mcp.server import Server

MAX_BODY_BYTES = 16 * 1024 * 1024  # room for the longest text and metadata, even with every character escaped

_STOP_SECONDS = 2  # a live feed never ends by itself


def require_tokens(host: str, tokens: object) -> None:
    if not tokens and not is_loopback(host):
        raise RefusedError(
            f"other machines could reach a server on {host!r}, so it needs a token: "
            "set EBBTIDE_TOKEN, or pass --token-file or --token"
        )


def app(
    memory: Memory | Partitions,
    *,
    host: str = "127.0.0.1",
    tokens: Mapping[str, Sequence[str] | None] | None = None,
    scope: str | None = None,
    allow_erase: bool = False,
    read_only: bool = False,
    decisions: bool = False,
    compact: bool = False,
    allowed_hosts: Iterable[str] = (),
    rate_limit: int = RATE_LIMIT,
) -> Starlette:
    """`tokens` maps each bearer token to its scopes, or to None for all. `scope` binds every caller."""
    require_tokens(host, tokens)
    partitions = None
    if isinstance(memory, Partitions):
        partitions, memory = memory, callers_memory(read_only=memory.read_only)
    allowed_hosts, binding = tuple(allowed_hosts), Binding(memory, None, read_only=read_only)
    for name in allowed_hosts:
        if not split_host(name)[0] or "*" in name:
            raise InvalidInputError(f"an allowed host is a bare name such as memory.example.org, not {name!r}")

    def access(scopes: Sequence[str] | None) -> Access:
        reach = None if scopes is None else limits.labels(scopes, "a token's scopes")
        if scope is not None:
            reach = (limits.name(scope, "scope"),) if reach is None or scope in reach else ()
        if reach == ():
            raise InvalidInputError("a token is bound to none of the scopes that this server serves")
        return Access(reach, allow_erase and not binding.read_only, binding.read_only)

    server = Server(binding, allow_erase=allow_erase, decisions=decisions, compact=compact)
    # Without sessions, each request is judged by its own token, and an idle client costs nothing.
    # The SDK's Host and Origin checks cover only /mcp; the guard makes them for every path.
    application = server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    monitor = Monitor(memory, scope)
    application.router.routes.extend([*web.routes(memory), *monitor.routes()])
    if partitions:
        application.add_middleware(Routing, partitions=partitions)
    application.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    application.add_middleware(
        Guard,
        host=host,
        allowed_hosts=allowed_hosts,
        tokens={limits.name(token, "a token"): access(scopes) for token, scopes in (tokens or {}).items()},
        anonymous=None if tokens else access(None),
        rate_limit=limits.count(rate_limit, "the rate limit", least=1),
    )

    async def tools() -> set[str]:
        return {tool.name for tool in await server.list_tools()}

    paths = {getattr(route, "path", "") for route in application.routes}
    application.add_middleware(Timing, latency=monitor.latency, paths=paths, tools=tools)
    return application


def serve(
    memory: Memory | Partitions,
    *,
    host: str = "127.0.0.1",
    port: int = PORT,
    ready: Callable[[str], object] | None = None,
    **options: Any,
) -> None:
    """Serve `app(memory, **options)` until interrupted. `ready` gets the URL once the port is open; 0 picks one."""
    application = app(memory, host=host, **options)
    config = uvicorn.Config(
        application,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    with _listening(host, limits.count(port, "port", most=65_535)) as listener:
        if ready:
            ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        why = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise RefusedError(f"cannot listen on {host} port {port}: {why}; choose another --host or --port") from None
    # asyncio sets this only on sockets of its own making; without it, every reply waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
