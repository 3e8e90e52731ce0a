"""The MongoDB connection, and the three collections that a store can be rebuilt from: checkpoint, events and keys.

No transactions are needed. An event's `_id` is its position and events are inserted in order, so retries and races
leave no gap. The checkpoint advances only over events that a majority of the servers hold.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import msgspec
from pymongo import MongoClient, ReadPreference, ReplaceOne, WriteConcern, monitoring
from pymongo.errors import BulkWriteError, ConnectionFailure, OperationFailure, PyMongoError
from pymongo.read_concern import ReadConcern

from ebbtide.adapters.mongodb.address import Address, ReplicaError
from ebbtide.events import codec
from ebbtide.events.errors import RefusedError
from ebbtide.events.units import to_datetime
from ebbtide.store.keys import SLOT_BYTES, tombstone

Document = dict[str, Any]

READABLE = ("memories", "debates", "arguments", "decision_history", "agent_opinions", "agent_elo", "workflows")
PART_BYTES = 8 << 20  # a document holds 16 MiB at most, and an event may be larger

_LAYOUT = 1
_AUTHENTICATION_FAILED = 18
_DUPLICATE_KEY = 11000
_REPLY_MS = 20_000
_REPLACEMENTS_A_WRITE = 128  # few enough for a busy server to answer in time


class Checkpoint(msgspec.Struct, frozen=True):
    layout: int
    replica: str
    store: bytes
    position: int = 0  # events up to here are held, with their keys
    head: bytes = codec.GENESIS
    keys: int = 0
    # A key that is already erased is shipped as a tombstone, which may be before the event that erased it.
    # The copy is whole again once that event, at `awaited`, is there too.
    awaited: int = 0
    whole: int = 0
    whole_keys: int = 0
    readable: int = 0  # erasures and the readable collections are done up to here


class _ActivityListener(monitoring.CommandListener):
    def __init__(self) -> None:
        self.at = 0.0

    def started(self, event: object) -> None:
        return None

    def succeeded(self, event: object) -> None:
        self.at = time.monotonic()

    failed = started


class Server:
    def __init__(self, address: Address, patience_seconds: float, *, retries_writes: bool = True) -> None:
        """A write that the driver may retry costs the servers a tenth more."""
        self.address = address
        self._activity = _ActivityListener()
        patience = int(patience_seconds * 1000)
        options: dict[str, Any] = {} if retries_writes else {"retryWrites": False}
        try:
            self._client: MongoClient[Document] = MongoClient(
                address.uri,
                serverSelectionTimeoutMS=patience,
                connectTimeoutMS=patience,
                socketTimeoutMS=_REPLY_MS,
                tz_aware=True,
                event_listeners=[self._activity],
                **options,
            )
        except (PyMongoError, ValueError, TypeError, OSError) as error:
            raise ReplicaError(f"cannot use the {address.role} {address}: {address.scrubbed(str(error))}") from None
        self.db = self._client.get_database(
            address.database,
            write_concern=WriteConcern("majority", wtimeout=_REPLY_MS // 2),
            read_concern=ReadConcern("majority"),
            read_preference=ReadPreference.PRIMARY,
        )

    def close(self) -> None:
        self._client.close()

    @property
    def heard_at(self) -> float:
        return self._activity.at

    @property
    def is_down(self) -> bool:
        """Whether the driver's last look at every member failed. It does not wait."""
        members = self._client.topology_description.server_descriptions().values()
        return bool(members) and all(member.error for member in members)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """The driver's errors are not chained, so that no traceback shows more than the scrubbed message."""
        try:
            yield
        except PyMongoError as error:
            cause = self.address.scrubbed(_cause(error))[:300]
            what = "cannot be reached" if isinstance(error, ConnectionFailure) or error.timeout else "failed"
            raise ReplicaError(f"the {self.address.role} {self.address} {what} ({cause})") from None

    def checkpoint(self) -> Checkpoint | None:
        found = self.db.checkpoint.find_one({"_id": "log"})
        try:
            if found and found.get("layout") != _LAYOUT:
                raise RefusedError(f"the replica {self.address} has a layout that this Ebbtide cannot read; upgrade it")
            return msgspec.convert(found, Checkpoint) if found else None
        except msgspec.ValidationError as error:
            raise self.damaged(f"its checkpoint is not valid ({error})") from None

    def damaged(self, how: str) -> RefusedError:
        return RefusedError(f"the replica {self.address} is damaged: {how}; push the store to an empty database")

    def diverged(self, position: int) -> RefusedError:
        return RefusedError(
            f"the log in the replica {self.address} has diverged from this store's, at or before position "
            f"{position}: two copies were written to. Keep one, and give the other a database of its own"
        )

    def claim(self, store: bytes) -> Checkpoint:
        if self.db.layout.find_one({"_id": "shared"}):
            raise RefusedError(f"{self.address} holds a shared store; give the replica a database of its own")
        for name in {*READABLE, "events", "keys"}.intersection(self.db.list_collection_names()):
            if self.db[name].find_one() and not self.checkpoint():
                raise RefusedError(f"{self.address} already has other data in {name!r}; name an empty database")
        first = msgspec.structs.asdict(Checkpoint(_LAYOUT, os.urandom(8).hex(), store))
        self.db.checkpoint.update_one({"_id": "log"}, {"$setOnInsert": first}, upsert=True)
        return self.checkpoint() or self._retry()

    def advance(self, old: Checkpoint, **changes: object) -> Checkpoint:
        unmoved = {"_id": "log", "replica": old.replica, "position": old.position, "readable": old.readable}
        if not self.db.checkpoint.update_one(unmoved, {"$set": changes}).matched_count:
            self._retry()
        return msgspec.structs.replace(old, **changes)

    def _retry(self) -> NoReturn:
        raise ReplicaError(f"the replica {self.address} changed during a shipment")

    def records(self, after: int, limit: int) -> list[bytes]:
        """As `Log.records`. It stops at a gap, and checks nothing."""
        found: list[bytes] = []
        for document in self.db.events.find({"_id": {"$gt": after, "$lte": after + limit}}).sort("_id"):
            record = document.get("record")
            if document["_id"] != after + len(found) + 1 or not isinstance(record, bytes):
                break
            found.append(self.joined(document))
        return found

    def split(self, name: str, record: bytes) -> Document:
        """The fields that hold a record of any length. What does not fit in them is stored under the name."""
        starts = range(PART_BYTES, len(record), PART_BYTES)
        parts = [{"_id": f"{name}:{start:012}", "bytes": record[start : start + PART_BYTES]} for start in starts]
        self._put_new("event_parts", parts)
        return {"record": record[:PART_BYTES]} | ({"parts": [part["_id"] for part in parts]} if parts else {})

    def joined(self, document: Document) -> bytes:
        parts = document.get("parts")
        rest = self.db.event_parts.find({"_id": {"$in": parts}}).sort("_id") if parts else ()
        return b"".join([document["record"], *(part["bytes"] for part in rest)])

    def put_records(self, after: int, records: Sequence[bytes]) -> None:
        documents = [self._event(position, record) for position, record in enumerate(records, after + 1)]
        done = 0
        while done < len(records):
            try:
                self.db.events.insert_many(documents[done:])
                return
            except BulkWriteError as error:
                _require_only_duplicates(error)
            # An earlier try got this far, or another copy of the store did.
            held = self.records(after + done, len(records) - done)
            for record in held:
                if record != records[done]:
                    raise self.diverged(after + done + 1)
                done += 1
            if not held:
                self._retry()

    def _event(self, position: int, record: bytes) -> Document:
        event = codec.unpack(position, record)
        document: Document = {"_id": position, **self.split(record[: codec.HASH_BYTES].hex(), record)}
        return document | {"at": to_datetime(event.at), "kind": codec.kind_of(event.body), "origin": event.origin}

    def slots(self, start: int, stop: int) -> bytes:
        found = [key.get("slot") for key in self.db["keys"].find({"_id": {"$gte": start, "$lt": stop}}).sort("_id")]
        slots = [slot for slot in found if isinstance(slot, bytes) and len(slot) == SLOT_BYTES]
        if len(slots) != stop - start:
            raise self.damaged(f"some of the keys from {start} to {stop - 1} are missing")
        return b"".join(slots)

    def put_slots(self, start: int, slots: Sequence[bytes]) -> None:
        """A slot that is there already is left alone, so no retry can bring an erased key back."""
        self._put_new("keys", [{"_id": owner, "slot": slot} for owner, slot in enumerate(slots, start)])

    def destroy_keys(self, owners: Sequence[int]) -> None:
        self._replace("keys", [{"_id": owner, "slot": tombstone(owner)} for owner in owners])

    def _put_new(self, collection: str, documents: Sequence[Document]) -> list[Document]:
        """Returns those whose `_id` was taken."""
        try:
            if documents:
                self.db[collection].insert_many(documents, ordered=False)
        except BulkWriteError as error:
            _require_only_duplicates(error)
            return [documents[duplicate["index"]] for duplicate in error.details["writeErrors"]]
        return []

    def put(self, collection: str, documents: Sequence[Document]) -> None:
        """Most are new, and the server takes inserts in batches but replacements one by one."""
        self._replace(collection, self._put_new(collection, documents))

    def _replace(self, collection: str, documents: Sequence[Document]) -> None:
        writes = [ReplaceOne({"_id": document["_id"]}, document, upsert=True) for document in documents]
        for start in range(0, len(writes), _REPLACEMENTS_A_WRITE):
            self.db[collection].bulk_write(writes[start : start + _REPLACEMENTS_A_WRITE], ordered=False)


def _require_only_duplicates(error: BulkWriteError) -> None:
    if _failures(error):
        raise error


def _failures(error: BulkWriteError) -> list[Document]:
    refused = [each for each in error.details["writeErrors"] if each["code"] != _DUPLICATE_KEY]
    return [*refused, *error.details.get("writeConcernErrors", ())]


def _cause(error: PyMongoError) -> str:
    if isinstance(error, BulkWriteError):  # as a whole it quotes the documents, keys and all
        return next((str(each.get("errmsg")) for each in _failures(error)), "a write was made twice")
    if isinstance(error, OperationFailure) and error.code == _AUTHENTICATION_FAILED:
        return (
            "Authentication failed: check the user and the password, and that the URI names the database "
            "in which the user is defined, usually with ?authSource=admin"
        )
    if isinstance(error, OperationFailure) and error.details and "errmsg" in error.details:
        return str(error.details["errmsg"])
    return str(error).partition(" (configured timeouts")[0].partition(", Timeout:")[0]
