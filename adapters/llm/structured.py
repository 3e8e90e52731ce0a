"""Asks a model for JSON, and validates the reply against the expected type."""

import re
from typing import TypeVar

import msgspec

from ebbtide.adapters.llm.client import Chatter, UnusableReplyError, reply_of

Shape = TypeVar("Shape")

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


class MalformedReplyError(UnusableReplyError):
    def __init__(self, why: object) -> None:
        super().__init__(f"the model's reply was malformed ({why}), so nothing was changed")


def ask_for(shape: type[Shape], llm: Chatter, instructions: str, data: object) -> Shape:
    """The data goes as JSON, so that no text in it can pose as another field."""
    reply = reply_of(llm, [{"role": "user", "content": msgspec.json.encode(data).decode()}], instructions)
    if getattr(reply, "cut_off", False):
        raise MalformedReplyError("it was cut off")
    text = _THINKING.sub("", reply).strip()
    fenced = _FENCED.fullmatch(text)
    try:
        return msgspec.json.decode(fenced[1] if fenced else str(text), type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise MalformedReplyError(error) from None
