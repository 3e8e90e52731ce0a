"""Builds the MongoDB collections that people query. They are derived data: a restore never reads them."""

from collections import defaultdict
from typing import Any

import msgspec
from msgspec.structs import asdict
from pymongo import ASCENDING, DESCENDING, IndexModel

from ebbtide.adapters.mongodb.server import Document, Server
from ebbtide.projections.ids import id_of
from ebbtide.projections.search.vectors import unpacked
from ebbtide.projections.state import Owner
from ebbtide.recall.debates import records as debates
from ebbtide.recall.records import record_fields
from ebbtide.store.store import Store

_INDEXES = {
    "memories": [[("scope", ASCENDING), ("created", DESCENDING)]],
    "debates": [[("workflow_id", ASCENDING), ("created_at", DESCENDING)]],
    "arguments": [[("debate_id", ASCENDING), ("agent_id", ASCENDING)]],
    "decision_history": [[("context_hash", ASCENDING)], [("debate_id", ASCENDING)], [("scope", ASCENDING)]],
    "agent_opinions": [[("debate_id", ASCENDING), ("agent_id", ASCENDING)]],
    "agent_elo": [[("scope", ASCENDING), ("agent_id", ASCENDING)]],
    "workflows": [[("workflow_id", ASCENDING), ("log_position", ASCENDING)], [("debate_id", ASCENDING)]],
}
_OF_A_DEBATE = ("arguments", "decision_history", "agent_opinions", "workflows")
# These change with time or with other memories, without an event on this one, and so would go stale.
_UNSTABLE = ("id", "energy", "conflicts", "cluster", "outdated_by")


def create_indexes(server: Server) -> None:
    for collection, indexes in _INDEXES.items():
        server.db[collection].create_indexes([IndexModel(keys) for keys in indexes])


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(not key.startswith("$") and "\0" not in key and _is_plain(item) for key, item in value.items())
    return not isinstance(value, list) or all(map(_is_plain, value))


def _as_data(value: dict[str, Any]) -> object:
    """A user's object as a document, or as JSON text if MongoDB would refuse its keys or read meaning into them."""
    return value if _is_plain(value) else msgspec.json.encode(value).decode()


class Batch:
    """What to write for the events after a position. Gather it with the store's lock held, and send it without."""

    def __init__(self, after: int) -> None:
        self._after = after
        self._written: dict[str, list[Document]] = defaultdict(list)
        self._removed: dict[str, list[object]] = defaultdict(list)
        self._agents: set[int] = set()

    def add(self, store: Store, row: int) -> None:
        owner, id = store.state.memories.owner[row], id_of(store.state, row)
        if owner == Owner.DEBATE:
            self._add_debate(store, row)
        elif owner == Owner.MEMORY:
            fields = record_fields(store, row, 0)
            if fields["status"] == "erased":
                self._removed["memories"].append(id)
            else:
                document = {name: value for name, value in fields.items() if name not in _UNSTABLE}
                self._written["memories"].append({"_id": id, **document, "metadata": _as_data(fields["metadata"])})

    def _add_debate(self, store: Store, row: int) -> None:
        debate, state = debates.debate_of(store, row), store.state
        if debate.status == "erased":
            self._removed["debates"].append(debate.id)
            self._agents.update(debates.agents_in(store, row))
            return
        said, written = debates.transcript(store, row), self._written
        self._agents.update(said.agents.values())
        fields = asdict(debate)
        about = {"debate_id": fields.pop("id"), "scope": debate.scope, "workflow_id": debate.workflow_id}
        written["debates"].append({"_id": debate.id, **about, **fields})
        for argument in said.arguments:
            if argument.log_position > self._after:
                written["arguments"].append({"_id": argument.log_position, **about, **asdict(argument)})
        for name, opinion in debates.opinions(said.arguments).items():
            if opinion.log_position > self._after:
                id = f"{debate.id}:{said.agents[name]}"
                written["agent_opinions"].append({"_id": id, **about, **asdict(opinion)})
        for step in said.steps:
            if step.log_position > self._after:
                details = _as_data(step.details)
                written["workflows"].append({"_id": step.log_position, **about, **asdict(step), "details": details})
        if debate.decided_at:
            decision = {"_id": debate.id, **about, **fields}
            if stored := store.stored_vectors([row])[0]:
                (vector,) = unpacked(stored, state.meta.dimensions)
                decision["problem_embedding"] = (vector["codes"] * vector["scale"]).tolist()
                decision["embedder"] = state.meta.embedder
            written["decision_history"].append(decision)

    def add_agents(self, store: Store) -> None:
        """Those of the debates added so far."""
        for agent in self._agents:
            if name := debates.name_of(store, agent):
                scope = store.state.scope_names.name(store.state, store.state.agents.scope[agent])
                record = debates.reliability_of(store.state, agent, name, scope)
                self._written["agent_elo"].append({"_id": agent, **asdict(record)})
            else:
                self._removed["agent_elo"].append(agent)

    def send(self, server: Server) -> None:
        for collection, documents in self._written.items():
            server.put(collection, documents)
        for collection, ids in self._removed.items():
            server.db[collection].delete_many({"_id": {"$in": ids}})
            for dependent in _OF_A_DEBATE if collection == "debates" else ():
                server.db[dependent].delete_many({"debate_id": {"$in": ids}})
