"""Anthropic's memory tool on an Ebbtide store. Its files then have history, undo, erasure and search."""

from importlib.util import find_spec

if find_spec("anthropic") is None:
    raise ModuleNotFoundError("MemoryTool needs Anthropic's SDK: install ebbtide[anthropic]", name="anthropic")

from ebbtide.interfaces.anthropic.tool import AsyncMemoryTool, MemoryTool

__all__ = ["AsyncMemoryTool", "MemoryTool"]
