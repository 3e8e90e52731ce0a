"""Lists a store's replicas in its folder, so that an erase can name them even in a process that has no URI."""

from pathlib import Path

import msgspec

from ebbtide.store.files import FileLock, explained, replacing

NOTE_FILE = "replica.json"


class KnownReplica(msgspec.Struct, frozen=True):
    address: str
    position: int  # it held everything up to here, erasures included, when it was last heard from


def known_replicas(folder: Path) -> dict[str, KnownReplica]:
    """By the replica's own id, since one replica may go by several addresses."""
    try:
        return msgspec.json.decode((folder / NOTE_FILE).read_bytes(), type=dict[str, KnownReplica])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, msgspec.DecodeError, RecursionError):
        return {"": KnownReplica(f"an address lost from {NOTE_FILE}", 0)}


def record_replica(folder: Path, replica: str, entry: KnownReplica) -> None:
    with explained(f"write {folder / NOTE_FILE}"), FileLock(folder / "replica.lock"):
        before = known_replicas(folder)
        after = {id: other for id, other in before.items() if id and other.address != entry.address}
        after[replica] = entry
        if after != before:
            with replacing(folder / NOTE_FILE) as file:
                file.write(msgspec.json.format(msgspec.json.encode(after)) + b"\n")
