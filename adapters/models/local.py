"""A model that runs in this process."""

import threading
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from ebbtide.adapters.models.hub import Published
from ebbtide.adapters.models.native import native_call
from ebbtide.events.errors import ModelError
from ebbtide.store.backoff import Backoff


class LocalModel(ABC):
    """It loads at its first use, from `folder` or else from the publisher. After a failure it waits to try again."""

    published: Published

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._loading = threading.Lock()
        self._loaded: tuple[Any, ...] | None = None
        self._backoff = Backoff(first_seconds=30, longest_seconds=600)

    @abstractmethod
    def _parts(self, folder: Path) -> tuple[Any, ...]:
        """Its tokenizer, and then whatever else it needs."""

    def _knows(self, word: str) -> bool:
        encode = self._load()[0]
        with native_call():
            return len(encode(word).ids) == 3  # one token, between the start and the end

    def _load(self) -> tuple[Any, ...]:
        with self._loading:
            if self._loaded is None:
                if not self._backoff.ready:
                    raise ModelError(self._backoff.problem)
                try:
                    with self.published.loading(self._folder or self.published.fetched()) as folder:
                        self._loaded = self._parts(folder)
                except ModelError as error:
                    self._backoff.failed(str(error))
                    raise
            return self._loaded
