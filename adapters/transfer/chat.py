"""Transcripts of `{role, content}`, as the Anthropic and OpenAI APIs take them."""

from collections import Counter
from collections.abc import Iterator

from ebbtide.adapters.transfer.fields import fields_of, plain_name
from ebbtide.adapters.transfer.jsonrows import json_rows
from ebbtide.adapters.transfer.source import Entry, Item, Note, Row, Source, each, nameable
from ebbtide.events.errors import InvalidInputError


def recognises(names: set[str]) -> bool:
    return "role" in names and not names.isdisjoint(("content", "toolcalls"))


def _words(content: object, left_out: Counter[str]) -> Iterator[str]:
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict):
            words = block.get("text", block.get("refusal"))
            if isinstance(words, str):
                yield words
            else:
                left_out[ascii(str(block.get("type", "untyped"))[:40])[1:-1]] += 1
        elif isinstance(block, str):
            yield block
        elif block is not None:
            raise InvalidInputError("content must be text or a list of blocks")


def read(source: Source) -> Iterator[Entry]:
    left_out: Counter[str] = Counter()

    def convert(row: Row) -> Iterator[Entry]:
        cells = dict(row.cells)
        spelled = {plain_name(name): name for name in cells}
        if "content" not in spelled and "toolcalls" not in spelled:
            raise InvalidInputError("the message has no content")
        if calls := cells.pop(spelled.get("toolcalls", ""), None):
            left_out["tool_calls"] += len(calls) if isinstance(calls, list) else 1
        content = cells.pop(spelled.get("content", ""), None)
        text = "\n\n".join(words for words in _words(content, left_out) if words.strip())
        if text:
            fields = fields_of({"text": text} | cells, source.dates)
            yield Item(
                row.line, {"conversation": nameable(source.path.name), "source": source.name} | fields, said=True
            )
        elif not calls and (not content or isinstance(content, str)):
            left_out["empty message"] += 1

    yield from each(json_rows(source), convert)
    if left_out:
        counts = ", ".join(f"{kind} ({count})" for kind, count in left_out.most_common(20))
        yield Note(0, f"left out what is not text: {counts}")
