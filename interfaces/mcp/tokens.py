"""Bearer tokens, and the scopes that they are bound to. No message here quotes a token."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ebbtide import InvalidInputError
from ebbtide.adapters.files.textfiles import open_text
from ebbtide.events import limits

Tokens = dict[str, tuple[str, ...] | None]  # None is every scope

_TOKEN = re.compile(r"[!-9;-~]{1,1000}")
_LONGEST_FILE = 1_000_000


def parsed(entries: Iterable[tuple[str, str]]) -> Tokens:
    """Each entry is where it came from, and `TOKEN` or `TOKEN:SCOPE,SCOPE`."""
    tokens: Tokens = {}
    for where, text in entries:
        token, bound, names = (part.strip() for part in text.partition(":"))
        if not _TOKEN.fullmatch(token):
            raise InvalidInputError(f"{where}: a token is 1 to 1,000 printable ASCII characters, without spaces")
        scopes = tuple(limits.name(name.strip(), f"{where}: a scope") for name in names.split(",")) if bound else None
        if tokens.setdefault(token, scopes) != scopes:
            raise InvalidInputError(f"{where}: this token was already given, with other scopes")
    return tokens


def in_text(text: str, source: str) -> Iterator[tuple[str, str]]:
    """One entry a line. Finding none is an error, since the server would then ask for no token at all."""
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    entries = [(f"{source}, line {number}", line) for number, line in lines if line and not line.startswith("#")]
    if not entries:
        raise InvalidInputError(f"{source} holds no token")
    return iter(entries)


def in_file(path: Path) -> Iterator[tuple[str, str]]:
    with open_text(path) as file:
        text = file.read(_LONGEST_FILE + 1)
    if len(text) > _LONGEST_FILE:
        raise InvalidInputError(f"{path} is past the limit of {_LONGEST_FILE:,} characters for a token file")
    return in_text(text, str(path))
