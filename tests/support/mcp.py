"""Real server processes, blocking clients for them, and embedders that misbehave."""

import json
import os
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from ebbtide.interfaces.access import Access
from ebbtide.interfaces.mcp.binding import Binding
from ebbtide.interfaces.mcp.roots import Project
from ebbtide.interfaces.mcp.server import Server

from support import WordEmbedder, wait_for

EBBTIDE = [sys.executable, "-m", "ebbtide"]


class NoisyEmbedder(WordEmbedder):
    def __init__(self):
        super().__init__()
        self.shout()

    def shout(self):
        print("noise from print")
        sys.__stdout__.write("noise left in a buffer\n")
        os.write(1, b"noise on the descriptor\n")

    def embed(self, texts):
        self.shout()
        return super().embed(texts)


class SlowEmbedder(WordEmbedder):
    """Loads only once the file that EBBTIDE_TEST_GATE names exists."""

    def __init__(self):
        super().__init__()
        gate = Path(os.environ["EBBTIDE_TEST_GATE"])
        gate.with_suffix(".loading").touch()
        while not gate.exists():
            threading.Event().wait(0.01)


def environment(embedder="support:WordEmbedder", **more):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("EBBTIDE_")}
    path = os.pathsep.join(filter(None, (str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH"))))
    return inherited | {"PYTHONPATH": path, "EBBTIDE_EMBEDDER": embedder, "EBBTIDE_DETECTOR": "none", **more}


class Caller:
    """The official client, driven from a plain test."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def send(self, tool, **arguments):
        return self.portal.start_task_soon(self.client.call_tool, f"memory_{tool}", arguments)

    def __call__(self, tool, **arguments):
        result = self.send(tool, **arguments).result()
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def text(self, tool, **arguments):
        """The reply of a compact tool."""
        result = self.send(tool, **arguments).result()
        assert not result.is_error and result.structured_content is None, result
        (content,) = result.content
        return content.text

    def refusal(self, tool, **arguments):
        result = self.send(tool, **arguments).result()
        assert result.is_error, result.content
        return result.content[0].text

    def read(self, uri):
        (content,) = self.portal.call(self.client.read_resource, uri).contents
        assert content.mime_type == "application/json"
        return json.loads(content.text)

    def following(self, reply):
        """A reply, and those that continue it."""
        yield reply
        while "next" in reply:
            reply = self("read", uri=reply["next"])
            yield reply


@contextmanager
def calling(connection):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connection) as client:
        yield Caller(portal, client)


def in_process(memory, *scopes, project=None, client=None, **options):
    """A server in this process. `client` holds options for the client."""
    binding = Binding(memory, Access(scopes or None), project=project and Project(project))
    return calling(Client(Server(binding, **options), **(client or {})))


def over_stdio(store, *flags, mode="auto", env=None, cwd=None, **options):
    arguments = [*EBBTIDE[1:], "mcp", "--store", str(store), *flags]
    parameters = StdioServerParameters(command=EBBTIDE[0], args=arguments, env=env or environment(), cwd=cwd)
    return calling(Client(parameters, mode=mode, **options))


def over_http(url, token=None, mode="auto"):
    @asynccontextmanager
    async def connection():
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            yield client

    return calling(connection())


@contextmanager
def serving(store, *flags, env=None):
    """`ebbtide serve` on a free port. Gives its URL, and checks that it stops cleanly and never shows a token."""
    log = Path(f"{store}.log")
    with log.open("w") as output:
        command = [*EBBTIDE, "serve", "--store", str(store), "--port", "0", *flags]
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env or environment())
    try:
        wait_for(lambda: "/mcp" in log.read_text() or process.poll() is not None, seconds=90)
        assert process.poll() is None, log.read_text()
        yield next(word for word in log.read_text().split() if word.endswith("/mcp")).removesuffix("/mcp")
        process.terminate()
        assert process.wait(60) == 0
        assert "Traceback" not in log.read_text() and "secret" not in log.read_text(), log.read_text()
    finally:
        process.kill()
        process.wait()


def contents(entries):
    return [entry["content"] for entry in (entries["memories"] if isinstance(entries, dict) else entries)]
