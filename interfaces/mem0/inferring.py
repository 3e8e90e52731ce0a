"""What `add` asks of a language model."""

from typing import NamedTuple

from ebbtide.adapters.llm import Chatter
from ebbtide.adapters.llm.client import reply_of
from ebbtide.adapters.llm.facts import facts_in
from ebbtide.interfaces.mem0.shapes import Message

_PROCEDURE = "Summarise what the agent did in this transcript, step by step, so that it could carry on from there."


class _Instructed(NamedTuple):
    llm: Chatter
    instructions: str

    def chat(self, messages: list[dict[str, str]], /, system: str | None = None) -> str:
        return self.llm.chat(messages, f"{system}\nKeep that form, and follow these rules too:\n{self.instructions}")


def facts(llm: Chatter, messages: list[Message], instructions: str | None) -> list[Message]:
    turns = [(message.role or "user", message.text) for message in messages]
    return [
        Message(fact.text.strip()) for fact in facts_in(_Instructed(llm, instructions) if instructions else llm, turns)
    ]


def procedure(llm: Chatter | None, messages: list[Message], instructions: str | None) -> Message:
    """A summary of an agent's steps, or without a model the transcript."""
    text = "\n".join(f"{message.role}: {message.text}" for message in messages)
    return Message(reply_of(llm, [{"role": "user", "content": text}], instructions or _PROCEDURE) if llm else text)
