"""Fetching a model, from a mock of the hub on loopback."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

REVISION, WEIGHTS = "a" * 40, bytes(2_000_000)
FETCH = f"""
import logging
from ebbtide.adapters.models import hub
logging.basicConfig(format="%(message)s")
hub._REPORT_SECONDS, hub._SLOW_SECONDS = 0, 0.01
print((hub.Published("toy", "some/toy", "{REVISION}", ("weights",), 2, "Or not").fetched() / "weights").stat().st_size)
"""


@pytest.fixture
def fetch(tmp_path):
    """Runs a fetch against a hub that hangs up on its first requests, and answers only once it has been called slow."""

    def run(refusals):
        asked, was_called_slow = [], threading.Event()

        class Hub(BaseHTTPRequestHandler):
            def do_HEAD(self):
                asked.append(self.path)
                was_called_slow.wait(60)
                if len(asked) > refusals:
                    self.send_response(200)
                    for name, value in (
                        ("X-Repo-Commit", REVISION),
                        ("ETag", "b" * 40),
                        ("Content-Length", len(WEIGHTS)),
                    ):
                        self.send_header(name, str(value))
                    self.end_headers()

            def do_GET(self):
                self.do_HEAD()
                self.wfile.write(WEIGHTS)

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            hub = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            with subprocess.Popen([sys.executable, "-c", FETCH], env=os.environ | hub, **pipes) as child:
                said = child.stdout.readline()
                was_called_slow.set()
                said += child.stdout.read()
            server.shutdown()
        return said, [path for path in asked if "some/toy" in path]

    return run


def test_a_slow_link_that_fails_once_is_not_called_offline_and_the_download_shows_its_progress(fetch):
    said, asked = fetch(refusals=1)
    assert "slow to answer" in said and "Fetching the toy some/toy (2 MB), once" in said
    assert "Fetched 2 of 2 MB of the toy" in said and said.endswith("2000000\n")
    assert all(REVISION in path for path in asked)


def test_a_hub_that_goes_on_failing_gives_an_error_that_says_what_to_do(fetch):
    said, _ = fetch(refusals=100)
    assert "ModelError" in said and "EBBTIDE_MODEL_DIR" in said
