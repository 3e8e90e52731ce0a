"""What a save does first, whichever set of tools it came through: it picks the scope, and checks the text."""

import re

from ebbtide import InvalidInputError, RefusedError
from ebbtide.adapters.agents.projects import PERSONAL_SCOPE
from ebbtide.events import limits
from ebbtide.events.units import to_datetime
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.text.secrets import secret_warning

# Without a data: URI to say what it is, a run must be longer than any key that someone might save on purpose.
_BASE64 = re.compile(
    r"data:[\w/+.-]{1,100};base64,[A-Za-z0-9+/]{200,}=*"
    r"|(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{60,}+(?:\r?\n(?=[A-Za-z0-9+/]+=*\r?$))?)++(?:(?<=\n)[A-Za-z0-9+/]+)?=*",
    re.MULTILINE,
)
_LONGEST_KEY = 4_000
_LEFT_OUT = "[binary data left out]"


def destination(binding: Binding, personal: bool, supersedes: str | None) -> str:
    """The scope to save to. A memory can only be replaced within its own."""
    scope = PERSONAL_SCOPE if personal else binding.scope
    theirs = binding.record(supersedes).scope if supersedes else scope
    if theirs == scope or theirs not in binding.scopes:
        return scope
    if binding.project and PERSONAL_SCOPE in (theirs, scope):
        kind, flag = ("this project's", "false") if personal else ("personal", "true")
        raise RefusedError(f"{supersedes} is {kind}: to replace it set personal to {flag}, or else omit supersedes")
    return theirs


def admitted(text: str, *fields: object) -> tuple[str, str | None]:
    """The text to save, and a warning for the caller. Encoded binary data is left out, and a secret is kept.

    The memory's other `fields` are searched for secrets too.
    """
    kept = _BASE64.sub(lambda found: _LEFT_OUT if _is_binary(found[0]) else found[0], text)
    if kept != text and not kept.replace(_LEFT_OUT, "").strip():
        raise InvalidInputError("the content is only base64 data, which cannot be recalled; say in words what it shows")
    others = [str(field)[: limits.MAX_METADATA_BYTES] for field in fields if field]
    warnings = [
        secret_warning("\n".join([limits.text(kept, "text"), *others])),
        kept != text and "base64 data was left out",
    ]
    return kept, " ".join(f"{each[0].upper()}{each[1:]}." for each in warnings if each) or None


def already_expired(binding: Binding, id: str) -> str | None:
    """A warning, since a model that has the year wrong would otherwise save what no recall ever gives."""
    expires, now = binding.memory.get(id).expires, to_datetime(binding.memory._clock())
    has_passed = expires and expires <= now
    return f"It has expired already, and will not be recalled: today is {now:%Y-%m-%d}." if has_passed else None


def _is_binary(run: str) -> bool:
    """A long number, a hex dump or a DNA sequence is not base64: it lacks one of the two cases."""
    return run.startswith("data:") or (len(run) > _LONGEST_KEY and run.lower() != run != run.upper())
