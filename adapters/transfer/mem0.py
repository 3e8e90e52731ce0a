"""Imports the JSON that mem0's `get_all` returns."""

from collections.abc import Iterator
from datetime import UTC, datetime, time

from ebbtide.adapters.transfer.fields import NAMES, fields_of, labels_of
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.source import Entry, Item, Row, Source, each

_NAMES = {**NAMES, "scope": ("userid",), "conversation": ("runid",), "tags": ("tags", "categories")}
_OTHER_OWNERS = {"scope": ("agentid", "runid")}


def recognises(names: set[str]) -> bool:
    return "memory" in names and not names.isdisjoint(("hash", "userid", "agentid", "runid", "updatedat"))


def read(source: Source) -> Iterator[Entry]:
    def convert(row: Row) -> list[Entry]:
        """mem0 keeps a memory for a user, an agent or a run. The first of those that a row names is its scope."""
        fields = fields_of(row.cells, source.dates, _NAMES)
        if "scope" not in fields and (owner := labels_of(row.cells, source.dates, _OTHER_OWNERS).get("scope")):
            fields["scope"] = owner
        if last_day := row.cells.get("expiration_date"):  # mem0 shows it until that day is over in UTC
            fields["expires"] = datetime.combine(source.dates.read(last_day, "expiration_date"), time.max, UTC)
        return [Item(row.line, fields)]

    return each(json_rows(source), convert)
