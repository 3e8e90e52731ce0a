"""`AsyncMemory`: the calls of `Memory`, run on threads so that they can be awaited. None is written out twice."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

from ebbtide._memory import Memory
from ebbtide._reader import Reader
from ebbtide._tasks import Tasks
from ebbtide.audit.events import Event
from ebbtide.decisions import Decisions
from ebbtide.events.errors import InvalidInputError, StoreError
from ebbtide.store.store import CLOSED

_P = ParamSpec("_P")
_T = TypeVar("_T")

_THREADS = 64  # at most, of each kind. It is also how many saves can share a commit.


class Threads:
    """Runs calls off the event loop. Reads have threads of their own, so that none waits behind a queue of writes."""

    def __init__(self) -> None:
        self._reads = ThreadPoolExecutor(_THREADS, "ebbtide-read")
        self._writes = ThreadPoolExecutor(_THREADS, "ebbtide-write")

    async def run(self, call: Callable[[], _T], *, reads: bool = False) -> _T:
        """If it is cancelled, a call that has not begun never will, and one that has runs to its end."""
        try:
            future = (self._reads if reads else self._writes).submit(contextvars.copy_context().run, call)
        except RuntimeError:
            raise StoreError(CLOSED) from None
        return await asyncio.wrap_future(future)

    def finish(self, close: Callable[[], object]) -> Future[None]:
        """Take no more calls, wait for the others on a thread, and then close."""

        def finish() -> None:
            self._reads.shutdown()
            self._writes.shutdown()
            close()

        return _on_a_thread(finish)


def _on_a_thread(call: Callable[[], _T]) -> Future[_T]:
    pool = ThreadPoolExecutor(1, "ebbtide-async")
    try:
        return pool.submit(call)
    finally:
        pool.shutdown(wait=False)


class Mirror:
    """A subclass gets each public method and property of the class that it mirrors, in awaitable form."""

    _reading: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, sync: Any, threads: Threads) -> None:
        self.sync = sync
        self._threads = threads

    def __init_subclass__(cls, mirrors: type) -> None:
        for name, member in inspect.getmembers_static(mirrors):
            if name.startswith("_") or name in vars(cls):
                continue
            if isinstance(member, property | cached_property):
                setattr(cls, name, property(partial(_property, name, name in cls._reading), doc=member.__doc__))
            elif inspect.isfunction(member):
                setattr(cls, name, _method(member, name in cls._reading))
            else:
                setattr(cls, name, member)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def _property(name: str, reads: bool, mirror: Mirror) -> Awaitable[Any]:
    return mirror._threads.run(partial(getattr, mirror.sync, name), reads=reads)


def _method(method: Callable[..., Any], reads: bool) -> Callable[..., Any]:
    @wraps(method)
    async def call(self: Mirror, /, *arguments: Any, **options: Any) -> Any:
        bound = partial(getattr(self.sync, method.__name__), *arguments, **options)
        result = await self._threads.run(bound, reads=reads)
        return AsyncReader(result, self._threads) if isinstance(result, Reader) else result

    return call


if TYPE_CHECKING:

    def typed(method: Callable[Concatenate[Any, _P], _T]) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]]:
        """Tells a type checker the signature of a mirrored method. The others are `Any` to it."""


class AsyncReader(Mirror, mirrors=Reader):
    """A store as it was, from `AsyncMemory.as_of`."""

    _reading = frozenset(vars(Reader))


class AsyncTasks(Mirror, mirrors=Tasks):
    """`memory.tasks`, awaitable."""


class AsyncDecisions(Mirror, mirrors=Decisions):
    """`memory.decisions`, awaitable."""


class _Opening:
    """Await it, or use it in `async with`."""

    def __init__(self, open: Callable[[], AsyncMemory]) -> None:
        self._open = open

    async def __aenter__(self) -> AsyncMemory:
        opening = _on_a_thread(self._open)
        try:
            self._memory = await asyncio.wrap_future(opening)
        except asyncio.CancelledError:
            opening.add_done_callback(_close_unwanted)
            raise
        return self._memory

    async def __aexit__(self, *_: object) -> None:
        await self._memory.close()

    def __await__(self) -> Generator[Any, None, AsyncMemory]:
        return self.__aenter__().__await__()


def _close_unwanted(opening: Future[AsyncMemory]) -> None:
    if not opening.cancelled() and not opening.exception():
        _on_a_thread(opening.result().sync.close)


class AsyncMemory(Mirror, mirrors=Memory):
    """A `Memory` for asyncio. It has every call of `Memory`, with the same arguments, and runs each on a thread.

    The properties `position`, `policy`, `stale` and `writer` are awaited too. `sync` is the `Memory` itself. A call
    that is cancelled is done wholly or not at all. Up to 64 saves that are awaited together share a commit.

    `Saved.similar` and `Saved.may_outdate` search when they are read, so read them with `asyncio.to_thread`.
    """

    sync: Memory
    _reading = AsyncReader._reading

    def __init__(self, memory: Memory) -> None:
        """Wrap a store that is open already. Closing either closes both."""
        if not isinstance(memory, Memory):
            raise InvalidInputError("open a store with AsyncMemory.open(path)")
        super().__init__(memory, Threads())

    @classmethod
    def open(cls, *arguments: Any, **options: Any) -> _Opening:
        """Takes the arguments of `Memory.open`. Await it, or use it in `async with`."""
        return _Opening(lambda: cls(Memory.open(*arguments, **options)))

    open.__func__.__signature__ = inspect.signature(vars(Memory)["open"].__func__).replace(  # type: ignore[attr-defined]
        return_annotation=inspect.Signature.empty
    )

    async def close(self) -> None:
        """Wait for the calls that were made, and close the store. That goes on even if this is cancelled."""
        await asyncio.shield(asyncio.wrap_future(self._threads.finish(self.sync.close)))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def path(self) -> Path:
        """The store's folder."""
        return self.sync.path

    @property
    def read_only(self) -> bool:
        """True if it was opened so, or if it is a copy that follows a replica."""
        return self.sync.read_only

    @property
    def tasks(self) -> AsyncTasks:
        """The to-do list."""
        return AsyncTasks(self.sync.tasks, self._threads)

    @property
    def decisions(self) -> AsyncDecisions:
        """The ledger of debates, decisions and agents' ratings."""
        return AsyncDecisions(self.sync.decisions, self._threads)

    async def subscribe(
        self, callback: Callable[[Event], object], *, after: int | None = None
    ) -> Callable[[], Awaitable[None]]:
        """Call back on this event loop with each event, in order. The callback may be a coroutine function.

        Returns the coroutine function that ends the subscription.
        """
        loop = asyncio.get_running_loop()

        async def on_the_loop(event: Event) -> None:
            if inspect.isawaitable(result := callback(event)):
                await result

        def deliver(event: Event) -> None:
            if not loop.is_closed():
                asyncio.run_coroutine_threadsafe(on_the_loop(event), loop).result()

        given = deliver if callable(callback) else callback  # `Memory` says what is wrong with it
        subscribing = asyncio.ensure_future(self._threads.run(partial(self.sync.subscribe, given, after=after)))
        try:
            return partial(asyncio.to_thread, await asyncio.shield(subscribing))
        except asyncio.CancelledError:
            subscribing.add_done_callback(lambda done: done.cancelled() or _on_a_thread(done.result()))
            raise

    if TYPE_CHECKING:
        remember = typed(Memory.remember)
        remember_many = typed(Memory.remember_many)
        recall = typed(Memory.recall)
        brief = typed(Memory.brief)
        list = typed(Memory.list)
        get = typed(Memory.get)
        find = typed(Memory.find)
        touch = typed(Memory.touch)
        update = typed(Memory.update)
        forget = typed(Memory.forget)
        erase = typed(Memory.erase)
        erase_scope = typed(Memory.erase_scope)
