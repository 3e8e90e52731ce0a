"""The annotations by which a client decides whether to ask its user before a call."""

from mcp.types import ToolAnnotations

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
# MCP calls a tool destructive if it may do anything but add, even what can be undone.
REPLACES = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
REMOVES = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False)
