import asyncio
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

from ebbtide._async import AsyncMemory
from ebbtide.interfaces.anthropic import AsyncMemoryTool, MemoryTool

from support.fake_llm import Say, server  # noqa: F401

NAMES = ["a", "a", "b", "b.md", "é x", ".hidden"]
TEXTS = ["", " \n", "one", "one\n", "one\ntwo\r\none one\n\n", "aaa", "\n".join("abcdefg"), "é" * 512, "x" * 1500]
# The SDK words these refusals by the error of the file system.
OWN_WORDING = re.compile("not a path this module accepts|EINVAL|not a directory")


def answer(tool, command, **arguments):
    try:
        return tool.call({"command": command, **arguments})
    except ToolError as error:
        return error


def random_command(rng, used):
    def new_path():
        return "/".join(["/memories", *rng.choices(NAMES, k=rng.randint(1, 3))])

    def path():
        known = rng.choice(used)
        odd = [
            "/memories",
            f"{known}/",
            f"{known}/..",
            known.replace("/m", "/m/../m"),
            "/memories/../a",
            "/memories//a",
        ]
        return rng.choice([known] * 8 + [known.rpartition("/")[0], new_path(), rng.choice(odd)])

    command = rng.choice(["view", "view", "create", "create", "str_replace", "insert", "delete", "rename"])
    if command in ("create", "rename"):
        used.append(rng.choice([new_path(), new_path(), path()]))
        del used[:-10]
    return command, {
        "view": {
            "path": path(),
            "view_range": rng.choice([None, None, [2, 3], [0, -1], [3, 1], [9, 99], [1], [1, -2]]),
        },
        "create": {"path": used[-1], "file_text": rng.choice(TEXTS)},
        "str_replace": {
            "path": path(),
            "old_str": rng.choice(["one", "one", "aa", "d", "", "\n"]),
            "new_str": rng.choice(TEXTS),
        },
        "insert": {"path": path(), "insert_line": rng.randint(-1, 3), "insert_text": rng.choice(TEXTS)},
        "delete": {"path": path()},
        "rename": {"old_path": path(), "new_path": used[-1]},
    }[command]


def comparable(reply):
    """A folder's size depends on the file system."""
    return type(reply), re.sub(r"(?m)(?:(?<=items:\n)\S+|^\S+(?=\t/.*/$))", "", str(reply))


@pytest.mark.parametrize("seed", range(2))
def test_each_command_answers_as_the_sdks_own_class_does(memory, tmp_path, seed):
    ours, theirs = MemoryTool(memory), BetaLocalFilesystemMemoryTool(str(tmp_path / "files"))
    rng, used, done = random.Random(seed), ["/memories/a"], set()
    for _ in range(600):
        command, arguments = random_command(rng, used)
        found = answer(ours, command, **arguments)
        if "into itself" in str(found):  # the SDK refuses too, but first makes the folders on the way
            continue
        expected = answer(theirs, command, **arguments)
        if isinstance(expected, ToolError) and OWN_WORDING.search(str(expected)):
            assert isinstance(found, ToolError), (command, arguments)
        else:
            assert comparable(found) == comparable(expected), (command, arguments)
        done |= {command} if isinstance(found, str) else set()
    assert len(done) == 6 and ours.to_dict() == theirs.to_dict()
    assert ours.clear_all_memory() == theirs.clear_all_memory() and memory.list() == []


def test_a_file_keeps_its_history_through_a_rename_and_can_be_found_undone_and_erased(memory):
    tool = MemoryTool(memory, scope="ann")
    answer(tool, "create", path="/memories/trip.md", file_text="The ferry leaves at nine")
    answer(tool, "str_replace", path="/memories/trip.md", old_str="nine", new_str="ten")
    answer(tool, "rename", old_path="/memories/trip.md", new_path="/memories/crossing.md")
    (hit,) = memory.recall("ferry", scope="ann", record=False)
    assert (hit.context, hit.text) == ("/memories/crossing.md", "The ferry leaves at ten")
    _, edit, rename = memory.history(hit.id)
    answer(tool, "delete", path="/memories/crossing.md")
    for position in (memory.position, rename.position, edit.position):
        memory.undo(position)
    assert "at nine" in answer(tool, "view", path="/memories/trip.md")
    memory.erase(hit.id)
    assert "trip" not in answer(tool, "view", path="/memories")
    assert not any("text" in event.details for event in memory.history(hit.id))


def test_the_actors_leave_files_alone(memory, clock):
    tool = MemoryTool(memory)
    memory.remember("Prefers green tea")
    for name in "ab":
        answer(tool, "create", path=f"/memories/{name}", file_text="Prefers green tea")
    before = answer(tool, "view", path="/memories")
    clock.advance(days=400)
    memory.consolidate()
    assert answer(tool, "view", path="/memories") == before and before.count("17B") == 2


def test_no_path_leaves_the_scope_and_bad_input_is_a_tool_error(memory):
    answer(MemoryTool(memory, "bo"), "create", path="/memories/secret", file_text="Bo's")
    memory.remember("Not a file", scope="ann", context="/memories/secret")
    tool, position = MemoryTool(memory, "ann"), memory.position
    for path in ("/memories/../bo/secret", "/memories/a/../../secret", "../bo", "/secret", "/memories/\0", None, 3):
        for command in ("view", "create", "delete"):
            assert isinstance(answer(tool, command, path=path, file_text="x"), ToolError), (command, path)
    assert "does not exist" in str(answer(tool, "view", path="/memories/secret"))
    assert "limit is 1,000,000" in str(answer(tool, "create", path="/memories/a", file_text="x" * 1_000_001))
    assert "file_text must be a string" in str(answer(tool, "create", path="/memories/a"))
    tool.clear_all_memory()
    assert memory.position == position


def test_edits_from_several_threads_are_all_kept(memory):
    answer(MemoryTool(memory), "create", path="/memories/log", file_text="")

    def insert(n):
        return answer(MemoryTool(memory), "insert", path="/memories/log", insert_line=0, insert_text=str(n))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(insert, range(24)))
    assert sorted(map(int, memory.list()[0].text.split())) == list(range(24))


@pytest.mark.parametrize("is_async", [False, True])
def test_the_sdks_tool_runner_uses_it(memory, server, is_async):  # noqa: F811
    call = {"command": "create", "path": "/memories/ann.md", "file_text": "Keeps bees"}
    for content, reason in (
        ({"type": "tool_use", "id": "1", "name": "memory", "input": call}, "tool_use"),
        ({"type": "text", "text": "Noted."}, "end_turn"),
    ):
        reply = {"type": "message", "role": "assistant", "content": [content], "stop_reason": reason, "usage": {}}
        server.will(Say(raw=json.dumps(reply).encode()))
    request = {"model": "any", "max_tokens": 99, "messages": [{"role": "user", "content": "I keep bees"}]}
    if is_async:
        tools = [AsyncMemoryTool(AsyncMemory(memory))]
        asyncio.run(anthropic.AsyncAnthropic().beta.messages.tool_runner(tools=tools, **request).until_done())
    else:
        anthropic.Anthropic().beta.messages.tool_runner(tools=[MemoryTool(memory)], **request).until_done()
    assert "File created successfully" in server.requests[1].everything and memory.list()[0].text == "Keeps bees"


@pytest.mark.parametrize("call", [{"command": "append", "path": "/memories/a"}, {}, {"command": ["view"]}, "view"])
def test_a_command_that_does_not_exist_is_a_tool_error(memory, call):
    with pytest.raises(ToolError, match="view, create"):
        MemoryTool(memory).call(call)
