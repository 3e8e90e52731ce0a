"""A real server on a loopback port, and a store with a past, for the page's tests."""

import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import uvicorn
from msgspec.structs import replace

from ebbtide.adapters.agents.conversation import Conversation
from ebbtide.commands.giving import RecordTurn
from ebbtide.interfaces.mcp.http import app
from ebbtide.projections.ids import row_of

from support import wait_for


@contextmanager
def serving(memory, **options):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(app(memory, **options), log_config=None, ws="none", timeout_graceful_shutdown=2)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_for(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def lived_in(memory, clock, scope="home"):
    """Two months: one memory archived, one promoted, one fading, a merge, a conflict, a link and a debate."""

    def save(text, **labels):
        return memory.remember(text, scope=scope, **labels).id

    stale = save("The parking code for the old office was 4417", tags=["office"], importance=0.2)
    used = save("Deploys go out on Tuesday mornings", tags=["release"], importance=0.8, context="ops")
    early = memory.position
    for _ in range(3):
        clock.advance(days=1)
        memory.touch(used)
    clock.advance(days=50)
    fading = save("Lunch is ordered from the noodle bar")
    clock.advance(days=8)
    old = save("The staging database listens on port 5432 behind the proxy", tags=["infra"])
    twin = save("Backups are kept for thirty days")
    clock.advance(hours=1)
    new = save("The staging database listens on port 5433 behind the proxy", tags=["infra"])
    save("backups are kept for thirty days.")
    memory.relate(used, new, "depends on")
    memory.consolidate()
    debate = memory.decisions.open("Which queue should carry the jobs?", scope=scope).id
    memory.decisions.argue(debate, "planner", "It is already running.", position="Postgres", confidence=0.8)
    memory.decisions.argue(debate, "critic", "It scales further.", position="Kafka", confidence=0.7)
    memory.decisions.decide(debate, "Postgres", 0.75, reasoning_trace=["The load is small."])
    memory.decisions.verify(debate, True)
    return SimpleNamespace(
        stale=stale, used=used, early=early, fading=fading, old=old, new=new, twin=twin, debate=debate
    )


def talked(memory, scope="project:shop", name="session-1"):
    """A conversation as the hooks log it: a brief, a prompt that is given one memory, and a reply."""
    rule = memory.remember("Always run the linter before a commit", scope="default", pinned=True).id
    fact = memory.remember("The payments sandbox listens on port 7443", scope=scope).id
    talk = Conversation(memory._runtime, name, "claude-code", ("default", scope), True)
    rule_row, fact_row = (row_of(memory._store.state, id) for id in (rule, fact))
    prompt = talk.said("Which port does the payments sandbox use?", "user")[1]
    memory.writer.ask(RecordTurn(name, None, (rule_row,), afresh=True, brief=True))
    memory.writer.ask(replace(prompt, memories=(fact_row,)))
    memory.writer.ask(talk.said("The sandbox is on 7443, so I pointed the client there.", "assistant")[1])
    return SimpleNamespace(rule=rule, fact=fact)


def debated(memory, scope="default"):
    """The planner beats the critic, loses to it, and is then right alone."""
    found = []
    for problem, right, rival in (("Which queue?", "A", "B"), ("Which cache?", "B", "B"), ("Which host?", "A", None)):
        found.append(debate := memory.decisions.open(problem, scope=scope).id)
        memory.decisions.argue(debate, "planner", f"On {problem} I say A.", position="A", confidence=0.8)
        if rival:
            memory.decisions.argue(debate, "critic", "I say B.", position=rival, confidence=0.6)
        memory.decisions.decide(debate, "A", 0.7)
        memory.decisions.verify(debate, right_position=right)
    return found
