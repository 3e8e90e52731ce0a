import sys

import pytest

from ebbtide import InvalidInputError
from ebbtide.assistant import Hooks

from support import workspaces

open_workspace, workspace = workspaces.open_workspace, workspaces.workspace


def test_hooks_match_by_name_type_or_star_and_share_one_event(clock):
    hooks = Hooks(clock=clock)
    for name in ("task:created", "task:updated", "task", "task:*", "*", "memory"):
        unregister = hooks.register(name, lambda event, name=name: event.messages.append(name))
    event = hooks.trigger("task", "created", {"id": "t1"})
    assert (event.type, event.action, event.timestamp, event.context) == ("task", "created", clock.now, {"id": "t1"})
    assert event.messages == ["task:created", "task", "task:*", "*"]
    unregister()
    assert hooks.trigger("memory", "synced").messages == ["*"]


def test_a_failing_hook_is_reported_and_harms_nothing(workspace, caplog):
    heard = []
    for hook in (lambda _: 1 / 0, sys.exit, heard.append):
        workspace.hooks.register("task:created", hook)
    id = workspace.add_task("Fire the kiln")
    assert [task.id for task in workspace.get_tasks("pending")] == [id] == [event.context["id"] for event in heard]
    assert [type(error) for error in heard[0].errors] == [ZeroDivisionError, SystemExit]
    assert "failed on task:created" in caplog.text


def test_what_could_never_run_is_refused():
    async def later(event):
        return event

    for name, hook in (("task created", print), ("", print), ("task", None), ("task", later)):
        with pytest.raises(InvalidInputError):
            Hooks().register(name, hook)


def test_a_hook_may_use_the_workspace(workspace):
    found = []
    workspace.hooks.register("task:created", lambda event: workspace.write_memory(f"To do: {event.context['title']}"))
    workspace.hooks.register("memory:synced", lambda event: found.append((event.context, workspace.search("kiln"))))
    workspace.add_task("Fire the kiln")
    ((context, results),) = found
    assert context["added"] == 1
    assert "To do: Fire the kiln" in results[0].text


def test_every_decision_fires_once_and_replay_fires_none(open_workspace, clock):
    hooks, heard = Hooks(), []
    workspace = open_workspace(hooks=hooks)
    hooks.register("*", heard.append)
    memory = workspace.memory
    memory.remember_many({"text": text} for text in ("The van is green.", "the van is green", "The van is not green"))
    memory.remember("Never lend the ladder", pinned=True)
    clock.advance(days=400)
    memory.consolidate()
    decisions = [(event.kind, event.position) for event in memory.events() if event.reason]
    assert [(event.action, event.context["position"]) for event in heard] == decisions
    assert {"merged", "promoted", "archived"} <= {event.action for event in heard}
    workspace.add_task("Fire the kiln")
    heard.clear()
    workspace.close()
    memory = open_workspace(hooks=hooks).memory
    memory.as_of(memory.position - 1).digest()
    memory.consolidate()
    assert not heard
