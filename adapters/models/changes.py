"""The change detector: how likely it is that a newer text makes an older one untrue.

It is the publisher's NLI model plus an adapter of ours, trained in `training/`. We ship the adapter and an ONNX graph
without weights, and put the three together in memory.
"""

import ctypes
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ebbtide.adapters.models.hub import Published
from ebbtide.adapters.models.native import native_call
from ebbtide.events.errors import ModelError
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

WEIGHTS = Path(__file__).parent / "weights"
GRAPH, ADAPTER = "changes.onnx", "changes.npz"
PAIR_TOKENS = 160

_WORDS = "deberta.embeddings.word_embeddings.weight"
_START, _SEPARATOR = 1, 2
_TEXT_CHARACTERS = 2000  # more than PAIR_TOKENS can hold; the rest is not worth tokenising
_WEIGHT_RANGE = 63  # not 127: on x86 without VNNI, sums of full 8-bit products saturate


class PairTokenizer:
    """Token ids for a pair, the same in training and in use."""

    @native_call()
    def __init__(self, base: Path) -> None:
        from tokenizers import Tokenizer

        tokenizer: Any = Tokenizer.from_file(str(base / FILES[1]))
        self._encode: Callable[[str], Any]
        if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
            self._encode = partial(tokenizer.compile().encode, padding=None, truncation=None)
        else:
            tokenizer.no_padding()
            tokenizer.no_truncation()
            self._encode = tokenizer.encode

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
        if missing := [name for name in FILES if not (base / name).exists()]:
            raise ModelError(f"the change detector's folder {base} lacks {' and '.join(missing)}")
        try:
            self._tokenizer = PairTokenizer(base)
            tensors = _Tensors(base / FILES[0])
            self._words, self._session = tensors.mapped(_WORDS), _session(dict(_initializers(tensors)))
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(
                f"the change detector in {base} does not load ({error}); delete it to fetch it again"
            ) from error
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)  # or glibc keeps the 250 MB that loading has just freed

    def probabilities(self, pairs: list[tuple[str, str]]) -> Array:
        """For each (older, newer), the chance that the newer makes the older untrue.

        Calibrated on pairs of a memory and its nearest earlier ones. A pair's score does not depend on the others.
        """
        return np.array([self._probability(*pair) for pair in pairs], np.float64)

    @native_call()
    def _probability(self, older: str, newer: str) -> float:
        words = self._words[self._tokenizer.ids(older, newer)].astype(np.float32)
        return float(self._session.run(None, {"words": words})[0].item())


class _Tensors:
    """A safetensors file: the length of a JSON header, the header, and then each tensor's bytes."""

    def __init__(self, file: Path) -> None:
        with file.open("rb") as stream:
            length = int.from_bytes(stream.read(8), "little")
            if length > file.stat().st_size:
                raise ValueError(f"{file.name} is not a safetensors file")
            header = json.loads(stream.read(length))
        self._file, self._start = file, 8 + length
        self.entries = {name: entry for name, entry in header.items() if entry.get("dtype") == "F16"}

    def mapped(self, name: str) -> Array:
        """Each tensor has a map of its own, so that its pages leave this process when it is dropped."""
        entry = self.entries[name]
        return np.memmap(self._file, "<f2", "r", self._start + entry["data_offsets"][0], tuple(entry["shape"]))


def _initializers(tensors: _Tensors) -> Iterator[tuple[str, Array]]:
    """What the graph lacks. The layers' matrices get the adapter added, and become int8 with a scale per output."""
    with np.load(WEIGHTS / ADAPTER) as adapter:
        for name in tensors.entries:
            if name == _WORDS or name.startswith("classifier."):
                continue
            weight, layer = np.array(tensors.mapped(name), np.float32), name.removesuffix(".weight")
            if f"{layer}.up" in adapter:
                with native_call():
                    weight += adapter[f"{layer}.up"].astype(np.float32) @ adapter[f"{layer}.down"].astype(np.float32)
            if weight.ndim == 2 and ".layer." in name:
                scale = np.abs(weight).max(axis=1) / _WEIGHT_RANGE
                weight = np.ascontiguousarray(np.rint(weight / scale[:, None]).astype(np.int8).T)
                yield f"{layer}.scale", scale
            yield name, weight


@native_call()
def _session(initializers: dict[str, Array]) -> Any:
    import onnxruntime

    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in initializers.items()}
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1  # it works in the background, and leaves the other cores to the caller
    options.add_external_initializers(list(values), list(values.values()))  # the session copies them
    return onnxruntime.InferenceSession((WEIGHTS / GRAPH).read_bytes(), options, providers=["CPUExecutionProvider"])
