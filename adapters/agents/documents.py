"""Edits a JSON or TOML file in place: its comments, order and layout stay as their owner left them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any, Protocol

import tomlkit

from ebbtide.events.errors import InvalidInputError

Place = tuple[str | int, ...]  # the keys and indexes that lead to a value

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|//[^\n]*|/\*.*?\*/|[{}\[\]:,]|[^\s\ufeff{}\[\]:,"/]+', re.DOTALL)


class Document(Protocol):
    text: str

    def data(self) -> Any:
        """Raises ValueError if the text is not valid."""

    def put(self, place: Place, value: Any) -> None:
        """Replace a value, or add it at the end of its object or list, which must exist."""

    def delete(self, place: Place) -> None: ...


class TomlDocument:
    def __init__(self, text: str) -> None:
        self.text = text

    def data(self) -> Any:
        return tomlkit.parse(self.text.removeprefix("\ufeff")).unwrap()

    def put(self, place: Place, value: Any) -> None:
        self._edit(place, value)

    def delete(self, place: Place) -> None:
        self._edit(place, None)

    def _edit(self, place: Place, value: Any) -> None:
        """Beside dotted keys, tomlkit may put a new table where it swallows the keys below. It then goes last."""
        mark, newline = "\ufeff" * self.text.startswith("\ufeff"), "\r\n" if "\r\n" in self.text else "\n"
        wanted = _changed(self.data(), place, value)
        edited = [mark + tomlkit.dumps(_changed(tomlkit.parse(self.text.removeprefix(mark)), place, value))]
        if isinstance(value, dict):
            table = tomlkit.dumps(reduce(lambda inner, key: {str(key): inner}, reversed(place), value))
            edited.append(self.text + f"\n{table}".replace("\n", newline))
        for text in edited:
            with suppress(ValueError):
                if _settings(TomlDocument(text).data()) == _settings(wanted):
                    self.text = text
                    return
        raise InvalidInputError(f"cannot change {'.'.join(map(str, place))} without disturbing other settings")


def _settings(table: dict[str, Any], place: Place = ()) -> dict[Place, str]:
    """Each value by its place. Empty tables do not count, since one that is only implied goes with its last member."""
    found: dict[Place, str] = {}
    for key, value in table.items():
        found |= _settings(value, (*place, key)) if isinstance(value, dict) else {(*place, key): repr(value)}
    return found


def _changed(document: Any, place: Place, value: Any) -> Any:
    parent = reduce(getitem, place[:-1], document)
    if value is None:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return document


@dataclass
class _Span:
    """Where a value stands in the text."""

    lead: int  # the start of its key, or of itself in a list
    start: int
    end: int
    comma: int | None = None  # the one after it
    children: "dict[str | int, _Span]" = field(default_factory=dict)


class JsonDocument:
    """With `relaxed`, the text may have comments and trailing commas."""

    def __init__(self, text: str, *, relaxed: bool = False) -> None:
        is_empty = re.fullmatch(r"(?:[\ufeff\s]|//[^\n]*+|/\*(?:(?!\*/).)*+\*/)*+", text, re.DOTALL)
        self.text = text + "\n" * ("/" in text.rpartition("\n")[2]) + "{}\n" if is_empty else text
        self._relaxed = relaxed

    def data(self) -> Any:
        text = self.text.replace("\ufeff", " ", self.text.startswith("\ufeff"))
        if self._relaxed:  # blanked and not cut, so that an error names the right line and column
            text = _TOKEN.sub(lambda token: re.sub(r"\S", " ", token[0]) if token[0][0] == "/" else token[0], text)
            text = re.sub(r'("(?:[^"\\]|\\.)*+")|,(?=\s*[\]}])', lambda found: found[1] or " ", text)
        return json.loads(text, object_pairs_hook=_without_repeats)

    def put(self, place: Place, value: Any) -> None:
        text, parent = self.text, self._span(place[:-1])
        step = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
        newline = "\r\n" if "\r\n" in text else "\n"
        margin = newline + step * len(place)
        written = json.dumps(value, indent=step, ensure_ascii=False).replace("\n", margin)
        if old := parent.children.get(place[-1]):
            self.text = text[: old.start] + written + text[old.end :]
            return
        entry = margin + (f"{json.dumps(place[-1])}: " if isinstance(place[-1], str) else "") + written
        end = len(text[: parent.end - 1].rstrip())  # after any comment on the last entry
        if not (last := next(reversed(parent.children.values()), None)):
            closing = "" if "\n" in text[end : parent.end] else newline + step * (len(place) - 1)
            self.text = text[:end] + entry + closing + text[end:]
        elif last.comma:
            self.text = f"{text[:end]}{entry},{text[end:]}"
        else:
            self.text = f"{text[: last.end]},{text[last.end : end]}{entry}{text[end:]}"

    def delete(self, place: Place) -> None:
        text, parent = self.text, self._span(place[:-1])
        siblings, gone = list(parent.children.values()), parent.children[place[-1]]
        start, end = len(text[: gone.lead].rstrip()), gone.comma + 1 if gone.comma else gone.end
        if "\n" in text[start : gone.lead] and not re.match(r"[ \t]*\r?\n", text[end:]) and "//" in _line(text, start):
            start = gone.lead  # what follows must not end up inside the comment before
        if len(siblings) == 1 and not (text[parent.start + 1 : start] + text[end : parent.end - 1]).strip():
            self.text = text[: parent.start + 1] + text[parent.end - 1 :]
        elif len(siblings) > 1 and not gone.comma and (comma := siblings[-2].comma):
            self.text = text[:comma] + text[comma + 1 : start] + text[end:]
        else:
            self.text = text[:start] + text[end:]

    def _span(self, place: Place) -> _Span:
        tokens = (token for token in _TOKEN.finditer(self.text) if token[0][0] != "/")
        span = _parsed(next(tokens), tokens)
        for key in place:
            span = span.children[key]
        return span


def _line(text: str, end: int) -> str:
    """The line up to `end`, without its strings."""
    return re.sub(r'"(?:[^"\\]|\\.)*+"', "", text[text.rfind("\n", 0, end) + 1 : end])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members


def _parsed(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Span:
    """The text is known to be valid."""
    span = child = _Span(first.start(), *first.span())
    while first[0] in "{[" and (token := next(tokens)):
        if token[0] in "]}":
            span.end = token.end()
            break
        if token[0] == ",":
            child.comma = token.start()
        elif first[0] == "[":
            child = span.children[len(span.children)] = _parsed(token, tokens)
        else:
            next(tokens)  # the colon
            child = span.children[json.loads(token[0])] = _parsed(next(tokens), tokens)
            child.lead = token.start()
    return span
