"""Imports the JSON that mem0's `get_all` returns."""

from collections.abc import Iterator

from ebbtide.adapters.transfer.fields import NAMES, fields_of
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.source import Entry, Item, Source, each

_NAMES = {**NAMES, "scope": ("userid",), "conversation": ("runid",), "tags": ("tags", "categories")}


def recognises(names: set[str]) -> bool:
    return "memory" in names and not names.isdisjoint(("hash", "userid", "agentid", "runid", "updatedat"))


def read(source: Source) -> Iterator[Entry]:
    return each(json_rows(source), lambda row: [Item(row.line, fields_of(row.cells, source.dates, _NAMES))])
