"""Puts a model together in memory, from a graph that we ship and the weights that its publisher does.

This is how models that are published only for PyTorch run without it.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ebbtide.adapters.models.native import native_call
from ebbtide.projections.table import Array
from ebbtide.store.heap import trim_heap

WEIGHTS = Path(__file__).parent / "weights"

_TYPES = {"F16": "<f2", "F32": "<f4"}
_WEIGHT_RANGE = 63  # not 127: on x86 without VNNI, sums of full 8-bit products saturate


@native_call()
def encoder(file: Path) -> Callable[[str], Any]:
    """A tokenizer's file may ask for padding and truncation. Neither is wanted."""
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(str(file))
    if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
        return partial(tokenizer.compile().encode, padding=None, truncation=None)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return partial(tokenizer.encode)


class Tensors:
    """A safetensors file: the length of a JSON header, the header, and then each tensor's bytes."""

    def __init__(self, file: Path) -> None:
        with file.open("rb") as stream:
            length = int.from_bytes(stream.read(8), "little")
            if length > file.stat().st_size:
                raise ValueError(f"{file.name} is not a safetensors file")
            header = json.loads(stream.read(length))
        self._file, self._start = file, 8 + length
        self.entries = {name: entry for name, entry in header.items() if entry.get("dtype") in _TYPES}

    def mapped(self, name: str) -> Array:
        """Each tensor has a map of its own, so that its pages leave this process when it is dropped."""
        entry = self.entries[name]
        start = self._start + entry["data_offsets"][0]
        return np.memmap(self._file, _TYPES[entry["dtype"]], "r", start, tuple(entry["shape"]))


def _quantised(weights: Iterable[tuple[str, Array]]) -> Iterator[tuple[str, Array]]:
    """The layers' matrices become int8, with a scale for each output."""
    for name, weight in weights:
        if weight.ndim == 2 and ".layer." in name:
            scale = np.abs(weight).max(axis=1) / _WEIGHT_RANGE
            weight = np.ascontiguousarray(np.rint(weight / scale[:, None]).astype(np.int8).T)
            yield f"{name.removesuffix('.weight')}.scale", scale
        yield name, weight


def session(graph: Path, weights: Iterable[tuple[str, Array]] = (), *, threads: int = 0) -> Any:
    """`weights` are those that the graph lacks, by name. 0 threads means one for each core."""
    arrays = dict(_quantised(weights))
    with native_call():
        import onnxruntime

        values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in arrays.items()}
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # or its threads hog idle cores
        if not values:
            return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
        options.add_external_initializers(list(values), list(values.values()))  # the session copies them
        loaded = onnxruntime.InferenceSession(graph.read_bytes(), options, providers=["CPUExecutionProvider"])
    del arrays, values, options
    trim_heap()
    return loaded
