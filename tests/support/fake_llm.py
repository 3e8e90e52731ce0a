"""A loopback server that speaks the Anthropic and OpenAI chat APIs, well or badly as told."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

CLAUDE_KEY, GLM_KEY, OPENAI_KEY = "claude-test-key-111", "glm-test-key-222", "openai-test-key-333"


@dataclass
class Say:
    text: str | None = "Noted."
    cut_off: bool = False
    reason: str | None = None  # why the model stopped, if for no usual reason
    status: int = 200
    headers: dict = field(default_factory=dict)
    raw: bytes | None = None
    torn: bool = False  # the connection closes halfway through the body
    trickle: bool = False  # a byte now and then, without end


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def system(self):
        first = self.body["messages"][0]
        return self.body.get("system") or (first["content"] if first["role"] == "system" else "")

    @property
    def turns(self):
        return [(each["role"], each["content"]) for each in self.body["messages"] if each["role"] != "system"]

    @property
    def everything(self):
        return json.dumps([self.path, self.headers, self.body], ensure_ascii=False)


def _body(say, path):
    if say.status != 200:
        return {"type": "error", "error": {"type": "api_error", "message": say.text}}
    if path.endswith("/messages"):
        content = [{"type": "thinking", "thinking": "hm"}] + ([{"type": "text", "text": say.text}] if say.text else [])
        reason = say.reason or ("max_tokens" if say.cut_off else "end_turn")
        return {"type": "message", "content": content, "stop_reason": reason}
    message = {"role": "assistant", "content": say.text}
    reason = say.reason or ("length" if say.cut_off else "stop")
    return {"choices": [{"index": 0, "message": message, "finish_reason": reason}]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        say = self.server.script.popleft() if self.server.script else Say()
        data = json.dumps(_body(say, self.path)).encode() if say.raw is None else say.raw
        self.send_response(say.status)
        length = 10**6 if say.trickle else len(data)
        for name, value in ({"content-type": "application/json", "content-length": length} | say.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        while say.trickle and not self.server.closing.wait(0.02):
            self.wfile.write(b" ")
        self.wfile.write(data[: len(data) // 2] if say.torn else data)

    def log_message(self, *_):
        pass


class FakeLLM(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.script, self.closing = [], deque(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *replies):
        self.script.extend(Say(reply) if isinstance(reply, str) else reply for reply in replies)

    def handle_error(self, *_):
        """Clients hang up on a trickle."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def server(monkeypatch):
    """Every provider's address leads here, each under a path of its own."""
    fake = FakeLLM()
    for name, key in (("ANTHROPIC", CLAUDE_KEY), ("GLM", GLM_KEY), ("OPENAI", OPENAI_KEY), ("OLLAMA", None)):
        monkeypatch.setenv(f"{name}_BASE_URL", f"{fake.url}/{name.lower()}")
        if key:
            monkeypatch.setenv(f"{name}_API_KEY", key)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield fake
    fake.close()
