"""What a save does first, whichever set of tools it came through: it picks the scope, and checks the text."""

from ebbtide import InvalidInputError, RefusedError
from ebbtide.adapters.agents.binary import LEFT_OUT, without_base64
from ebbtide.adapters.agents.projects import PERSONAL_SCOPE
from ebbtide.events import limits
from ebbtide.events.units import to_datetime
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.text.secrets import secret_warning

_LONGEST_KEY = 4_000  # without a data: URI to say what it is, a run must be longer than any key saved on purpose
_LONGEST_KEPT_WHOLE = 100_000  # release 1.0 saved every text up to this length as it was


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


def admitted(text: str, *fields: object, compact: bool = False) -> tuple[str, str | None]:
    """The text to save, and a warning for the caller. A secret is kept, and is also looked for in the other `fields`.

    The compact tools leave out base64 data. The full ones do so only in a very long text.
    """
    plain = without_base64(text, _is_binary)
    kept = plain if compact or len(text) > _LONGEST_KEPT_WHOLE else text
    if kept != text and not kept.replace(LEFT_OUT, "").strip():
        raise InvalidInputError("the content is only base64 data, which cannot be recalled; say in words what it shows")
    others = [str(field)[: limits.MAX_METADATA_BYTES] for field in fields if field]
    warnings = [
        secret_warning("\n".join([limits.text(kept, "text"), *others])),
        kept != text and "base64 data was left out",
        kept != plain and "it holds base64 data, which recall cannot search; say in words what it shows",
    ]
    return kept, " ".join(f"{each[0].upper()}{each[1:]}." for each in warnings if each) or None


def already_expired(binding: Binding, id: str) -> str | None:
    """A warning, since a model that has the year wrong would otherwise save what no recall ever gives."""
    expires, now = binding.memory.get(id).expires, to_datetime(binding.memory._clock())
    has_passed = expires and expires <= now
    return f"It has expired already, and will not be recalled: today is {now:%Y-%m-%d}." if has_passed else None


def _is_binary(run: str) -> bool:
    """A long number, a hex dump or a DNA sequence is not base64: it lacks one of the two cases."""
    return len(run) > 200 if run.startswith("data:") else len(run) > _LONGEST_KEY and run.lower() != run != run.upper()
