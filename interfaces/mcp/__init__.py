"""The MCP server, on standard streams or over HTTP."""

from ebbtide.events.errors import RefusedError

PORT = 8765
RATE_LIMIT = 3_000  # requests a minute, for each caller

_OLDEST_SDK = "2.4.1"  # as in the `mcp` extra


def require_sdk() -> None:
    """The library may be installed beside an older SDK, which other packages hold back. The servers need more."""
    from importlib.metadata import version

    from packaging.version import Version

    if Version(installed := version("mcp")) < Version(_OLDEST_SDK):
        raise RefusedError(
            f"serving needs the package mcp {_OLDEST_SDK} or later, and this environment has {installed}. "
            "Run `pip install 'ebbtide[mcp]'`. If another package needs the older one, as crewai and "
            "langchain-mcp-adapters do, install Ebbtide in a virtual environment of its own as well, and serve "
            "from there: both can use the same store"
        )
