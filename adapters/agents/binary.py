"""Takes binary data, such as a screenshot, out of a chat or of what an agent saves."""

import re
from collections.abc import Callable

LEFT_OUT = "[binary data left out]"
_BASE64 = re.compile(
    r"data:[\w/+.-]{1,100}(?:;[\w=-]{1,50}){0,3};base64,[A-Za-z0-9+/=]*+"
    r"|(?<![\w+/-])(?:(?=[\w+/-]{0,99}[^\W_])[\w+/-]{200,}+=*+"
    r"|(?:[A-Za-z0-9+/]{60,}+(?:\r?\n|\\n)){3,}+(?:[A-Za-z0-9+/]++=*+(?![^\r\n\\\"']))?)",
    re.ASCII,
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")


def without_base64(text: str, is_binary: Callable[[str], bool] = bool) -> str:
    """`is_binary` may spare a run that only looks like base64."""
    return _BASE64.sub(lambda found: LEFT_OUT if is_binary(found[0]) else found[0], text)


def without_raw_bytes(text: str) -> tuple[str, bool]:
    """It takes out the lines from the first to the last that is thick with control characters."""
    lines = text.split("\n") if _CONTROL.search(text) else []
    raw = [number for number, line in enumerate(lines) if len(_CONTROL.findall(line)) > max(len(line) // 30, 1)]
    kept = "\n".join([*lines[: raw[0]], LEFT_OUT, *lines[raw[-1] + 1 :]]) if raw else text
    return _CONTROL.sub("", kept), bool(raw)
