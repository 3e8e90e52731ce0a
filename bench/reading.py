"""Finding things in what people read: eight languages, documentation, and one long file. Beside FTS5 and vectors."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bench import peers
from bench.changes import Search, Store, first_hits
from bench.figures import Figure
from ebbtide import Embedder, Memory
from ebbtide.text.windows import windows
from ebbtide.transfer import import_path

_SHOWN_CHARACTERS = 2000


def _ebbtide(memory: Memory, store: Store) -> Search:
    saved = memory.remember_many({"text": each["text"], "scope": store["name"]} for each in store["memories"])
    keys = {each.id: given["key"] for each, given in zip(saved, store["memories"], strict=True)}
    memory.settle()
    return lambda query: [keys[hit.id] for hit in memory.recall(query, scope=store["name"], record=False)]


def _by_vectors(texts: list[str], embedder: Embedder) -> Callable[[str], list[int]]:
    """A text is as near as its nearest window."""
    pieces = [windows(text) for text in texts]
    vectors, starts = (
        embedder.embed([piece for some in pieces for piece in some]),
        np.cumsum([0, *map(len, pieces[:-1])]),
    )
    return lambda query: list(np.argsort(-np.maximum.reduceat(vectors @ embedder.embed([query])[0], starts))[:10])


def _peers(texts: list[str], embedder: Embedder) -> dict[str, Callable[[str], list[int]]]:
    return {"FTS5": partial(peers.Fts5(texts).search, stop_words=False), "vectors alone": _by_vectors(texts, embedder)}


def _searches(memory: Memory, store: Store, embedder: Embedder) -> dict[str, Search]:
    def keyed(search: Callable[[str], list[int]]) -> Search:
        return lambda query: [store["memories"][place]["key"] for place in search(query)]

    others = _peers([each["text"] for each in store["memories"]], embedder)
    return {"Ebbtide": _ebbtide(memory, store)} | {name: keyed(search) for name, search in others.items()}


def xquad(stores: list[Store], model: str, embedder: Embedder, scratch: Path) -> Iterator[Figure]:
    """The stores hold the same articles in the same order, so the English questions fit them all."""
    english, across = next(store for store in stores if store["language"] == "en"), []
    with Memory.open(scratch / f"xquad-{model}", embedder=embedder, background=False) as memory:
        for store in stores:
            for system, search in _searches(memory, store, embedder).items():
                least = {"default": 0.83, "multilingual": 0.90}[model] if system == "Ebbtide" else None
                first = first_hits([store], [search])["find first"]
                yield Figure(f"XQuAD {store['language']}, {model} model, {system}: first hit", first, at_least=least)
                if system == "Ebbtide" and store is not english:
                    across.append(first_hits([english], [search])["find first"])
    least = 0.70 if model == "multilingual" else None
    yield Figure(f"XQuAD, {model} model: English questions, other texts", statistics.mean(across), at_least=least)
    yield Figure(f"XQuAD, {model} model: the same, in the worst language", min(across))


def docs(stores: list[Store], embedder: Embedder, scratch: Path) -> Iterator[Figure]:
    with Memory.open(scratch / "docs", embedder=embedder, background=False) as memory:
        for store in stores:
            for system, search in _searches(memory, store, embedder).items():
                for measure, value in first_hits([store], [search]).items():
                    yield Figure(f"Documentation, {system}: {measure}", value)


def _shown(store: Store, search: Callable[[str], list[str]]) -> float:
    """The share of an answer's passages that lie whole in the first 2,000 characters shown."""

    def share(question: Store) -> float:
        shown = " ".join(" ".join(search(question["text"])).split())[:_SHOWN_CHARACTERS]
        return statistics.mean(" ".join(passage.split()) in shown for passage in question["passages"])

    return statistics.mean(map(share, store["questions"]))


def passages(stores: list[Store], embedder: Embedder, scratch: Path) -> Iterator[Figure]:
    def shown(scope: str, query: str) -> list[str]:
        return [hit.passage for hit in memory.recall(query, scope=scope, record=False)]

    def texts(paragraphs: list[str], search: Callable[[str], list[int]], query: str) -> list[str]:
        return [paragraphs[place] for place in search(query)]

    with Memory.open(scratch / "passages", embedder=embedder, background=False) as memory:
        for store in stores:
            paragraphs = [text for text in store["file"].split("\n\n") if text.strip()]
            for form, separator, least in (("as it is", "\n\n", 0.96), ("without blank lines", "\n", 0.80)):
                (file := scratch / "passages.md").write_text(separator.join(paragraphs), encoding="utf-8")
                import_path(memory, file, scope=(scope := f"{store['name']}, {form}"))
                memory.settle()
                yield Figure(f"Passages, {form}, Ebbtide", _shown(store, partial(shown, scope)), at_least=least)
            for system, search in _peers(paragraphs, embedder).items():
                yield Figure(f"Passages, as it is, {system}", _shown(store, partial(texts, paragraphs, search)))
