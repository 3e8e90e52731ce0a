"""ChatGPT's `conversations.json`. A conversation is a tree, and only the branch that was last shown is read."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.messages import message, text_at, value_at, words_of
from ebbtide.adapters.transfer.source import Entry, Row, Source, each
from ebbtide.events.errors import InvalidInputError

_BESIDE = ("message_feedback.json", "model_comparisons.json", "shared_conversations.json", "user.json")
_REFERENCE = re.compile("( ?)\ue200([^\ue200\ue201]*)\ue201")
_OTHER_MARKS = re.compile(" ?【[^【】\n]{0,100}†[^【】\n]{0,200}】| ?【\\d+】|[\ue200-\ue206]")
_INSTRUCTIONS = {"user_profile": "about_user_message", "user_instructions": "about_model_message"}


def recognises(cells: dict[str, Any]) -> bool:
    return isinstance(cells.get("mapping"), dict) and not {"current_node", "create_time", "title"}.isdisjoint(cells)


def skips(path: Path) -> str | None:
    in_export = path.name in _BESIDE and path.with_name("chat.html").exists()
    return "ChatGPT's own records" if in_export or path.name == _BESIDE[0] else None


def _thread(cells: dict[str, Any]) -> list[Any]:
    """The messages from the root to the current node. Without one, the node that was written last stands in."""
    if not isinstance(nodes := cells.get("mapping"), dict):
        raise InvalidInputError("the conversation has no mapping")
    if (id := text_at(cells, "current_node")) not in nodes:
        leaves = [id for id in reversed(nodes) if not value_at(nodes[id], "children")]
        id = max(leaves, key=lambda id: text_at(nodes[id], "message", "create_time"), default="")
    path: dict[str, Any] = {}
    while id in nodes and id not in path:
        path[id], id = value_at(nodes[id], "message"), text_at(nodes[id], "parent")
    return list(filter(None, reversed(path.values())))


def _shown(reference: re.Match[str]) -> str:
    """A name or a link's title is part of its sentence. A citation or a widget is not."""
    kind, _, rest = reference[2].partition("\ue202")
    if kind not in ("entity", "product_entity", "url", "link_title"):
        return ""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        rest = str(json.loads(rest)[1]) if rest.startswith("[") else rest
    return reference[1] + rest.partition("\ue202")[0]


def _instructions(source: Source, line: int, said: dict[str, Any], seen: set[str]) -> Iterator[Entry]:
    """Every conversation repeats them, inside a preamble that is ChatGPT's."""
    for wrapped, plain in _INSTRUCTIONS.items():
        fenced = re.search(r"\AThe user provided.*?```(.*)```", text := text_at(said, "content", wrapped), re.DOTALL)
        text = text_at(said, "metadata", "user_context_message_data", plain) or (fenced[1] if fenced else text)
        if text and text not in seen:
            seen.add(text)
            yield from message(source, line, text, "user", None, context="Custom instructions", tags=["profile"])


def read(source: Source) -> Iterator[Entry]:
    instructions: set[str] = set()

    def convert(row: Row) -> Iterator[Entry]:
        cells, thread = row.cells, _thread(row.cells)
        title, at = text_at(cells, "title"), cells.get("create_time")
        name = text_at(cells, "conversation_id") or text_at(cells, "id") or f"{title} {at}"
        written = sum(bool(value_at(node, "message")) for node in cells["mapping"].values())
        source.leave_out("message of a branch that was abandoned", written - len(thread))
        for said in thread:
            role, kind = text_at(said, "author", "role").casefold(), text_at(said, "content", "content_type")
            yield from _instructions(source, row.line, said, instructions)
            if value_at(said, "metadata", "is_visually_hidden_from_conversation") or kind == "user_editable_context":
                continue
            if role not in ("user", "assistant") or text_at(said, "recipient") not in ("all", ""):
                source.leave_out("tool call or output" if role in ("assistant", "tool") else f"text of {role!r}")
            elif kind not in ("text", "multimodal_text", "code"):
                source.leave_out(kind or "untyped")
            else:
                text = words_of(value_at(said, "content", "parts") or value_at(said, "content", "text"), source)
                text, at = _OTHER_MARKS.sub("", _REFERENCE.sub(_shown, text)), said.get("create_time") or at
                yield from message(source, row.line, text, role, at, conversation=name, context=title)

    return each(json_rows(source), convert)
