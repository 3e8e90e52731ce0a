"""`AsyncMemory`, with the arguments and results of `mem0.AsyncMemory`."""

import asyncio
from collections.abc import Mapping
from typing import Any, Self

import ebbtide
from ebbtide._async import Mirror, Threads
from ebbtide.adapters.llm import Chatter
from ebbtide.interfaces.mem0.memory import Memory


class AsyncMemory(Mirror, mirrors=Memory):
    """The calls of `Memory`, awaitable. As in mem0, making one and `close` are not awaited."""

    sync: Memory
    _reading = frozenset({"get", "get_all", "search", "history"})

    def __init__(self, config: Any = None, *, memory: ebbtide.Memory | None = None, llm: Chatter | None = None) -> None:
        super().__init__(Memory(config, memory=memory, llm=llm), Threads())
        self.memory = self.sync.memory

    @classmethod
    def from_config(cls, config_dict: Mapping[str, Any]) -> Self:
        return cls(config_dict)

    def close(self) -> None:
        self._threads.finish(self.sync.close).result()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)
