"""Coding agents' hooks: which prompts are given memories, and how long a hook takes."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench.figures import Figure
from ebbtide import Memory
from ebbtide.adapters.agents.capture import capture
from ebbtide.adapters.agents.conversation import Conversation
from ebbtide.adapters.agents.projects import scopes_for
from ebbtide.interfaces.hooks.listener import answering_hooks

_RUNS = 21


@dataclass
class Project:
    name: str
    half: str
    memories: list[tuple[str, str]] = field(default_factory=list)
    answered: list[tuple[str, str]] = field(default_factory=list)  # a prompt, and the text that answers it
    unrelated: list[str] = field(default_factory=list)


def projects(half: str) -> tuple[list[Project], list[str]]:
    """The projects of one half, and the prompts that are unrelated to all of them."""
    found: list[Project] = []
    for line in Path(__file__).with_name("prompts.txt").read_text(encoding="utf-8").splitlines():
        mark, text = line[:1], line[2:].replace("\\n", "\n")
        if mark == "=":
            found.append(Project(*text.split()))
        elif mark == "?":
            found[-1].answered.append((text, found[-1].memories[-1][1]))
        elif mark == "-":
            found[-1].unrelated.append(text)
        elif mark.isalpha():
            found[-1].memories.append((mark, text))
    *own, general = (project for project in found if project.half == half)
    return own, general.unrelated


def fill(memory: Memory, project: Project, scopes: tuple[str, ...]) -> None:
    conversation = ""
    for number, (mark, text) in enumerate(project.memories):
        if mark in "RP":
            memory.remember(text, scope=scopes[0 if mark == "P" else -1])
            continue
        conversation = f"{project.name} {number}" if mark == "U" else conversation
        author = "user" if mark == "U" else "assistant"
        turn = capture(text, author=author, conversation=conversation, scope=scopes[-1], client="codex")
        memory.remember_many([turn.fields] if turn.fields else [])
    memory.settle()


def gate(memory: Memory, half: str, *, pooled: bool = False) -> Counter[str]:
    """With `pooled`, the half's four projects share one scope, and only the general prompts count as unrelated."""
    (own, general), counts = projects(half), Counter[str]()
    scopes = {each.name: (f"{half} pooled",) if pooled else (f"{each.name} personal", each.name) for each in own}
    for project in own:
        fill(memory, project, scopes[project.name])
    for project in own:
        conversation = Conversation(memory._runtime, "new", "codex", scopes[project.name], captures=False)
        for prompt, answer in project.answered:
            text, command = conversation.prompted(prompt)
            counts.update(answerable=1, answered=answer[:60] in text, given=len(command.memories))
        for prompt in general * (project is own[0]) if pooled else general + project.unrelated:
            counts.update(unrelated=1, disturbed=bool(conversation.prompted(prompt)[0]))
    return counts


def _medians_ms(commands: list[list[str]], events: list[dict[str, str]]) -> list[float]:
    """The commands take turns, so that a change in the machine's load falls on all of them."""
    times: list[list[float]] = [[] for _ in commands]
    for event in events:
        for command, taken in zip(commands, times, strict=True):
            began = time.perf_counter()
            subprocess.run(command, input=json.dumps(event).encode(), check=True, capture_output=True)
            taken.append(time.perf_counter() - began)
    return [1000 * statistics.median(taken) for taken in times]


def speed(scratch: Path) -> Iterator[Figure]:
    store, folder, (own, general) = scratch / "hooks", scratch / "project", projects("test")
    prompts = [prompt for prompt, _ in own[0].answered][: _RUNS // 2] + general[5:]
    events = [
        {"hook_event_name": "UserPromptSubmit", "session_id": f"s{number}", "cwd": str(folder), "prompt": prompt}
        for number, prompt in enumerate(prompts[:_RUNS])
    ]
    ebbtide = ["env", f"HOME={scratch}", f"XDG_STATE_HOME={scratch}", sys.executable, "-P", "-m", "ebbtide"]
    ebbtide.insert(1, f"HF_HOME={os.environ.get('HF_HOME', Path.home() / '.cache/huggingface')}")
    hook = [*ebbtide, "hook", "codex", "--store", str(store)]
    with Memory.open(store, detector="none") as memory, answering_hooks(memory):
        for project in own:
            fill(memory, project, scopes_for(folder))
        bare, served = _medians_ms([[*ebbtide[:-3], "-c", "pass"], hook], events)
    yield Figure("A prompt's hook, with a server running", served, "ms")
    yield Figure("The same, over a bare start of Python", served / bare, "×", at_most=5)
    recall = [*ebbtide, "recall", prompts[0], "--store", str(store), "--scope", scopes_for(folder)[-1]]
    alone, recalled = _medians_ms([hook, recall], [event | {"session_id": "alone"} for event in events])
    yield Figure("A prompt's hook, with no server", alone, "ms")
    yield Figure("The same, over `ebbtide recall`", alone / recalled, "×", at_most=1)


def _shares(name: str, counts: Counter[str]) -> Iterator[Figure]:
    answered, disturbed = counts["answered"] / counts["answerable"], counts["disturbed"] / counts["unrelated"]
    yield Figure(f"Prompts that get their answer, {name}", 100 * answered, "%", at_least=85)
    yield Figure(f"Unrelated prompts that get anything, {name}", 100 * disturbed, "%", at_most=5)


def run(scratch: Path) -> Iterator[Figure]:
    with Memory.open(scratch / "gate", background=False, detector="none") as memory:
        yield from _shares("tuning half", gate(memory, "tuning"))
        yield from _shares("test half", gate(memory, "test"))
        yield from _shares("test half, pooled", gate(memory, "test", pooled=True))
        yield from _shares("terse set", gate(memory, "terse"))
    with Memory.open(scratch / "multilingual", background=False, detector="none", embedder="multilingual") as memory:
        yield from _shares("test half, multilingual model", gate(memory, "test"))
    yield from speed(scratch)
