"""The memory:// resources, all of them JSON, and the tool that reads them for clients that cannot."""

from collections.abc import Callable
from typing import Any

import msgspec
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import InputRequiredResult

from ebbtide import InvalidInputError
from ebbtide.interfaces.mcp import replies, views
from ebbtide.interfaces.mcp.arguments import filters_from
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.hints import READS
from ebbtide.interfaces.mcp.replies import NOTE, Reply, encoded

_SHORT_LIST = 20


def register(server: MCPServer[Any], binding: Binding) -> None:
    memory = binding.memory

    def resource(uri: str) -> Callable[[Callable[..., str]], object]:
        return server.resource(uri, mime_type="application/json")

    @resource("memory://all")
    def everything() -> str:
        """Every current memory, oldest first, a page at a time: follow `next`."""
        return encoded(views.page(binding, "oldest"))

    @resource("memory://stats")
    def stats() -> str:
        """Counts of memories, contexts, tags, tiers and reviews."""
        return encoded(views.stats(binding))

    @resource("memory://recent")
    def recent() -> str:
        """The 20 newest memories."""
        return encoded(list(replies.entries(binding, memory.list(binding.scopes, limit=_SHORT_LIST))))

    @resource("memory://important")
    def important() -> str:
        """The 20 most important memories, of importance 0.7 or more."""
        found = memory.list(binding.scopes, limit=_SHORT_LIST, order="important", min_importance=0.7)
        return encoded(list(replies.entries(binding, found)))

    @resource("memory://brief")
    def brief() -> str:
        """What to know before starting: pinned, long-term and much-used memories, in 800 tokens."""
        return encoded({"note": NOTE, "brief": memory.brief(scope=binding.scopes)})

    @resource("memory://all{?order,offset,limit,minImportance}")
    def page(
        order: str = "oldest", offset: int = 0, limit: int | None = None, minImportance: float | None = None
    ) -> str:
        """A page of memories. The order is oldest, newest, important or energetic."""
        return encoded(views.page(binding, order, offset, limit, min_importance=minImportance))

    @resource("memory://from/{cursor}{?order,limit,filters}")
    def continued(cursor: str, order: str = "oldest", limit: int | None = None, filters: str = "{}") -> str:
        """The rest of a list, as its `next` names it."""
        return encoded(views.page(binding, order, cursor, limit, **filters_from(filters)))

    @resource("memory://entry/{id}{?field,offset}")
    def entry(id: str, field: str | None = None, offset: int | None = None) -> str:
        """One memory, or a piece of its content, context, tags, metadata, author, source or links."""
        return encoded(views.one(binding, id, field, offset))

    @resource("memory://section/{id}{?offset}")
    def section(id: str, offset: int = 0) -> str:
        """A memory from a note, with the rest of its section."""
        return encoded(views.section(binding, id, offset))

    @resource("memory://entries/{ids}")
    def entries(ids: str) -> str:
        """Up to 100 memories, by their ids joined with dots."""
        if ids.count(".") >= views.PAGE:
            raise InvalidInputError(f"too many ids: the limit is {views.PAGE}")
        return encoded(views.chosen(binding, [binding.record(id) for id in ids.split(".")]))

    @resource("memory://history/{id}{?offset}")
    def history(id: str, offset: int = 0) -> str:
        """The events in a memory's life, oldest first."""
        return encoded(views.history(binding, id, offset))

    @resource("memory://version/{id}/{position}{?offset}")
    def version(id: str, position: int, offset: int = 0) -> str:
        """The text that a memory was given at a position in its history."""
        return encoded(views.version(binding, id, position, offset))


def register_tool(server: MCPServer[Any]) -> None:
    @server.tool(annotations=READS)
    async def memory_read(uri: str, context: Context[Any, Any]) -> Reply:
        """Continue a truncated reply: pass its next URI. Also reads memory://entry/ID, memory://section/ID (the
        note around it) and memory://brief."""
        found = await server.read_resource(uri, context)
        assert not isinstance(found, InputRequiredResult)
        reply = msgspec.json.decode(next(iter(found)).content)
        return reply if isinstance(reply, dict) else {"note": NOTE, "memories": reply}
