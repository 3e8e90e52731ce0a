"""Builds the system prompt that the model is given before it answers a user."""

from collections.abc import Iterable
from itertools import starmap
from typing import NamedTuple

from ebbtide import Hit
from ebbtide.assistant import layout
from ebbtide.assistant.pages import Passage
from ebbtide.assistant.search import SearchResult
from ebbtide.assistant.workspace import Workspace

MEMORIES = 3
MESSAGES = 5  # the new one included
_LONGEST_PART = 20_000


class Prompt(NamedTuple):
    system: str
    messages: list[dict[str, str]]


def bounded(text: str) -> str:
    """A file that has grown for years must not fill the model's window."""
    return text if len(text) <= _LONGEST_PART else f"{text[:_LONGEST_PART]}\n[The rest is left out.]"


def text_of(passages: Iterable[Passage]) -> str:
    return bounded("\n\n".join(filter(None, (passage.text for passage in passages))))


def prompt_for(workspace: Workspace, user: str, message: str) -> Prompt:
    scopes = workspace._searchable(user)
    soul, turns = workspace._passages(layout.SOUL), workspace._turns(user, MESSAGES - 1)
    profile = workspace._passages(layout.USER) if user == layout.DEFAULT_USER else []
    profile += workspace._passages(layout.user_file(user))
    while turns and turns[0].role != "user":  # many models refuse a conversation that the assistant opens
        del turns[0]
    whole = (passage for passage in (*soul, *profile, *turns) if len(passage.text) <= _LONGEST_PART)
    memories = workspace._best(message, scopes, MEMORIES, {id for passage in whole for id in passage.ids})
    parts = [
        text_of(soul),
        f"You are talking to the user {user}. It is {workspace._now():%A %Y-%m-%d, %H:%M}.",
        text_of(profile) and f"## About this user\n\n{text_of(profile)}",
        "\n\n".join(["## Memories that may help", *starmap(_cited, memories)]) if memories else "",
    ]
    said = [(turn.role or "user", bounded(turn.text)) for turn in turns]
    return Prompt("\n\n".join(filter(None, parts)), _alternating([*said, ("user", message)]))


def _cited(hit: Hit, place: SearchResult) -> str:
    author, heading = hit.author and f"said by {hit.author}", place.heading and f"under {place.heading}"
    return f"[{', '.join(filter(None, (f'{hit.at:%Y-%m-%d}', author, heading)))}] {bounded(hit.text)}"


def _alternating(said: list[tuple[str, str]]) -> list[dict[str, str]]:
    """A failed reply leaves two messages of the user in a row, which some chat templates refuse."""
    messages: list[dict[str, str]] = []
    for role, text in said:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += f"\n\n{text}"
        else:
            messages.append({"role": role, "content": text})
    return messages
