"""The pairs that the product would put to the detector: each memory with its nearest earlier ones."""

import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ebbtide.adapters.models.minilm import MiniLM

NEAREST = 5
WORD_WEIGHT = 0.5


class Candidate(NamedTuple):
    older: str
    newer: str
    older_key: str
    cosine: float
    rank: int  # 0 for the newer memory's nearest
    right: bool  # the newer memory comes later in the older one's chain


def chains(store: dict[str, Any]) -> dict[str, set[str]]:
    """The keys that each memory outdates, directly or not. Without `replaces` labels, the questions tell."""
    outdates: dict[str, set[str]] = {memory["key"]: set() for memory in store["memories"]}
    for memory in store["memories"]:
        for key in memory.get("replaces") or ():
            outdates[memory["key"]] |= {key} | outdates[key]
    if not any(outdates.values()):
        for question in store["questions"]:
            if question["kind"] == "current":
                outdates[question["expected"][0]] |= set(question["stale"])
    return outdates


def shared_rare_words(texts: list[str]) -> Any:
    """The cosine between the texts' sets of words, each word weighted by its rarity."""
    words = [{word[:6] for word in re.findall(r"\w+", text.lower())} for text in texts]
    counts = Counter(word for some in words for word in some)
    columns = {word: column for column, word in enumerate(counts)}
    rows = np.zeros((len(texts), len(columns)), np.float32)
    for row, some in zip(rows, words, strict=True):
        row[[columns[word] for word in some]] = [math.log((len(texts) + 1) / counts[word]) for word in some]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
    return rows @ rows.T


def in_store(store: dict[str, Any], embedder: MiniLM, nearest: int = NEAREST) -> list[Candidate]:
    memories = sorted(store["memories"], key=lambda memory: memory.get("at", ""))
    texts, keys = [memory["text"] for memory in memories], [memory["key"] for memory in memories]
    vectors, outdates = embedder.embed(texts), chains(store)
    cosines = vectors @ vectors.T
    closeness = cosines + WORD_WEIGHT * shared_rare_words(texts)
    return [
        Candidate(texts[i], texts[j], keys[i], float(cosines[i, j]), rank, keys[i] in outdates[keys[j]])
        for j in range(len(texts))
        for rank, i in enumerate(np.argsort(-closeness[j, :j])[:nearest])
    ]


def in_file(file: Path) -> tuple[list[Candidate], int]:
    """The candidates of every store in a benchmark file, and how many memories are outdated in truth."""
    stores, embedder = json.loads(file.read_text(encoding="utf-8"))["stores"], MiniLM()
    outdated = sum(len(set().union(*chains(store).values())) for store in stores)
    return [candidate for store in stores for candidate in in_store(store, embedder)], outdated
