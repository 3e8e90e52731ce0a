"""The knowledge graph of the MCP reference memory server. An entity's first observation stands for it in links."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ebbtide.adapters.transfer.fields import by_plain_name, string, tidy
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.source import Bad, Entry, Item, Note, Relation, Row, Source, each
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError

_MOST_KEPT = 100  # relations in one memory's metadata, which has a limit


def recognises(names: set[str]) -> bool:
    return names >= {"name", "observations"} or names >= {"name", "entitytype"} or names >= {"from", "relationtype"}


def _entries(row: Row, source: Source) -> Iterator[Entry]:
    cells = by_plain_name(row.cells)
    if "relationtype" in cells:
        start, end = ((source.path, tidy(cells.get(name), name)) for name in ("from", "to"))
        yield Relation(row.line, start, end, string(cells["relationtype"], "relationType"))
        return
    name, observations = limits.name(tidy(cells.get("name"), "name"), "name"), cells.get("observations") or []
    kind = tidy(cells.get("entitytype") or "", "entityType")
    if not isinstance(observations, list):
        raise InvalidInputError("observations must be a list")
    if not observations:
        yield Note(row.line, f"the entity {name!r} ({kind or 'no type'}) has no observations, so it gives no memory")
    for observation in observations:
        if not isinstance(observation, str) or not observation.strip():
            yield Bad(row.line, f"an observation of {name!r} is empty or not text")
            continue
        # Without the name, "Lives in Ghent" would be about nobody, and the same memory for everybody.
        fields = {"text": f"{name}: {observation}", "entities": [name], "tags": [kind] if kind else []}
        yield Item(row.line, fields, (source.path, name))


def _unlinkable(entries: Iterator[Entry]) -> dict[str, list[dict[str, Any]]]:
    """By entity, its relations whose other end has no memory."""
    observed, ties = set(), []
    for entry in entries:
        if isinstance(entry, Item):
            observed.add(entry.ref)
        elif isinstance(entry, Relation):
            ties.append(entry)
    found = defaultdict(list)
    for tie in ties:
        if len(ends := observed & {tie.source, tie.target}) == 1 and (end := ends.pop()):
            found[end[1]].append({"from": tie.source[1], "to": tie.target[1], "type": tie.type})
    return found


def read(source: Source) -> Iterator[Entry]:
    def entries() -> Iterator[Entry]:
        return each(json_rows(source), lambda row: _entries(row, source))

    unlinkable = _unlinkable(entries())
    for entry in entries():
        if isinstance(entry, Item) and entry.ref and (relations := unlinkable.pop(entry.ref[1], None)):
            entry.fields["metadata"] = {"relations": relations[:_MOST_KEPT]}
        yield entry
