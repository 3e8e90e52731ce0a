"""The default embedder: all-MiniLM-L6-v2 in int8 ONNX, fetched from Hugging Face on first use."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ebbtide.adapters.models import assembly
from ebbtide.adapters.models.hub import Published
from ebbtide.adapters.models.local import LocalModel
from ebbtide.adapters.models.native import loaded, native_call, start_loading
from ebbtide.projections.table import Array
from ebbtide.recall.calibration import MINILM

PUBLISHED = Published(
    "embedding model",
    MINILM,
    "751bff37182d3f1213fa05d7196b954e230abad9",
    ("onnx/model_quantized.onnx", "tokenizer.json"),
    megabytes=23,
    without="EBBTIDE_EMBEDDER=none does without it",
)
FILES = PUBLISHED.files

_MAX_TOKENS = 256
_BATCH_TOKENS = 1024


def load_ahead(folder: Path | None) -> None:
    """Start loading what a `MiniLM(folder)` will need, if it has been fetched."""
    if (folder := folder or PUBLISHED.cached()) and all((folder / name).exists() for name in FILES):
        start_loading(assembly.encoder, folder / FILES[1])
        with suppress(ImportError):  # on the thread, this import would have to take turns with the caller's
            import_module("onnxruntime")
        start_loading(assembly.session, folder / FILES[0])


class MiniLM(LocalModel):
    name, dimensions, published = MINILM, 384, PUBLISHED

    def _parts(self, folder: Path) -> tuple[Any, ...]:
        session = loaded(assembly.session, folder / FILES[0])
        return loaded(assembly.encoder, folder / FILES[1]), session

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
