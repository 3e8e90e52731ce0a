"""Searches MongoDB for similar decisions, by its vector index if it has one, or else by an exact scan."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pymongo.collection import Collection
from pymongo.errors import OperationFailure
from pymongo.operations import SearchIndexModel
from pymongo.read_concern import ReadConcern

from ebbtide.adapters.mongodb.server import Document, Server

INDEX = "vector_index"
FIELD = "problem_embedding"

_MOST_CANDIDATES = 10_000
_RECHECK_SECONDS = 60
_PRODUCT = {"$multiply": [{"$first": "$$this"}, {"$last": "$$this"}]}


def definition(dimensions: int) -> Document:
    vector = {"type": "vector", "path": FIELD, "numDimensions": dimensions, "similarity": "cosine"}
    return {"fields": [vector, {"type": "filter", "path": "scope"}, {"type": "filter", "path": "embedder"}]}


def _fits(index: Mapping[str, Any], dimensions: int) -> bool:
    fields = index.get("latestDefinition", {}).get("fields", ())
    paths = {field.get("path"): field.get("numDimensions") for field in fields}
    return paths.get(FIELD) == dimensions and paths.keys() >= {"scope", "embedder"}


def _history(server: Server) -> Collection[Document]:
    return server.db.decision_history.with_options(read_concern=ReadConcern())  # search stages refuse "majority"


def create_index(server: Server, dimensions: int) -> None:
    history = _history(server)
    with suppress(OperationFailure):  # the server has no search, or this user may not manage it
        found = list(history.list_search_indexes(INDEX))
        if not found:
            model = SearchIndexModel(definition(dimensions), name=INDEX, type="vectorSearch")
            history.create_search_index(model)
        elif not _fits(found[0], dimensions):
            history.update_search_index(INDEX, definition(dimensions))


def indexed(among: Document, vector: list[float], limit: int) -> list[Document]:
    search: Document = {"index": INDEX, "path": FIELD, "queryVector": vector, "filter": among}
    search |= {"limit": min(limit, _MOST_CANDIDATES), "numCandidates": min(20 * limit, _MOST_CANDIDATES)}
    return [
        {"$vectorSearch": search},
        {"$project": {"score": {"$meta": "vectorSearchScore"}}},
        {"$project": {"cosine": {"$subtract": [{"$multiply": [2, "$score"]}, 1]}}},  # the score is (1 + cosine) / 2
    ]


def exact(among: Document, vector: list[float], limit: int, *, built_in: bool) -> list[Document]:
    """Older servers have no operator for the cosine. The vectors have length 1, so it is their dot product."""
    pair = [f"${FIELD}", vector]
    products = {"$map": {"input": {"$zip": {"inputs": pair}}, "in": _PRODUCT}}
    cosine = {"$similarityCosine": {"vectors": pair, "score": False}} if built_in else {"$sum": products}
    return [
        {"$match": among | {FIELD: {"$size": len(vector)}}},
        {"$project": {"cosine": cosine}},
        {"$sort": {"cosine": -1, "_id": -1}},
        {"$limit": limit},
    ]


class Searcher:
    def __init__(self, server: Server) -> None:
        self._history = _history(server)
        self._has_index = False
        self._checked: tuple[int, float] = (0, 0.0)  # for which dimensions, and when
        self._built_in = True

    def _index_is_ready(self, dimensions: int) -> bool:
        """Asked first, because a search of an index that is missing or being built finds nothing, without an error."""
        if self._checked[0] != dimensions or time.monotonic() - self._checked[1] > _RECHECK_SECONDS:
            self._has_index = False
            with suppress(OperationFailure):
                found = self._history.list_search_indexes(INDEX)
                self._has_index = any(index.get("status") == "READY" and _fits(index, dimensions) for index in found)
            self._checked = dimensions, time.monotonic()
        return self._has_index

    def nearest(self, scope: str, embedder: str, vector: list[float], limit: int) -> tuple[str, dict[str, float]]:
        among = {"scope": {"$eq": scope}, "embedder": {"$eq": embedder}}
        if self._index_is_ready(len(vector)):
            with suppress(OperationFailure):
                # The index trails the collection. Too few answers may mean that it has not caught up.
                found = self._run(indexed(among, vector, limit))
                if len(found) == limit or len(found) == self._history.count_documents(among):
                    return "vector_search", found
        if self._built_in:
            try:
                return "exact", self._run(exact(among, vector, limit, built_in=True))
            except OperationFailure as error:
                if error.timeout:
                    raise
                self._built_in = False
        return "exact", self._run(exact(among, vector, limit, built_in=False))

    def _run(self, pipeline: list[Document]) -> dict[str, float]:
        return {str(found["_id"]): float(found["cosine"]) for found in self._history.aggregate(pipeline)}
