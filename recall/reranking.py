"""`recall(rerank=True)`: a cross-encoder reads the query together with each of the first hits, and adds its opinion."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from ebbtide.events.errors import ModelError
from ebbtide.projections.table import Array
from ebbtide.recall.passages import passage
from ebbtide.recall.query import Query
from ebbtide.recall.ranking import Ranked
from ebbtide.recall.weights import WEIGHTS
from ebbtide.store.store import Store

Reranker = Callable[[str, list[str]], Array]  # for a query and texts, the log of the odds that each answers it

_READ = 20  # hits


def texts_to_read(store: Store, hits: Iterator[Ranked], query: Query, vector: Array | None) -> dict[int, str]:
    """Of a long text, the part that matched."""
    rows = [hit.row for hit in islice(hits, _READ)]
    contents = zip(rows, store.contents(rows), strict=True)
    return {row: passage(store, row, content.text, query.terms, vector) for row, content in contents if content}


def opinions(reranker: Reranker, text: str, query: Query, texts: dict[int, str]) -> dict[int, float]:
    """How much likelier each is to be the answer than the least likely, as a log of odds."""
    if query.language:
        raise ModelError("the reranking model reads only English")
    if len(texts) < 2 or query.only_days or query.only_author:
        return {}
    odds = reranker(text, list(texts.values()))
    return dict(zip(texts, (odds - np.min(odds)).tolist(), strict=True))


def reranked(hits: Iterator[Ranked], opinions: dict[int, float]) -> Iterator[Ranked]:
    """The model sees no dates, authors or neighbouring turns, so it adds to the scores and does not replace them."""
    first, raised = list(islice(hits, _READ)), []
    for row, score, why in first:
        if gain := WEIGHTS.rerank * first[-1].score * opinions.get(row, 0):
            why = {name: share * score / (score + gain) for name, share in why.items()}
            why["rerank"] = gain / (score + gain)
        raised.append(Ranked(row, round(score + gain, 6), why))
    yield from sorted(raised, key=lambda hit: -hit.score)
    yield from hits
