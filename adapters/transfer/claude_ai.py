"""Claude.ai's export: `conversations.json`, and the projects and memory summaries beside it."""

from collections.abc import Iterator
from typing import Any

from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.messages import message, objects_at, paragraphs, text_at, words_of
from ebbtide.adapters.transfer.source import Entry, Row, Source, each
from ebbtide.events.errors import InvalidInputError


def recognises(cells: dict[str, Any]) -> bool:
    is_project = cells.keys() >= {"uuid", "prompt_template"}
    return is_project or not {"chat_messages", "conversations_memory", "project_memories"}.isdisjoint(cells)


def _thread(cells: dict[str, Any]) -> list[dict[str, Any]]:
    """Where messages name their parents, an edit starts a branch, and the one that was written last is read."""
    messages = objects_at(cells, "chat_messages")
    by_id = {text_at(each, "uuid"): each for each in messages}
    if not messages or not all(text_at(each, "parent_message_uuid") for each in messages[1:]):
        return messages
    id, path = text_at(cells, "current_leaf_message_uuid"), {}
    if id not in by_id:
        id = text_at(max(reversed(messages), key=lambda each: text_at(each, "created_at")), "uuid")
    while id in by_id and id not in path:
        path[id], id = by_id[id], text_at(by_id[id], "parent_message_uuid")
    return list(reversed(path.values()))


def _conversation(source: Source, row: Row) -> Iterator[Entry]:
    cells, thread = row.cells, _thread(row.cells)
    title = text_at(cells, "name")
    labels = {"conversation": text_at(cells, "uuid") or title, "context": title}
    source.leave_out("message of a branch that was abandoned", len(objects_at(cells, "chat_messages")) - len(thread))
    for said in thread:
        sender, at = text_at(said, "sender"), said.get("created_at") or cells.get("created_at")
        author, text = "user" if sender == "human" else sender, words_of(said.get("content"), source)
        # The plain copy holds the thinking too, and a placeholder for each tool call.
        kinds = {text_at(block, "type") for block in objects_at(said, "content")}
        if not text and kinds.isdisjoint(("thinking", "tool_use", "tool_result")):
            text = text_at(said, "text")
        yield from message(source, row.line, text, author, at, **labels)
        for attached in objects_at(said, "attachments"):
            if text_at(attached, "file_name") in ("", "paste.txt"):  # a long paste is a part of what was said
                yield from message(source, row.line, text_at(attached, "extracted_content"), author, at, **labels)
            else:
                source.leave_out("attachment")


def read(source: Source) -> Iterator[Entry]:
    def convert(row: Row) -> Iterator[Entry]:
        cells = row.cells
        if not recognises(cells):
            raise InvalidInputError("the conversation has no chat_messages")
        yield from _conversation(source, row)
        yield from paragraphs(source, row.line, text_at(cells, "conversations_memory"), "Claude's memory")
        for summary in projects.values() if isinstance(projects := cells.get("project_memories"), dict) else ():
            yield from paragraphs(source, row.line, text_at(summary), "Claude's memory of a project")
        if "prompt_template" in cells and not cells.get("is_starter_project"):
            source.leave_out("document of a project", len(objects_at(cells, "docs")))
            for name in ("description", "prompt_template"):
                yield from paragraphs(source, row.line, text_at(cells, name), text_at(cells, "name"))

    return each(json_rows(source), convert)
