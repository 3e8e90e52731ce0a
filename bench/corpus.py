"""Memories for the speed benchmarks, and embedders that give every system the same ready vectors."""

import hashlib
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.datasets import Dialogue
from ebbtide import Embedder
from ebbtide.adapters.models.minilm import MiniLM
from ebbtide.text.mentions import without_relative_mentions

Vectors = NDArray[np.float32]

REAL_VECTORS = 100_000  # beyond this many memories, vectors are perturbed copies
_QUERIES = 300
_NOISE = 0.5  # of a unit vector's length: a copy has a cosine of about 0.9 with its original


class Cached:
    """The real model, asked once for each text. Its answers are kept in a folder between runs."""

    def __init__(self, folder: Path, model: Embedder | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._model = model or MiniLM()
        self.name, self.dimensions = self._model.name, self._model.dimensions
        self._known: dict[int, Vectors] = {}
        self._unsaved: list[int] = []
        for path in folder.glob("vectors-*.npz"):
            with np.load(path) as saved:
                self._known.update(zip(saved["keys"].tolist(), saved["vectors"], strict=True))

    def __getattr__(self, name: str) -> object:
        return getattr(self._model, name)

    def embed(self, texts: list[str]) -> Vectors:
        keys = [int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()) for text in texts]
        missing = list({key: text for key, text in zip(keys, texts, strict=True) if key not in self._known}.items())
        for start in range(0, len(missing), 512):
            batch = dict(missing[start : start + 512])
            self._known.update(zip(batch, self._model.embed(list(batch.values())), strict=True))
            self._unsaved += batch
            if len(self._unsaved) >= 10_000:
                self.save()
        return np.stack([self._known[key] for key in keys])

    def save(self) -> None:
        if keys := self._unsaved:
            vectors = np.stack([self._known[key] for key in keys])
            np.savez(self._folder / f"vectors-{keys[0]:x}-{len(keys)}.npz", keys=keys, vectors=vectors)
            self._unsaved = []


class Ready:
    """Looks vectors up, so that a measurement leaves the model out."""

    name, dimensions = MiniLM.name, MiniLM.dimensions

    def __init__(self, texts: Iterable[str], vectors: Vectors) -> None:
        self._places = {text: place for place, text in enumerate(texts)}
        # Recall takes "tomorrow" and the like out of a query before it is embedded.
        self._places |= {without_relative_mentions(text): self._places[text] for text in list(self._places)[-_QUERIES:]}
        self._vectors = vectors

    def embed(self, texts: list[str]) -> Vectors:
        return self._vectors[[self._places[text] for text in texts]]


class Corpus(NamedTuple):
    texts: list[str]
    queries: list[str]
    vectors: Vectors  # of the texts, then of the queries

    def embedder(self) -> Ready:
        return Ready(self.texts + self.queries, self.vectors)

    def query_vectors(self) -> Vectors:
        return self.vectors[len(self.texts) :]


def pieces(dialogues: list[Dialogue], size: int, model: Cached, seed: int) -> Iterator[Corpus]:
    """Distinct pairs of real sentences, 100,000 at a time, each piece with the same 300 real questions.

    A smaller corpus is the start of a larger one.
    """
    parts = (part for talk in dialogues for turn in talk.turns for part in re.split(r"(?<=[.!?])\s+|\n", turn["text"]))
    sentences = sorted({part for part in parts if re.fullmatch(r"[A-Z][^*`|{}]{24,160}[.!?]", part)})
    questions = sorted({question.text for talk in dialogues for question in talk.questions})
    chance, noise, seen = random.Random(seed), np.random.default_rng(seed), set[int]()
    queries = chance.sample(questions, min(len(questions), _QUERIES))
    for start in range(0, size, REAL_VECTORS):
        texts: list[str] = []
        while len(texts) < min(size - start, REAL_VECTORS):
            if hash(text := " ".join(chance.sample(sentences, 2))) not in seen:
                seen.add(hash(text))
                texts.append(text)
        if start == 0:
            vectors = real = model.embed(texts)
            asked = model.embed(queries)
            model.save()
        else:
            vectors = noise.standard_normal((len(texts), model.dimensions), np.float32)
            vectors = vectors * (_NOISE / model.dimensions**0.5) + real[: len(texts)]
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        yield Corpus(texts, queries, np.concatenate((vectors, asked)))


def corpus(dialogues: list[Dialogue], size: int, model: Cached, seed: int) -> Corpus:
    """All the pieces at once."""
    each = list(pieces(dialogues, size, model, seed))
    vectors = np.concatenate([*(piece.vectors[: len(piece.texts)] for piece in each), each[0].query_vectors()])
    return Corpus([text for piece in each for text in piece.texts], each[0].queries, vectors)
