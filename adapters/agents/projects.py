"""The scope of the project that a folder belongs to. It reads git's files, and never runs git."""

import configparser
import os
import re
from pathlib import Path

PERSONAL_SCOPE = "default"
_PREFIX = "project:"
_REMOTE = re.compile(r"(?:[\w+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/@]+@)?([^/:]+):(?!//))(.+)")


def project_scope(folder: Path) -> str | None:
    """For example "project:github.com/acme/shop", in every clone, worktree and subfolder of that repository.

    A repository without an `origin` is named by its path, as in "project:/srv/shop". So is a folder that is in no
    repository, or no longer exists: what is said there must not reach other projects. The home folder and the root
    are no project, and give None.
    """
    return next(reversed(scopes_for(folder)[1:]), None)


def scopes_for(folder: Path) -> tuple[str, ...]:
    """The scopes to recall from in a folder. The personal one is first, and the one to save to is last.

    Between them stands the scope that a repository had before it was given an `origin`.
    """
    folder = Path(os.path.realpath(folder))
    outside = (Path(os.path.realpath(Path.home())), Path(folder.anchor))
    if folder in outside:
        return (PERSONAL_SCOPE,)
    for parent in (folder, *folder.parents):
        if parent in outside:  # dotfiles kept in git do not make one project of everything below them
            break
        if git := _git_folder(parent):
            local = _named(git.parent if git.name == ".git" else git)
            remote = remote_scope(_origin(git))
            return (PERSONAL_SCOPE, local, remote) if remote else (PERSONAL_SCOPE, local)
    return PERSONAL_SCOPE, _named(folder)


def scope_named(place: str) -> str:
    """The scope that a setting names, as itself or by a folder of its project."""
    return scopes_for(Path(place).expanduser())[-1] if place.startswith(("/", "~")) else place


def remote_scope(url: str) -> str | None:
    """The scope of the repository with this `origin`, whatever its protocol and credentials. A path gives None."""
    if not (found := _REMOTE.fullmatch(url.strip())):
        return None
    return _named(f"{found[1] or found[2]}/{found[3].strip('/').removesuffix('.git')}".lower())


def _named(place: Path | str) -> str:
    return _PREFIX + os.fsencode(place).decode(errors="replace")[-900:]


def _read(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).strip() if file.is_file() else ""


def _git_folder(folder: Path) -> Path | None:
    """The git folder that all worktrees share, if `folder` is the top of one of them."""
    git = folder / ".git"
    try:
        if not git.exists():
            return None
        if git.is_file():
            git = folder / _read(git).removeprefix("gitdir:").strip()
        return Path(os.path.realpath(git / _read(git / "commondir")))
    except (OSError, ValueError):
        return None


def _origin(git: Path) -> str:
    config = configparser.RawConfigParser(strict=False, allow_no_value=True, inline_comment_prefixes=("#", ";"))
    try:
        config.read_string("\n".join(line.strip() for line in _read(git / "config").splitlines()))
    except (OSError, configparser.Error):
        return ""
    return (config.get('remote "origin"', "url", fallback="") or "").strip('"')
