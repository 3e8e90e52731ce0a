"""Runs `bd`, the command of the beads issue tracker, and parses its JSON output."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ebbtide.events.errors import EbbtideError

TIMEOUT_SECONDS = 15.0

_GRACE_SECONDS = 5.0
# `bd` prefers these to its working folder. Git sets its own in every hook.
_REDIRECTIONS = ("BEADS_DIR", "BEADS_DB", "BD_DB", "GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")


class BeadsError(EbbtideError):
    """`bd` is missing, failed, or gave an answer that cannot be read."""


class DeclinedError(BeadsError):
    """`bd` ran to its end without doing what was asked. It may well do something else."""


class Issue(msgspec.Struct, frozen=True):
    id: str
    status: str = "open"
    labels: list[str] | None = None
    close_reason: str | None = None


class Bd:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def issues(self, label: str) -> list[Issue]:
        """Open and closed alike. Unasked, `bd` gives only the first 50 that are open."""
        found: list[Issue] | None = self._run(list[Issue] | None, "list", "--label", label, "--all", "--limit", "0")
        return found or []

    def create(self, title: str, notes: str, labels: Sequence[str], priority: int) -> None:
        flags = "--title", title, "--notes", notes, "--labels", ",".join(labels), "--priority", str(priority)
        self._run(Issue, "create", *flags, "--type", "task")

    def close(self, id: str, reason: str) -> None:
        if not id or id.startswith("-"):  # without an id, `bd` closes whichever issue was touched last
            raise DeclinedError(f"`bd list` gave an issue the unusable id {id!r}")
        self._run(Any, "close", id, "--reason", reason)

    def stop(self) -> None:
        """A call that outlived its caller's lock could race with another process, and file an issue twice."""
        self._stopped = True
        if running := self._running:
            _end(running)

    def _run(self, shape: Any, *arguments: str) -> Any:
        what = f"`bd {arguments[0]}`"
        if self._stopped:
            raise BeadsError("the store was closed")
        if not self._folder.is_dir():
            raise BeadsError(f"the beads folder {self._folder} does not exist")
        inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
        try:
            process = subprocess.Popen(
                ["bd", *arguments, "--json"],
                cwd=self._folder,
                env=inherited | {"BD_DISABLE_METRICS": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except OSError as error:
            raise BeadsError(f"`bd` cannot be run ({error.strerror}); install beads and put it on PATH") from None
        with process as self._running:
            try:
                output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                raise BeadsError(f"{what} gave no answer in {TIMEOUT_SECONDS:g} seconds") from None
            finally:
                _end(process)
        if process.returncode and self._stopped:
            raise BeadsError(f"{what} had not answered when the store was closed")
        if process.returncode:
            said = " ".join((errors or output).decode(errors="replace").split())[:300]
            raise DeclinedError(f"{what} failed with status {process.returncode}: {said!r}")
        try:
            reply = msgspec.json.decode(output)
            wrapped = isinstance(reply, dict) and "schema_version" in reply and "data" in reply
            return msgspec.convert(reply["data"] if wrapped else reply, shape)
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise DeclinedError(f"{what} gave an answer that cannot be read ({error})") from None


def _end(process: subprocess.Popen[bytes]) -> None:
    """Asked to stop, `bd` finishes or rolls back its write. It is killed only if it does not stop."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    process.kill()
