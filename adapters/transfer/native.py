"""Ebbtide's own JSON Lines: one memory a line, with the links that start at it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from ebbtide.adapters.transfer.dates import Dates
from ebbtide.adapters.transfer.fields import by_plain_name, fields_of, link_strength, plain_name, string
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.source import Entry, Item, Relation, Row, Source, each
from ebbtide.events.errors import InvalidInputError
from ebbtide.recall.records import Link, Record
from ebbtide.text.entities import entities_in

VERSION = 1
FIELDS = (
    *("id", "text", "scope", "tags", "at", "importance", "tier", "status", "pinned", "uses", "accesses", "last_used"),
    *("strength", "context", "source", "author", "conversation", "key", "entities", "metadata"),
)


def recognises(names: set[str]) -> bool:
    return "ebbtide" in names


def _link(link: Link) -> dict[str, object]:
    """A caller's own link may be named "outdates" too, so a finding says that it is one."""
    finding = {"finding": True} if link.type == "outdates" and link.automatic else {}
    return {"to": link.target, "type": link.type, "strength": link.strength, **finding}


def line(record: Record, links: Iterable[Link]) -> str:
    row = {name: getattr(record, name) for name in FIELDS}
    row["dated"] = record.at not in (record.created, record.updated)
    if record.repeated:
        row["repeated"] = record.repeated
    if record.expires:
        row["expires"] = record.expires
    row["links"] = list(map(_link, links))
    return _encoded(row)


def side_line(kind: str, data: object) -> str:
    """A line of the full export that is no memory, such as an event. An import passes over it."""
    return _encoded({"about": kind, "data": data})


def _encoded(row: dict[str, Any]) -> str:
    text = msgspec.json.encode(row | {"ebbtide": VERSION}).decode()
    for separator in "\x85\u2028\u2029":  # some readers take these for line ends
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text + "\n"


def exported_fields(cells: Mapping[str, Any], dates: Dates) -> dict[str, Any]:
    own = ("id", "dated", "repeated", "expires", "links", "ebbtide")
    fields = fields_of({name: value for name, value in cells.items() if plain_name(name) not in own}, dates, exact=True)
    if tuple(fields.get("entities", ())) == entities_in(fields["text"]):
        fields.pop("entities", None)  # so that they go on following the text
    if expires := by_plain_name(cells).get("expires"):
        fields["expires"] = dates.read(expires, "expires")
    return fields


def read(source: Source) -> Iterator[Entry]:
    def convert(row: Row) -> Iterator[Entry]:
        cells = by_plain_name(row.cells)
        if str(cells.get("ebbtide", VERSION)) not in (str(VERSION), f"{VERSION}.0"):
            raise InvalidInputError("this was exported by a newer Ebbtide; upgrade to import it")
        if cells.keys() == {"about", "data", "ebbtide"}:
            return
        fields, links = exported_fields(row.cells, source.dates), cells.get("links") or []
        if not isinstance(links, list) or not all(isinstance(link, dict) for link in links):
            raise InvalidInputError("links must be a list of objects")
        if cells.get("dated") is False:
            fields["restore"]["dated"] = False
        if cells.get("repeated"):
            fields["restore"]["repeated"] = source.dates.read(cells["repeated"], "repeated")
        ref = source.path, string(cells.get("id", f"line {row.line}"), "id")
        yield Item(row.line, fields, ref)
        for link in map(by_plain_name, links):
            target, kind = string(link.get("to"), "a link's end"), string(link.get("type", "related"), "a link's type")
            strength, is_finding = link_strength(link.get("strength")), link.get("finding") is True
            yield Relation(row.line, ref, (source.path, target), kind, strength, is_finding)

    return each(json_rows(source), convert)
