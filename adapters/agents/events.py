"""Reads the JSON that each client sends to a hook, and writes the JSON that it takes back."""

import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError

Step = Literal["start", "resume", "compaction", "prompt", "reply"]

# The events that `setup` registers for each client. VS Code's Stop does not carry the reply.
HOOK_EVENTS: dict[str, dict[str, Step]] = {
    "claude-code": {"SessionStart": "start", "UserPromptSubmit": "prompt", "Stop": "reply"},
    "codex": {"SessionStart": "start", "UserPromptSubmit": "prompt", "Stop": "reply"},
    "gemini": {"SessionStart": "start", "BeforeAgent": "prompt", "AfterAgent": "reply", "PreCompress": "compaction"},
    "cursor": {"sessionStart": "start", "beforeSubmitPrompt": "prompt", "afterAgentResponse": "reply"},
    "vscode": {"SessionStart": "start", "UserPromptSubmit": "prompt"},
}
_TEXT_FIELDS = {"prompt": ("prompt",), "reply": ("last_assistant_message", "prompt_response", "text")}
_NO_REPLY = "[no response text]"  # Gemini CLI's words


class HookEvent(NamedTuple):
    client: str
    name: str
    step: Step
    session: str
    folder: Path
    text: str

    @property
    def takes_context(self) -> bool:
        return self.step in ("start", "resume") or (self.step == "prompt" and self.client != "cursor")

    def output(self, context: str) -> bytes:
        """What the hook prints. Every client takes silence to mean that there is nothing to add."""
        reply: dict[str, Any] = {"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": context}}
        if self.client == "cursor":
            reply = {"continue": True} if self.step == "prompt" else {"additional_context": context}
        return f"{json.dumps(reply)}\n".encode() if context or "continue" in reply else b""


def read_event(client: str, body: bytes) -> HookEvent | None:
    """None for an event that calls for nothing. An error never quotes the event, which may hold a secret."""
    events = HOOK_EVENTS[limits.one_of(client, "the hook's client", HOOK_EVENTS)]
    try:
        sent = json.loads(body.decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"the hook's input is not valid JSON ({error})") from None
    if not isinstance(sent, dict):
        raise InvalidInputError("the hook's input is not a JSON object")
    if "cursor_version" in sent and client != "cursor":  # Cursor runs Claude Code's hooks as well as its own
        return None
    name = _field(sent, "hook_event_name", "hookEventName")
    step = events[limits.one_of(name, "hook_event_name", events)]
    if step == "compaction" and sent.get("trigger") != "manual":  # "auto" comes at every turn, compacted or not
        return None
    if step == "start" and sent.get("source") in ("resume", "new"):  # VS Code says "new", to Claude Code's hook too
        step = "resume"
    session = limits.name(_field(sent, "conversation_id", "session_id", "sessionId"), "the hook's session_id")
    roots = sent.get("workspace_roots")
    folder = _field({"root": roots[0]} if isinstance(roots, list) and roots else sent, "root", "cwd")
    if not folder and client not in ("cursor", "vscode"):  # an editor's window may have no folder open
        raise InvalidInputError("the hook's input has no cwd")
    if step == "prompt" and "prompt" not in sent:
        raise InvalidInputError("the hook's input has no prompt")
    text = _field(sent, *_TEXT_FIELDS.get(step, ()))
    return HookEvent(client, name, step, session, Path(folder or "/"), "" if text == _NO_REPLY else text)


def _field(sent: dict[str, Any], *names: str) -> str:
    name = next((name for name in names if sent.get(name) is not None), None)
    if name and not isinstance(sent[name], str):
        raise InvalidInputError(f"{name} in the hook's input is not a string")
    return str(sent[name]) if name else ""
