"""Answers one hook, in a server or in the hook's own process."""

import os
from pathlib import Path

import pykka

from ebbtide import EbbtideError, Memory
from ebbtide._settings import load_settings
from ebbtide.adapters.agents.conversation import LOCK_SECONDS, Conversation, Step
from ebbtide.adapters.agents.events import HookEvent, read_event
from ebbtide.adapters.agents.projects import scope_named, scopes_for


def answer(memory: Memory, request: bytes) -> bytes:
    """The reply to a request, both as `wire` describes them. A fault is part of the reply."""
    printed, fault = b"", ""
    try:
        client, switch, body = request.split(b"\n", 2)
        if event := read_event(os.fsdecode(client), body):
            scopes = scopes_for(event.folder)
            captures = is_capturing(memory.path, scopes, os.fsdecode(switch) or None)
            conversation = Conversation(memory._runtime, event.session, event.client, scopes, captures)
            stale = memory.stale
            text, command = _step(conversation, event)
            text = f"{text}\n{stale}" if text and stale else text
            printed, fault = event.output(text), conversation.fault
            if command.said or command.memories or command.afresh or command.brief:
                memory.writer.ask(command, timeout=LOCK_SECONDS)
    except pykka.Timeout:
        cause = "the shared store does not answer" if memory.stale else "another process keeps the store locked"
        fault = f"{cause}, so this turn may not have been saved"
    except Exception as error:
        fault = str(error) if isinstance(error, EbbtideError) else f"{type(error).__name__}: {error}"
    return " ".join(fault.split()).encode(errors="replace") + b"\n" + printed


def is_capturing(store: Path, scopes: tuple[str, ...], switch: str | None = None) -> bool:
    """Settings are read each time, so that a change holds at once. Any value that does not say on means off."""
    settings = load_settings(store, capture=switch)
    places = [settings.capture_off_in] if isinstance(settings.capture_off_in, str) else settings.capture_off_in
    is_on = str(settings.capture).lower() in ("on", "true", "yes", "1")
    return is_on and set(map(scope_named, places)).isdisjoint(scopes[1:] or scopes)


def _step(conversation: Conversation, event: HookEvent) -> Step:
    match event.step:
        case "start" | "resume":
            return conversation.start(afresh=event.step == "start")
        case "compaction":
            return conversation.compacted()
        case "prompt" if event.takes_context:
            return conversation.prompted(event.text)
    return conversation.said(event.text, "user" if event.step == "prompt" else "assistant")
