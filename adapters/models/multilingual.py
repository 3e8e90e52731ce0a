"""The embedder for some fifty languages: paraphrase-multilingual-MiniLM-L12-v2, fetched on first use."""

from pathlib import Path
from typing import Any

import numpy as np

from ebbtide.adapters.models import assembly
from ebbtide.adapters.models.hub import Published
from ebbtide.adapters.models.local import LocalModel
from ebbtide.adapters.models.native import native_call
from ebbtide.projections.table import Array
from ebbtide.recall.calibration import MULTILINGUAL

PUBLISHED = Published(
    "multilingual embedding model",
    MULTILINGUAL,
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ("model.safetensors", "tokenizer.json"),
    megabytes=480,
    without="EBBTIDE_EMBEDDER=none does without it",
)
GRAPH = "multilingual.onnx"

_WORDS = "embeddings.word_embeddings.weight"  # four fifths of the file, so it stays on disk
_MAX_TOKENS = 256


class Multilingual(LocalModel):
    name, dimensions, published = MULTILINGUAL, 384, PUBLISHED

    def _parts(self, folder: Path) -> tuple[Any, ...]:
        tensors = assembly.Tensors(folder / PUBLISHED.files[0])
        names = (name for name in tensors.entries if name != _WORDS and not name.startswith("pooler."))
        session = assembly.session(assembly.WEIGHTS / GRAPH, ((name, np.array(tensors.mapped(name))) for name in names))
        return assembly.encoder(folder / PUBLISHED.files[1]), tensors.mapped(_WORDS), session

    def embed(self, texts: list[str]) -> Array:
        encode, words, session = self._load()
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        for place, text in enumerate(texts):
            with native_call():
                ids = encode(text).ids
                tokens = ids if len(ids) <= _MAX_TOKENS else [*ids[: _MAX_TOKENS - 1], ids[-1]]
                vectors[place] = session.run(None, {"words": words[tokens]})[0].sum(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors
