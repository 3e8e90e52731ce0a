"""Gives each MCP tool the store, limited to the scopes of the client that called it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace

from starlette.requests import Request

from ebbtide import Memory, Record, RefusedError
from ebbtide.interfaces.access import Access
from ebbtide.interfaces.mcp.roots import Project

_caller: ContextVar[tuple[Access, tuple[str, ...]]] = ContextVar("caller")
routed: ContextVar[Memory] = ContextVar("routed")  # in a server of partitions, the one that the request is for


class Binding:
    """Tools are plain functions that close over this. They run on worker threads and may raise any EbbtideError."""

    def __init__(
        self, memory: Memory, access: Access | None, *, read_only: bool = False, project: Project | None = None
    ) -> None:
        """Every call works in all the scopes of `access`, and in those of the `project`.

        Without `access`, each call must bring its own, in the state of its HTTP request.
        """
        self.memory = memory
        self.read_only = read_only or memory.read_only
        self.project = project
        self._access = access

    @contextmanager
    def calling(self, request: Request | None) -> Iterator[None]:
        """Hold for the length of one call. Over HTTP, `?scope=` picks one of the caller's scopes."""
        access = self._access if request is None else request.state.access
        if access is None:
            raise RefusedError("this server answers only over HTTP")
        if request is not None:
            scopes: tuple[str, ...] = (access.scope(request.query_params.get("scope")),)
        else:
            if self.project:
                access = replace(access, scopes=self.project.scopes(access.scopes or ()))
            scopes = access.scopes or (access.scope(),)
        with ExitStack() as stack:
            stack.callback(_caller.reset, _caller.set((access, scopes)))
            if request is not None and hasattr(request.state, "memory"):
                stack.callback(routed.reset, routed.set(request.state.memory))
            yield

    @property
    def access(self) -> Access:
        return _caller.get()[0]

    @property
    def scopes(self) -> tuple[str, ...]:
        """The scopes that this call searches."""
        return _caller.get()[1]

    @property
    def scope(self) -> str:
        """The scope that this call saves to."""
        return self.scopes[-1]

    def record(self, id: str) -> Record:
        """The memory with this id, if the caller may reach it."""
        return self.access.record(self.memory, id)
