"""A shared log in MongoDB: one document for each commit, with its events and their keys.

A commit's `_id` is its number, so MongoDB's unique index decides every race, and one insert is the whole transaction.
Each partition has a range of `_id`s of its own, by which the collection can be sharded.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import msgspec
import pymongo
from pymongo import UpdateOne
from pymongo.errors import DocumentTooLarge, DuplicateKeyError
from pymongo.read_concern import ReadConcern

from ebbtide.adapters.mongodb.address import Address, ReplicaError
from ebbtide.adapters.mongodb.leases import Leases
from ebbtide.adapters.mongodb.server import Document, Server
from ebbtide.events.errors import InvalidInputError, RefusedError
from ebbtide.store.keys import SLOT_BYTES, tombstone
from ebbtide.store.leases import ActorLease
from ebbtide.store.shared.remote import Commit, UnreachableError

TRY_SECONDS = 3.0  # for one request, and more for one that is long
IDS_A_LOG = 1 << 40

_LAYOUT = 1
_CREATION_SECONDS = 30.0  # making collections and indexes waits for every member's disk
_BYTES_A_SECOND = 1 << 20  # the slowest link that a request allows for
_COMMITS_A_READ = 1000
_LONGEST_REPLY_BYTES = 16 << 20
_FEW_COMMITS, _SMALL_COMMIT_BYTES = 128, 16 << 10  # these come with the list of commits, and so in one request


def _kind_of_store(partitions: int) -> str:
    return f"{partitions} partitions" if partitions else "one store without partitions"


class SharedDatabase:
    """One connection, for all the logs that a process has open in a database. It is made when first needed."""

    def __init__(self, uri: str, partitions: int = 0, *, may_create: bool = True) -> None:
        self.address = Address(uri, "shared store")
        if self.address.database.lower() in ("admin", "config", "local"):  # "local" is not even replicated
            raise InvalidInputError(
                f"the database {self.address.database} is MongoDB's own; name another in the shared store's URI, "
                "and say where the user is defined with ?authSource=admin"
            )
        self._partitions, self._may_create = partitions, may_create
        self._server: Server | None = None
        self._is_checked = False
        self._lock = threading.Lock()
        self._users = 0

    def hold(self) -> None:
        with self._lock:
            self._users += 1

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            server = None if self._users else self._server
        if server:  # the driver says goodbye, which takes as long as the server likes
            goodbye = threading.Thread(target=server.close, name="ebbtide-shared-close", daemon=True)
            with suppress(RuntimeError):  # no thread can start once the interpreter is exiting
                goodbye.start()
                goodbye.join(0.1)

    @contextmanager
    def request(self, size: int = 0) -> Iterator[Server]:
        """What is done inside ends within a bounded time."""
        try:
            with self._lock:
                server = self._server = self._server or Server(self.address, TRY_SECONDS, retries_writes=False)
            with server.explained():
                if not self._is_checked:
                    self._check_layout(server)
                with pymongo.timeout(TRY_SECONDS + size / _BYTES_A_SECOND):
                    yield server
        except ReplicaError as error:
            raise UnreachableError(str(error)) from None

    def _create(self, server: Server) -> None:
        db = server.db
        if db.checkpoint.find_one({"_id": "log"}) or db.commits.find_one({"token": {"$exists": False}}):
            raise RefusedError(f"{self.address} holds a replica or other data; name an empty database")
        db.commits.create_indexes([pymongo.IndexModel(name, sparse=True) for name in ("owners_end", "erasure")])
        with suppress(DuplicateKeyError):
            db.layout.insert_one({"_id": "shared", "layout": _LAYOUT, "partitions": self._partitions})

    def _check_layout(self, server: Server) -> None:
        while True:
            with pymongo.timeout(TRY_SECONDS):
                if found := server.db.layout.find_one({"_id": "shared"}):
                    break
            if not self._may_create:
                return
            with pymongo.timeout(_CREATION_SECONDS):
                self._create(server)
        if found.get("layout") != _LAYOUT:
            raise RefusedError(f"{self.address} has a layout that this Ebbtide cannot read; upgrade it")
        if found["partitions"] != self._partitions:
            raise RefusedError(
                f"{self.address} holds {_kind_of_store(found['partitions'])}, and cannot be opened as "
                f"{_kind_of_store(self._partitions)}"
            )
        self._is_checked = True


class MongoLog:
    """A `Remote`. It has the database open until it is closed."""

    def __init__(self, database: SharedDatabase, partition: int = 0) -> None:
        database.hold()
        self.name = str(database.address)
        self._database = database
        self._base = partition * IDS_A_LOG
        self._leases = Leases(database.request, partition)

    def close(self) -> None:
        self._leases.close()
        self._database.release()

    def turn(self, catch_up: Callable[[], None]) -> AbstractContextManager[None]:
        return self._leases.turn(catch_up)

    def lease(self, actor: str) -> ActorLease:
        return self._leases.of_actor(actor)

    def _after(self, number: int) -> Document:
        return {"$gt": self._base + number, "$lt": self._base + IDS_A_LOG}

    def last(self) -> tuple[int, bytes]:
        return self._last_of({})

    def _last_of(self, wanted: Document) -> tuple[int, bytes]:
        """A linearizable read is answered only once the primary has heard from a majority that it still is one."""
        with self._database.request() as server:
            commits = server.db.commits.with_options(read_concern=ReadConcern("linearizable"))
            found = commits.find_one({"_id": self._after(0), **wanted}, {"head": True}, sort=[("_id", -1)])
        return (found["_id"] - self._base, found["head"]) if found else (0, b"")

    def commits(self, after: int) -> list[Commit]:
        """It lists them first, to know how long their reading may take."""
        start = self._base + after
        is_quick = [{"$gt": ["$_id", start]}, {"$lte": ["$_id", start + _FEW_COMMITS]}]
        is_quick.append({"$lte": ["$size", _SMALL_COMMIT_BYTES]})
        listing: list[Document] = [
            {"$match": {"_id": self._after(max(after - 1, 0))}},
            {"$sort": {"_id": 1}},
            {"$limit": _COMMITS_A_READ},
            {"$replaceWith": {"$cond": [{"$and": is_quick}, "$$ROOT", {"_id": "$_id", "size": "$size"}]}},
        ]
        with self._database.request() as server:
            listed = list(server.db.commits.aggregate(listing, batchSize=_COMMITS_A_READ + 1))
            if after and (not listed or listed.pop(0)["_id"] != start):
                raise UnreachableError(f"the shared store {self.name} does not give commit {after}")
            count = size = 0
            while count < len(listed) and listed[count]["_id"] == start + count + 1 and size < _LONGEST_REPLY_BYTES:
                count, size = count + 1, size + listed[count].get("size", 0)
            if all("record" in document for document in listed[:count]):
                return [self._commit(server, document) for document in listed[:count]]
        return self._read({"_id": {"$gt": start, "$lte": start + count}}, size)

    def erasures(self, after: int) -> list[Commit]:
        return self._read({"_id": self._after(after), "erasure": {"$in": ["logged", "finished"]}})

    def _read(self, wanted: Document, size: int = 0) -> list[Commit]:
        with self._database.request(size) as server:
            found = server.db.commits.find(wanted, batch_size=_COMMITS_A_READ).sort("_id")
            return [self._commit(server, document) for document in found]

    def _commit(self, server: Server, document: Document) -> Commit:
        try:
            records, checkpoints = msgspec.msgpack.decode(
                server.joined(document), type=tuple[list[bytes], dict[str, int]]
            )
            fields = {"number": document["_id"] - self._base, "records": records, "checkpoints": checkpoints}
            fields |= document | {"slots": b"".join(document["keys"])}
            return msgspec.convert([fields[name] for name in Commit._fields], Commit)
        except (msgspec.DecodeError, KeyError, TypeError):
            raise RefusedError(f"commit {document['_id']} in {self.name} is damaged; restore the database") from None

    def append(self, commit: Commit) -> bool:
        packed, slots = msgspec.msgpack.encode((commit.records, commit.checkpoints)), commit.slots
        document: Document = {"_id": self._base + commit.number, "token": commit.token, "position": commit.position}
        document |= {"head": commit.head, "size": len(packed) + len(slots), "first_owner": commit.first_owner}
        document["keys"] = [slots[start : start + SLOT_BYTES] for start in range(0, len(slots), SLOT_BYTES)]
        if slots:
            document["owners_end"] = self._base + commit.first_owner + len(document["keys"])
        if any(True for _ in commit.erased()):
            document["erasure"] = "logged"
        with self._database.request(document["size"]) as server:
            try:
                server.db.commits.insert_one(document | server.split(commit.token.hex(), packed))
                return True
            except DocumentTooLarge:
                raise InvalidInputError("too many memories were saved at once; save them in smaller batches") from None
            except DuplicateKeyError:
                # It may be this very commit, from an earlier try. Only what a majority holds settles that.
                if held := server.db.commits.find_one({"_id": document["_id"]}, {"token": True}):
                    return bool(held["token"] == commit.token)
        raise UnreachableError(f"the shared store {self.name} has no majority")

    def finish_erasures(self) -> None:
        """Just after an election, an ordinary read may miss an erase that was acknowledged."""
        while number := self._last_of({"erasure": "logged"})[0]:
            if not (found := self._read({"_id": self._base + number})):
                raise UnreachableError(f"the shared store {self.name} does not give commit {number}")
            owners = sorted(set(found[0].erased()), reverse=True)
            while owners:
                self._destroy_some(owners)
            with self._database.request() as server:
                server.db.commits.update_one({"_id": self._base + number}, {"$set": {"erasure": "finished"}})

    def _destroy_some(self, owners: list[int]) -> None:
        """It takes them from the end of the list, where the lowest is."""
        tombstones: dict[int, dict[str, Any]] = defaultdict(dict)
        wanted = {"_id": self._after(0), "owners_end": self._after(owners[-1])}
        with self._database.request(_BYTES_A_SECOND) as server:
            found = server.db.commits.find(wanted, {"first_owner": True, "owners_end": True})
            for held in found.sort("owners_end").limit(min(len(owners), _COMMITS_A_READ // 4)):
                while owners and self._base + owners[-1] < held["owners_end"]:
                    owner = owners.pop()
                    tombstones[held["_id"]][f"keys.{owner - held['first_owner']}"] = tombstone(owner)
            if not tombstones:
                raise RefusedError(f"{self.name} has lost the key {owners[-1]}; restore the database")
            server.db.commits.bulk_write([UpdateOne({"_id": id}, {"$set": keys}) for id, keys in tombstones.items()])

    def discard_unfinished_upload(self) -> None:
        """An upload writes its first commit last. Without that one, no machine can have used the others."""
        last = self.last()[0]
        with self._database.request(_LONGEST_REPLY_BYTES) as server:
            if last and not server.db.commits.find_one({"_id": self._base + 1}, {"_id": True}):
                server.db.commits.delete_many({"_id": self._after(1)})
