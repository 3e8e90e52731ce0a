import os
import uuid
from collections import Counter

import pytest

from ebbtide import Memory
from ebbtide.actors.runtime import background
from ebbtide.actors.runtime.supervisor import Supervisor
from ebbtide.actors.runtime.worker import Pace, Worker
from ebbtide.adapters.models import minilm

from support import ROOT, Clock, WordEmbedder
from support.mongodb import replica_set


def pytest_collection_modifyitems(items):
    """The run with outages is by far the longest test. It goes first, so that no worker waits for it at the end."""
    items.sort(key=lambda item: item.path.parent.name != "outages")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's settings or store."""
    for name in [name for name in os.environ if name.startswith("EBBTIDE_") and "_TEST_" not in name]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)  # for `support` in child processes
    monkeypatch.setenv("EBBTIDE_STORE", str(tmp_path / "default-store"))
    monkeypatch.setenv("EBBTIDE_DETECTOR", "none")  # the change model is large and slow, and has tests of its own


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def open_memory(tmp_path, clock):
    """Opens a store on the test's clock, with no background work and a bag-of-words embedder unless told."""
    opened = []

    def open_one(name="store", **options):
        defaults = {"clock": clock, "background": False, "embedder": WordEmbedder()}
        opened.append(Memory.open(tmp_path / name, **(defaults | options)))
        return opened[-1]

    yield open_one
    for memory in opened:
        memory.close()


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def passes(monkeypatch):
    """Makes background work quick, and counts the passes that each actor has begun."""
    monkeypatch.setattr(Worker, "pace", Pace(quiet_seconds=0.01, longest_seconds=0.1))
    for name in ("_RETRY_SECONDS", "_SHORTEST_WATCH_SECONDS", "_LONGEST_WATCH_SECONDS"):
        monkeypatch.setattr(background, name, 0.02)
    begun, run = Counter(), Supervisor.run

    def counted(supervisor, context):
        begun[supervisor.worker.name] += 1
        return run(supervisor, context)

    monkeypatch.setattr(Supervisor, "run", counted)
    return begun


@pytest.fixture(scope="session")
def model():
    """The real model, loaded once."""
    minilm.PUBLISHED.fetched()
    return minilm.MiniLM()


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    """A MongoDB replica set of one member."""
    with replica_set(tmp_path_factory.mktemp("mongo"), 1) as (only,):
        yield only


@pytest.fixture
def db(node):
    return node.client[f"t{uuid.uuid4().hex}"]
