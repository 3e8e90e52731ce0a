"""mem0's calls on an Ebbtide store, so that a mem0 2.x program runs once its import is changed."""

from ebbtide.interfaces.mem0.async_memory import AsyncMemory
from ebbtide.interfaces.mem0.memory import Memory

__all__ = ["AsyncMemory", "Memory"]
