"""Reads a note's front matter as other tools leave it: repeated, empty, unclosed, or not quite YAML."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from ebbtide.adapters.files import markdown
from ebbtide.adapters.transfer.fields import NAMES, labels, plain_name
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError

_FIELD = re.compile(r"[\"']?(\w[\w .-]{0,60}?)[\"']?[ \t]*:(?:\s+|$|(?=\[))(.*)")
_USUAL = {*NAMES["tags"], "title", "aliases", "permalink", "type", "date", "created", "categories", "layout"}
_MOST_LINES = 1000


class FrontMatter(NamedTuple):
    cells: dict[str, Any]
    body: list[str]  # the file's lines, with those that were read as front matter blank
    valid: bool


def as_yaml(lines: list[str]) -> dict[str, Any] | None:
    with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
        # BaseLoader builds only strings, lists and dicts.
        if isinstance(cells := yaml.load("\n".join(lines), yaml.BaseLoader), dict):
            return limits.metadata(cells)
    return None


def _fields(lines: list[str]) -> tuple[list[list[str]], int]:
    """Each field with the lines that continue it, and how many lines come before the first that is of no field."""
    found: list[list[str]] = []
    for number, line in enumerate(lines):
        if _FIELD.match(line):
            found.append([line])
        elif found and _belongs(line):
            found[-1].append(line)
        elif line.strip():
            return found, number
    return found, len(lines)


def _salvaged(field: list[str]) -> dict[str, Any]:
    """One field on its own. Where YAML fails, or takes `#tag` for a comment, its value is the text as written."""
    named = _FIELD.match(field[0])
    assert named
    name, written = named[1], "\n".join([named[2], *field[1:]]).strip()
    cells = as_yaml([f"{name}: {named[2]}", *(line.replace("\t", "  ") for line in field[1:])])
    if plain_name(name) in NAMES["tags"] and (not cells or re.search(r"(?<![\w\"'])#\w", written)):
        tags = (tag.strip(" \t-#\"'") for tag in re.split(r"[,\n\[\]]|\s#", written))
        return {name: list(dict.fromkeys(filter(None, tags)))[: limits.MAX_LABELS + 1]}  # one more, to be reported
    return cells or {name: written[: limits.MAX_NOTE]}


def _add(cells: dict[str, Any], more: dict[str, Any]) -> None:
    """Tags add up. Of any other field, the first value counts."""
    for name, value in more.items():
        earlier = next((each for each in cells if plain_name(each) in NAMES["tags"]), None)
        if earlier and plain_name(name) in NAMES["tags"]:
            with suppress(InvalidInputError):
                cells[earlier] = list(dict.fromkeys(labels(cells[earlier], name) + labels(value, name)))
        elif not cells.get(name):
            cells[name] = value


def front_matter(lines: list[str]) -> FrontMatter:
    cells: dict[str, Any] = {}
    body, start, valid = list(lines), 0, True
    while (start := next((n for n in range(start, len(lines)) if lines[n].strip()), -1)) >= 0:
        if lines[start].strip("\ufeff \t") != "---":
            break
        following = lines[start + 1 : start + _MOST_LINES]
        end = next((n for n, line in enumerate(following) if line.rstrip() in ("---", "...")), None)
        block, whole = following[:end], None if end is None else as_yaml(following[:end])
        fields, length = _fields([line for line in block if not line.startswith("#")] if whole else block)
        names = [plain_name(named[1]) for field in fields if (named := _FIELD.match(field[0]))]
        # Anywhere but at the very top, and closed, a line with a colon under a rule is more likely to be prose.
        is_first = not start and markdown.front_matter(lines)
        if not is_first and _USUAL.isdisjoint(names) and (end is None or any(map(str.strip, block))):
            break
        if whole:
            tags = [field for field, name in zip(fields, names, strict=True) if name in NAMES["tags"]]
            if len(tags) > 1 or any(re.search(r"(?<![\w\"'])#\w", "\n".join(field)) for field in tags):
                whole = {name: value for name, value in whole.items() if plain_name(name) not in NAMES["tags"]}
                for field in tags:
                    _add(whole, _salvaged(field))
            _add(cells, whole)
            length = len(block)
        elif fields:
            valid = False
            if end is None or (length < end and "" in block):  # never closed, so it ends at the first blank line
                fields, length = _fields(block[: block.index("")] if "" in block else block)
                end = None
            else:  # a line that is of no field stays in the note, and the fields after it still count
                fields, _ = _fields([line for line in block if _belongs(line)])
                length = end
            for field in fields:
                _add(cells, _salvaged(field))
        for number in range(start, start + 1 + length + (end is not None)):
            if whole or number in (start, start + 1 + length) or _belongs(lines[number]):
                body[number] = ""
        if end is None:
            break
        start += end + 2
    return FrontMatter(cells, body, valid)


def _belongs(line: str) -> bool:
    return bool(_FIELD.match(line)) or not line or line[:1].isspace() or line.startswith(("- ", "]"))
