"""`Memory`, with the arguments and results of `mem0.Memory`."""

import logging
import threading
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any, NamedTuple, Self

import ebbtide
from ebbtide import InvalidInputError, NotFoundError, Record
from ebbtide.adapters.llm import Chatter
from ebbtide.events import limits
from ebbtide.interfaces.mem0 import inferring, shapes
from ebbtide.interfaces.mem0.config import configured
from ebbtide.interfaces.mem0.filters import IDS, ids_in, prefix_of, scope_of, split
from ebbtide.messages import Forget

logger = logging.getLogger("ebbtide")

_UNSET: Any = object()
_PROCEDURAL = "procedural_memory"
_HASHES_IN_A_FILTER = 1000
_UNRELATED = 0.1  # the score of a memory that recall did not find. It is also mem0's default threshold.


class _Selection(NamedTuple):
    scopes: list[str]
    metadata: dict[str, Any]


class Memory:
    """mem0's calls. Each user has a scope, and each memory has a key of its own, so that no actor merges it."""

    def __init__(self, config: Any = None, *, memory: ebbtide.Memory | None = None, llm: Chatter | None = None) -> None:
        """`config` is mem0's. `memory` is an open store, which stays yours to close. `llm` replaces the config's."""
        self._config = configured(config)
        self.llm = llm or self._config.llm
        self.memory = memory or ebbtide.Memory.open(self._config.path)
        self._owned = memory is None
        self._has_warned = False
        self._last_write, self._embedded_write = object(), object()
        self._updating = threading.Lock()

    @classmethod
    def from_config(cls, config_dict: Mapping[str, Any]) -> Self:
        return cls(config_dict)

    def close(self) -> None:
        """Close the store, if this object opened it."""
        if self._owned:
            self.memory.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Writing

    def add(
        self,
        messages: Any,
        *,
        user_id: str | None = None,
        agent_id: str | None = None,
        run_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        timestamp: Any = None,
        expiration_date: Any = None,
        infer: bool = True,
        memory_type: str | None = None,
        prompt: str | None = None,
    ) -> dict[str, Any]:
        """Save each message, or with `infer` and an LLM the facts in them. With `infer`, repeats are left out."""
        _refuse_platform_only(timestamp=timestamp)
        ids = ids_in({"user_id": user_id, "agent_id": agent_id, "run_id": run_id})
        payload = shapes.own_fields(metadata) | ids
        if expiration_date is not None:
            payload["expiration_date"] = shapes.last_day(expiration_date)
        if memory_type not in (None, _PROCEDURAL):
            raise InvalidInputError(f"Invalid 'memory_type': the only one is {_PROCEDURAL}")
        said = list(shapes.messages_in(messages))
        if said and memory_type and agent_id is not None:
            said, payload["memory_type"] = [inferring.procedure(self._llm(), said, prompt)], _PROCEDURAL
        elif said and infer:
            if llm := self._llm():
                said = inferring.facts(llm, said, prompt or self._config.instructions)
            said = self._new(said, ids)
        payload["updated_at"] = payload.setdefault("created_at", _now())
        saves = self.memory.remember_many(self._save(message, ids, payload) for message in said)
        self._last_write = object()
        return {
            "results": [
                {"id": saved.id, "memory": text, "event": "ADD"} | ({"actor_id": name, "role": role} if role else {})
                for saved, (text, role, name) in zip(saves, said, strict=True)
            ]
        }

    def _llm(self) -> Chatter | None:
        if not self.llm and not self._has_warned:
            self._has_warned = True
            logger.warning("No LLM is configured, so add() saves messages as they are, as with infer=False.")
        return self.llm

    def _new(self, said: list[shapes.Message], ids: dict[str, str]) -> list[shapes.Message]:
        scope, hashes = scope_of(self._config.collection, ids), [shapes.hash_of(message.text) for message in said]
        held, new = set[str](), dict[str, shapes.Message]()
        for start in range(0, len(hashes), _HASHES_IN_A_FILTER):
            wanted = {"hash": hashes[start : start + _HASHES_IN_A_FILTER], **ids, **_unexpired()}
            held.update(record.text for record in self.memory.list(scope, metadata=wanted))
        for message in said:
            new.setdefault(message.text, message)
        return [message for text, message in new.items() if text not in held]

    def _save(self, message: shapes.Message, ids: dict[str, str], payload: dict[str, Any]) -> dict[str, Any]:
        speaker = {name: value for name, value in (("role", message.role), ("actor_id", message.name)) if value}
        return {
            "text": message.text,
            "scope": scope_of(self._config.collection, ids),
            "key": uuid.uuid4().hex,
            "author": message.name or message.role,
            "conversation": ids.get("run_id") if message.role else None,
            "metadata": payload | speaker | {"hash": shapes.hash_of(message.text)},
        }

    def update(
        self,
        memory_id: str,
        text: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        expiration_date: Any = _UNSET,
        data: str | None = None,
    ) -> dict[str, str]:
        """Replace the text, and add to the metadata. `data` is an older name for `text`."""
        text = data if text is None else text
        if text is None and metadata is None and expiration_date is _UNSET:
            raise InvalidInputError("At least one of text, metadata, or expiration_date must be provided.")
        changes = {name: value for name, value in shapes.own_fields(metadata).items() if name != "created_at"}
        if expiration_date is not _UNSET:
            changes["expiration_date"] = shapes.last_day(expiration_date)
        with self._updating:  # or two updates at once could each drop the other's metadata
            record = self._current(memory_id)
            changes |= {"hash": shapes.hash_of(record.text if text is None else text), "updated_at": _now()}
            self.memory.update(record.id, text=text, metadata=record.metadata | changes)
        self._last_write = object()
        return {"message": "Memory updated successfully!"}

    def delete(self, memory_id: str) -> dict[str, str]:
        """Forget a memory. As in mem0, its history keeps the text."""
        self.memory.forget(self._current(memory_id).id)
        return {"message": "Memory deleted successfully!"}

    def delete_all(
        self, user_id: str | None = None, agent_id: str | None = None, run_id: str | None = None
    ) -> dict[str, str]:
        """Forget every memory that has all of these ids."""
        ids = ids_in({"user_id": user_id, "agent_id": agent_id, "run_id": run_id})
        records = self.memory.list(self._scopes(ids), metadata=ids)
        for forgetting in [self.memory.writer.ask(Forget(record.id), block=False) for record in records]:
            forgetting.get()  # they were sent together, and so share commits
        return {"message": "Memories deleted successfully!"}

    def reset(self) -> None:
        """Erase every memory of this collection for good, with its history."""
        for scope in filter(self._is_ours, self.memory.scopes()):
            self.memory.erase_scope(scope)

    # Reading

    def get(self, memory_id: str) -> dict[str, Any] | None:
        record = self._record(memory_id)
        return shapes.item(record, score=None) if record and record.status == "current" else None

    def get_all(
        self, *, filters: Mapping[str, Any] | None = None, top_k: int = 20, show_expired: bool = False, **kwargs: Any
    ) -> dict[str, Any]:
        """The memories that pass the filters, oldest first."""
        scopes, metadata = self._selection(filters, show_expired, kwargs)
        records = self.memory.list(scopes, metadata=metadata, order="oldest", limit=limits.count(top_k, "top_k"))
        return {"results": [shapes.item(record) for record in records]}

    def search(
        self,
        query: str,
        *,
        top_k: int = 20,
        filters: Mapping[str, Any] | None = None,
        threshold: float | None = 0.1,
        rerank: bool = False,
        explain: bool = False,
        reference_date: Any = None,
        show_expired: bool = False,
        **kwargs: Any,
    ) -> dict[str, Any]:
        """Recall's hits, with scores from 0.1 to 1. Then, unless `threshold` is higher, the newest others at 0.1."""
        _refuse_platform_only(reference_date=reference_date)
        scopes, metadata = self._selection(filters, show_expired, kwargs)
        query, most = limits.text(query, "the query"), limits.count(top_k, "top_k")
        least = _UNRELATED if threshold is None else limits.number(threshold, "threshold", 1)
        # A memory is found by meaning as soon as it is added, also by a search that begins while another embeds it.
        if (write := self._last_write) is not self._embedded_write and not self.memory.read_only:
            self.memory.settle()
            self._embedded_write = write
        hits = self.memory.recall(query, scope=scopes, metadata=metadata, limit=most, rerank=bool(rerank))
        scale = (1 - _UNRELATED) * hits.confidence / ((hits and hits[0].score) or 1)
        scores = accumulate((_UNRELATED + scale * hit.score for hit in hits), min)
        found: dict[str, tuple[Record, float]] = {hit.id: (hit, score) for hit, score in zip(hits, scores, strict=True)}
        if len(found) < most and least <= _UNRELATED:
            for record in self.memory.list(scopes, metadata=metadata, limit=most):
                found.setdefault(record.id, (record, _UNRELATED))
        results = [
            shapes.item(record, score=score)
            | (
                {"score_details": {"final_score": score, "threshold": least, **getattr(record, "why", {})}}
                if explain
                else {}
            )
            for record, score in found.values()
            if score >= least
        ]
        return {"results": results[:most]}

    def history(self, memory_id: str) -> list[dict[str, Any]]:
        """Each addition, update and deletion of a memory, oldest first. An undo shows as what it amounted to."""
        record, rows = self._record(memory_id), []
        if not record or record.status == "erased":
            return []
        text = shown = None
        for event in self.memory.history(record.id):
            if event.kind in ("remembered", "edited"):
                now = text = event.details.get("text", text)
            elif event.kind in ("forgotten", "superseded", "undone"):
                then = self.memory.as_of(event.position).get(record.id) if event.kind != "forgotten" else None
                now, text = (then.text, then.text) if then and then.status == "current" else (None, text)
                if now == shown:
                    continue
            else:
                continue
            rows.append(shapes.change(record, event.position, event.at, shown, now))
            shown = now
        return rows

    def _is_ours(self, scope: str) -> bool:
        return scope.startswith(prefix_of(self._config.collection))

    def _record(self, memory_id: str) -> Record | None:
        try:
            record = self.memory.get(memory_id)
        except (NotFoundError, InvalidInputError):
            return None
        return record if self._is_ours(record.scope) else None

    def _current(self, memory_id: str) -> Record:
        record = self._record(memory_id)
        if not record or record.status != "current":
            raise InvalidInputError(f"Memory with id {limits.shown(memory_id)} not found")
        return record

    def _scopes(self, ids: dict[str, str]) -> list[str]:
        """What an agent or a run holds may be in any user's scope."""
        own = scope_of(self._config.collection, ids)
        return [own] if "user_id" in ids else [own, *filter(self._is_ours, self.memory.scopes())]

    def _selection(self, filters: object, show_expired: bool, others: Mapping[str, Any]) -> _Selection:
        if misplaced := [name for name in IDS if name in others]:
            raise InvalidInputError(
                f"Top-level {misplaced[0]} is not supported. Use filters={{'{misplaced[0]}': '...'}}."
            )
        ids, metadata = split(filters)
        within = {name: id for name, id in ids.items() if name != "user_id"}  # the scope is the user's already
        return _Selection(self._scopes(ids), metadata | within | ({} if show_expired else _unexpired()))


def _now() -> str:
    return datetime.now(UTC).isoformat()


def _unexpired() -> dict[str, Any]:
    return {"$not": {"expiration_date": {"$lt": datetime.now(UTC).date()}}}


def _refuse_platform_only(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InvalidInputError(f"{name} is not supported, as in mem0's open-source library")
