"""Fixtures for the assistant's tests."""

import pytest

from ebbtide.assistant import Workspace

from support import WordEmbedder


@pytest.fixture
def open_workspace(tmp_path, clock):
    opened = []

    def open_one(name="notes", **options):
        own_store = {} if "memory" in options else {"background": False, "embedder": WordEmbedder()}
        opened.append(Workspace(tmp_path / name, **({"clock": clock, "watch": False} | own_store | options)))
        return opened[-1]

    yield open_one
    for each in opened:
        each.close()


@pytest.fixture
def workspace(open_workspace):
    return open_workspace()


def put(workspace, file, text):
    path = workspace.folder / file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return workspace.sync()


def holding(workspace, word):
    """The current memories of any scope that have the word."""
    return [record for record in workspace.memory.list(None) if word in record.text]


def seen_by(workspace, user):
    """Everything that a user's search can return."""
    return "\n".join(record.text for record in workspace.memory.list(["default", f"user/{user}"]))
