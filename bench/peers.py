"""The systems that Ebbtide is compared with. All but FTS5 come from the `bench` extra; telemetry is off."""

import os
import re
import sqlite3
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import lmdb

from bench.corpus import Vectors
from bench.figures import median_ms
from ebbtide import Embedder
from ebbtide.text.words import STOP_WORDS

os.environ.update(MEM0_TELEMETRY="False", ANONYMIZED_TELEMETRY="False", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.setdefault("LANCEDB_LOG", "error")  # it warns at every query that leaves the vectors out of its hits


def installed(module: str) -> bool:
    return find_spec(module) is not None


class Fts5:
    """SQLite's full-text search with the Porter stemmer: any of the query's words, ranked by BM25."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._db = sqlite3.connect(":memory:")
        self._db.execute("CREATE VIRTUAL TABLE notes USING fts5(text, tokenize='porter')")
        self._db.executemany("INSERT INTO notes(rowid, text) VALUES (?, ?)", enumerate(texts))
        self._db.execute("INSERT INTO notes(notes) VALUES ('optimize')")

    def search(self, query: str, *, stop_words: bool = True) -> list[int]:
        words = [word for word in re.findall(r"\w+", query.lower()) if stop_words or word not in STOP_WORDS]
        match = " OR ".join(f'"{word}"' for word in words or [""])
        rows = self._db.execute("SELECT rowid, text FROM notes WHERE notes MATCH ? ORDER BY rank LIMIT 10", (match,))
        return [row for row, _ in rows]


class Chroma:
    def __init__(self, folder: Path) -> None:
        import chromadb

        self._client = chromadb.PersistentClient(str(folder), chromadb.Settings(anonymized_telemetry=False))
        self._notes = self._client.create_collection("notes", embedding_function=None)
        self._count = 0

    def add(self, texts: Sequence[str], vectors: Vectors) -> None:
        for start in range(0, len(texts), 5000):
            batch = list(texts[start : start + 5000])
            numbers = range(self._count, self._count + len(batch))
            owners: Any = [{"user": number % 1000} for number in numbers]
            self._notes.add(list(map(str, numbers)), vectors[start : start + len(batch)], owners, batch)
            self._count += len(batch)

    def search(self, vector: Vectors, user: int | None = None) -> object:
        return self._notes.query(vector[None], n_results=10, where=None if user is None else {"user": user})


class LanceDb:
    """LanceDB's hybrid search: its full-text index and an HNSW one of the vectors, fused by reciprocal rank."""

    def __init__(self, folder: Path, texts: Sequence[str], vectors: Vectors) -> None:
        import lancedb
        import pyarrow
        from lancedb.index import FTS, HnswSq

        column = pyarrow.FixedSizeListArray.from_arrays(vectors[: len(texts)].ravel(), vectors.shape[1])
        self._notes = lancedb.connect(folder).create_table("notes", pyarrow.table({"text": texts, "vector": column}))
        self._notes.create_index("text", config=FTS())
        self._notes.create_index("vector", config=HnswSq(distance_type="cosine"))

    def search(self, query: str, vector: Vectors) -> object:
        search = self._notes.search(query_type="hybrid").vector(vector).text(query).distance_type("cosine")
        return search.select(["text"]).limit(10).to_arrow()


class Mem0:
    """mem0 on its local Qdrant, with the given vectors, BM25 on and no LLM."""

    def __init__(self, folder: Path, embedder: Embedder) -> None:
        folder.mkdir(parents=True)
        os.environ["MEM0_DIR"] = str(folder)
        from fastembed import SparseTextEmbedding
        from mem0 import Memory

        unused = {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}}
        vectors = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": embedder.dimensions}
        self._memory = Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": vectors},
                "embedder": unused,
                "llm": unused,
                "history_db_path": str(folder / "history.db"),
            }
        )
        self._memory.embedding_model.embed = lambda text, *_, **__: embedder.embed([text])[0].tolist()
        # Its BM25 "model" is only a list of stop words, so it gets Ebbtide's and nothing is downloaded.
        (folder / "english.txt").write_text("\n".join(sorted(STOP_WORDS)))
        self._memory.vector_store._bm25_encoder = SparseTextEmbedding("Qdrant/bm25", specific_model_path=str(folder))

    def add(self, text: str, place: int) -> None:
        self._memory.add(text, user_id="user", infer=False, metadata={"place": place})

    def search(self, query: str) -> list[int]:
        found = self._memory.search(query, filters={"user_id": "user"}, top_k=10)["results"]
        return [hit["metadata"]["place"] for hit in found]


def bare_commit(folder: Path) -> Callable[[str], None]:
    """One synced LMDB transaction that appends one text."""
    env, count = lmdb.open(str(folder), map_size=1 << 30), iter(range(1 << 62))

    def commit(text: str) -> None:
        with env.begin(write=True) as txn:
            txn.put(next(count).to_bytes(8), text.encode(), append=True)

    return commit


def eventsourcing_replay(folder: Path, events: int) -> Callable[[], object]:
    """Has the `eventsourcing` library read that many events from SQLite and fold them into use counts."""
    from eventsourcing.application import Application
    from eventsourcing.domain import Aggregate, event

    class Counter(Aggregate):
        def __init__(self) -> None:
            self.uses: dict[int, int] = {}

        @event("Touched")
        def touch(self, memory: int) -> None:
            self.uses[memory] = self.uses.get(memory, 0) + 1

    # The library finds an event's class by its import path.
    Counter.__qualname__ = "Counter"
    for name in ("Created", "Touched"):
        getattr(Counter, name).__qualname__ = f"Counter.{name}"
    globals()["Counter"] = Counter
    app: Any = Application(env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(folder / "es.db")})
    counter = Counter()
    for number in range(events):
        counter.touch(number % 1000)
    app.save(counter)
    return lambda: app.repository.get(counter.id)


def mem0_save_ms(folder: Path, embedder: Embedder, texts: Sequence[str]) -> float:
    peer = Mem0(folder, embedder)
    return median_ms(lambda text: peer.add(text, 0), texts)
