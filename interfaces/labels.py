"""Turns tags and entities into lists, in whichever form a person or a model sent them."""

import re
from collections.abc import Iterable

import msgspec

from ebbtide.events.lazy import lazy_pattern

_LONGEST_LIST = 200_000  # characters; anything longer holds more labels than a memory may have
_SIGN_OF_A_LIST = lazy_pattern(r'[,\n]|^(?:"|```)?\[')
_FENCE = lazy_pattern(r"```(?:[a-z]*\n)?(.*)```", re.DOTALL)
_BULLET = lazy_pattern(r"^(?:[-*•]|[0-9]+[.)]) +")
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|“[^“”]*”|\u2018[^\u2018\u2019]*\u2019|`[^`]*`"""
_ITEM = lazy_pattern(rf"[\s,]*+(?:({_QUOTED})\s*+(?=,|$)|([^,]*))")


def labels_from(value: str | Iterable[str] | None) -> list[str]:
    """A string is a list as JSON, Python, YAML or Markdown would write it, or just labels with commas between them.

    The items of a real list are taken as they are, unless its only item is itself a quoted list. A semicolon or a bare
    line break separates nothing, since stores hold labels that contain them.
    """
    if isinstance(value, str):
        value = _split(value)
    elif isinstance(value, list) and len(value) == 1 and str(value[0]).startswith(('["', "['")):
        value = _split(value[0]) if isinstance(value[0], str) else value
    # An item of the wrong type is left for the library, which refuses it by name.
    trimmed = (item.strip() if isinstance(item, str) else item for item in value or ())
    return [item for item in trimmed if item != ""]


def _split(text: str) -> list[str]:
    text = text.strip()
    if len(text) > _LONGEST_LIST or not _SIGN_OF_A_LIST.search(text):
        return text.split(",")
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1].strip()
    try:
        found = msgspec.json.decode(text, type=list[str | int | float] | str)
    except (msgspec.MsgspecError, UnicodeError):
        pass
    else:
        if isinstance(found, list):
            return [str(item) for item in found]
        return _split(found) if found.startswith("[") else [found]
    if re.match(r'\[?\s*\\"', text):  # escaped once too often
        text = text.replace('\\"', '"')
    if re.match(rf"\[\s*(?:{_QUOTED})", text) and not text.endswith("]"):
        text += "]"
    if (text[:1], text[-1:]) in (("[", "]"), ("(", ")"), ("{", "}")):
        inside = text[1:-1]
        # "[draft]" is one label, and "[draft], [old]" two.
        if re.match(rf"\s*(?:{_QUOTED}|$)", inside) or ("," in inside and text[-1] not in inside):
            text = inside
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(lines) > 1 and all(map(_BULLET.match, lines)):
        text = ",".join(_BULLET.sub("", line) for line in lines)
    return [re.sub(r"""\\(["'])""", r"\1", quoted[1:-1]) if quoted else bare for quoted, bare in _ITEM.findall(text)]
