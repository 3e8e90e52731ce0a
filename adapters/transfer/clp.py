"""Imports the JSON array in which the CLP memory server keeps its memories."""

from collections.abc import Iterator

from ebbtide.adapters.transfer.fields import fields_of, labels, plain_name, string
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.source import Entry, Item, Relation, Row, Source, each


def recognises(names: set[str]) -> bool:
    return "content" in names and not names.isdisjoint(("accesscount", "relatedmemories"))


def read(source: Source) -> Iterator[Entry]:
    def convert(row: Row) -> Iterator[Entry]:
        cells = dict(row.cells)
        spelled = {plain_name(name): name for name in cells}
        related = labels(cells.pop(spelled.get("relatedmemories", ""), None), "relatedMemories")
        fields = fields_of(cells, source.dates)
        # That server counts only accesses, and they are its sign of use.
        fields["restore"].setdefault("uses", fields["restore"].get("accesses", 0))
        given = cells.get(spelled.get("id", ""))
        ref = source.path, f"line {row.line}, item {row.item}" if given is None else string(given, "id")
        yield Item(row.line, fields, ref)
        yield from (Relation(row.line, ref, (source.path, other)) for other in related)

    return each(json_rows(source), convert)
