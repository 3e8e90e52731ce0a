import asyncio
import inspect
import threading

import pytest

from ebbtide import InvalidInputError, Memory, NotFoundError, Reader, StoreError, Tasks
from ebbtide._async import AsyncDecisions, AsyncMemory, AsyncReader, AsyncTasks
from ebbtide.commands.transaction import Command, Committer
from ebbtide.decisions import Decisions

from support import WordEmbedder, texts, wait_for


def public(cls):
    return {name for name in dir(cls) if not name.startswith("_")}


@pytest.mark.parametrize(
    ("mirror", "original"),
    [(AsyncMemory, Memory), (AsyncReader, Reader), (AsyncTasks, Tasks), (AsyncDecisions, Decisions)],
)
def test_the_two_forms_have_the_same_calls_and_arguments(mirror, original):
    assert public(mirror) == public(original)
    for name in public(original):
        ours, theirs = getattr(mirror, name), getattr(original, name)
        if callable(theirs):
            assert inspect.signature(ours).parameters == inspect.signature(theirs).parameters, name
            assert inspect.iscoroutinefunction(ours) == (theirs not in (Memory.open, Decisions.context_hash)), name


def test_a_session_from_opening_to_closing(tmp_path):
    async def main():
        async with AsyncMemory.open(tmp_path / "store", embedder=WordEmbedder()) as memory:
            saved = await memory.remember("The kiln is fired on Mondays", metadata={"room": 2})
            await memory.update(saved.id, text="The kiln is fired on Fridays")
            assert texts(await memory.recall("kiln", metadata={"room": 2})) == ["The kiln is fired on Fridays"]
            assert texts(await (await memory.as_of(saved.position)).list()) == ["The kiln is fired on Mondays"]
            assert await memory.position > saved.position and memory.path == tmp_path / "store"
            await memory.tasks.add("Buy clay")
            assert len(await memory.tasks.list()) == 1 and await memory.decisions.debates() == []
            with pytest.raises(NotFoundError):
                await memory.undo(10**6)
        with pytest.raises(StoreError, match="closed"):
            await memory.recall("kiln")
        memory = await AsyncMemory.open(tmp_path / "store", embedder=None)
        assert len(await memory.list()) == 1
        await memory.close()
        await memory.close()
        with pytest.raises(InvalidInputError):
            await AsyncMemory.open(3)

    asyncio.run(main())


class Stall(Command, frozen=True):
    """Holds the writer, and the store's lock, as a slow disk would."""

    begun: threading.Event
    over: threading.Event

    def apply(self, txn):
        self.begun.set()
        assert self.over.wait(30)


def stall(memory):
    command = Stall(threading.Event(), threading.Event())
    memory.writer.tell(command)
    assert command.begun.wait(30)
    return command.over


async def until(condition):
    await asyncio.to_thread(wait_for, condition)


def test_the_loop_runs_while_calls_wait_and_the_saves_share_a_commit(memory, monkeypatch):
    commits, commit = [], Committer.commit
    monkeypatch.setattr(Committer, "commit", lambda self, group: commits.append(len(group)) or commit(self, group))

    async def main():
        front, over = AsyncMemory(memory), stall(memory)
        saves = [asyncio.create_task(front.remember(f"Note {n}")) for n in range(50)]
        reads = [asyncio.ensure_future(each) for each in (front.recall("note"), front.position, front.stats())]
        await until(lambda: len(memory.writer.requests) == 50)
        over.set()
        await asyncio.gather(*saves, *reads)

    asyncio.run(main())
    assert commits[:2] == [1, 50] and len(memory.list()) == 50


def test_a_cancelled_save_is_done_wholly_or_not_at_all_and_closing_goes_on(open_memory):
    memory = open_memory()

    async def main():
        front, over = AsyncMemory(memory), stall(memory)
        saves = [asyncio.create_task(front.remember(f"Note {n}")) for n in range(100)]
        await until(lambda: len(memory.writer.requests) == 64)
        tasks = [*saves, asyncio.create_task(front.close())]
        await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        assert all(isinstance(outcome, asyncio.CancelledError) for outcome in outcomes)
        over.set()

    asyncio.run(main())
    wait_for(memory._store.closed)
    memory = open_memory()
    assert set(texts(memory.list())) == {f"Note {n}" for n in range(64)}
    assert memory.verify().ok


def test_a_store_whose_opening_was_cancelled_is_closed(tmp_path, monkeypatch):
    opened, go_on, open_store = [], threading.Event(), Memory.open

    def slowly(path):
        opened.append(open_store(path, embedder=None))
        go_on.wait(30)
        return opened[0]

    async def main():
        opening = asyncio.ensure_future(AsyncMemory.open(tmp_path / "store"))
        await until(lambda: opened)
        opening.cancel()
        await asyncio.wait([opening])
        go_on.set()

    monkeypatch.setattr(Memory, "open", slowly)
    asyncio.run(main())
    wait_for(opened[0]._store.closed)


def test_a_subscriber_is_called_on_the_loop_in_order(memory):
    async def main():
        front, heard = AsyncMemory(memory), asyncio.Queue()
        stop = await front.subscribe(heard.put)
        saved = await front.remember_many([{"text": "One"}, {"text": "Two"}])
        assert [(await heard.get()).ids[0] for _ in saved] == [each.id for each in saved]
        await stop()
        await front.remember("Three")
        await front.close()
        assert heard.empty()

    asyncio.run(main())
