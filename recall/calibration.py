"""What a cosine means differs from model to model. An embedder that is not listed here gets the defaults."""

from typing import NamedTuple


class Calibration(NamedTuple):
    """A memory's evidence is its best cosine with the query, plus half the share of the query's words that it holds."""

    floor: float = 0.35  # enough to be a hit
    on_topic: float = 0.5  # once one memory has this much,
    weak: float = 0.2  # this is enough for the others
    chance: float = 0.15  # what the best of a few unrelated memories has
    trust: float = 5.8  # this and the next are a logistic curve from the first hit's evidence to how often it is right
    doubt: float = 3.3
    reads_only_english: bool = False
    is_local: bool = False  # so embedding a few more texts costs nothing but time


MINILM = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_KNOWN = {
    MINILM: Calibration(reads_only_english=True, is_local=True),
    # Its unrelated texts are 0.04 nearer.
    MULTILINGUAL: Calibration(floor=0.38, on_topic=0.52, weak=0.24, chance=0.19, is_local=True),
}


def calibration_of(embedder: str) -> Calibration:
    return _KNOWN.get(embedder) or Calibration()
