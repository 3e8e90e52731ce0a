"""Streams the objects in JSON Lines, in a JSON array, or in an array under a key such as `results`."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, TextIO

import ijson

from ebbtide.adapters.transfer.fields import has_text, plain_name
from ebbtide.adapters.transfer.source import Bad, Note, Row, Source

_BLOCK = 1 << 16
_LONGEST_ROW = 1 << 25
_TOO_LONG = f"the row is longer than the limit of {_LONGEST_ROW:,} characters"
_LISTS = frozenset(("results", "messages", "memories", "items", "data", "notes", "records", "entries"))
_PADDING = " \t\r\n\ufeff\0\x1a\x1e\xa0"
_COMMENTS = ("#", "//", "```")  # the last is left when JSON is copied out of a chat
_COMMENT = re.compile(rf"(?:[{_PADDING}]*+(?:{'|'.join(_COMMENTS)}).*+\n)*+")
_DEEPEST = 500
_DECODER = json.JSONDecoder(strict=False)
# Python's `json` writes these, and ijson refuses them. They pass through it as strings that no valid text can equal.
_CONSTANTS = {f"\udfff{name}": float(name) for name in ("NaN", "Infinity", "-Infinity")}
_TOKEN = re.compile(r'\\.|"|\n|NaN|-?Infinity')
_UNFINISHED = tuple("\\-NaInfit")

Found = Row | Bad | Note
Event = tuple[str, Any]


def _complaint(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg.removesuffix(' at').removesuffix(' starting').lower()})"
    if isinstance(error, ijson.IncompleteJSONError):
        return "not valid JSON: the file ends before this is closed"
    if isinstance(error, ijson.JSONError):
        return f"not valid JSON ({str(error).rsplit(' at ', 1)[0]:.100})".replace("(U", "(u")
    if isinstance(error, OverflowError):
        return _TOO_LONG
    return "nested too deeply" if isinstance(error, RecursionError) else "a number has too many digits"


def _row(line: int, value: object, item: int = 0) -> Row | Bad:
    cells = {"text": value} if isinstance(value, str) else value
    return Row(line, cells, item) if isinstance(cells, dict) else Bad(line, "the row is not a JSON object")


def _blocks(stream: TextIO) -> Iterator[str]:
    """Lines, or parts of long ones, with each NaN and Infinity that is outside a string disguised as one."""
    in_string = False

    def disguised(token: re.Match[str]) -> str:
        nonlocal in_string
        in_string = token[0] != "\n" and in_string != (token[0] == '"')
        return token[0] if in_string or token[0][0] not in "NI-" else f'"\\udfff{token[0]}"'

    while text := stream.readline(_BLOCK):
        while text.endswith(_UNFINISHED) and len(text) < 2 * _BLOCK and (more := stream.readline(1)):
            text += more
        yield _TOKEN.sub(disguised, text)


class _Document:
    """Feeds ijson a line at a time, so that each row knows its line and a broken one can be stepped over."""

    def __init__(self, stream: TextIO, line: int, unwrap: bool, beside: dict[str, Any]) -> None:
        self._unwrap, self._beside = unwrap, beside
        self._pieces = self._cut(stream, line)
        self._line, self._piece, self._begins_line = line, "", True
        self._row_line = self._indent = self._item = self._length = self._pieces_read = 0
        self._opening = ""  # the JSON that takes a new parser into the list that is being read

    def _cut(self, stream: TextIO, line: int) -> Iterator[str]:
        """Lines are cut after each brace too, as ijson lets go of text only where a piece ends between values."""
        whole = True
        for text in _blocks(stream):
            if not (whole and text.lstrip(_PADDING).startswith(_COMMENTS)):
                for place, self._piece in enumerate(re.findall("[^}]+}?|}", text.strip("\0\x1a\ufeff"))):
                    self._line, self._begins_line = line, whole and not place
                    self._length += len(self._piece)
                    self._pieces_read += 1
                    yield self._piece
            line += (whole := text.endswith("\n"))
        self._piece = ""

    def _value(self, first: Event, events: Iterator[Event]) -> Any:
        builder, depth, self._length = ijson.ObjectBuilder(), 0, 0
        for kind, value in chain([first], events):
            builder.event(kind, _CONSTANTS.get(value, value))
            if not (depth := depth + kind.startswith("start") - kind.startswith("end")):
                break
            if depth > _DEEPEST or self._length > _LONGEST_ROW:
                raise RecursionError if depth > _DEEPEST else OverflowError
        return builder.value

    def _array(self, events: Iterator[Event], opening: str) -> Iterator[Found]:
        self._opening = opening
        for first in iter(events.__next__, ("end_array", None)):
            self._row_line, self._indent, self._item = self._line, self._piece.rfind("{"), self._item + 1
            yield _row(self._row_line, self._value(first, events), self._item)
            self._row_line = 0
        self._opening, self._item = "", 0

    def _object(self, events: Iterator[Event]) -> Iterator[Found]:
        line, wraps = self._line, False
        self._row_line, self._indent = line, 0
        cells: dict[str, Any] = {}
        for _, name in iter(events.__next__, ("end_map", None)):
            first = next(events)
            if self._unwrap and first[0] == "start_array" and plain_name(name) in _LISTS and not has_text(cells):
                wraps = True
                yield from self._array(events, '{"items": [')
            else:
                cells[name] = self._value(first, events)
        self._row_line = 0
        if not wraps or has_text(cells):
            yield Row(line, cells)
            return
        self._beside.update(cells)
        if system := cells.pop("system", None):  # Anthropic's API takes it beside the messages
            yield Row(line, {"role": "system", "content": system})
        if unread := [name for name, value in cells.items() if value]:
            yield Note(line, f"left out what stands beside the list: {', '.join(map(ascii, unread[:10]))}")

    def _parse(self, start: str) -> Iterator[Found]:
        # The backend in Python keeps long integers and half surrogates, which the one in C refuses or rewrites.
        text = ijson.from_iter(map(str.encode, chain([start or " "], self._pieces)))
        events = ijson.get_backend("python").basic_parse(text, multiple_values=True, use_float=True)
        for kind, _ in events:
            if not kind.startswith("start"):
                raise ijson.JSONError("expecting a list or an object")
            yield from self._array(events, "[") if kind == "start_array" else self._object(events)

    def rows(self) -> Iterator[Found]:
        start, restarted_at = "", -1
        while True:
            try:
                yield from self._parse(start)
                return
            except (ijson.JSONError, ValueError, RecursionError, OverflowError) as error:
                bad = Bad(self._row_line or self._line, _complaint(error))
            piece = self._piece.lstrip(" \t,")
            # A comma too many or too few between rows is no fault. After a fault, go on where a line begins a row.
            may_be_comma = piece.startswith(("{", "\n", "]") if self._opening else ("{", "\n"))
            if self._row_line or not may_be_comma or restarted_at == self._pieces_read:
                begins_row = re.compile(rf"\s{{0,{max(self._indent, 0)}}}\{{").match
                later = chain([self._piece], self._pieces)
                piece = next((p for p in later if self._line > bad.line and self._begins_line and begins_row(p)), "")
                yield bad if piece or "file ends" in bad.message else Bad(bad.line, f"{bad.message}; reading ends here")
                if not piece:
                    return
            start, self._row_line, restarted_at = self._opening + piece, 0, self._pieces_read


def _wraps(value: object) -> bool:
    if isinstance(value, dict):
        return any(isinstance(v, list) and plain_name(k) in _LISTS for k, v in value.items()) and not has_text(value)
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _lines(stream: TextIO, unwrap: bool, beside: dict[str, Any]) -> Iterator[Found]:
    held: Bad | None = None  # until it is known whether it is the last
    for number, whole in enumerate(iter(lambda: stream.readline(_LONGEST_ROW), ""), 1):
        line = whole.strip(_PADDING)
        if not line or line.startswith(_COMMENTS):
            continue
        if held:
            yield held._replace(torn=False)
            held = None
        if len(whole) == _LONGEST_ROW:
            while whole and not whole.endswith("\n"):
                whole = stream.readline(_BLOCK)
            yield Bad(number, _TOO_LONG)
            continue
        try:
            value = _DECODER.decode(line.removesuffix(","))
        except (ValueError, RecursionError) as error:
            cut = isinstance(error, json.JSONDecodeError) and (error.pos >= len(line) or "Unterminated" in error.msg)
            held = Bad(number, _complaint(error), cut or not line.endswith("}"))
            continue
        if unwrap and _wraps(value):
            yield from _Document(io.StringIO(line), number, unwrap, beside).rows()
        else:
            yield _row(number, value if isinstance(value, dict) else None)
    if held:
        yield held


def _is_object(line: str) -> bool:
    try:
        return line.startswith("{") and isinstance(_DECODER.decode(line.rstrip(_PADDING + ",")), dict)
    except (ValueError, RecursionError):
        return False


def _is_document(head: str) -> bool:
    first, *others = _COMMENT.sub("", head, count=1).lstrip(_PADDING).split("\n", 20)
    if not first.startswith(("[", "{")) or _is_object(first):
        return False
    if first.rstrip().endswith("[") or re.match(r"\[\s*\{", first):
        return True
    if not others and first.startswith("{"):  # one very long line, or a torn one
        return any(plain_name(name) in _LISTS for name in re.findall(r'"(\w+)"\s*:\s*\[', first))
    if any(map(_is_object, others[:-1] or others)):
        return False  # JSON Lines with a bad first line
    return first.startswith("[") or first.rstrip().endswith(("{", ","))


def json_rows(source: Source, *, unwrap: bool = True, beside: dict[str, Any] | None = None) -> Iterator[Found]:
    """Without `unwrap`, an object that holds a list is one row. `beside` gets what stands beside that list."""
    beside = {} if beside is None else beside
    with source.open() as stream:
        document = _is_document(stream.read(_BLOCK))
        stream.seek(0)
        yield from _Document(stream, 1, unwrap, beside).rows() if document else _lines(stream, unwrap, beside)
