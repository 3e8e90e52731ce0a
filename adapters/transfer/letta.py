"""Letta's agent files (`.af`): memory blocks and the chat. Nothing else is read, so an agent's secrets stay out.

The newer layout has lists of `agents` and `blocks`. The older is one agent, with its blocks in `core_memory`.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.messages import message, objects_at, paragraphs, text_at, value_at, words_of
from ebbtide.adapters.transfer.source import Bad, Entry, Item, Row, Source, each
from ebbtide.events.errors import InvalidInputError

_TELLTALE = re.compile(r'"(?:core_memory|block_ids|in_context_message_indices)"\s*:\s*\[')
_MACHINERY = ("heartbeat", "login", "system_alert", "system_message")
_REMINDER = re.compile(r"\A\s*<system-reminder>.*?</system-reminder>", re.DOTALL)


def claims(source: Source) -> bool:
    first = next(json_rows(source, unwrap=False), None) if _TELLTALE.search(source.head) else None
    return isinstance(first, Row) and _is_agent_file(first.cells)


def _is_agent_file(cells: dict[str, Any]) -> bool:
    return "core_memory" in cells or cells.keys() >= {"agents", "blocks"}


def _decoded(value: object) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(value, strict=False) if isinstance(value, str) else value
    return None


def _sent(said: dict[str, Any]) -> list[str]:
    calls = (call.get("function") for call in objects_at(said, "tool_calls"))
    sends = (call for call in calls if text_at(call, "name") == "send_message")
    return [text_at(_decoded(value_at(call, "arguments")), "message") for call in sends]


def _words(source: Source, said: dict[str, Any], *, thinks_aloud: bool) -> str | None:
    """An agent that speaks by calling `send_message` has only its thoughts in `content`."""
    role = text_at(said, "role")
    if role == "assistant" and (sent := _sent(said)):
        return "\n\n".join(sent)
    if role not in ("user", "assistant") or (role == "assistant" and thinks_aloud):
        return None
    text = words_of(said.get("content") or said.get("text"), source)
    kind = text_at(envelope := _decoded(text), "type")
    if kind == "user_message":
        text = words_of(envelope.get("message"), source)
    return None if kind in _MACHINERY else _REMINDER.sub("", text)


def _chat(source: Source, line: int, agent: dict[str, Any]) -> Iterator[Entry]:
    messages, found = objects_at(agent, "messages"), list[Item]()
    thinks_aloud = agent.get("agent_type") != "letta_v1_agent" and any(map(_sent, messages))
    for said in messages:
        if (text := _words(source, said, thinks_aloud=thinks_aloud)) is None:
            source.leave_out("system text, thought or tool output")
            continue
        try:
            role, at = text_at(said, "role"), said.get("created_at")
            found += message(source, line, text, role, at, conversation=text_at(agent, "name") or "Letta")
        except InvalidInputError as error:
            yield Bad(line, str(error))
    for item in found:
        if (at := item.fields.get("at")) and not at.tzinfo:  # Letta's clock is UTC
            item.fields["at"] = at.replace(tzinfo=UTC)
    yield from sorted(found, key=lambda item: item.fields.get("at") or datetime.min.replace(tzinfo=UTC))


def read(source: Source) -> Iterator[Entry]:
    def convert(row: Row) -> Iterator[Entry]:
        if not _is_agent_file(cells := row.cells):
            raise InvalidInputError("this is no agent file: it has neither agents and blocks, nor core_memory")
        agents = objects_at(cells, "agents") if "agents" in cells else [cells]
        owners = {
            str(id): text_at(agent, "name")
            for agent in reversed(agents)
            if isinstance(agent.get("block_ids"), list)
            for id in agent["block_ids"]
        }
        blocks = [(owners.get(text_at(block, "id"), ""), block) for block in objects_at(cells, "blocks")]
        for agent in agents:
            own = (*objects_at(agent, "core_memory"), *objects_at(agent, "memory_blocks"))
            blocks += [(text_at(agent, "name"), block) for block in own]
        for owner, block in blocks:
            label = text_at(block, "label")
            tags = [label] if label else []
            yield from paragraphs(source, row.line, text_at(block, "value"), owner, label, tags=tags)
        for agent in agents:
            yield from _chat(source, row.line, agent)

    if source.head.lstrip().startswith('"{'):  # some downloads hold the JSON inside a string
        cells = _decoded(_decoded("\n".join(source.lines())))
        return each([Row(1, cells if isinstance(cells, dict) else {})], convert)
    return each(json_rows(source, unwrap=False), convert)
