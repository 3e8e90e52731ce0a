"""A hash of the folded state that is the same on every machine."""

from hashlib import sha256

from msgspec import msgpack

from ebbtide.projections.state import State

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


def digest(state: State) -> str:
    """The store's identity is left out, and a policy counts by its position."""
    meta, tables = state.meta, state.tables()
    reviews = [(at, d.question, d.action, d.memory, d.other, d.verdict) for at, d in state.queue.reviews.items()]
    small = meta.policy_position, meta.embedder, meta.dimensions, meta.scopes, meta.vetoes, meta.undone, reviews
    hasher = sha256(msgpack.encode(small))
    newer = sorted(name for name in tables.keys() - {*_COLUMNS, *_DERIVED} if tables[name].size)
    for table, columns in (_COLUMNS | {name: " ".join(tables[name].arrays()) for name in newer}).items():
        for name in columns.split():
            hasher.update(f"{table}.{name}:{tables[table].size}".encode())
            hasher.update(tables[table][name].astype("<i8").data)
    return f"{VERSION}:{hasher.hexdigest()}"
