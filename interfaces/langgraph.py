"""A LangGraph store. A namespace is a scope, and an item is a memory with a key."""

import asyncio
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby, islice
from typing import Any, Self
from urllib.parse import unquote

try:
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
    )
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("EbbtideStore needs LangGraph: install ebbtide[langgraph]", name=error.name) from error

from ebbtide import InvalidInputError, Memory, Record
from ebbtide.events import limits
from ebbtide.interfaces.langgraph_filters import Filter, narrowing, passes
from ebbtide.interfaces.langgraph_values import is_indexed, packed, unpacked

__all__ = ["EbbtideStore"]

Namespace = tuple[str, ...]


class EbbtideStore(BaseStore):
    """A `BaseStore` that lasts, ranks searches by recall, and keeps every item's history."""

    def __init__(
        self,
        memory: Memory | str | os.PathLike[str] | None = None,
        *,
        root: str = "langgraph",
        fields: Sequence[str] | None = None,
    ) -> None:
        """Use an open `Memory`, or open the store at a path.

        The namespace ("users", "7") is the scope `root/users/7`. `fields` are the paths in a value that
        a query searches, unless a `put` names its own; by default, all of them.
        """
        self._root = limits.name(root, "root")
        self._fields = fields
        self.memory = memory if isinstance(memory, Memory) else Memory.open(memory)
        self._owned = self.memory is not memory
        self._settled = False
        self._beginnings: dict[str, tuple[datetime, str]] = {}

    def close(self) -> None:
        """Close the store, if this object opened it."""
        if self._owned:
            self.memory.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Reads see the store as it was before the batch, and the last write to a key wins."""
        results: list[Result] = []
        puts: dict[tuple[Namespace, str], PutOp] = {}
        for op in ops:
            if isinstance(op, PutOp):
                puts[tuple(op.namespace), op.key] = op
                results.append(None)
            elif isinstance(op, GetOp):
                record = self._find(op)
                results.append(Item(**self._item_fields(record)) if record else None)
            elif isinstance(op, SearchOp):
                results.append(self._search(op))
            elif isinstance(op, ListNamespacesOp):
                results.append(self._list_namespaces(op))
            else:
                raise InvalidInputError(f"{type(op).__name__} is not an operation on a store")
        if puts:
            self._write(list(puts.values()))
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    # Names

    def _scope(self, namespace: Namespace) -> str:
        labels = (limits.string(label, "a namespace's label") for label in namespace)
        return "/".join((self._root, *(label.replace("%", "%25").replace("/", "%2F") for label in labels)))

    def _namespace(self, scope: str) -> Namespace:
        return tuple(map(unquote, scope[len(self._root) :].split("/")[1:]))

    def _scopes_under(self, prefix: Namespace) -> list[str]:
        start = f"{self._scope(prefix)}/"
        return [scope for scope in self.memory.scopes() if f"{scope}/".startswith(start)]

    def _find(self, op: GetOp | PutOp) -> Record | None:
        return self.memory.find(_escaped(op.key), scope=self._scope(op.namespace))

    def _item_fields(self, record: Record) -> dict[str, Any]:
        return {
            "namespace": self._namespace(record.scope),
            "key": (record.key or "").removeprefix("\\"),
            "value": unpacked(record),
            "created_at": record.created,
            "updated_at": record.updated,
        }

    # Writing

    def _write(self, puts: list[PutOp]) -> None:
        """Every value is checked before anything is written."""
        saves, doomed = [], []
        for op in puts:
            old = self._find(op)
            if op.value is not None:
                text, metadata = packed(op.key, op.value, self._fields if op.index is None else op.index)
                save = {"text": text, "metadata": metadata, "scope": self._scope(op.namespace), "key": _escaped(op.key)}
                # An item keeps its place in the order, and whatever its owner has set on it.
                kept = ("at", "pinned", "importance", "tags") if old else ()
                saves.append(save | {name: getattr(old, name) for name in kept})
            elif old:
                doomed.append(old.id)
        self.memory.remember_many(saves)
        self._settled = False
        for id in doomed:
            self.memory.forget(id)

    # Reading

    def _search(self, op: SearchOp) -> list[SearchItem]:
        start = limits.count(op.offset, "offset")
        stop = start + limits.count(op.limit, "limit")
        scopes, metadata = self._scopes_under(op.namespace_prefix), narrowing(op.filter)
        if not scopes or start == stop:
            return []
        scored: Iterable[tuple[Record, float | None]]
        if op.query and not op.query.isspace():
            scored = self._ranked(op, scopes, stop, metadata)
        else:
            scored = ((record, None) for record in self._in_order(scopes, stop, metadata))
        items = (SearchItem(**self._item_fields(record), score=score) for record, score in scored)
        return list(islice((item for item in items if passes(item.value, op.filter)), start, stop))

    def _in_order(self, scopes: list[str], likely: int, metadata: Filter | None) -> Iterator[Record]:
        """Namespace by namespace, each in the order of first writing. Past `likely` items, it reads them all."""
        for scope in sorted(scopes, key=self._beginning):
            first = self.memory.list(scope, order="oldest", limit=likely, metadata=metadata)
            yield from (record for record in first if record.key)
            if first.total > len(first):
                seen = {record.id for record in first}
                rest = self.memory.list(scope, order="oldest", metadata=metadata)
                yield from (each for each in rest if each.key and each.id not in seen)

    def _beginning(self, scope: str) -> tuple[datetime, str]:
        if scope not in self._beginnings:
            (first,) = self.memory.list(scope, order="oldest", status=None, limit=1)
            self._beginnings[scope] = first.created, first.id
        return self._beginnings[scope]

    def _ranked(
        self, op: SearchOp, scopes: list[str], likely: int, metadata: Filter | None
    ) -> Iterator[tuple[Record, float | None]]:
        """Recall's hits; then, since a query only orders a LangGraph search, the unrelated and the unindexed."""
        if not self._settled:  # an item is found by its meaning as soon as it has been put
            self._settled = True
            self.memory.settle()
        seen: set[str] = set()
        limit, is_use = likely, not op.filter and not op.offset  # otherwise the first hits may never be shown
        while True:
            hits = self.memory.recall(op.query, scope=scopes, limit=limit, record=is_use, metadata=metadata)
            for hit in hits:
                if hit.key and is_indexed(hit) and hit.id not in seen:
                    seen.add(hit.id)
                    yield hit, hit.score
            if len(hits) < limit:
                break
            limit, is_use = limit * 8, False
        unindexed = []
        for record in self._in_order(scopes, likely, metadata):
            if not is_indexed(record):
                unindexed.append(record)
            elif record.id not in seen:
                yield record, 0.0
        yield from ((record, None) for record in unindexed)

    def _list_namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        start = limits.count(op.offset, "offset")
        known = sorted((self._namespace(scope), scope) for scope in self._scopes_under(()))
        wanted = (each for each in known if all(_fits(each[0], condition) for condition in op.match_conditions or ()))
        held = (
            namespace
            for namespace, group in groupby(wanted, lambda each: each[0][: op.max_depth])
            if self.memory.list([scope for _, scope in group], limit=0).total
        )
        return list(islice(held, start, start + limits.count(op.limit, "limit")))


def _escaped(key: str) -> str:
    """LangGraph allows a blank key, and a memory does not."""
    key = limits.string(key, "an item's key", limits.MAX_NOTE - 1)
    return f"\\{key}" if not key.strip() or key.startswith("\\") else key


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    path = condition.path
    if condition.match_type not in ("prefix", "suffix"):
        raise InvalidInputError(f"a namespace matches by prefix or suffix, not by {condition.match_type!r}")
    if len(path) > len(namespace):
        return False
    labels = namespace[: len(path)] if condition.match_type == "prefix" else namespace[len(namespace) - len(path) :]
    return all(wanted in ("*", label) for wanted, label in zip(path, labels, strict=True))
