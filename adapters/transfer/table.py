"""CSV and TSV with a column named text, content or memory."""

import csv
import io
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from ebbtide.adapters.transfer import native
from ebbtide.adapters.transfer.fields import NAMES, fields_of, has_text, is_message, names_in, plain_name
from ebbtide.adapters.transfer.source import Bad, Entry, Item, Note, Row, Source, each
from ebbtide.events.errors import InvalidInputError
from ebbtide.recall.records import Record

_COLUMNS = (*native.FIELDS, "expires")  # an export is known by FIELDS, which every release writes
_DELIMITERS = ",\t;|"
_HEAD_LINES = 50
_LONGEST_CELL = 1 << 24
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_KNOWN = {alias for aliases in NAMES.values() for alias in aliases} | {"id"}
# What a spreadsheet would run, or turn into a number, a date or a truth value; and the guard itself.
_NOT_TEXT = re.compile(
    r"['\t\r\n]|\s*[=+\-@＝＋－＠]|(?=.{0,40}$)\s*(?:true|false|(?=\D*\d)(?:[\W\d]|[etz]|[ap]m|"
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*+)++)\s*$",
    re.IGNORECASE,
)


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def _split(stream: Iterable[str], delimiter: str, *, padded: bool = True) -> Iterator[tuple[int, list[str] | None]]:
    """Each row with its first line. A stray quote spoils that line only, and its row is None."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    unread, number = iter(stream), 1
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(unread, ""):
            taken.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=padded):
                yield number, cells
                number += len(taken)
                taken.clear()
        except csv.Error:
            # Between tabs, many programs quote nothing, and a quotation mark is only text.
            yield number, taken[0].rstrip("\r\n").split("\t") if delimiter == "\t" else None
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()
        else:
            return


def _head(source: Source) -> list[str]:
    with source.open() as stream:
        return list(islice(io.StringIO(stream.read(1 << 18)), _HEAD_LINES))


def _header(head: list[str]) -> _Header | None:
    """The row that names a text column and the most other known ones. Titles may stand above it."""
    found = (
        _Header(line, delimiter, [cell.strip() for cell in cells])
        for delimiter in _DELIMITERS
        for line, cells in _split(head, delimiter)
        if cells and has_text(cells)
    )

    def merit(header: _Header) -> tuple[int, bool, int, int]:
        return len(names_in(header.names) & _KNOWN), sum(map(bool, header.names)) > 1, -header.line, len(header.names)

    return max(found, key=merit, default=None)


def recognises(source: Source) -> bool:
    """Whether a file that is not named as a table is one all the same."""
    head = _head(source)
    if not (header := _header(head)) or len(header.names) < 2 or any(len(n.split()) > 3 for n in header.names):
        return False
    widths = [len(cells or ()) for line, cells in _split(head, header.delimiter) if line > header.line and cells != []]
    return widths.count(len(header.names)) > len(widths) / 2


def has_text_column(source: Source) -> bool:
    return _header(_head(source)) is not None


def _is_total(cells: list[str]) -> bool:
    label, *sums = filter(None, cells)
    return bool(_TOTAL.fullmatch(label) and sums) and not any(re.search(r"[^\d\W]|\d[-/:]", cell) for cell in sums)


def _rows(source: Source, header: _Header, *, own: bool) -> Iterator[Row | Bad | Note]:
    names: list[str] = []
    taken: set[str] = set()
    for place, name in enumerate(header.names, 1):
        names.append(name if name and name not in taken else f"{name or 'column'} {place}")
        taken.add(names[-1])
    text_column = next(name for name in names if has_text([name]))
    with source.open(keep_line_ends=own) as stream:
        for line, cells in _split(stream, header.delimiter, padded=len(names) > 1):
            if line <= header.line:
                if line == header.line > 1:
                    yield Note(line, "this is the header, and the lines above it are left out")
                continue
            if cells is None:
                yield Bad(line, "a quotation mark is not closed, or text follows the closing one")
                continue
            if len(names) == 1:  # nothing needs quoting in a list of one column
                cells = [header.delimiter.join(cells)]
            bare = [cell.strip().strip("\0\x1a\ufeff") for cell in cells]
            if not any(bare) or bare == ["```"] or (len(names) > 1 and bare == header.names):
                continue
            if len(names) > 1 and _is_total(bare):
                yield Note(line, "left out a row of totals")
            elif any(bare[len(names) :]):
                yield Bad(line, f"the row has {len(cells)} cells and the header {len(names)}; quote its text")
            else:
                values = [cell.removeprefix("'") for cell in cells] if own else bare
                row = dict(zip(names, values, strict=False))
                row.setdefault(text_column, "")  # in a row that ends before it
                yield Row(line, row)


def read(source: Source) -> Iterator[Entry]:
    if not (header := _header(_head(source))):
        raise InvalidInputError("no column is named text, content or memory")
    own = names_in(header.names) >= set(map(plain_name, native.FIELDS))
    convert = native.exported_fields if own else fields_of
    said = is_message(header.names)
    rows = _rows(source, header, own=own)
    return each(rows, lambda row: [Item(row.line, convert(row.cells, source.dates), said=said)])


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, tuple) and not any(re.search(r"[,;|\n\[]", label) for label in value):
        value = ", ".join(value)
    elif isinstance(value, tuple | dict):
        value = json.dumps(value, ensure_ascii=False) if value else ""
    return "'" + value if isinstance(value, str) and _NOT_TEXT.match(value) else value


def lines(records: Iterable[Record]) -> Iterator[str]:
    yield "\ufeff" + ",".join(_COLUMNS) + "\r\n"  # without the mark, Excel misreads UTF-8
    for record in records:
        # Quotes keep a cell whole where a spreadsheet also splits at semicolons or tabs.
        csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerow(
            _cell(getattr(record, name)) for name in _COLUMNS
        )
        yield line.getvalue()
