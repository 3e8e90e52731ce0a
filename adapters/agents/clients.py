"""Where each client keeps its MCP servers and its hooks, and what Ebbtide's entries there look like."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_config_path

# By the interpreter's full path, since desktop programs do not see the shell's PATH. Without -P, a project's own
# files could be imported in place of Ebbtide's.
PROGRAM = (sys.executable, "-P", "-m", "ebbtide")
_TIMEOUT_SECONDS = 10  # a hook gives up by itself before this


class Client(NamedTuple):
    name: str
    title: str
    folder: Path  # it exists once the client has been used
    servers_file: Path
    hooks_file: Path | None
    servers_key: str = "mcpServers"
    allows_comments: bool = False
    transcripts: Path | None = None  # if `ebbtide import` reads them
    next_step: str = "Restart it."

    def server(self, store: Path, options: Sequence[str] = ()) -> dict[str, Any]:
        project = ["--project"] if self.hooks_file else []  # a client without hooks has no folder to work in
        words = [*PROGRAM, "mcp", "--compact", *project, *options, "--store", str(store)]
        if self.name == "cursor":  # it starts servers in the home folder, and has no setting for that
            words = ["/bin/sh", "-c", 'cd "$0" 2>/dev/null; exec "$@"', "${workspaceFolder}", *words]
        kind = {"type": "stdio"} if self.name in ("claude-code", "cursor", "vscode") else {}
        return kind | {"command": words[0], "args": words[1:]}

    def hook_command(self, store: Path) -> str:
        return shlex.join([*PROGRAM, "hook", self.name, "--store", str(store)])

    def hook(self, store: Path) -> dict[str, Any]:
        """An entry for the list of one event's hooks."""
        timeout = _TIMEOUT_SECONDS * (1000 if self.name == "gemini" else 1)
        hook = {"type": "command", "command": self.hook_command(store), "timeout": timeout}
        if self.name == "gemini":
            hook["name"] = "ebbtide"
        return hook if self.name in ("cursor", "vscode") else {"hooks": [hook]}


NAMES = ("claude-code", "codex", "gemini", "cursor", "claude-desktop", "vscode")


def clients() -> dict[str, Client]:
    def folder(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default).expanduser().absolute()

    home, settings = Path.home(), user_config_path()
    claude, codex = folder("CLAUDE_CONFIG_DIR", home / ".claude"), folder("CODEX_HOME", home / ".codex")
    gemini, cursor = folder("GEMINI_CLI_HOME", home) / ".gemini", home / ".cursor"
    known = (
        Client(
            "claude-code",
            "Claude Code",
            claude,
            folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",
            claude / "settings.json",
            transcripts=claude / "projects",
        ),
        Client(
            "codex",
            "Codex",
            codex,
            codex / "config.toml",
            codex / "hooks.json",
            "mcp_servers",
            transcripts=codex / "sessions",
            next_step="Restart it, and trust the three hooks when it asks, or under /hooks: it runs none until then.",
        ),
        Client(
            "gemini", "Gemini CLI", gemini, gemini / "settings.json", gemini / "settings.json", allows_comments=True
        ),
        Client("cursor", "Cursor", cursor, cursor / "mcp.json", cursor / "hooks.json"),
        Client(
            "claude-desktop",
            "Claude Desktop",
            settings / "Claude",
            settings / "Claude/claude_desktop_config.json",
            None,
        ),
        Client(
            "vscode",
            "VS Code",
            settings / "Code",
            settings / "Code/User/mcp.json",
            home / ".copilot/hooks/ebbtide.json",
            "servers",
            allows_comments=True,
        ),
    )
    return {client.name: client for client in known}
