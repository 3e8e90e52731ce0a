"""Scores the shipped detector on files in the format of `development.json`.

python -m training.score [FILE ...]
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from ebbtide.adapters.models.changes import PUBLISHED, ChangeModel
from training import candidates
from training.candidates import Candidate

DEVELOPMENT = Path(__file__).parent / "development.json"
THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)


def base_folder() -> Path:
    return PUBLISHED.fetched()


def average_precision(pairs: list[Candidate], scores: Any) -> float:
    right = np.array([pair.right for pair in pairs])[np.argsort(-scores)]
    return float((right.cumsum() / np.arange(1, len(right) + 1))[right].mean())


def links(pairs: list[Candidate], scores: Any, threshold: float) -> list[Candidate]:
    """A memory has one successor: the first that reaches the threshold."""
    linked: dict[str, Candidate] = {}
    for pair, score in zip(pairs, scores, strict=True):
        if score >= threshold:
            linked.setdefault(pair.older_key, pair)
    return list(linked.values())


def report(pairs: list[Candidate], scores: Any, outdated: int) -> None:
    reachable = len({pair.older_key for pair in pairs if pair.right})
    print(f"{len(pairs)} candidates hold {reachable} of {outdated} changes")
    print(f"average precision {average_precision(pairs, scores):.3f}")
    for threshold in THRESHOLDS:
        made = links(pairs, scores, threshold)
        right = sum(pair.right for pair in made)
        print(f"at {threshold}: {len(made)} links, right {right / max(len(made), 1):.2f}, found {right / outdated:.2f}")


if __name__ == "__main__":
    model = ChangeModel(base_folder())
    for file in [Path(name) for name in sys.argv[1:]] or [DEVELOPMENT]:
        pairs, outdated = candidates.in_file(file)
        report(pairs, model.probabilities([(pair.older, pair.newer) for pair in pairs]), outdated)
