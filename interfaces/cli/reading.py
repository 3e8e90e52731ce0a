"""The commands that find and show memories."""

import json
import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import click
from msgspec.structs import asdict

from ebbtide import DamagedStoreError, Event, Hit, Memory, Reader, Record, StoreError
from ebbtide.interfaces.cli.display import counted, excerpt, expiry, grounds, marked, told, when
from ebbtide.interfaces.cli.opening import open_for_reading
from ebbtide.interfaces.cli.options import POINT, common_options, filter_options, given, scopes_option, with_project
from ebbtide.interfaces.cli.output import (
    heading,
    notice,
    print_fields,
    print_json,
    print_table,
    printable,
    progress_bars,
)
from ebbtide.interfaces.findings import finding_about
from ebbtide.recall.ordering import ORDERS
from ebbtide.text.sources import note_of

_SECTION_LINES = 100
_BROUGHT_ALONG = {"successor": "it outdates a hit, whose score it takes", "predecessor": "it held before a hit"}


def _embed_waiting(memory: Memory) -> None:
    """Saving does not load the model, so the first search after it does the embedding."""
    try:
        with progress_bars() as progress:
            memory.settle(progress=progress)
    except DamagedStoreError:
        raise
    except StoreError as error:
        notice(f"New memories were not embedded: {error}")


@contextmanager
def _warnings_seen() -> Iterator[list[str]]:
    seen: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        seen.append(record.getMessage())
        return True

    logger = logging.getLogger("ebbtide")
    logger.addFilter(note)
    try:
        yield seen
    finally:
        logger.removeFilter(note)


def _outdated_by(reader: Reader, record: Record) -> str | None:
    if not (link := finding_about(reader, record)):
        return None
    return f"{record.outdated_by}, with confidence {link.strength:.2f}; `ebbtide undo {link.position}` ends that"


def _why(reader: Reader, hit: Hit) -> str:
    shares = sorted(hit.why.items(), key=lambda item: -item[1])
    signals = (_BROUGHT_ALONG.get(signal, f"{signal} {share:.0%}") for signal, share in shares if abs(share) >= 0.005)
    return ", ".join(signals) + (f"; outdated by {_outdated_by(reader, hit)}" if hit.outdated_by else "")


def _nothing_found(memory: Memory, scopes: tuple[str, ...] | None) -> None:
    known = memory.scopes()
    if not known:
        notice(f"The store in {memory.path} is empty. Start with `ebbtide remember` or `ebbtide import`.")
    elif scopes and not set(scopes) & set(known):
        notice(f"There is nothing in that scope. The store has: {excerpt(', '.join(known))}")
    else:
        notice("No memory matches.")


@click.command()
@click.argument("query", nargs=-1)
@scopes_option
@click.option("--limit", "-n", type=click.IntRange(0), default=10, show_default=True)
@filter_options
@click.option("--as-of", type=POINT, help="Answer as the store would have then.")
@click.option("--why", is_flag=True, help="Show each signal's share of the score.")
@click.option("--rerank", is_flag=True, help="Have a second model reorder the first hits, which is slower.")
@click.option("--no-record", is_flag=True, help="Do not count the hits as used.")
@common_options
def recall(
    query: tuple[str, ...],
    scope: tuple[str, ...],
    project: bool,
    as_of: int | datetime | None,
    why: bool,
    rerank: bool,
    no_record: bool,
    store: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the memories that best answer QUERY.

    Without a query, it favours the recent, important and used. The table cuts long texts; `show` and --json do not.
    """
    scope = with_project(scope, project)
    with _warnings_seen() as warnings, open_for_reading(store) as memory:
        if query and as_of is None:
            _embed_waiting(memory)
        reader = memory if as_of is None else memory.as_of(as_of)
        hits = reader.recall(" ".join(query), scope=scope, record=not no_record, rerank=rerank, **given(options))
        unsaid = hits.notice or ""
        for warning in warnings:
            unsaid = unsaid.removeprefix(f"{warning}.").lstrip()
        if unsaid:
            notice(unsaid)
        if hits and hits.weak:
            notice(f"Even the best hit is weak (confidence {hits.confidence:.2f}); the store may not hold the answer.")
        if as_json:
            print_json(list(hits))
        elif hits:
            _print_hits(reader, hits, len(scope) > 1, why)
        else:
            _nothing_found(memory, scope)


def _print_hits(reader: Reader, hits: list[Hit], scopes: bool, why: bool) -> None:
    columns, rows = ["id", "score", "tier", "when", *["scope"] * scopes, "text"], []
    for hit in hits:
        rows.append(_cells(hit) | {"score": f"{hit.score:.2f}"})
        if why:
            rows.append({"text": f"({_why(reader, hit)})"})
    print_table(columns, [[row.get(column, "") for column in columns] for row in rows])


def _cells(record: Record) -> dict[str, str]:
    return {
        "id": record.id,
        "tier": record.tier,
        "energy": f"{record.energy:.2f}",
        "when": when(record.at),
        "scope": excerpt(record.scope, 40),
        "text": f"[{excerpt(record.context, 60)}] {marked(record)}" if record.context else marked(record),
    }


@click.command("list")
@scopes_option
@click.option("--all-scopes", is_flag=True, help="List every scope.")
@click.option("--limit", "-n", type=click.IntRange(0), default=50, show_default=True)
@click.option("--offset", type=click.IntRange(0), default=0, help="Skip this many.")
@click.option("--order", type=click.Choice(list(ORDERS)), default="newest", show_default=True)
@click.option(
    "--status",
    type=click.Choice(["current", "merged", "superseded", "forgotten", "erased", "any"]),
    default="current",
    show_default=True,
)
@filter_options
@common_options
def list_(
    scope: tuple[str, ...],
    project: bool,
    all_scopes: bool,
    status: str,
    offset: int,
    store: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """List memories, a page at a time."""
    scope = with_project(scope, project)
    scopes = None if all_scopes else scope
    with open_for_reading(store) as memory:
        page = memory.list(scopes, status=None if status == "any" else status, offset=offset, **given(options))
        if as_json:
            print_json(list(page))
        elif page:
            columns = ["id", "tier", "energy", "when", *["scope"] * (all_scopes or len(scope) > 1), "text"]
            print_table(columns, [[row[column] for column in columns] for row in map(_cells, page)])
        else:
            _nothing_found(memory, scopes)
    if page.total > (end := offset + len(page)):
        notice(f"{page.total - end:,} more; go on with --offset {end}.")


@click.command()
@click.argument("id")
@common_options
def show(id: str, store: str | None, as_json: bool) -> None:
    """Show a memory, its links and its whole life."""
    with open_for_reading(store) as memory:
        record, links, history = memory.get(id), memory.links(id), memory.history(id)
        if as_json:
            print_json(asdict(record) | {"links": links, "history": history})
            return
        if int(record.id[1:], 16) != int(id[1:], 16):  # an id may come without its leading zeros
            click.echo(f"{id} was merged into {record.id}.\n")
        click.echo(f"{printable(record.text) or '(erased)'}\n")
        _print_record(memory, record)
        if len(section := memory.section(id)) > 1:
            heading("Its section")
            print_table(("id", "text"), [(each.id, printable(each.text)) for each in section[:_SECTION_LINES]])
            note = shlex.quote(printable(note_of(record.source or "")))
            notice(f"The whole note: ebbtide list --order oldest --source {note}")
        if links:
            heading("Links")
            rows = []
            for link in links:
                way, other = ("to", link.target) if link.source == record.id else ("from", link.source)
                target = memory.get(other)
                text = "(merged into this one)" if target.id == record.id else marked(target)
                rows.append((link.type, f"{way} {other}", f"{link.strength:.2f}", text))
            print_table(("type", "memory", "strength", "text"), rows)
    heading("Life")
    print_table(("position", "when", "by", "what"), [row for event in history for row in _life_rows(event)])


def _print_record(reader: Reader, record: Record) -> None:
    uses = f"{counted(record.uses, 'use', 'uses')}, {counted(record.accesses, 'access', 'accesses')}"
    print_fields(
        {
            "id": record.id,
            "scope": record.scope,
            "status": record.status + (f" by {record.superseded_by}" if record.superseded_by else ""),
            "outdated by": _outdated_by(reader, record),
            "expiry": expiry(record),
            "tier": record.tier + (", pinned" if record.pinned else ""),
            "energy": f"{record.energy:.3f} (strength {record.strength:g}, {uses})",
            "importance": f"{record.importance:g}",
            "at": when(record.at),
            "last used": when(record.last_used),
            "tags": ", ".join(record.tags),
            "entities": ", ".join(record.entities),
            "context": record.context,
            "source": record.source,
            "author": record.author,
            "conversation": record.conversation,
            "key": record.key,
            "metadata": json.dumps(record.metadata, ensure_ascii=False) if record.metadata else None,
            "cluster": record.cluster,
            "conflicts with": ", ".join(record.conflicts),
        }
    )


def _life_rows(event: Event) -> Iterator[tuple[object, ...]]:
    yield event.position, when(event.at), event.origin, told(event)
    if basis := grounds(event):
        yield "", "", "", f"({basis})"
    if "text" in event.details:
        yield "", "", "", f'"{excerpt(event.details["text"])}"'


@click.command()
@click.argument("query", nargs=-1)
@scopes_option
@click.option("--budget", "--budget-tokens", type=click.IntRange(0), default=800, show_default=True, help="In tokens.")
@common_options
def brief(
    query: tuple[str, ...], scope: tuple[str, ...], project: bool, budget: int, store: str | None, as_json: bool
) -> None:
    """Print what matters most, as text for a prompt."""
    with open_for_reading(store) as memory:
        if query:
            _embed_waiting(memory)
        text = memory.brief(" ".join(query), scope=with_project(scope, project), budget_tokens=budget)
    if as_json:
        print_json({"brief": text})
    elif text:
        click.echo(printable(text))
