"""CortexGraph's `memories.jsonl` and `relations.jsonl`: every change is appended, and an id's last line wins."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from ebbtide.adapters.transfer.fields import by_plain_name, fields_of, link_strength, plain_name, string
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.source import Bad, Entry, Item, Note, Relation, Row, Source, each
from ebbtide.events.errors import InvalidInputError

_TIERS = {"active": "short_term", "promoted": "long_term", "archived": "archived"}
_TELLTALES = ("deleted", "frommemoryid", "usecount", "promotedat")
_COMMON = {"id", "content", "meta", "createdat", "lastused", "strength", "status", "entities"}


def recognises(names: set[str]) -> bool:
    telling = not names.isdisjoint(_TELLTALES) and names.isdisjoint(("text", "memory", "profile"))
    return "id" in names and (telling or ("content" in names and names <= _COMMON))


def leaves_relations_behind(path: Path, imported: Collection[Path]) -> bool:
    relations = path.with_name("relations.jsonl")
    return relations not in imported and os.path.isfile(relations)  # noqa: PTH113 - unlike Path's, it never raises


def _fields(given: dict[str, Any], source: Source) -> dict[str, Any]:
    # Its vectors come from another model, and its zeros and nulls are defaults.
    cells = {name: value for name, value in given.items() if plain_name(name) != "embed"}
    spelled = {plain_name(name): name for name in cells}
    meta = cells.pop(spelled.get("meta", ""), None) or {}
    if not isinstance(meta, dict):
        raise InvalidInputError("meta must be an object")
    cells |= {"metadata" if plain_name(name) == "extra" else name: value for name, value in meta.items()}
    for name in ("reviewpriority", "reviewcount", "crossdomaincount"):
        if name in spelled and not cells[spelled[name]]:
            del cells[spelled[name]]
    if tier := _TIERS.get(str(cells.get(spelled.get("status", ""))).casefold()):
        del cells[spelled["status"]]
        cells["tier"] = tier
    return fields_of(cells, source.dates)


def read(source: Source) -> Iterator[Entry]:
    folder, deleted = source.path.parent, 0
    rows = (row for row in json_rows(source) if isinstance(row, Row))
    last = {str(by_plain_name(row.cells).get("id")): (row.line, row.item) for row in rows}

    def convert(row: Row) -> Iterator[Entry]:
        nonlocal deleted
        cells = by_plain_name(row.cells)
        name = string(cells.get("id"), "id")
        if last.get(name) != (row.line, row.item):
            return
        if str(cells.get("deleted")).casefold() in ("true", "1"):
            deleted += 1
        elif "frommemoryid" in cells:
            start, end = (string(cells.get(plain_name(end)), end) for end in ("from_memory_id", "to_memory_id"))
            kind = string(cells.get("relationtype", "related"), "relation_type")
            yield Relation(row.line, (folder, start), (folder, end), kind, link_strength(cells.get("strength")))
            if cells.get("metadata"):
                yield Note(row.line, f"links have no metadata, so this is left out: {cells['metadata']!a:.200}")
        else:
            yield Item(row.line, _fields(row.cells, source), (folder, name))

    for entry in each(json_rows(source), convert):
        if isinstance(entry, Bad) and entry.torn:  # that program does not sync, so this is no fault of the user's
            yield Note(entry.line, "left out the last line, which was cut off while it was written")
        else:
            yield entry
    if deleted:
        yield Note(0, f"left out what was deleted there ({deleted})")
