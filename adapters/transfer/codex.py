"""Codex's `rollout-*.jsonl`. Prompts and final replies are read; reasoning, tool calls and their output are not.

A turn is logged both as an event and as an item sent to the model. The events lack the text that Codex injects, so
the items are read only from a file that has no such events.
"""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.messages import text_at, value_at, words_of
from ebbtide.adapters.transfer.source import Entry, Row, Source
from ebbtide.adapters.transfer.transcripts import Turn, remark, saved

_LINES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_IS_PROMPT = {"user_message": True, "UserMessage": True, "agent_message": False, "AgentMessage": False}
_PREAMBLE = re.compile(
    r"\A\s*# (?:Context from|Files mentioned by).*?^## My request for Codex:", re.DOTALL | re.MULTILINE
)
_INJECTED = re.compile(r"# AGENTS\.md instructions|<(\w+)>.*</\1>\Z", re.DOTALL)


def recognises(cells: dict[str, Any]) -> bool:
    is_early = cells == {"record_type": "state"}
    return is_early or (cells.get("type") in _LINES and "payload" in cells)


def read(source: Source) -> Iterator[Entry]:
    events, items = list[Turn](), list[Turn]()
    session: object = None
    folder = ""
    for row in json_rows(source):
        if not isinstance(row, Row):
            yield remark(row)
            continue
        kind, payload = text_at(row.cells, "type"), row.cells.get("payload", row.cells)  # early versions wrap nothing
        if session is None and (kind == "session_meta" or "instructions" in row.cells):
            session = payload
        if kind in ("session_meta", "turn_context"):
            folder = text_at(payload, "cwd") or folder
        if text_at(payload, "type") == "item_completed":
            payload = value_at(payload, "item")
        what, role = text_at(payload, "type"), text_at(payload, "role")
        is_event, is_item = (
            kind == "event_msg" and what in _IS_PROMPT,
            what == "message" and role in ("user", "assistant"),
        )
        if not (is_event or is_item) or text_at(payload, "phase") == "commentary":
            source.leave_out("tool call, reasoning or line of the program's own")
            continue
        text = words_of(value_at(payload, "message") or value_at(payload, "content"), source, "\n")
        if is_item and role == "user" and _INJECTED.match(text):
            folder = folder or "".join(re.findall(r"<cwd>([^<]*)</cwd>", text)[:1])
        elif text:
            own, at = _PREAMBLE.sub("", text), row.cells.get("timestamp") or value_at(session, "timestamp")
            place = text_at(session, "id"), folder, text_at(session, "git", "repository_url")
            is_prompt = _IS_PROMPT.get(what, role == "user")
            turn = Turn(row.line, "user" if is_prompt else "assistant", own, at, *place, sent=text * (own != text))
            (events if is_event else items).append(turn)
    turns = events or items
    if value_at(session, "source", "subagent"):
        source.leave_out("line of a sub-agent", len(turns))
        return
    for turn, following in zip_longest(turns, turns[1:]):
        if turn.author == "user" or following is None or following.author == "user":
            yield from saved(source, turn, "codex")
        else:
            source.leave_out("remark between tool calls")
