"""Chats through a real llama.cpp server. The prompt is what is checked: a small model's answers prove nothing."""

import os
import socket
import subprocess
import urllib.request

import pytest

from ebbtide.assistant import LLM, Agent

from support import wait_for

PROGRAM, MODEL = os.environ.get("EBBTIDE_TEST_LLAMA_SERVER"), os.environ.get("EBBTIDE_TEST_LLAMA_MODEL")

pytestmark = pytest.mark.skipif(
    not (PROGRAM and MODEL),
    reason="set EBBTIDE_TEST_LLAMA_SERVER to the llama-server program and EBBTIDE_TEST_LLAMA_MODEL to a GGUF file",
)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """The server's address, and the file in which it logs each prompt."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", tmp_path_factory.mktemp("llama") / "server.log"
    command = [
        PROGRAM,
        "-m",
        MODEL,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-t",
        "1",
        "-c",
        "2048",
        "-np",
        "1",
        "-v",
    ]

    def is_ready():
        assert process.poll() is None, log.read_text(errors="replace")[-2000:]
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health", timeout=5):
                return True
        except OSError:
            return False

    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            wait_for(is_ready, 120)
            yield url, log
        finally:
            process.kill()


class Brief(LLM):
    def chat(self, messages, system=None, max_tokens=24):
        self.system, self.messages = system, messages
        return super().chat(messages, system, max_tokens)


@pytest.mark.parametrize(("provider", "path", "code"), [("openai", "/v1", "7714"), ("claude", "", "5926")])
def test_a_fact_from_before_a_restart_arrives_in_the_prompt(llama, tmp_path, model, provider, path, code):
    url, log = llama
    llm = Brief(provider, base_url=url + path)
    with Agent(llm, tmp_path, embedder=model) as agent:
        for message in (f"The boiler code is {code}.", "Name a colour.", "Name a fruit."):
            assert agent.chat(message, "ann").strip()
    with Agent(llm, tmp_path, embedder=model) as agent:
        logged = log.stat().st_size
        print(f"{provider}: {agent.chat('What is the boiler code?', 'ann')!r}")
    assert f"The boiler code is {code}." in llm.system
    assert not any(f"The boiler code is {code}." in each["content"] for each in llm.messages if each["role"] == "user")
    wait_for(lambda: f"said by ann] The boiler code is {code}.".encode() in log.read_bytes()[logged:])
