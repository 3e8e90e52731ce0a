"""Gives each MCP tool the store, limited to the scopes of the client that called it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from starlette.requests import Request

from ebbtide import Memory, Record, RefusedError
from ebbtide.interfaces.access import Access

_caller: ContextVar[tuple[Access, str]] = ContextVar("caller")


class Binding:
    """Tools are plain functions that close over this. They run on worker threads and may raise any EbbtideError."""

    def __init__(self, memory: Memory, access: Access | None, *, read_only: bool = False) -> None:
        """Without `access`, each call must bring its own, in the state of its HTTP request."""
        self.memory = memory
        self.read_only = read_only or memory.read_only
        self._access = access

    @contextmanager
    def calling(self, request: Request | None) -> Iterator[None]:
        """Hold for the length of one call. Over HTTP, `?scope=` picks among the caller's scopes."""
        access = self._access if request is None else request.state.access
        if access is None:
            raise RefusedError("this server answers only over HTTP")
        token = _caller.set((access, access.scope(None if request is None else request.query_params.get("scope"))))
        try:
            yield
        finally:
            _caller.reset(token)

    @property
    def access(self) -> Access:
        return _caller.get()[0]

    @property
    def scope(self) -> str:
        """The one scope in which this call saves and searches."""
        return _caller.get()[1]

    def record(self, id: str) -> Record:
        """The memory with this id, if the caller may reach it."""
        return self.access.record(self.memory, id)
