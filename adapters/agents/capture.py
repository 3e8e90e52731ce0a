"""Turns a prompt or a final reply into the arguments of a save. The hooks and the transcript importers share it."""

import re
from collections import Counter
from datetime import datetime
from typing import Any, Literal, NamedTuple

from ebbtide.adapters.agents.binary import without_base64, without_raw_bytes
from ebbtide.recall.conversations import CAPTURED
from ebbtide.text.secrets import mask_secrets
from ebbtide.text.small_talk import is_small_talk

MEMORIES_TAG = "ebbtide-memories"  # what the hooks give to an agent stands between these tags
_LONGEST = 20_000
_IMPORTANCE = {"user": 0.5, "assistant": 0.3}
# What clients put into a message beside the person's words: context, commands and their output.
_MACHINERY = (
    f"{MEMORIES_TAG}|hook_context|system-reminder|environment_context|user_instructions|task-notification|turn_aborted"
    "|ide_opened_file|ide_selection|command-(?:name|message|args)|local-command-(?:stdout|stderr|caveat)"
    "|bash-(?:input|stdout|stderr)|user_shell_command|user-prompt-submit-hook|tool_result|function_results"
)
_OPENING = re.compile(rf"<({_MACHINERY})(?: [^<>]{{0,200}})?>")
_COMMAND = re.compile(r"/[\w:-]+")
_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_PLACEHOLDER = re.compile(r"\[(?:binary data left out|masked [^\]]{1,60}|Image #?\d+|Request interrupted[^\]]{0,40})\]")


class Captured(NamedTuple):
    """`fields` is an item for `remember_many`, or None if nothing is worth keeping. `notes` say what was taken out."""

    fields: dict[str, Any] | None
    notes: tuple[str, ...]


def capture(
    text: str,
    *,
    author: Literal["user", "assistant"],
    conversation: str,
    scope: str,
    client: str,
    at: datetime | None = None,
) -> Captured:
    """What to save of one prompt or final reply. `conversation` is the client's session id, unchanged.

    An importer gives `at`, and saves with `restore`. That adds nothing if a hook has captured the same words from the
    same author, conversation and scope, and does not count as a use.
    """
    text, notes = cleaned(text)
    if _COMMAND.fullmatch(text) or is_small_talk(_PLACEHOLDER.sub("", text)):
        return Captured(None, notes)
    fields = {
        "text": text,
        "scope": scope,
        "author": author,
        "conversation": conversation,
        "source": client,
        "importance": _IMPORTANCE[author],
        "metadata": {CAPTURED: True} | ({"notes": list(notes)} if notes else {}),
    }
    return Captured(fields | ({"at": at} if at else {}), notes)


def cleaned(text: str) -> tuple[str, tuple[str, ...]]:
    """The author's own words, without secrets or binary data, and notes on what was taken out."""
    text = _COLOURS.sub("", _without_machinery(text.encode(errors="replace").decode())).replace("\r\n", "\n")
    plain = without_base64(text := text.strip())
    has_base64 = plain != text
    text, has_raw_bytes = without_raw_bytes(plain)
    notes = ["left out binary data"] if has_base64 or has_raw_bytes else []
    if len(text) > _LONGEST:  # cut between words, so that no half of a secret is left
        head, tail = text[: _LONGEST * 3 // 4], text[-_LONGEST // 4 :]
        text = " ".join([*head.rsplit(maxsplit=1)[:-1], "[…]", *tail.split(maxsplit=1)[1:]])
        notes.append("left out the middle of a very long text")
    text, kinds = mask_secrets(text)
    notes += [f"masked a secret ({kind})" for kind in Counter(kinds)]
    return text, tuple(notes)


def _without_machinery(text: str) -> str:
    kept, done, unclosed = [], 0, set()
    for opening in _OPENING.finditer(text):
        closing = f"</{opening[1]}>"
        if opening.start() >= done and closing not in unclosed:
            if (end := text.find(closing, opening.end())) < 0:
                unclosed.add(closing)
            else:
                kept.append(text[done : opening.start()])
                done = end + len(closing)
    return "".join(kept) + text[done:]
