"""Finds the project that a client is working in: by the roots that it names, or else by the server's folder."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
from mcp import MCPError
from mcp.server.mcpserver import Context
from mcp.types import InputRequiredResult, ListRootsRequest, ListRootsResult
from pydantic import ValidationError

from ebbtide.adapters.agents.projects import PERSONAL_SCOPE, scopes_for

_ANSWER_SECONDS = 2
_ASKS_IN_ITS_REPLY = "2026-07-28"  # from this version of the protocol on, a server sends no requests of its own


class Project:
    """The client is asked at every call, since its user may open another folder at any time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._roots: list[Path] = []

    async def ask(self, context: Context[Any, Any]) -> InputRequiredResult | None:
        """Learn the client's roots, or give the reply that asks for them. If it does not say, the last ones stand."""
        if context.client_capabilities is None or context.client_capabilities.roots is None:
            return None
        answer: object = None
        if (context.protocol_version or "") < _ASKS_IN_ITS_REPLY:
            with anyio.move_on_after(_ANSWER_SECONDS), suppress(MCPError, ValidationError):
                answer = await context.session.send_request(ListRootsRequest(), ListRootsResult)
        elif (answer := (context.input_responses or {}).get("roots")) is None:
            return InputRequiredResult(input_requests={"roots": ListRootsRequest()})
        if isinstance(answer, ListRootsResult):
            self._roots = [Path(url2pathname(urlsplit(str(root.uri)).path)) for root in answer.roots]
        return None

    def scopes(self, others: Sequence[str]) -> tuple[str, ...]:
        """The personal scope, the `others`, and those of every root. The last is the project to save to.

        Of several roots, that is the one in which the server was started, or else the first.
        """
        here = scopes_for(self._folder)[1:]
        named = [scopes for root in self._roots if (scopes := scopes_for(root)[1:])]
        main = here if here in named or not named else named[0]
        every = (PERSONAL_SCOPE, *others, *(scope for scopes in named for scope in scopes))
        return (*dict.fromkeys(scope for scope in every if scope not in main), *main)
