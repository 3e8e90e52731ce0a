"""Checks what a client's files say about Ebbtide, for `ebbtide doctor`, and which stores they name."""

import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ebbtide.adapters.agents.clients import PROGRAM, Client
from ebbtide.adapters.agents.registration import ConfigFile, config_files
from ebbtide.events.errors import InvalidInputError

Trouble = tuple[str, str]  # what is wrong, and how to mend it


def is_set_up(files: list[ConfigFile]) -> bool:
    return any(file.server() or any(file.hooks().values()) for file in files)


def commands_in(files: list[ConfigFile]) -> list[list[str]]:
    """The command lines that the client runs: the server's, and each hook's."""
    found = []
    for file in files:
        if isinstance(server := file.server(), dict) and "command" in server:
            arguments = server.get("args")
            words = [str(word) for word in (server["command"], *(arguments if isinstance(arguments, list) else ()))]
            found.append(words[words.index(PROGRAM[1]) - 1 :] if PROGRAM[1] in words[1:] else words)
        found += [_words(str(file.get(*place, "command"))) for places in file.hooks().values() for place in places]
    return found


def stores_in(files: list[ConfigFile]) -> list[Path]:
    """A server that was registered by hand may name its store in a variable."""
    commands = (
        [part for word in words for part in word.split("=", word.startswith("--"))] for words in commands_in(files)
    )
    named = [words[words.index("--store") + 1] for words in commands if "--store" in words[:-1]]
    variables = server.get("env") if isinstance(server := files[0].server(), dict) else None
    if not named and isinstance(variables, dict) and variables.get("EBBTIDE_STORE"):
        named.append(str(variables["EBBTIDE_STORE"]))
    return [Path(store).expanduser() for store in dict.fromkeys(named)]


def stores_in_use(some: Iterable[Client]) -> list[Path]:
    """The stores on this machine that these clients name. A client whose files cannot be parsed names none."""
    named = []
    for client in some:
        with suppress(InvalidInputError):
            named += stores_in(config_files(client))
    return [store for store in dict.fromkeys(named) if store.is_absolute() and store.is_dir()]


def troubles(client: Client, files: list[ConfigFile]) -> Iterator[Trouble]:
    servers, hooks, stores = files[0], files[-1], stores_in(files)
    again = "Run `ebbtide setup " + shlex.join([client.name, *(["--store", str(stores[0])] if stores else [])]) + "`."
    if not servers.server():
        yield f"{servers.path} lacks the MCP server", again
    if missing := [event for event, places in hooks.hooks().items() if not places]:
        yield f"{hooks.path} lacks the hooks for {', '.join(missing)}", again
    for program in dict.fromkeys(words[0] for words in commands_in(files)):
        if not shutil.which(program):
            yield f"it runs {program}, which is not there", again
    if len(stores) > 1:
        yield f"its server and hooks use different stores: {', '.join(map(str, stores))}", again
    switches = {
        "claude-code": (hooks, ("disableAllHooks",), True),
        "codex": (servers, ("features", "hooks"), False),
        "gemini": (hooks, ("hooksConfig", "enabled"), False),
    }
    if client.name in switches:
        file, place, off = switches[client.name]
        if file.get(*place) is off:
            yield "its hooks are switched off", f"Take {'.'.join(place)} out of {file.path}."


def codex_trusts(config: ConfigFile, hooks: ConfigFile) -> bool:
    """Codex notes a user's trust under the hook's file, its event in snake case, and its place in the list."""
    noted = {name.replace("_", "").lower() for name in config.get("hooks", "state") or ()}
    places = (place for places in hooks.hooks().values() for place in places)
    wanted = (f"hooks.json:{event}:{group}:{rest[-1] if rest else 0}".lower() for _, event, group, *rest in places)
    return all(any(name.endswith(ending) for name in noted) for ending in wanted)


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return [command]
