"""What a store remembers of its replicas, so that an erase can name them in a process that has no URI."""

from pathlib import Path

import msgspec

from ebbtide.store.files import FileLock, explained, replacing

NOTE_FILE = "replica.json"


class Noted(msgspec.Struct, frozen=True):
    address: str
    position: int  # it held everything up to here, erasures included, when it was last heard from


def noted(folder: Path) -> dict[str, Noted]:
    """By the replica's own id, since one replica may go by several addresses."""
    try:
        return msgspec.json.decode((folder / NOTE_FILE).read_bytes(), type=dict[str, Noted])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, msgspec.DecodeError, RecursionError):
        return {"": Noted(f"an address lost from {NOTE_FILE}", 0)}


def note(folder: Path, replica: str, entry: Noted) -> None:
    with explained(f"write {folder / NOTE_FILE}"), FileLock(folder / "replica.lock"):
        before = noted(folder)
        after = {id: other for id, other in before.items() if id and other.address != entry.address}
        after[replica] = entry
        if after != before:
            with replacing(folder / NOTE_FILE) as file:
                file.write(msgspec.json.format(msgspec.json.encode(after)) + b"\n")
