"""Saves the projections to one memory-mapped file, so that a store opens quickly. It can always be rebuilt."""

import mmap
import os
import sys
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

from ebbtide.projections.search.identities import Identities
from ebbtide.projections.search.index import Index
from ebbtide.projections.search.postings import Postings, Segment
from ebbtide.projections.search.vectors import Windows
from ebbtide.projections.state import State, StoreMeta
from ebbtide.projections.table import Array, Table
from ebbtide.store.files import replacing

SNAPSHOT_FILE = "snapshot"
FOLD_VERSION = 10  # raise it whenever a fold, a table or the analysis of text changes

_MAGIC = f"ebbtide snapshot {FOLD_VERSION} {sys.byteorder}\n".encode()
_ALIGN = 64
# Hashing a large file at each open would cost what the snapshot saves. So it is published with this
# modification time, which any later write replaces, and is hashed only if small or no longer so stamped.
_STAMP_NS = 10**18
_ALWAYS_HASH_BYTES = 16 << 20


class Projections(NamedTuple):
    state: State
    search: Index
    identities: Identities


class Snapshot(NamedTuple):
    projections: Projections
    head: bytes  # the hash of the event at the state's position


class _Part(msgspec.Struct, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    spare: int  # rows of zeros after the array, so that it can grow without being copied
    offset: int
    checksum: int


class _Manifest(msgspec.Struct):
    position: int
    head: bytes
    meta: StoreMeta
    parts: dict[str, _Part]


def _tables(state: State, index: Index) -> dict[str, Table]:
    vectors: dict[str, Table] = {"windows": index.windows, "planes": index.windows.planes}
    return state.tables() | {"documents": index.documents, "labels": index.labels} | vectors


def write(folder: Path, snapshot: Snapshot) -> None:
    """The index and the identities must have caught up with the state."""
    state, index, identities = snapshot.projections
    parts: dict[str, _Part] = {}
    with replacing(folder / SNAPSHOT_FILE) as file:
        file.write(_MAGIC)
        for prefix, table in _tables(state, index).items():
            for name, array in table.arrays().items():
                parts[f"{prefix}.{name}"] = _write_array(file, array, spare=16 + table.size // 32)
        for segment in index.postings.compacted():
            for name, array in segment._asdict().items():
                parts[f"postings.{name}"] = _write_array(file, array)
        for name, array in zip(("prints", "rows"), identities.arrays(state), strict=True):
            parts[f"identities.{name}"] = _write_array(file, array)
        parts["queue"] = _write_array(file, np.frombuffer(state.packed_queue, np.uint8))
        manifest = msgspec.msgpack.encode(_Manifest(state.position, snapshot.head, state.meta, parts))
        file.write(manifest + len(manifest).to_bytes(8) + xxh3_64(manifest).digest())
        file.flush()
        os.utime(file.fileno(), ns=(_STAMP_NS, _STAMP_NS))


def _write_array(file: BinaryIO, array: Array, spare: int = 0) -> _Part:
    offset = file.seek(-file.tell() % _ALIGN, os.SEEK_CUR)
    flat = array.reshape(-1).data
    file.write(flat)
    # Not a hole: reading one through the map is a SIGBUS on a full tmpfs.
    file.write(bytes(spare * array.itemsize * int(np.prod(array.shape[1:]))))
    return _Part(array.dtype.name, array.shape, spare, offset, xxh3_64_intdigest(flat))


def load(folder: Path, *, thorough: bool = False) -> Snapshot | None:
    """None if there is no snapshot, or if it is damaged or from another version."""
    try:
        with (folder / SNAPSHOT_FILE).open("rb") as file:
            stat = os.fstat(file.fileno())
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        manifest = mapped[-16 - int.from_bytes(mapped[-16:-8]) : -16]
        if mapped[: len(_MAGIC)] != _MAGIC or xxh3_64(manifest).digest() != mapped[-8:]:
            return None
        check = thorough or stat.st_size <= _ALWAYS_HASH_BYTES or stat.st_mtime_ns != _STAMP_NS
        return _assembled(mapped, msgspec.msgpack.decode(manifest, type=_Manifest), check)
    except (OSError, ValueError, KeyError, TypeError, msgspec.DecodeError):
        return None


def _assembled(mapped: mmap.mmap, manifest: _Manifest, check: bool) -> Snapshot | None:
    arrays: dict[str, Array] = {}
    for name, part in manifest.parts.items():
        size, *rest = part.shape
        array = arrays[name] = np.ndarray((size + part.spare, *rest), part.dtype, mapped, part.offset)
        if check and (xxh3_64_intdigest(array[:size].reshape(-1).data) != part.checksum or array[size:].any()):
            return None
    state, index = State(), Index()
    state.position, state.meta, state.packed_queue = manifest.position, manifest.meta, arrays["queue"].data
    index.windows, index.embedder_position = Windows(state.meta.dimensions), state.meta.embedder_position
    for prefix, table in _tables(state, index).items():
        names = {name: f"{prefix}.{name}" for name in table.arrays()}
        size = manifest.parts[next(iter(names.values()))].shape[0]
        table.adopt({name: arrays[stored] for name, stored in names.items()}, size)
    if "postings.keys" in arrays:
        index.postings = Postings([Segment(*(arrays[f"postings.{name}"] for name in Segment._fields))])
    index.changes_seen = state.changes.size
    identities = Identities(arrays["identities.prints"], arrays["identities.rows"], state.changes.size)
    return Snapshot(Projections(state, index, identities), manifest.head)
