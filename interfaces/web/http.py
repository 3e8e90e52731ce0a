"""The page's side of HTTP: headers, the refusal of other origins, and errors as JSON."""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import PurePath
from urllib.parse import urlsplit

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from ebbtide import EbbtideError, InvalidInputError, NotFoundError, RefusedError
from ebbtide.interfaces.web.calls import Call, ForbiddenError, Site

Answer = Callable[[Call], object]
Endpoint = Callable[[Request], Awaitable[Response]]

# With Trusted Types required and no policy allowed, the browser itself refuses to parse a string as markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",  # an erased text must not live on in the browser's cache
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATUSES = ((ForbiddenError, 403), (NotFoundError, 404), (RefusedError, 409), (InvalidInputError, 400))
_MAX_BODY_BYTES = 1 << 20


def _json(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, _HEADERS, "application/json")


def _error(message: str, status: int) -> Response:
    return _json({"error": message}, status)


def static_files() -> Endpoint:
    """The files are read once, so a name from a request never reaches the file system."""
    found = {
        file.name: (file.read_bytes(), _MEDIA_TYPES[suffix])
        for file in (files(__package__) / "static").iterdir()
        if (suffix := PurePath(file.name).suffix) in _MEDIA_TYPES
    }

    async def endpoint(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in found:
            return _error("there is no such file", 404)
        content, media_type = found[name]
        return Response(content, 200, _HEADERS, media_type)

    return endpoint


def _answered(answer: Answer, call: Call) -> Response:
    try:
        return _json(answer(call))
    except EbbtideError as error:
        return _error(str(error), next((status for kind, status in _STATUSES if isinstance(error, kind)), 500))


def reading(site: Site, answer: Answer) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        given = {name: value for name, value in request.query_params.items() if value}
        call = Call(site, request.state.access, given, typed=False, has_token="authorization" in request.headers)
        return await run_in_threadpool(_answered, answer, call)

    return endpoint


def _from_elsewhere(request: Request) -> bool:
    """Browsers say where a request began. A script that sends neither header is not a browser being misled."""
    headers = request.headers
    if headers.get("sec-fetch-site", "same-origin") != "same-origin":
        return True
    try:
        return "origin" in headers and urlsplit(headers["origin"]).netloc.lower() != headers.get("host", "").lower()
    except ValueError:
        return True


def changing(site: Site, answer: Answer) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        if _from_elsewhere(request):
            return _error("changes are accepted only from this page's own origin", 403)
        if request.state.access.read_only:
            return _error("this server is read-only; start it without --read-only to make changes", 403)
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return _error("send the change as application/json", 415)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MAX_BODY_BYTES:
                return _error(f"a change may take at most {_MAX_BODY_BYTES:,} bytes", 413)
        try:
            given = msgspec.json.decode(body, type=dict[str, object])
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            return _error(f"the change must be a JSON object: {error}", 400)
        return await run_in_threadpool(_answered, answer, Call(site, request.state.access, given, typed=True))

    return endpoint
