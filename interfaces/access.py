"""Limits a caller of the MCP server or the audit page to the scopes that it is allowed."""

from dataclasses import dataclass

from ebbtide import NotFoundError, Reader, Record, RefusedError
from ebbtide.events import limits


@dataclass(frozen=True)
class Access:
    scopes: tuple[str, ...] | None = None  # None is every scope
    allow_erase: bool = False
    read_only: bool = False

    def reaches(self, scope: str) -> bool:
        return self.scopes is None or scope in self.scopes

    def scope(self, name: str | None = None) -> str:
        """The scope to work in: the one named, else the caller's first. A refusal does not say whether it exists."""
        if name is None:
            return "default" if self.scopes is None else self.scopes[0]
        if not self.reaches(limits.name(name, "scope")):
            raise RefusedError(f"this caller has no access to the scope {name!r}")
        return name

    def record(self, memory: Reader, id: str) -> Record:
        """The memory with this id. One that is out of reach cannot be told from one that never existed."""
        try:
            found = memory.get(id)
        except NotFoundError:
            found = None
        if found is None or not self.reaches(found.scope):
            stale = getattr(memory, "stale", None)
            raise NotFoundError(f"there is no memory with the id {id!r}" + (f". {stale}" if stale else ""))
        return found
