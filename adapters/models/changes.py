"""The change detector: how likely it is that a newer text makes an older one untrue.

It is the publisher's NLI model plus an adapter of ours, trained in `training/`. We ship the adapter and an ONNX graph
without weights, and put the three together in memory.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ebbtide.adapters.models.assembly import WEIGHTS, Tensors, encoder, session
from ebbtide.adapters.models.hub import Published
from ebbtide.adapters.models.native import native_call
from ebbtide.projections.table import Array

PUBLISHED = Published(
    "change model",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    ("model.safetensors", "tokenizer.json"),
    megabytes=378,
    without="EBBTIDE_DETECTOR=none does without it",
)
FILES = PUBLISHED.files

GRAPH, ADAPTER = "changes.onnx", "changes.npz"
PAIR_TOKENS = 160

_WORDS = "deberta.embeddings.word_embeddings.weight"
_START, _SEPARATOR = 1, 2
_TEXT_CHARACTERS = 2000  # more than PAIR_TOKENS can hold; the rest is not worth tokenising


class PairTokenizer:
    """Token ids for a pair, the same in training and in use."""

    def __init__(self, base: Path) -> None:
        self._encode = encoder(base / FILES[1])

    def ids(self, older: str, newer: str) -> list[int]:
        """The newer text comes first, as NLI's premise. Each has half of the room, and what the other leaves."""
        premise, claim = (self._encode(text[:_TEXT_CHARACTERS]).ids[1:-1] for text in (newer, older))
        half = PAIR_TOKENS // 2
        premise, claim = premise[: max(half, PAIR_TOKENS - len(claim))], claim[: max(half, PAIR_TOKENS - len(premise))]
        return [_START, *premise, _SEPARATOR, *claim, _SEPARATOR]


class ChangeModel:
    """Loads when it is made, from `base`, a folder that holds `FILES`. It may be called from any thread."""

    name = "changes-1"

    def __init__(self, base: Path) -> None:
        with PUBLISHED.loading(base):
            self._tokenizer = PairTokenizer(base)
            tensors = Tensors(base / FILES[0])
            self._words = tensors.mapped(_WORDS)
            # It works in the background, and leaves the other cores to the caller.
            self._session = session(WEIGHTS / GRAPH, _weights(tensors), threads=1)

    def probabilities(self, pairs: list[tuple[str, str]]) -> Array:
        """For each (older, newer), the chance that the newer makes the older untrue.

        Calibrated on pairs of a memory and its nearest earlier ones. A pair's score does not depend on the others.
        """
        return np.array([self._probability(*pair) for pair in pairs], np.float64)

    @native_call()
    def _probability(self, older: str, newer: str) -> float:
        words = self._words[self._tokenizer.ids(older, newer)].astype(np.float32)
        return float(self._session.run(None, {"words": words})[0].item())


def _weights(tensors: Tensors) -> Iterator[tuple[str, Array]]:
    """What the graph lacks, with the adapter added."""
    with np.load(WEIGHTS / ADAPTER) as adapter:
        for name in tensors.entries:
            if name == _WORDS or name.startswith("classifier."):
                continue
            weight, layer = np.array(tensors.mapped(name), np.float32), name.removesuffix(".weight")
            if f"{layer}.up" in adapter:
                with native_call():
                    weight += adapter[f"{layer}.up"].astype(np.float32) @ adapter[f"{layer}.down"].astype(np.float32)
            yield name, weight
