"""OpenMemory's backup, `memories.json`. It holds deleted memories too, and those are left out."""

from collections.abc import Iterator
from typing import Any

from ebbtide.adapters.transfer.fields import NAMES, fields_of
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.messages import objects_at, text_at
from ebbtide.adapters.transfer.source import Entry, Item, Note, Row, Source, each

_STATES = ("active", "paused", "archived", "deleted")
_NAMES = {**NAMES, "tags": ("categories",)}


def recognises(cells: dict[str, Any]) -> bool:
    telling = not {"app_id", "category_ids", "app", "app_name"}.isdisjoint(cells)
    return telling and "content" in cells and text_at(cells, "state").casefold() in _STATES


def read(source: Source) -> Iterator[Entry]:
    beside: dict[str, Any] = {}  # the lists may come after the memories, so they are read first
    for _ in json_rows(source, beside=beside):
        pass
    categories = {text_at(each, "id"): text_at(each, "name") for each in objects_at(beside, "categories")}
    apps = {text_at(each, "id"): text_at(each, "name") for each in objects_at(beside, "apps")}
    joined: dict[str, list[str]] = {}
    for pair in objects_at(beside, "memory_categories"):
        joined.setdefault(text_at(pair, "memory_id"), []).append(text_at(pair, "category_id"))

    def convert(row: Row) -> Iterator[Entry]:
        cells = dict(row.cells)
        state, ids = text_at(cells, "state").casefold(), cells.pop("category_ids", None)
        if state == "deleted":
            source.leave_out("memory that was deleted there")
            return
        ids = map(str, ids) if ids and isinstance(ids, list) else joined.get(text_at(cells, "id"), ())
        cells.setdefault("categories", [categories[id] for id in ids if id in categories])
        cells.setdefault("app", apps.get(str(cells.pop("app_id", ""))))
        cells["scope"] = text_at(beside, "user", "user_id")
        cells.pop("user_id", None)  # an internal id
        fields = fields_of(cells, source.dates, _NAMES)
        if state in ("paused", "archived"):
            fields["restore"]["tier"] = "archived"
        yield Item(row.line, fields)

    return each((row for row in json_rows(source) if not isinstance(row, Note)), convert)
