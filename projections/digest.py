"""A hash of the folded state that is the same on every machine."""

from hashlib import sha256
from typing import NamedTuple

import numpy as np
from msgspec import msgpack

from ebbtide.projections.state import State
from ebbtide.projections.table import Array

VERSION = 1

# A past digest never changes. So these tables count by exactly these columns, and new state goes in a new table,
# which counts once it has a row: no old log has the events that fill it.
_COLUMNS = {
    "times": "at kind",
    "memories": "owner status tier scope born content text vector at importance strength pinned keyed uses accesses "
    "used_at counted_day urgency dismissed successor cluster said",
    "uses": "position at touched uses strength",
    "links": "position source target type strength automatic live",
    "clusters": "cohesion",
    "tasks": "owner status added updated",
    "debates": "owner opened decided verified vector round arguments",
    "arguments": "position debate",
    "agents": "scope rating matches arguments confidence verified right staked squared_error",
}
_DERIVED = ("changes", "levels")  # they only repeat the past of the others


class Digested(NamedTuple):
    """A copy of what a digest covers. Two compare far more quickly than either is hashed."""

    small: bytes
    columns: dict[str, Array]  # by their headings

    def equals(self, other: "Digested") -> bool:
        is_alike = self.small == other.small and list(self.columns) == list(other.columns)
        return is_alike and all(map(np.array_equal, self.columns.values(), other.columns.values()))

    def hashed(self) -> str:
        hasher = sha256(self.small)
        for heading, values in self.columns.items():
            hasher.update(heading.encode())
            hasher.update(values.astype("<i8").data)
        return f"{VERSION}:{hasher.hexdigest()}"


def digest(state: State) -> str:
    return digested(state).hashed()


def digested(state: State) -> Digested:
    """The store's identity is left out, and a policy counts by its position."""
    meta, tables = state.meta, state.tables()
    reviews = [(at, d.question, d.action, d.memory, d.other, d.verdict) for at, d in state.queue.reviews.items()]
    small = meta.policy_position, meta.embedder, meta.dimensions, meta.scopes, meta.vetoes, meta.undone, reviews
    newer = sorted(name for name in tables.keys() - {*_COLUMNS, *_DERIVED} if tables[name].size)
    columns = {
        f"{table}.{name}:{tables[table].size}": tables[table][name].copy()
        for table, names in (_COLUMNS | {name: " ".join(tables[name].arrays()) for name in newer}).items()
        for name in names.split()
    }
    return Digested(msgpack.encode(small), columns)
