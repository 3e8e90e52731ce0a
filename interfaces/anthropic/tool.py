"""The tool's six commands. Their replies are worded as the model expects them, which is as in the SDK's own class."""

import asyncio
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from anthropic.lib.tools import BetaAbstractMemoryTool, BetaAsyncBuiltinFunctionTool, ToolError
from anthropic.types import beta

from ebbtide import InvalidInputError, Memory, RefusedError
from ebbtide._async import AsyncMemory
from ebbtide.events import limits
from ebbtide.interfaces.anthropic.files import ROOT, Files, Path, content_of, shown

_COMMANDS = ("view", "create", "str_replace", "insert", "delete", "rename")
_LONGEST_NAME_BYTES = 255
_LISTED_LEVELS = 2
_FOLDER_BYTES = 4096
_CONTEXT_LINES = 2
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

_locks: WeakValueDictionary[object, threading.Lock] = WeakValueDictionary()
_making_a_lock = threading.Lock()


class MemoryTool(BetaAbstractMemoryTool):
    """Give it to the SDK's tool runner, or pass a tool call's input to `call`. Its files are memories of one scope."""

    def __init__(
        self,
        memory: Memory,
        scope: str = "default",
        *,
        cache_control: beta.BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        if not isinstance(memory, Memory):
            raise InvalidInputError("MemoryTool takes an open Memory; for an AsyncMemory, use AsyncMemoryTool")
        super().__init__(cache_control=cache_control)
        self._memory, self._scope = memory, limits.name(scope, "scope")
        with _making_a_lock:  # a command reads and then writes, so those of one scope take turns
            self._lock = _locks.setdefault((memory.path, scope), threading.Lock())

    def call(self, input: object) -> Any:
        if not isinstance(input, dict) or input.get("command") not in _COMMANDS:
            raise ToolError(f"memory: the command must be one of {', '.join(_COMMANDS)}")
        return super().call(input)

    @contextmanager
    def _files(self) -> Iterator[Files]:
        try:
            with self._lock:
                yield Files(self._memory, self._scope)
        except (InvalidInputError, RefusedError) as error:
            raise ToolError(f"memory: {error}") from error

    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        with self._files() as files:
            if (path := _parsed(command.path)) in files.folders and path not in files.files:
                return _listing(files, path, command.path)
            lines, span = _read(files, command.path).split("\n"), command.view_range
            first, last = span if isinstance(span, list) and len(span) == 2 else (1, -1)
            first, last = max(_whole(first, "view_range"), 1), _whole(last, "view_range")
            shown_lines = _numbered(lines[first - 1 : None if last == -1 else last], first)
            return f"Here's the content of {command.path} with line numbers:\n{shown_lines}"

    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        with self._files() as files:
            files.write(_free(files, command.path), limits.string(command.file_text, "file_text"))
        return f"File created successfully at: {command.path}"

    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        with self._files() as files:
            content, old = _read(files, command.path), limits.string(command.old_str, "old_str")
            if old not in content:
                raise ToolError(
                    f"No replacement was performed, old_str `{old}` did not appear verbatim in {command.path}."
                )
            if content.count(old) > 1:
                lines = ", ".join(map(str, _lines_holding(content, old)))
                raise ToolError(
                    f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: {lines}. "
                    "Please ensure it is unique"
                )
            changed = content.replace(old, limits.string(command.new_str, "new_str"))
            files.write(_parsed(command.path), changed)
        line = next(_lines_holding(content, old))
        first = max(line - _CONTEXT_LINES, 1)
        snippet = _numbered(changed.split("\n")[first - 1 : line + _CONTEXT_LINES], first)
        return (
            f"The memory file has been edited. Here is the snippet showing the change (with line numbers):\n{snippet}"
        )

    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        with self._files() as files:
            content, after = _read(files, command.path), _whole(command.insert_line, "insert_line")
            lines = content.removesuffix("\n").split("\n") if content else []
            if not 0 <= after <= len(lines):
                raise ToolError(
                    f"Invalid `insert_line` parameter: {after}. It should be within the range [0, {len(lines)}]."
                )
            lines.insert(after, limits.string(command.insert_text, "insert_text").rstrip("\n"))
            files.write(_parsed(command.path), "\n".join(lines).removesuffix("\n") + "\n")
        return f"The file {command.path} has been edited."

    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        with self._files() as files:
            if (path := _below_the_root(command.path)) not in files:
                raise ToolError(f"The path {command.path} does not exist")
            files.remove(path)
        return f"Successfully deleted {command.path}"

    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        with self._files() as files:
            old, new = _below_the_root(command.old_path), _parsed(command.new_path)
            if old not in files:
                raise _refusal("no such file or directory", command.old_path)
            if _free(files, command.new_path)[: len(old)] == old:
                raise _refusal("a directory cannot be moved into itself", command.new_path)
            files.move(old, new)
        return f"Successfully renamed {command.old_path} to {command.new_path}"

    def clear_all_memory(self) -> str:
        """Forget every file. Only `Memory.erase` and `erase_scope` destroy them."""
        with self._files() as files:
            files.remove(())
        return "All memory cleared"


class AsyncMemoryTool(BetaAsyncBuiltinFunctionTool):
    """`MemoryTool`, for the async client's tool runner."""

    def __init__(
        self,
        memory: AsyncMemory | Memory,
        scope: str = "default",
        *,
        cache_control: beta.BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        store = memory.sync if isinstance(memory, AsyncMemory) else memory
        self._tool = MemoryTool(store, scope, cache_control=cache_control)

    def to_dict(self) -> beta.BetaMemoryTool20250818Param:
        return self._tool.to_dict()

    async def call(self, input: object) -> Any:
        return await asyncio.to_thread(self._tool.call, input)


def _refusal(why: str, path: str) -> ToolError:
    return ToolError(f'memory: {why}: "{path.removeprefix(ROOT).lstrip("/")}"')


def _parsed(given: str) -> Path:
    if not limits.string(given, "the path", limits.MAX_NAME).startswith(ROOT):
        raise ToolError(f"Path must start with {ROOT}, got: {given}")
    path: list[str] = []
    for name in given.removeprefix(ROOT).split("/"):
        if _CONTROL.search(name) or len(name.encode()) > _LONGEST_NAME_BYTES:
            raise ToolError(f"memory: a name has a control character, or is longer than {_LONGEST_NAME_BYTES} bytes")
        if name == ".." and not path:
            raise _refusal("path leads outside the root", given)
        if name == "..":
            path.pop()
        elif name not in ("", "."):
            path.append(name)
    return tuple(path)


def _below_the_root(given: str) -> Path:
    if not (path := _parsed(given)):
        raise ToolError(f"memory: {ROOT} itself cannot be deleted or renamed")
    return path


def _free(files: Files, given: str) -> Path:
    if (path := _parsed(given)) in files:
        raise _refusal("already exists", given)
    if files.is_under_a_file(path):
        raise _refusal("not a directory", given)
    return path


def _read(files: Files, given: str) -> str:
    if (path := _parsed(given)) in files.files:
        return content_of(files.files[path])
    if path in files.folders:
        raise _refusal("not a regular file", given)
    raise ToolError(f"The path {given} does not exist. Please provide a valid path.")


def _whole(value: object, what: str) -> int:
    return limits.count(value, what, least=-(2**63))


def _lines_holding(content: str, part: str) -> Iterator[int]:
    line, counted, place = 1, 0, content.find(part)
    while place >= 0:
        line, counted = line + content.count("\n", counted, place), place
        yield line
        place = content.find(part, place + 1)


def _numbered(lines: list[str], first: int) -> str:
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines, first))


def _size(count: int) -> str:
    return f"{count}B" if count < 1024 else f"{count / 1024:.{1 if count % 1024 else 0}f}K"


def _listing(files: Files, folder: Path, given: str) -> str:
    lines = [
        f"Here're the files and directories up to {_LISTED_LEVELS} levels deep in {given}, excluding hidden items:"
    ]
    lines.append(f"{_size(_FOLDER_BYTES)}\t{given}")
    for path in sorted(files.folders | set(files.files)):
        below, record = path[len(folder) :], files.files.get(path)
        is_listed = 0 < len(below) <= _LISTED_LEVELS and not any(name.startswith(".") for name in below)
        if is_listed and path[: len(folder)] == folder:
            size = len(content_of(record).encode()) if record else _FOLDER_BYTES
            lines.append(f"{_size(size)}\t{shown(path, folder=not record)}")
    return "\n".join(lines)
