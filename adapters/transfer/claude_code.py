"""Claude Code's session files. Prompts and final replies are read; tool calls, their output and sub-agents are not."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.messages import objects_at, text_at, value_at, words_of
from ebbtide.adapters.transfer.source import Entry, Row, Source
from ebbtide.adapters.transfer.transcripts import Turn, remark, saved

_NOT_SAID = ("isMeta", "isCompactSummary", "isApiErrorMessage", "isVisibleInTranscriptOnly")
_COMMAND = re.compile(r"<command-(name|args)>([^<]*(?:<(?!/?command-)[^<]*)*)</command-\1>")


def recognises(cells: dict[str, Any]) -> bool:
    is_turn = "sessionId" in cells and not {"parentUuid", "operation", "isSidechain"}.isdisjoint(cells)
    is_turn = is_turn or ("sessionId" in cells and isinstance(cells.get("message"), dict))
    return "type" in cells and (is_turn or "leafUuid" in cells or "isSnapshotUpdate" in cells)


def skips(path: Path) -> str | None:
    if (
        path.name == "memory"
        and path.absolute().parent.parent.name == "projects"
        and path.absolute().parent.name.startswith("-")
    ):
        return "Claude Code's notes on one project; import them on their own, with that project's --scope"
    is_sessions = path.name in ("tool-results", "subagents") and Path(f"{path.parent}.jsonl").exists()
    return "the tool output and sub-agents of a Claude Code session" if is_sessions else None


def _prompt(text: str) -> str:
    """A slash command is logged as markup. One with a sentence after it is put back as it was typed."""
    command = dict(_COMMAND.findall(text)) if text.startswith("<command-") else {}
    words = command.get("args", "").strip()
    return f"{command.get('name', '')} {words}".strip() if len(words.split()) > 2 else text


def _turns(source: Source) -> Iterator[Turn | Entry]:
    reply: Turn | None = None  # held until it is known that no tool call follows it
    reply_id = start = ""
    for row in json_rows(source):
        if not isinstance(row, Row):
            yield remark(row)
            continue
        cells = row.cells
        kind, content = text_at(cells, "type"), value_at(cells, "message", "content")
        # What the person typed while the agent was at work.
        is_queued = text_at(cells, "attachment", "type") == "queued_command"
        if is_queued and text_at(cells, "attachment", "commandMode") in ("", "prompt"):
            kind, content = "user", value_at(cells, "attachment", "prompt")
        if kind not in ("user", "assistant") or any(map(cells.get, _NOT_SAID)):
            source.leave_out("line of the program's own")
            continue
        if cells.get("isSidechain") or text_at(cells, "message", "model") == "<synthetic>":
            source.leave_out("line of a sub-agent" if cells.get("isSidechain") else "line of the program's own")
            continue
        blocks = {text_at(block, "type") for block in objects_at(cells, "message", "content")}
        if blocks & {"tool_use", "tool_result"}:
            source.leave_out("tool call or output")
            if reply and "tool_use" in blocks and reply_id != text_at(cells, "message", "id"):
                yield reply  # it ended its turn, and a hook or a notice began the next
            else:
                source.leave_out("remark between tool calls", reply is not None)
            reply = None
            continue
        if not (text := words_of(content, source, "\n")):
            continue
        folder = text_at(cells, "cwd")
        start = start or folder
        # Once a subfolder is gone, only the folder that the session began in tells whose it was.
        folder = start if folder.startswith((f"{start}/", f"{start}\\")) and not os.path.isdir(folder) else folder  # noqa: PTH112
        turn = Turn(row.line, "assistant", text, cells.get("timestamp"), text_at(cells, "sessionId"), folder)
        if reply and kind == "assistant" and reply_id == text_at(cells, "message", "id"):
            reply = reply._replace(text=f"{reply.text}\n{text}")
            continue
        if reply:
            yield reply
        reply, reply_id = turn if kind == "assistant" else None, text_at(cells, "message", "id")
        if kind == "user":
            yield turn._replace(author="user", text=_prompt(text))
    if reply:
        yield reply


def read(source: Source) -> Iterator[Entry]:
    for found in _turns(source):
        yield from saved(source, found, "claude-code") if isinstance(found, Turn) else [found]
