"""Wraps the embedder, which may be absent, slow to load, failing, or not the one that made the store's vectors."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Protocol

import numpy as np

from ebbtide.events.errors import ModelError
from ebbtide.projections.state import StoreMeta
from ebbtide.projections.table import Array
from ebbtide.store.backoff import Backoff

logger = logging.getLogger("ebbtide")

_IMPATIENT_WAIT_SECONDS = 1.5


class Embedder(Protocol):
    """Turns texts into vectors. Two embedders with one name must give comparable vectors.

    The first embedder that a store uses becomes the store's. A process that has another recalls by keyword and says so,
    until `reembed` switches the store. If an embedder fails, the save stands and is embedded later.
    """

    @property
    def name(self) -> str: ...

    @property
    def dimensions(self) -> int: ...

    def embed(self, texts: list[str], /) -> Array:
        """One row per text. It may be called from several threads at once."""


class GuardedEmbedder:
    def __init__(self, provide: Callable[[], Embedder] | None, *, patient: bool = True) -> None:
        """`provide` is called at first use. Unless `patient`, a query does not wait for a slow first answer."""
        self._provide = provide
        self._patient = patient
        self._embedder: Embedder | None = None
        self._providing = threading.Lock()
        self._warming: threading.Thread | None = None
        self._patience_ends = 0.0
        self._warned = ""
        self.backoff = Backoff(first_seconds=0.25)
        self.warm = False  # it has answered at least once

    @property
    def exists(self) -> bool:
        return self._provide is not None

    @property
    def ready(self) -> bool:
        """Whether a caller may be kept waiting for it."""
        return self.exists and (self.warm or self._patient)

    def embedder(self) -> Embedder:
        if self._provide is None:
            raise ModelError("this store was opened without an embedder")
        with self._providing:
            if self._embedder is None:
                self._embedder = self._provide()
            return self._embedder

    def require_match(self, meta: StoreMeta) -> None:
        self.require_ready()
        own = self.embedder()
        if meta.embedder and (meta.embedder, meta.dimensions) != (own.name, own.dimensions):
            raise ModelError(
                f"the store's vectors are from {meta.embedder} ({meta.dimensions} dimensions), but this "
                f"process has {own.name} ({own.dimensions}); run `ebbtide reembed` or call reembed() to switch"
            )

    def is_at_hand(self, meta: StoreMeta) -> bool:
        """Whether it is loaded, and is the one that made the store's vectors."""
        own = self._embedder
        return self.warm and own is not None and (meta.embedder, meta.dimensions) == (own.name, own.dimensions)

    def embed(self, texts: list[str]) -> Array:
        embedder = self.embedder()
        try:
            vectors = np.asarray(embedder.embed(texts), np.float32)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"the embedder {embedder.name} failed ({error!r})") from error
        if vectors.shape != (len(texts), embedder.dimensions) or not np.isfinite(vectors).all():
            raise ModelError(
                f"the embedder {embedder.name} must give {len(texts)} finite vectors of {embedder.dimensions} "
                f"dimensions; it gave an array of shape {vectors.shape}"
            )
        self.warm = True
        return vectors

    def query(self, text: str, meta: StoreMeta) -> Array:
        """A unit vector that can be compared with the store's, or a ModelError that says why there is none."""
        self.require_match(meta)
        vector: Array = self.embed([text])[0]
        return vector / max(float(vector @ vector) ** 0.5, 1e-30)

    @property
    def is_a_word(self) -> Callable[[str], bool] | None:
        """Tells whether a word is in the model's vocabulary. Only the built-in embedders can."""
        return getattr(self.embedder(), "_knows", None)

    def start_warming(self) -> None:
        if self.exists and self.backoff.ready and not (self._warming and self._warming.is_alive()):
            self._patience_ends = time.monotonic() + _IMPATIENT_WAIT_SECONDS
            warming = threading.Thread(target=self.warm_up, name="ebbtide-model", daemon=True)
            warming.start()
            self._warming = warming

    def require_ready(self) -> None:
        """An impatient caller gives the model a moment, counted from when it began to load."""
        if self.ready or not self.exists:
            return
        self.start_warming()
        if self._warming:
            self._warming.join(max(self._patience_ends - time.monotonic(), 0))
        if not self.warm:
            raise ModelError(self.backoff.problem or "the model is still loading")

    def warm_up(self) -> None:
        try:
            self.embed(["ready"])
            self.backoff.succeeded()
        except ModelError as error:
            self.backoff.failed(str(error))

    def warn(self, error: ModelError) -> None:
        """Say once why recall is by keyword."""
        if self.exists and str(error) != self._warned:
            self._warned = str(error)
            logger.warning("Recall is by keyword only: %s", error)
