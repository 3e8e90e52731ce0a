"""A real server on a loopback port, and a store with a past, for the page's tests."""

import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import uvicorn

from ebbtide.interfaces.mcp.http import app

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
