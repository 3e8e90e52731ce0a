"""Records the vectors that the embedding model computed."""

from collections.abc import Sequence
from itertools import repeat

from msgspec import Struct
from msgspec.structs import astuple

from ebbtide.commands.transaction import Command, Transaction
from ebbtide.events.vocabulary import Embedded, EmbedderChosen, Vectors

EMBEDDER = "embedder"


class Embedding(Struct, frozen=True, gc=False):
    row: int
    text: int  # the version that was embedded
    stored: bytes


class ChooseEmbedder(Command[None], frozen=True):
    name: str
    dimensions: int

    def apply(self, txn: Transaction) -> None:
        if (txn.state.meta.embedder, txn.state.meta.dimensions) != (self.name, self.dimensions):
            txn.emit(EmbedderChosen(self.name, self.dimensions))


class RecordVectors(Command[dict[int, tuple[int, bytes]]], frozen=True):
    """The first vectors of a store choose its embedder. Those of any other embedder are dropped.

    Each batch is an event. The result has, by row, the position and the bytes of what was recorded.
    """

    name: str
    dimensions: int
    batches: Sequence[Sequence[Embedding]]

    def apply(self, txn: Transaction) -> dict[int, tuple[int, bytes]]:
        meta, m = txn.state.meta, txn.state.memories
        if not meta.embedder:
            txn.emit(EmbedderChosen(self.name, self.dimensions), EMBEDDER)
        recorded: dict[int, tuple[int, bytes]] = {}
        for batch in self.batches if (meta.embedder, meta.dimensions) == (self.name, self.dimensions) else ():
            if wanted := [each for each in batch if m.text[each.row] == each.text and not m.vector[each.row]]:
                rows, texts, stored = zip(*map(astuple, wanted), strict=True)
                vectors = tuple(map(Vectors, rows, texts, txn.store.keys.seal_all(rows, stored)))
                position = txn.emit(Embedded(vectors), EMBEDDER, texts[-1])
                recorded.update(zip(rows, zip(repeat(position), stored), strict=True))
        return recorded
