"""Turns a checkpoint into the two files that ship, calibrated on the development set.

python -m training.export CHECKPOINT
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ebbtide.adapters.models.assembly import WEIGHTS
from ebbtide.adapters.models.changes import ADAPTER, GRAPH, ChangeModel
from training import candidates, graph
from training.score import DEVELOPMENT, base_folder


def platt(logits: Any, right: Any) -> tuple[float, float]:
    """The slope and offset that make the logits into probabilities: logistic regression, by Newton's method."""
    features, fitted = np.stack([logits, np.ones_like(logits)], axis=1), np.zeros(2)
    for _ in range(25):
        chances = 1 / (1 + np.exp(-features @ fitted))
        fitted += np.linalg.solve(features.T * (chances * (1 - chances)) @ features, features.T @ (right - chances))
    return float(fitted[0]), float(fitted[1])


def export(checkpoint: Path) -> None:
    tuned = {name: weight.numpy() for name, weight in torch.load(checkpoint).items()}
    weight, bias = tuned.pop("head.weight"), tuned.pop("head.bias")
    np.savez_compressed(WEIGHTS / ADAPTER, **{name: matrix.astype(np.float16) for name, matrix in tuned.items()})
    (WEIGHTS / GRAPH).write_bytes(graph.build(weight, bias).SerializeToString())

    # Calibrate the model as users run it, in int8, and fold the result into its last layer.
    pairs, _ = candidates.in_file(DEVELOPMENT)
    raw = ChangeModel(base_folder()).probabilities([(pair.older, pair.newer) for pair in pairs]).clip(1e-7, 1 - 1e-7)
    slope, offset = platt(np.log(raw / (1 - raw)), np.array([pair.right for pair in pairs]))
    (WEIGHTS / GRAPH).write_bytes(graph.build(slope * weight, slope * bias + offset).SerializeToString())
    print(f"calibrated with slope {slope:.3f} and offset {offset:.3f}")


if __name__ == "__main__":
    export(Path(sys.argv[1]))
