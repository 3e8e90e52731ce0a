"""Evidence recall@10 on LoCoMo and BEAM, beside the peers, with an ablation."""

import statistics
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

from bench import peers
from bench.datasets import Dialogue
from bench.figures import Figure, seconds
from ebbtide import Embedder, Memory
from ebbtide.recall.weights import WEIGHTS, WORDING

Search = Callable[[str], list[int]]

TARGETS = {"LoCoMo": 0.873, "BEAM": 0.669}
# The ablation zeroes weights, and is the one measurement that reaches past the public API.
ABLATIONS = {
    "BM25": ("keyword",),
    "centring": ("centre",),
    "the mean window": ("spread",),
    "adjacent turns": ("question", "own_earlier", "nearby", "words_so_far"),
    "the conversation's best turn": ("conversation",),
    "the turn's wording": tuple(name for name in WORDING if name != "by_user"),
    "the author": ("author", "implied_author", "by_user"),
    "dates": ("date",),
}
UNRELATED = (
    "what is the melting point of osmium",
    "how are glaciers formed",
    "hydraulic fluid for an excavator",
    "the migration of eels",
    "who signed the treaty of Tordesillas",
    "how to tune a harpsichord",
    "sonar range of a submarine",
    "when is the chimney sweep coming",
    "where is the stopcock",
    "zxqv plorb",
)


def load(memory: Memory, dialogues: list[Dialogue]) -> list[Search]:
    """One scope per dialogue, one memory per turn. A hit counts for one turn: the first with its id."""

    def search(scope: str, places: dict[str, int], query: str, **options: bool) -> list[int]:
        return [places[hit.id] for hit in memory.recall(query, scope=scope, record=False, **options)]

    searches: list[Search] = []
    for talk in dialogues:
        saved = memory.remember_many({**turn, "scope": talk.name} for turn in talk.turns)
        places = {each.id: place for place, each in reversed(list(enumerate(saved)))}
        searches.append(partial(search, talk.name, places))
    memory.settle()
    return searches


def recall_at_10(dialogues: list[Dialogue], searches: list[Search], least_evidence: int = 1) -> float:
    return statistics.mean(
        len(question.evidence.intersection(search(question.text)[:10])) / len(question.evidence)
        for talk, search in zip(dialogues, searches, strict=True)
        for question in talk.questions
        if len(question.evidence) >= least_evidence
    )


def first_hit(dialogues: list[Dialogue], searches: list[Search]) -> float:
    return statistics.mean(
        not question.evidence.isdisjoint(search(question.text)[:1])
        for talk, search in zip(dialogues, searches, strict=True)
        for question in talk.questions
    )


def run(name: str, dialogues: list[Dialogue], embedder: Embedder, scratch: Path) -> Iterator[Figure]:
    score = partial(recall_at_10, dialogues)
    with Memory.open(scratch / f"{name}-hybrid", background=False, embedder=embedder) as memory:
        searches = load(memory, dialogues)
        yield Figure(f"{name}: Ebbtide", score(searches), at_least=TARGETS.get(name))
        yield Figure(f"{name}: Ebbtide, questions with several evidence turns", score(searches, 2))
        yield Figure(f"{name}: Ebbtide, first hit", first_hit(dialogues, searches))
        noise = statistics.mean(len(search(query)) for search in searches for query in UNRELATED)
        yield Figure(f"{name}: hits for an unrelated query", noise)
        for signal, weights in ABLATIONS.items():
            with patch.multiple(WEIGHTS, **dict.fromkeys(weights, 0.0)):
                yield Figure(f"{name}: without {signal}", score(searches))
        reranked = [cache(partial(search, rerank=True)) for search in searches]
        each_ms = seconds(lambda: score(reranked)) * 1000 / sum(len(talk.questions) for talk in dialogues)
        yield Figure(f"{name}: with rerank", score(reranked))
        yield Figure(f"{name}: with rerank, first hit", first_hit(dialogues, reranked))
        yield Figure(f"{name}: with rerank, a recall", each_ms, "ms")
    with Memory.open(scratch / f"{name}-keyword", background=False, embedder=None) as memory:
        yield Figure(f"{name}: Ebbtide, keyword only", score(load(memory, dialogues)))
    bare = [talk._replace(turns=[{"text": turn["text"]} for turn in talk.turns]) for talk in dialogues]
    with Memory.open(scratch / f"{name}-bare", background=False, embedder=embedder) as memory:
        yield Figure(f"{name}: Ebbtide, given the texts alone", score(load(memory, bare)))
    yield Figure(
        f"{name}: FTS5", score([peers.Fts5([turn["text"] for turn in talk.turns]).search for talk in dialogues])
    )
    if peers.installed("mem0"):
        searches = []
        for talk in dialogues:
            peer = peers.Mem0(scratch / f"mem0-{talk.name}", embedder)
            for place, turn in enumerate(talk.turns):
                peer.add(turn["text"], place)
            searches.append(peer.search)
        yield Figure(f"{name}: mem0", score(searches))
