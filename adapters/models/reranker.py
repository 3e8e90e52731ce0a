"""The cross-encoder behind `recall(rerank=True)`: ms-marco-MiniLM-L6-v2, fetched on first use."""

from pathlib import Path
from typing import Any

import numpy as np

from ebbtide.adapters.models import assembly
from ebbtide.adapters.models.hub import Published
from ebbtide.adapters.models.local import LocalModel
from ebbtide.adapters.models.native import native_call
from ebbtide.projections.table import Array

PUBLISHED = Published(
    "reranking model",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    ("model.safetensors", "tokenizer.json"),
    megabytes=91,
    without="Only a recall with rerank needs it",
)
GRAPH = "reranker.onnx"

_QUERY_TOKENS, _PAIR_TOKENS = 64, 256
_OUTSIDE_THE_GRAPH = (
    *("bert.embeddings.word_embeddings.weight", "bert.embeddings.token_type_embeddings.weight"),
    *("bert.pooler.dense.weight", "bert.pooler.dense.bias", "classifier.weight", "classifier.bias"),
)


class CrossEncoder(LocalModel):
    published = PUBLISHED

    def _parts(self, folder: Path) -> tuple[Any, ...]:
        tensors = assembly.Tensors(folder / PUBLISHED.files[0])
        names = (name for name in tensors.entries if name not in _OUTSIDE_THE_GRAPH)
        weights = ((name.removeprefix("bert."), np.array(tensors.mapped(name))) for name in names)
        session = assembly.session(assembly.WEIGHTS / GRAPH, weights)
        return assembly.encoder(folder / PUBLISHED.files[1]), session, *map(tensors.mapped, _OUTSIDE_THE_GRAPH)

    def scores(self, query: str, texts: list[str]) -> Array:
        """For each text, the log of the odds that it answers the query."""
        encode, session, words, segments, pooler, pooler_bias, classifier, bias = self._load()
        firsts = []
        with native_call():
            *asked, separator = encode(query).ids
            asked = [*asked[:_QUERY_TOKENS], separator]
            for text in texts:
                said = [*encode(text).ids[1:-1][: _PAIR_TOKENS - len(asked) - 1], separator]
                pair = np.concatenate((words[asked] + segments[0], words[said] + segments[1]))
                firsts.append(session.run(None, {"words": pair})[0][0])
            return np.asarray(np.tanh(np.array(firsts) @ pooler.T + pooler_bias) @ classifier[0] + bias)
