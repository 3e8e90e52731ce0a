"""A Slack export: `CHANNEL/YYYY-MM-DD.json` for each day, with the people's names in `users.json` above."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ebbtide.adapters.transfer.dates import Dates
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.messages import message, objects_at, text_at
from ebbtide.adapters.transfer.source import Entry, Row, Source, each, title_of
from ebbtide.events.errors import InvalidInputError

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_NOTICE = re.compile(
    r"(?:channel|group)_(?!topic|purpose)\w+|bot_(?!message)\w+|(?:un)?pinned_item|reminder_add|tombstone"
    r"|message_(?:changed|deleted)|huddle_thread|sh_room_\w+|joiner_notification\w*|app_conversation_\w+"
)
_MARKUP = re.compile(r"<([@#!]|(?=[a-z]+:))([^<>|]*)(?:\|([^<>]*))?>")
_LISTS = ("users.json", "org_users.json", "channels.json")


def recognises(cells: dict[str, Any]) -> bool:
    return cells.get("type") == "message" and bool(re.fullmatch(r"\d{9,10}\.\d+", text_at(cells, "ts")))


def skips(path: Path) -> str | None:
    in_export = path.suffix == ".json" and all(path.with_name(name).exists() for name in _LISTS[::2])
    is_list = in_export and any(path.parent.glob("*/????-??-??.json"))
    return "Slack's own records; only the names in them are used" if is_list else None


def _name(user: object) -> str:
    places = (("real_name",), ("profile", "real_name"), ("profile", "display_name"), ("display_name",), ("name",))
    return next(filter(None, (text_at(user, *place) for place in places)), "")


def _names(export: Path) -> dict[str, str]:
    """Of people and channels, by id."""
    found: dict[str, str] = {}
    for file in _LISTS:
        with suppress(InvalidInputError):
            rows = json_rows(Source(export / file, file, Dates()))
            found |= {text_at(row.cells, "id"): _name(row.cells) for row in rows if isinstance(row, Row)}
    return found


def _plain(text: str, names: dict[str, str]) -> str:
    def shown(found: re.Match[str]) -> str:
        sign, target, label = found.groups("")
        if sign == "!":
            return label or f"@{target}"
        if sign:
            return sign + (names.get(target) or label or target)
        return f"{label} ({target})" if label not in target else target.removeprefix("mailto:")

    return _MARKUP.sub(shown, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _block_words(block: dict[str, Any], depth: int = 0) -> str:
    inner = [*objects_at(block, "elements"), *objects_at(block, "fields")] if depth < 8 else []
    between = "" if block.get("type") == "rich_text_section" else "\n"
    own = block["text"] if isinstance(block.get("text"), str) else text_at(block, "text", "text")
    mention = f"<@{text_at(block, 'user_id')}>" if block.get("type") == "user" else text_at(block, "url")
    return between.join(filter(None, [own or mention, *(_block_words(each, depth + 1) for each in inner)]))


def _words(cells: dict[str, Any]) -> Iterator[str]:
    """A bot's words are often only in blocks or attachments. A link's preview is not what anyone said."""
    yield text_at(cells, "text") or "\n".join(map(_block_words, objects_at(cells, "blocks")))
    for attached in objects_at(cells, "attachments"):
        if attached.get("is_share") or not (attached.get("from_url") or attached.get("original_url")):
            fields = (f"{text_at(each, 'title')}: {text_at(each, 'value')}" for each in objects_at(attached, "fields"))
            parts = [text_at(attached, name) for name in ("pretext", "title", "text")]
            parts += [*fields, *map(_block_words, objects_at(attached, "blocks"))]
            yield from parts if any(parts) else [text_at(attached, "fallback")]


def read(source: Source) -> Iterator[Entry]:
    folder = source.path.absolute().parent
    is_day = _DAY.match(source.path.name)
    channel = "#" + title_of(folder.name if is_day else source.path.stem)
    names = source.shared(_names, folder.parent if is_day else folder)

    def convert(row: Row) -> Iterator[Entry]:
        cells = row.cells
        if _NOTICE.fullmatch(text_at(cells, "subtype")):
            source.leave_out("notice")
            return
        source.leave_out("file", len(objects_at(cells, "files")))
        user, at = text_at(cells, "user") or text_at(cells, "comment", "user"), text_at(cells, "ts")
        author = names.get(user) or _name(cells.get("user_profile")) or text_at(cells, "username")
        author = author or _name(cells.get("bot_profile")) or user or text_at(cells, "bot_id")
        # The message that opens a thread stays in the channel, where it was in an export from before the first reply.
        thread = text_at(cells, "thread_ts")
        conversation = channel if thread in ("", at) else f"{channel} thread {thread}"
        text = _plain("\n".join(filter(None, dict.fromkeys(_words(cells)))), names)
        yield from message(source, row.line, text, author, at, conversation=conversation, context=channel)

    return each(json_rows(source), convert)
