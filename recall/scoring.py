"""Weighs the signals of a recall's candidates into scores."""

import numpy as np

from ebbtide.projections.table import Array
from ebbtide.recall.weights import SURROUNDINGS, WORDING, Weights

_ALONE = 1.5  # times the relevance of a memory outside any conversation, which has no turns to gain from


def peak(values: Array) -> float:
    return max(float(values[values.argmax()]), 1e-9) if len(values) else 1e-9


def weighed(signals: dict[str, Array], weights: Weights) -> tuple[Array, dict[str, Array]]:
    """The scores, and the parts that they are the sums of. A signal that no candidate has may be left out."""
    if "is_turn" in signals:
        parts = _of_turns(signals, weights)
        score: Array = np.array(list(parts.values()), np.float64).sum(axis=0)
    else:
        parts = {"keyword": signals["keyword"] * _ALONE, "meaning": signals["meaning"] * _ALONE}
        score = np.add(parts["keyword"], parts["meaning"], dtype=np.float64)

    def add(name: str, amount: Array) -> None:
        parts[name] = amount
        np.add(score, amount, out=score)

    if "labels" in signals:
        # Where no text has any of the words, a heading or a tag that does is the best evidence there is.
        add("labels", (weights.labels if signals["keyword"].any() else _ALONE) * signals["labels"])
    # A query that asks for nothing but some days, or what someone said, puts those memories first.
    if "only_date" in signals:
        add("date", 2 * max(peak(score), 0.5) * signals["only_date"])
    elif "date" in signals:
        add("date", weights.date * (score + 0.5) * signals["date"])
    if "only_author" in signals:
        add("author", 2 * max(peak(score), 0.5) * signals["only_author"])
    elif authors := [
        getattr(weights, name) * signals[name] for name in ("author", "implied_author") if name in signals
    ]:
        add("author", (score + 1e-3) * np.sum(authors, axis=0))
    add("importance", score * (weights.importance * signals["importance"]))
    add("energy", score * (weights.energy * signals["energy"]))
    return score, parts


def _of_turns(signals: dict[str, Array], weights: Weights) -> dict[str, Array]:
    def total(names: tuple[str, ...]) -> Array:
        return np.array([getattr(weights, name) for name in names], np.float32) @ [signals[name] for name in names]

    # Wording that counts against a turn shrinks all its parts, so that none is negative.
    wording, relevance = np.exp(total(WORDING)), signals["keyword"] + signals["meaning"]
    scale = np.where(signals["is_turn"], weights.turn * np.minimum(wording, 1), _ALONE)
    own = scale * (1 + weights.long_turn * signals["long_turn"])
    shared = scale * total(SURROUNDINGS)
    return {
        "keyword": own * signals["keyword"],
        "meaning": own * signals["meaning"],
        "conversation": shared,
        "wording": (own * relevance + shared) * np.maximum(wording - 1, 0),
    }
