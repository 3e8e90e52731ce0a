"""Turns the families in `pairs/*.txt` into labelled (older, newer) pairs."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ebbtide.adapters.models.minilm import MiniLM

Family = list[tuple[str, str]]  # each line's mark and text

CHANGES = ("=+", "+>", "=>", "oc")
# The share of each kind of negative pair that is used. The kinds that are easy to learn get less.
NEGATIVES = {"=o": 0.6, "o=": 0.2, "=c": 0.7, "=s": 1.0, "o+": 0.7, "+c": 0.15, "c+": 0.15, "os": 0.15, "o>": 0.2}
NEIGHBOURS_PER_FAMILY = 1.2


class Example(NamedTuple):
    older: str
    newer: str
    changed: bool


def settings(file: Path) -> Iterator[list[Family]]:
    """The families of each setting. What comes before the first setting is the file's header."""
    for setting in f"\n{file.read_text(encoding='utf-8')}".split("\n# ")[1:]:
        blocks = setting.partition("\n")[2].strip().split("\n\n")
        families = [[(line[0], line[2:]) for line in block.strip().splitlines()] for block in blocks]
        for family in families:
            if not family or family[0][0] != "=" or any(mark not in "=+>ocs" for mark, _ in family):
                raise ValueError(f"{file.name} has a family that is not in the format: {family}")
        yield families


def within(family: Family, chance: random.Random) -> Iterator[Example]:
    first_change = next((text for mark, text in family if mark == "+"), None)
    for older_mark, older in family:
        for newer_mark, newer in family:
            kind = older_mark + newer_mark
            if kind in CHANGES and (kind != "+>" or older == first_change):
                yield Example(older, newer, True)
            elif chance.random() < NEGATIVES.get(kind, 0):
                yield Example(older, newer, False)


def between(families: list[Family], embedder: MiniLM) -> Iterator[Example]:
    """The closest pairs of lines from different families of one setting. None of them is a change."""
    lines = [(number, mark, text) for number, family in enumerate(families) for mark, text in family]
    vectors = embedder.embed([text for _, _, text in lines])
    cosines = vectors @ vectors.T
    wanted = round(NEIGHBOURS_PER_FAMILY * len(families))
    uses = np.zeros(len(lines))
    for older, newer in zip(*np.unravel_index(np.argsort(-cosines, axis=None), cosines.shape), strict=True):
        # A fact followed by what sounds like a change is the pair most likely to mislead.
        misleading = lines[older][1] in "=o+" and lines[newer][1] in "+>cs"
        if misleading and lines[older][0] != lines[newer][0] and uses[older] < 2 and not uses[newer]:
            uses[[older, newer]] += 1
            yield Example(lines[older][2], lines[newer][2], False)
            if (wanted := wanted - 1) == 0:
                return


def examples(folder: Path, chance: random.Random) -> list[Example]:
    embedder = MiniLM()
    found: list[Example] = []
    for file in sorted(folder.glob("*.txt")):
        for families in settings(file):
            found += [example for family in families for example in within(family, chance)]
            found += between(families, embedder)
    return found
