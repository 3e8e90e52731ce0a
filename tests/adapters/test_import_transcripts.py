"""The transcripts of Claude Code and Codex. All are invented, and the home folder is a scratch one."""

from datetime import UTC, datetime

import pytest

from ebbtide.adapters.agents.capture import capture
from ebbtide.adapters.transfer import import_path

from support.files import notes_of, saved, write

AT, SCOPE = "2026-05-20T12:00:00.000Z", "project:example.org/ann/ferry"
PROMPT, REPLY = "Move the timetable to Postgres", "The timetable is in Postgres now."
PREAMBLE = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return write(tmp_path / "ferry", {".git/config": '[remote "origin"]\nurl = git@example.org:ann/ferry.git\n'})


def claude_code(folder, prompt=PROMPT):
    def line(kind, content, id="", **more):
        shared = {"sessionId": "s1", "parentUuid": None, "cwd": str(folder), "timestamp": AT}
        return shared | {"type": kind, "message": {"id": id, "role": kind, "content": content}} | more

    return [
        {"type": "summary", "summary": "A move", "leafUuid": "u"},
        {"type": "system", "content": "\x1b[1mA hook ran", "sessionId": "s1", "parentUuid": None},
        line("user", "This session is being continued", isCompactSummary=True),
        line("user", "<command-name>/model</command-name>\n<command-args>large</command-args>"),
        line("user", [{"type": "text", "text": f"<ide_opened_file>a.py</ide_opened_file>{prompt}"}]),
        line("assistant", [{"type": "text", "text": "I will read the schema first."}], "m1"),
        line("assistant", [{"type": "tool_use", "name": "Read"}], "m1"),
        line("user", "Search the schema for tables", isSidechain=True),
        line("user", [{"type": "tool_result", "content": "CREATE TABLE"}]),
        line("assistant", [{"type": "thinking", "thinking": "Done"}], "m2"),
        line("assistant", [{"type": "text", "text": REPLY}], "m2"),
        line("user", "thanks!"),
    ]


def codex(folder, prompt=PROMPT, layout="events"):
    def line(kind, **payload):
        return {"timestamp": AT, "type": kind, "payload": payload}

    def item(role, text):
        return line("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])

    def event(role, text):
        if layout == "completed items":
            said = {"type": f"{role.title()}Message", "content": [{"type": "Text", "text": text}]}
            return line("event_msg", type="item_completed", item=said)
        return line("event_msg", type=f"{role}_message" if layout == "events" else "token_count", message=text)

    return [
        line("session_meta", id="s1", cwd=str(folder), git={"repository_url": "https://example.org/ann/ferry"}),
        item("user", "# AGENTS.md instructions for ferry"),
        item("user", "<environment_context>\n<cwd>/x</cwd>\n</environment_context>"),
        *(item("user", prompt), event("user", prompt)),
        *(item("assistant", "I will read the schema first."), event("agent", "I will read the schema first.")),
        line("response_item", type="function_call_output", output="CREATE TABLE"),
        *(item("assistant", REPLY), event("agent", REPLY)),
        line("event_msg", type="task_complete", last_agent_message=REPLY),
    ]


TRANSCRIPTS = {
    "claude code": claude_code,
    "codex": codex,
    "codex, completed items": lambda *given: codex(*given, layout="completed items"),
    "codex, no events": lambda *given: codex(*given, layout="none"),
}


@pytest.mark.parametrize("kind", TRANSCRIPTS)
def test_prompts_and_final_replies_go_into_the_projects_scope(memory, project, tmp_path, kind):
    folder = write(tmp_path / "projects/-ferry", {"s1.jsonl": TRANSCRIPTS[kind](project / "db")})
    with (folder / "s1.jsonl").open("a") as file:
        file.write('{"type": "user", "message": {"content": "Still being wri')
    write(folder, {"s1/tool-results/a.txt": "CREATE TABLE", "memory/MEMORY.md": "A note of this project alone"})
    assert import_path(memory, folder.parent).ok
    at = datetime(2026, 5, 20, 12, tzinfo=UTC)
    assert saved(memory, "author", "text", "scope", "conversation", "at") == [
        ("user", PROMPT, SCOPE, "s1", at),
        ("assistant", REPLY, SCOPE, "s1", at),
    ]


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize(("transcript", "prompt"), [(claude_code, PROMPT), (codex, PROMPT), (codex, PREAMBLE + PROMPT)])
def test_what_a_hook_captured_is_not_doubled(memory, project, tmp_path, transcript, prompt, sync):
    memory.remember_many([capture(prompt, author="user", conversation="s1", scope=SCOPE, client="a").fields])
    report = import_path(memory, write(tmp_path / "sessions", {"a.jsonl": transcript(project, prompt)}), sync=sync)
    assert (report.imported, report.repeats, saved(memory)) == (1, 1, [prompt, REPLY])


@pytest.mark.parametrize("transcript", [claude_code, codex])
def test_a_secret_is_masked_with_a_note(memory, project, tmp_path, transcript):
    rows = transcript(project, "Deploy with DB_PASSWORD=tr0ub4dor9")
    report = import_path(memory, write(tmp_path / "sessions", {"a.jsonl": rows}))
    assert saved(memory)[0] == "Deploy with DB_PASSWORD=[masked password]"
    assert "masked a secret" in notes_of(report)


def test_a_transcript_of_another_machine_does_not_join_the_current_project(memory, project, tmp_path, monkeypatch):
    monkeypatch.chdir(project)
    import_path(memory, write(tmp_path / "sessions", {"a.jsonl": claude_code("C:\\work\\pier")}))
    assert memory.scopes() == ["project:/C:\\work\\pier"]


def test_a_sync_keeps_what_was_said_in_a_transcript_that_the_agent_has_deleted(memory, project, tmp_path):
    folder = write(tmp_path / "sessions", {"a.jsonl": claude_code(project), "b.md": "A note"})
    import_path(memory, folder, sync=True)
    (folder / "a.jsonl").unlink()
    assert import_path(memory, folder, sync=True).forgotten == 0
    assert PROMPT in saved(memory)
