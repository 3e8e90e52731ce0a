"""JSON or JSON Lines of objects that have a `text`, `content` or `memory`."""

from collections.abc import Iterator

from ebbtide.adapters.transfer.fields import fields_of, is_message
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.source import Entry, Item, Source, each


def read(source: Source) -> Iterator[Entry]:
    return each(
        json_rows(source), lambda row: [Item(row.line, fields_of(row.cells, source.dates), said=is_message(row.cells))]
    )
