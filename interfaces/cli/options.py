"""The options that several commands share, and how their values are read."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, time
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from ebbtide import InvalidInputError
from ebbtide.adapters.agents.projects import scopes_for
from ebbtide.events.limits import MAX_TEXT
from ebbtide.interfaces.labels import labels_from
from ebbtide.interfaces.times import EXAMPLES, time_from

_Function = TypeVar("_Function", bound=Callable[..., Any])

_MOST_BYTES = 4 * MAX_TEXT + 8  # of any text within the limit, with a byte-order mark and a line end


class _Time(click.ParamType[Any]):
    """An ISO 8601 date or time, local unless it names a zone. With `positions`, a whole number is a position."""

    def __init__(self, name: str, time_of_day: time, positions: bool = False) -> None:
        self.name, self._time_of_day, self._positions = name, time_of_day, positions

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime | int:
        if isinstance(value, datetime | int):
            return value
        text = value.strip()
        with suppress(ValueError):
            if self._positions and text.isdecimal():
                return int(text)
        if moment := time_from(text, self._time_of_day):
            return moment
        wanted = "a position, or " if self._positions else ""
        raise click.BadParameter(f"{value!r} is not {wanted}a date or time such as {EXAMPLES}", ctx, param)


TIME = _Time("time", time.min)
# Where a time is an upper bound, a bare date includes its whole day.
UNTIL = _Time("time", time.max)
POINT = _Time("position|time", time.max, positions=True)


def tags_from(values: Iterable[str]) -> list[str]:
    """The labels of a repeatable option. Each value is one label, several with commas, or a JSON array."""
    return [label for value in values for label in labels_from(value)]


def _labels(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    return tags_from(values) if values else None


def _expiry(ctx: click.Context, param: click.Parameter, value: str | None) -> object:
    """An empty value stays, to clear the field."""
    return value and UNTIL.convert(value, param, ctx)


def _json_object(ctx: click.Context, param: click.Parameter, value: str | None) -> dict[str, Any] | None:
    try:
        return None if value is None else msgspec.json.decode(value, type=dict[str, Any])
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise click.BadParameter(f"give a JSON object such as '{{\"room\": 4}}' ({error})") from None


def together(*options: Callable[[_Function], _Function]) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> _Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def tag_option(help: str) -> Callable[[_Function], _Function]:
    """Gives a list, or None if the option is absent."""
    return click.option("--tag", "--tags", "tags", multiple=True, metavar="TAGS", callback=_labels, help=help)


def _use_shared(ctx: click.Context, param: click.Parameter, uri: str | None) -> None:
    """It stands in for the variable during the command, and so holds wherever that opens the store."""
    if uri is None:
        return
    before, os.environ["EBBTIDE_SHARED"] = os.environ.get("EBBTIDE_SHARED", ""), uri
    ctx.call_on_close(lambda: os.environ.update(EBBTIDE_SHARED=before))


folder_option = click.option(
    "--store", metavar="FOLDER", help="The store. Default: $EBBTIDE_STORE, else the user's data folder."
)
store_option = together(
    folder_option,
    click.option(
        "--shared",
        metavar="URI",
        expose_value=False,
        callback=_use_shared,
        help="A shared store in MongoDB, for which --store is the cache. Default: $EBBTIDE_SHARED.",
    ),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
scope_option = click.option("--scope", default="default", show_default=True, help="The scope to work in.")
common_options = together(store_option, json_option)
scopes_option = together(
    click.option(
        "--scope", multiple=True, default=["default"], show_default=True, help="A scope to look in; repeatable."
    ),
    click.option("--project", is_flag=True, help="Also look where a coding agent does in the current folder."),
)
metadata_option = click.option("--metadata", metavar="JSON", callback=_json_object, help="A JSON object of your own.")

# What both saving and updating can set, under the library's names.
field_options = together(
    tag_option("A tag, or several with commas; repeatable."),
    click.option(
        "--entity",
        "--entities",
        "entities",
        multiple=True,
        callback=_labels,
        help="Names in it, given like --tag. Default: extracted from the text.",
    ),
    click.option("--context", help="The situation that it belongs to."),
    click.option("--importance", type=float, help="From 0 to 1. A new memory has 0.5."),
    metadata_option,
    click.option("--source", help="Where it came from."),
    click.option("--at", type=TIME, help="The time that it is about, if that is not now."),
    click.option(
        "--expires", metavar="TIME", callback=_expiry, help="Leave it out of recall after this time, or this day."
    ),
)

# The filters of recall and list, under the library's names.
filter_options = together(
    tag_option("Only with any of these tags; repeatable."),
    click.option("--context", help="Only with this context."),
    click.option("--min-importance", type=float, help="Only this important, or more."),
    click.option("--since", type=TIME, help="Only from this time on."),
    click.option("--until", type=UNTIL, help="Only up to this time, or the end of this day."),
    click.option("--tier", type=click.Choice(["short_term", "long_term", "archived"])),
    click.option(
        "--metadata",
        metavar="JSON",
        callback=_json_object,
        help="""Only with such metadata: '{"total": {"$gte": 100}}'.""",
    ),
    click.option("--author", multiple=True, help="Only by this author; repeatable."),
    click.option("--conversation", multiple=True, help="Only from this conversation; repeatable."),
    click.option(
        "--entity",
        "--entities",
        "entities",
        multiple=True,
        callback=_labels,
        help="Only about any of these; repeatable.",
    ),
    click.option("--source", multiple=True, help="Only from this source; repeatable."),
)


def hand_down(group: click.Group, ctx: click.Context, options: dict[str, Any]) -> dict[str, Any]:
    """Make the options that were given before a subcommand's name its defaults, and return them."""
    given = {name: value for name, value in options.items() if value}
    ctx.default_map = dict.fromkeys(group.commands, given)
    return given


def with_project(scopes: tuple[str, ...], project: bool) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*scopes, *scopes_for(Path.cwd())))) if project else scopes


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Without the absent ones, so that the library's defaults apply."""
    return {name: value for name, value in options.items() if value is not None}


def text_from(words: Sequence[str]) -> str:
    """The words of the command line, or standard input if there are none or just a dash."""
    if len(words) > 1 and any(" " in word for word in words):
        raise click.UsageError("there are words outside the quoted text; give several tags as --tag a,b")
    if words and tuple(words) != ("-",):
        return " ".join(words)
    if sys.stdin is None or (not words and sys.stdin.isatty()):
        raise click.UsageError("give the text as an argument, or on standard input")
    raw = sys.stdin.buffer.read(_MOST_BYTES + 1)
    if len(raw) > _MOST_BYTES:
        raise InvalidInputError(f"text is past the limit of {MAX_TEXT:,} characters; `ebbtide import` splits files")
    try:
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"standard input is not UTF-8 (at byte {error.start}); convert it first") from None
    return text.replace("\r\n", "\n").strip("\n")
