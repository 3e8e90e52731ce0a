"""Fits the weights of recall's signals over all the benchmark sets, and scores them on dialogues left out of the fit.

It prints the weights for `recall/weights.py`.
"""

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import click
import numpy as np
from scipy.optimize import minimize

from bench import changes, datasets
from bench.corpus import Cached
from bench.datasets import Dialogue, Question
from ebbtide import Memory
from ebbtide.events.limits import MAX_TEXT
from ebbtide.projections.ids import row_of
from ebbtide.projections.table import Array
from ebbtide.recall import ranking
from ebbtide.recall.scoring import weighed
from ebbtide.recall.weights import FITTED, WEIGHTS, WORDING, Weights

_FOLDS = 5
_CANDIDATES = 80  # of each question, the best by the present weights
_DECAY = 2e-3  # pulls each weight towards 0
# These shape the signals, so each try needs new recalls.
_STEPS = {"keyword": 0.1, "centre": 0.2, "spread": 0.2, "whole": 0.2}
_CLEAR_GAIN = 0.005  # less than this may be chance


class Set(NamedTuple):
    dialogues: list[Dialogue]
    say: float  # in the fit
    hits: int  # how many are scored


class Asked(NamedTuple):
    """One question's candidates."""

    fold: int
    signals: dict[str, Array]
    worth: Array  # of each to the mean score, which is 0 for all but the evidence
    hits: int


def _stores(path: Path) -> Iterator[Dialogue]:
    """Any version of a fact is evidence: putting versions in order is not the work of these weights."""
    for store in changes.read(path):
        kept = [each for each in store["memories"] if len(each["text"].encode()) <= MAX_TEXT]
        places = {each["key"]: place for place, each in enumerate(kept)}
        turns = [
            {name: each.get(name) for name in ("text", "author", "conversation")}
            | {"at": each.get("at") and datetime.fromisoformat(each["at"])}
            for each in kept
        ]
        questions = [
            Question(each["text"], evidence)
            for each in store["questions"]
            if (evidence := frozenset(places[key] for key in (*each["expected"], *each["stale"]) if key in places))
        ]
        yield Dialogue(f"{path.stem}/{store['name']}", turns, questions)


def _mixed(talk: Dialogue, facts: Dialogue) -> Dialogue:
    """Chat and facts in one scope, as agents keep them, with as many questions about the one as about the other."""
    after = len(talk.turns)
    moved = [each._replace(evidence=frozenset(after + place for place in each.evidence)) for each in facts.questions]
    return Dialogue(f"mixed/{talk.name}", talk.turns + facts.turns, talk.questions[: len(moved)] + moved)


def _sets(data: Path) -> dict[str, Set]:
    locomo, facts = list(datasets.locomo(data / "locomo.json")), list(_stores(data / "changes.json"))
    return {
        "LoCoMo": Set(locomo, 1, 10),
        "LoCoMo, texted": Set(list(map(datasets.as_messages, locomo)), 0.7, 10),
        "BEAM": Set(list(datasets.beam(data / "beam")), 0.7, 10),
        "LongMemEval": Set(list(_stores(data / "longmemeval.json")), 0.3, 1),
        "chat among facts": Set(list(map(_mixed, locomo, facts)), 0.3, 1),
        "changes": Set(facts, 0.3, 1),
        "documentation": Set(list(_stores(data / "docs.json")), 0.3, 1),
        "XQuAD": Set([each._replace(questions=each.questions[::6]) for each in _stores(data / "xquad.json")], 0.3, 1),
    }


class Trial:
    """One set, in a store of its own."""

    def __init__(self, memory: Memory, of: Set) -> None:
        self.of, self._memory = of, memory
        self._asked: list[tuple[int, str, Question, set[str]]] = []  # with the fold, the scope and the evidence's ids
        for number, talk in enumerate(of.dialogues):
            saved = memory.remember_many({**turn, "scope": talk.name} for turn in talk.turns)
            for place, question in enumerate(talk.questions):
                fold = (number if len(of.dialogues) > 1 else place) % _FOLDS  # a set of one store is split by question
                self._asked.append((fold, talk.name, question, {saved[at].id for at in question.evidence if at >= 0}))
        memory.settle()

    def score(self, by_fold: list[Weights]) -> float:
        """By the public `recall`: recall@10, or how often the first hit is right."""
        shares = []
        for fold, asked in groupby(self._asked, itemgetter(0)):
            with patch.multiple(WEIGHTS, **asdict(by_fold[fold])):
                for _, scope, question, ids in asked:
                    hits = self._memory.recall(question.text, scope=scope, limit=self.of.hits, record=False)
                    found = sum(hit.id in ids for hit in hits)
                    shares.append(found / len(question.evidence) if self.of.hits > 1 else found)
        return statistics.mean(shares)

    def asked(self) -> Iterator[Asked]:
        """The signals are caught on their way to being weighed."""
        for fold, scope, question, ids in self._asked:
            with (
                patch.object(ranking, "weighed", wraps=weighed) as weighing,
                patch.object(ranking, "Turns", wraps=ranking.Turns) as turns,
            ):
                self._memory.recall(question.text, scope=scope, limit=1, record=False)
            if weighing.called and not any(name.startswith("only_") for name in weighing.call_args.args[0]):
                signals, (population, rows) = weighing.call_args.args[0], turns.call_args.args
                best = np.resize(np.argsort(-weighed(signals, WEIGHTS)[0]), _CANDIDATES)
                is_there = np.arange(_CANDIDATES) < len(rows)
                evidence = np.isin(rows[best], [row_of(population.state, id) for id in ids])
                worth = evidence * is_there * self.of.say / len(self._asked) / len(question.evidence)
                yield Asked(fold, {name: each[best] * is_there for name, each in signals.items()}, worth, self.of.hits)


def fitted(asked: list[Asked]) -> Weights:
    """In a softmax, each piece of evidence competes with the other candidates for the places that are scored."""
    asked = [each for each in asked if each.worth.any()]
    signals = {
        name: np.concatenate([each.signals.get(name, np.zeros(_CANDIDATES)) for each in asked], dtype=np.float32)
        for name in {name for each in asked for name in each.signals}
    }
    worth, hits = np.array([each.worth for each in asked]), np.array([[each.hits] for each in asked])

    def loss(values: Array) -> float:
        sharpness, floor, *weights = values
        score, _ = weighed(signals, replace(WEIGHTS, **dict(zip(FITTED, weights, strict=True))))
        odds = (score.reshape(worth.shape) + floor) ** sharpness
        rivals = (odds * (worth == 0)).sum(axis=1, keepdims=True)
        return float((worth * np.log(hits + rivals / odds)).sum() + _DECAY * np.square(weights).sum())

    start = [6.0, 0.5, *(getattr(WEIGHTS, name) for name in FITTED)]
    bounds = [(1, 12), (0.05, 2), *((None if name in WORDING else 0, None) for name in FITTED)]
    found = minimize(loss, start, method="L-BFGS-B", bounds=bounds, options={"eps": 1e-3, "ftol": 1e-7}).x
    return replace(WEIGHTS, **{name: round(float(value), 2) for name, value in zip(FITTED, found[2:], strict=True)})


def _stepped(trials: list[Trial]) -> None:
    """Try a step to either side in each weight that shapes the signals, and keep it if the sets clearly gain."""

    def mean(weights: Weights) -> float:
        scores = [trial.score([weights] * _FOLDS) for trial in trials]
        return float(np.average(scores, weights=[trial.of.say for trial in trials]))

    best = mean(WEIGHTS)
    for name, step in _STEPS.items():
        for value in (getattr(WEIGHTS, name) - step, getattr(WEIGHTS, name) + step):
            score = mean(replace(WEIGHTS, **{name: value}))
            click.echo(f"{name} = {value:.1f}: {score - best:+.4f}")
            if score > best + _CLEAR_GAIN:
                best = score
                setattr(WEIGHTS, name, value)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--cache", type=click.Path(path_type=Path), default="bench-results/cache", help="For vectors.")
def main(data: Path, cache: Path) -> None:
    """DATA holds locomo.json, beam/, changes.json, longmemeval.json, docs.json and xquad.json."""
    model = Cached(cache)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        trials = {
            name: Trial(stack.enter_context(Memory.open(Path(scratch, name), background=False, embedder=model)), each)
            for name, each in _sets(data).items()
        }
        _stepped(list(trials.values()))
        model.save()
        asked = [each for trial in trials.values() for each in trial.asked()]
        by_fold = [fitted([each for each in asked if each.fold != fold]) for fold in range(_FOLDS)]
        weights = fitted(asked)
        for name, trial in trials.items():
            click.echo(f"{name}: {trial.score(by_fold):.3f} left out, {trial.score([weights] * _FOLDS):.3f} fitted")
        click.echo(weights)


if __name__ == "__main__":
    main()
