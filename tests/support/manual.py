"""Reads the manual's examples, and runs those for a shell. `ebbtide` runs in the test's own process, to save time."""

import os
import re
import shlex
import subprocess
from typing import NamedTuple

import click
from click.testing import CliRunner

from ebbtide.interfaces.cli import cli

from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "training/README.md", *sorted(ROOT.glob("docs/**/*.md"))]

_HARMLESS = {"ebbtide", "export", "echo", "umask", "pip"}  # `pip` is passed over, and the others are run
_LASTING = {"serve", "--serve", "mcp", "follow", "--watch", "demo"}  # only parsed; each has tests of its own
_ID = re.compile(r"\b(m[0-9a-f]{7})[0-9a-f]{4}\b")  # the last four digits differ from store to store
_VARYING = re.compile(rf"{_ID.pattern}|\d{{4}}-\d\d-\d\d \d\d:\d\d|\d\.\d\d")


class Block(NamedTuple):
    language: str
    code: str
    is_run: bool


def blocks(page, *languages):
    found = re.findall(r"(<!-- not run -->\n+)?^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    return [Block(language, code, not marked) for marked, language, code in found if language in languages]


def commands(block):
    """Each command of a shell block, with the output that the page shows for it."""
    if block.language == "console":
        return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.code, re.M)
    return [(line, "") for line in block.code.replace("\\\n", "").splitlines() if line.strip()]


def can_run(block):
    """Not if it starts another program, or needs a variable of the reader's."""
    programs = {line.split()[0] for line, _ in commands(block)}
    return block.is_run and programs <= _HARMLESS and not re.search(r"\$[A-Z]|&$", block.code, re.M)


def parse(words, command=cli, name="ebbtide"):
    """Raises click's error if the command would refuse these arguments."""
    if isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name, child, rest = command.resolve_command(click.Context(command), words)
        parse(rest, child, name)
    else:
        command.make_context(name, list(words)).close()


class Shell:
    def __init__(self, monkeypatch):
        self._monkeypatch, self._ids = monkeypatch, {}

    def run(self, line, shown):
        line = _ID.sub(lambda found: self._ids[found[1]], line)
        program, *words = (os.path.expanduser(word) for word in shlex.split(line, comments=True))  # noqa: PTH111
        if program == "export":
            for word in words:
                self._monkeypatch.setenv(*word.split("=", 1))
        elif program == "ebbtide" and _LASTING & set(words):
            parse(words)
        elif program == "ebbtide":
            result = CliRunner().invoke(cli, words, catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            self._ids |= {found[1]: found[0] for found in _ID.finditer(result.stdout)}
            wanted = ".*".join(re.escape(part.strip()) for part in _plain(shown).split("…"))
            assert not shown or re.fullmatch(wanted, _plain(result.stdout)), f"{line}\n{result.stdout}"
        elif program != "pip":
            subprocess.run(["bash", "-ec", line], check=True)


def _plain(output):
    return " ".join(_VARYING.sub(lambda found: found[1] or "#", output).split())
