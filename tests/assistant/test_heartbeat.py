import threading

import pytest

from ebbtide import InvalidInputError, ModelError
from ebbtide.assistant import LLM, Heartbeat

from support import fake_llm, wait_for, workspaces
from support.fake_llm import Say

server, open_workspace, workspace = fake_llm.server, workspaces.open_workspace, workspaces.workspace


def test_a_check_sends_the_checklist_the_soul_the_pending_tasks_and_the_time(server, workspace):
    (workspace.folder / "HEARTBEAT.md").write_text("- Is the kiln off?")
    workspace.update_soul("Speak like a potter")
    workspace.add_task("Order clay", "Two bags")
    workspace.update_task(workspace.add_task("Wash the van"), "completed")
    Heartbeat(workspace, "claude").check_now()
    (request,) = server.requests
    assert "like a potter" in request.system
    assert all(text in request.turns[0][1] for text in ("kiln off?", "Order clay: Two bags", "2026-01-05, 09:00"))
    assert "van" not in request.everything


@pytest.mark.parametrize("reply", ["HEARTBEAT_OK", " **HEARTBEAT_OK**.\n"])
def test_the_all_clear_means_silence(server, workspace, reply):
    heartbeat, alerts, position = Heartbeat(workspace, "glm"), [], workspace.memory.position
    heartbeat.on_alert(alerts.append)
    server.will(reply)
    assert (heartbeat.check_now(), alerts, workspace.memory.position) == (None, [], position)


@pytest.mark.parametrize("reply", ["The kiln is on", "HEARTBEAT_OK, but the kiln is on", "Not HEARTBEAT_OK"])
def test_anything_else_alerts_and_is_logged(server, workspace, reply):
    heartbeat, alerts = Heartbeat(workspace, "glm"), []
    heartbeat.on_alert = lambda _: 1 / 0
    heartbeat.on_alert(alerts.append)
    server.will(reply)
    assert [heartbeat.check_now()] == alerts == [reply]
    assert reply in (workspace.folder / "memory/2026-01-05.md").read_text()


@pytest.mark.parametrize(
    ("hours", "active"),
    [((8, 22), range(8, 22)), ((22, 6), [0, 1, 2, 3, 4, 5, 22, 23]), ((20, 24), range(20, 24)), ((0, 24), range(24))],
)
def test_active_hours_may_span_midnight(server, workspace, clock, hours, active):
    heartbeat, found = Heartbeat(workspace, "glm", active_hours=hours), []
    for hour in range(24):
        clock.now = clock.now.replace(hour=hour, minute=59)
        found += [hour] * heartbeat.active
    assert found == list(active)


def test_it_beats_only_in_active_hours_outlives_a_failure_and_stops(server, open_workspace, clock):
    looks, alerts = [], []
    workspace = open_workspace(clock=lambda: looks.append(threading.current_thread().name) or clock.now)
    heartbeat = Heartbeat(workspace, LLM("glm", retries=0), interval_minutes=0.0002, active_hours=(22, 6))
    heartbeat.on_alert(alerts.append)
    server.will(Say(status=500), "The kiln is on")
    heartbeat.start()
    heartbeat.start()
    wait_for(lambda: looks.count("ebbtide-heartbeat") > 2)
    assert not server.requests
    clock.advance(hours=14)
    assert wait_for(lambda: alerts)[0] == "The kiln is on"
    heartbeat.stop()
    wait_for(lambda: "ebbtide-heartbeat" not in [thread.name for thread in threading.enumerate()])


def test_an_empty_reply_is_an_error_and_not_an_all_clear(server, workspace):
    server.will("")
    with pytest.raises(ModelError, match="empty"):
        Heartbeat(workspace, "glm").check_now()


@pytest.mark.parametrize("options", [{"interval_minutes": 0}, {"active_hours": (8, 25)}, {"active_hours": "8-22"}])
def test_bad_settings_are_refused(server, workspace, options):
    with pytest.raises(InvalidInputError):
        Heartbeat(workspace, "glm", **options)
