"""What the MCP server costs a model in tokens: its tool list, and a recall's reply. Tokens are GPT-2's.

A reply's own text is what it shows of the memories' texts. Ids, dates, marks, notices and field names are the rest.
"""

import asyncio
import json
import statistics
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from mcp.types import CallToolResult, TextContent

from bench import changes
from bench.datasets import Dialogue, Question
from bench.figures import Figure
from ebbtide import Embedder, Memory
from ebbtide.adapters.models.assembly import encoder
from ebbtide.interfaces.access import Access
from ebbtide.interfaces.mcp.arguments import short_id
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.server import Server

_QUESTIONS = 40  # of each dialogue
_SERVERS: dict[str, dict[str, Any]] = {
    "compact": {"compact": True},
    "full": {},
    "full, with every option": {"allow_erase": True, "decisions": True},
}


def short_facts() -> list[Dialogue]:
    """The stores of `changes.json`, in which many a fact is marked as outdated."""
    return [
        Dialogue(
            store["name"],
            [{"text": each["text"], "at": datetime.fromisoformat(each["at"])} for each in store["memories"]],
            [Question(each["text"], frozenset()) for each in store["questions"]],
        )
        for store in changes.read(Path(__file__).with_name("changes.json"))
    ]


def own_texts(reply: str, texts: Mapping[str, str]) -> Iterator[str]:
    """What a reply shows of each memory, given the texts by id."""
    if reply.startswith("{"):
        yield from (entry["content"] for entry in json.loads(reply)["memories"])
        return
    for line in reply.replace("\n  ", "\r").split("\n"):
        if text := texts.get(line.partition(" ")[0]):
            text, shown = "\r".join(text.splitlines()), line.removesuffix("…")
            start = next(start for start in range(len(shown) + 1) if shown[start:] in text)
            yield shown[start:].replace("\r", "\n")


def run(
    sets: Mapping[str, Sequence[Dialogue]], embedder: Embedder, scratch: Path, *, detector: str = "model"
) -> Iterator[Figure]:
    encode = encoder(Path(hf_hub_download("openai-community/gpt2", "tokenizer.json")))

    def tokens(text: str) -> int:
        return len(encode(text).ids)

    def recalled(memory: Memory, dialogue: Dialogue, kind: str) -> Iterator[str]:
        server = Server(Binding(memory, Access((dialogue.name,))), **_SERVERS[kind])
        for question in dialogue.questions[:_QUESTIONS]:
            result = asyncio.run(server.call_tool("memory_recall", {"query": question.text}))
            assert isinstance(result, CallToolResult) and isinstance(result.content[0], TextContent)
            yield result.content[0].text

    with Memory.open(scratch / "tools", embedder=None, background=False) as memory:
        for kind, options in _SERVERS.items():
            tools = asyncio.run(Server(Binding(memory, None), **options).list_tools())
            sent = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
            yield Figure(f"Tool list, {kind}", tokens(json.dumps(sent, separators=(",", ":"))), "tokens")

    for name, dialogues in {"short facts": short_facts(), **sets}.items():
        with Memory.open(scratch / name, embedder=embedder, background=False, detector=detector) as memory:
            memory.remember_many(turn | {"scope": each.name} for each in dialogues for turn in each.turns)
            memory.settle()
            if name == "short facts":
                memory.consolidate(actors=("merge", "revise"))
            texts = {short_id(record.id): record.text for record in memory.list(None)}
            for kind in ("compact", "full"):
                replies = [reply for dialogue in dialogues for reply in recalled(memory, dialogue, kind)]
                own = [text for reply in replies for text in own_texts(reply, texts)]
                yield Figure(f"{name}, {kind}: median recall", statistics.median(map(tokens, replies)), "tokens")
                for unit, size in (("tokens", tokens), ("characters", len)):
                    share = sum(map(size, own)) / sum(map(size, replies))
                    yield Figure(f"{name}, {kind}: own text, by {unit}", share, "", 0.6 if kind == "compact" else None)
