"""Finds the Markdown files of a workspace, and tells from a file's path which user and scope it belongs to."""

import os
import re
from datetime import date
from pathlib import Path, PurePosixPath

from ebbtide import InvalidInputError
from ebbtide.adapters.files.watcher import is_ignored
from ebbtide.events import limits

STORE, MARKS = ".ebbtide", ".ebbtide-marks"
SOUL, MEMORY, HEARTBEAT, USER = "SOUL.md", "MEMORY.md", "HEARTBEAT.md", "USER.md"
DEFAULT_USER = "default"
SHARED_SCOPE = "default"

TEMPLATES = {
    SOUL: "# Soul\n\nYou are a helpful assistant with a long memory. Be brief, and say so when you do not know.\n",
    MEMORY: "# Memory\n",
    HEARTBEAT: "# Heartbeat\n\n- Is a pending task due, or about to be?\n",
    f"users/{DEFAULT_USER}.md": f"# {DEFAULT_USER}\n",
}

_NOT_IN_NAMES = re.compile(r'[/\\:*?"<>|]|^[. ]|[. ]$')
_LONGEST_NAME_BYTES = 200
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def username(name: object) -> str:
    """Names are matched exactly and never tidied, as tidying would make two people one."""
    checked = limits.name(name, "the username")
    if _NOT_IN_NAMES.search(checked) or not checked.isprintable() or len(checked.encode()) > _LONGEST_NAME_BYTES:
        raise InvalidInputError(
            f"{checked[:60]!r} cannot be a username: it names a file, so it has at most {_LONGEST_NAME_BYTES} bytes, "
            'none of / \\ : * ? " < > |, nothing invisible, and no dot or space at either end'
        )
    return checked


def scope_of(user: str | None) -> str:
    return SHARED_SCOPE if user is None else f"user/{user}"


def user_file(user: str) -> str:
    return f"users/{user}.md"


def daily_file(day: date) -> str:
    return f"memory/{day.isoformat()}.md"


def owner_of(file: str) -> str | None:
    """The user whose private file this is. A copy of the users' folder, at any depth, stays private."""
    *folders, name = file.split("/")
    for folder, inside in zip(folders, [*folders[1:], name[: -len(".md")]], strict=False):
        if folder.casefold() == "users":
            return inside if inside.strip() else name
    return DEFAULT_USER if name.casefold() == USER.casefold() else None


def day_of(file: str) -> date | None:
    found = _DAY.match(PurePosixPath(file).name)
    try:
        return date.fromisoformat(found[0]) if found else None
    except ValueError:
        return None


def is_markdown(name: str) -> bool:
    return name.lower().endswith(".md")


def scan(root: Path) -> tuple[dict[str, os.stat_result], dict[str, str]]:
    """The Markdown files by relative path, and what was passed over, with the reason."""
    files, skipped, folders = {}, {}, [""]
    for folder in folders:
        try:
            entries = [entry for entry in os.scandir(root / folder) if not is_ignored(entry.name)]
        except OSError as error:
            skipped[folder.rstrip("/")] = f"it cannot be listed ({error.strerror})"
            continue
        for entry in entries:
            path = folder + entry.name
            try:
                if entry.is_symlink():
                    # A link could show one user's file under another's name, or a file from outside.
                    if is_markdown(entry.name) or entry.is_dir():
                        skipped[path] = "it is a symbolic link, and links are not followed"
                elif entry.is_dir():
                    folders.append(f"{path}/")
                elif is_markdown(entry.name) and entry.is_file():
                    path.encode()
                    files[path] = entry.stat()
            except UnicodeError:
                skipped[ascii(path)] = "its name is not UTF-8"
            except OSError as error:
                if not isinstance(error, FileNotFoundError):  # which an editor's temporary file soon is
                    skipped[path] = f"it cannot be read ({error.strerror})"
    return files, skipped
