"""The default embedder: all-MiniLM-L6-v2 in int8 ONNX, fetched from Hugging Face on first use."""

import threading
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ebbtide.adapters.models.hub import Published
from ebbtide.adapters.models.native import native_call
from ebbtide.events.errors import ModelError
from ebbtide.projections.table import Array
from ebbtide.store.backoff import Backoff

PUBLISHED = Published(
    "embedding model",
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    ("onnx/model_quantized.onnx", "tokenizer.json"),
    megabytes=23,
    without="EBBTIDE_EMBEDDER=none does without it",
)
FILES = PUBLISHED.files

_MAX_TOKENS = 256
_BATCH_TOKENS = 1024


class MiniLM:
    name = PUBLISHED.repository
    dimensions = 384

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._loading = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None
        self._backoff = Backoff(first_seconds=30, longest_seconds=600)

    def _load(self) -> tuple[Any, Any]:
        with self._loading:
            if self._loaded is None:
                if not self._backoff.ready:
                    raise ModelError(self._backoff.problem)
                try:
                    self._loaded = _session(self._folder or PUBLISHED.fetched())
                except ModelError as error:
                    self._backoff.failed(str(error))
                    raise
            return self._loaded

    def embed(self, texts: list[str]) -> Array:
        encode, session = self._load()
        with native_call():
            encoded = [encode(text).ids for text in texts]
        tokens = [ids if len(ids) <= _MAX_TOKENS else [*ids[: _MAX_TOKENS - 1], ids[-1]] for ids in encoded]
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        # Texts of like length go together, so that little work is spent on padding.
        order = sorted(range(len(texts)), key=lambda i: -len(tokens[i]))
        while order:
            width = len(tokens[order[0]])
            batch, order = order[: _BATCH_TOKENS // width], order[_BATCH_TOKENS // width :]
            ids, mask = np.zeros((2, len(batch), width), np.int64)
            for place, i in enumerate(batch):
                ids[place, : len(tokens[i])], mask[place, : len(tokens[i])] = tokens[i], 1
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            with native_call():
                states = session.run(None, feed)[0]
            vectors[batch] = np.einsum("btd,bt->bd", states, mask.astype(np.float32))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def _encoder(tokenizer: Any) -> Any:
    """The file asks for padding and truncation to 128 tokens; neither is wanted."""
    if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
        return partial(tokenizer.compile().encode, padding=None, truncation=None)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer.encode


@native_call()
def _session(folder: Path) -> tuple[Any, Any]:
    import onnxruntime
    from tokenizers import Tokenizer

    if missing := [name for name in FILES if not (folder / name).exists()]:
        raise ModelError(f"the model's folder {folder} lacks {' and '.join(missing)}")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or its threads hog idle cores
    try:
        session = onnxruntime.InferenceSession(str(folder / FILES[0]), options, providers=["CPUExecutionProvider"])
        return _encoder(Tokenizer.from_file(str(folder / FILES[1]))), session
    except Exception as error:
        raise ModelError(f"the model in {folder} does not load ({error}); delete it to fetch it again") from error
