"""One key per memory, task or debate, so that destroying a key erases from an immutable log.

The keys lie beside the data: sealing is for erasure, not for secrecy.
"""

import os
import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count, repeat, takewhile
from operator import add, itemgetter
from pathlib import Path
from typing import Any
from zlib import crc32

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ebbtide.events.errors import DamagedStoreError
from ebbtide.store.files import explained, replacing

KEY_FILE = "keys"
SLOT_BYTES = 32  # divides a sector, so a tombstone is written whole or not at all
UNFINISHED = b"unfinished backup\n".ljust(2 * SLOT_BYTES)  # the key file of a copy that is still being made

_MAGIC = b"ebbtide keys 1\n\0"
_KEY_BYTES = 16
_NONCE_BYTES = 12
_BLOCK = 1024
_NEARBY = 32  # slots
_LIVE, _TOMBSTONE = b"live key", b"erased\0\0"
_SLOT = struct.Struct(">16s8sI")  # key, mark, owner; a CRC-32 of these follows
_CRC, _KEY_OF_SLOT = struct.Struct(">I"), struct.Struct("16s16x")
_nonce, _body = itemgetter(slice(_NONCE_BYTES)), itemgetter(slice(_NONCE_BYTES, None))
_cipher: Callable[[Any], AESGCM] = AESGCM


def _slot(owner: int, key: bytes, mark: bytes) -> bytes:
    fields = _SLOT.pack(key, mark, owner)
    return fields + crc32(fields).to_bytes(4)


def _live_key(owner: int, slot: bytes) -> bytes | None:
    """None if the slot is a tombstone, or is damaged."""
    return key if slot == _slot(owner, key := slot[:_KEY_BYTES], _LIVE) else None


def _pieces(whole: bytes, size: int) -> list[bytes]:
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def tombstone(owner: int) -> bytes:
    return _slot(owner, bytes(_KEY_BYTES), _TOMBSTONE)


def new_slot(owner: int) -> bytes:
    return _slot(owner, os.urandom(_KEY_BYTES), _LIVE)


def _live_slots(owners: Iterable[int], keys: Iterable[bytes]) -> bytes:
    """`_slot` for many, without a Python call for each."""
    fields = list(map(_SLOT.pack, keys, repeat(_LIVE), owners))
    return b"".join(map(add, fields, map(_CRC.pack, map(crc32, fields))))


def write_key_file(folder: Path, store: bytes, slots: bytes = b"") -> None:
    with replacing(folder / KEY_FILE) as file:
        file.write(_MAGIC + store + slots)


class Keys:
    """The key file. Keys are read afresh each time, so a tombstone takes effect in every process."""

    def __init__(self, folder: Path, store: bytes, *, read_only: bool) -> None:
        self._store = store
        self._path = folder / KEY_FILE
        self._synced = 0
        if not self._path.exists():
            raise DamagedStoreError(f"the key file {self._path} is missing, and no memory reads without it")
        with explained(f"open the key file {self._path}"):
            self._file = self._path.open("rb" if read_only else "r+b", buffering=0)
        if self._file.read(SLOT_BYTES) != _MAGIC + store:
            self.close()
            raise DamagedStoreError(f"the key file {self._path} is damaged or belongs to another store")

    def close(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return os.fstat(self._file.fileno()).st_size // SLOT_BYTES - 1

    def require(self, used: int) -> None:
        if len(self) < used:
            raise DamagedStoreError(f"the key file {self._path} is cut short: {used} keys are in use")

    def provide(self, used: int, more: int) -> None:
        """Have synced keys for the next `more` owners. The write transaction keeps other providers out."""
        if used + more <= self._synced:
            return
        with explained("add keys to the key file"):
            self.require(used)
            # Spares may be torn by a crash or a full disk, so trust only those that check out.
            spares = _pieces(self.slots(used, used + more + _BLOCK), SLOT_BYTES)
            have = used + len(list(takewhile(bool, map(_live_key, count(used), spares))))
            if have < used + more:
                owners = range(have, used + more + _BLOCK)
                self._write(have, _live_slots(owners, _pieces(os.urandom(_KEY_BYTES * len(owners)), _KEY_BYTES)))
                have = owners.stop
            os.fsync(self._file.fileno())
        self._synced = have

    def seal(self, owner: int, plain: bytes) -> bytes:
        return self._sealed(owner, self._key(owner), os.urandom(_NONCE_BYTES), plain)

    def seal_all(self, owners: Sequence[int], plains: Iterable[bytes]) -> list[bytes]:
        nonces = _pieces(os.urandom(_NONCE_BYTES * len(owners)), _NONCE_BYTES)
        if None in (keys := self._keys(owners)):
            return list(map(self._sealed, owners, keys, nonces, plains))
        return list(map(add, nonces, map(AESGCM.encrypt, map(_cipher, keys), nonces, plains, self._labels(owners))))

    def _labels(self, owners: Iterable[int]) -> Iterable[bytes]:
        """What ties each seal to its store and owner. With this, many are sealed without a Python call for each."""
        return map(self._store.__add__, map(_CRC.pack, owners))

    def _sealed(self, owner: int, key: bytes | None, nonce: bytes, plain: bytes) -> bytes:
        if key is None:
            raise DamagedStoreError(f"key {owner} is erased, but the log does not say so")
        return nonce + AESGCM(key).encrypt(nonce, plain, self._store + owner.to_bytes(4))

    def unseal(self, owner: int, sealed: bytes, position: int) -> bytes | None:
        """The plain bytes, or None once the owner is erased."""
        return self._unsealed(owner, self._key(owner), sealed, position)

    def unseal_all(self, owners: Sequence[int], seals: Iterable[bytes], positions: Iterable[int]) -> list[bytes | None]:
        keys, seals = self._keys(owners), list(seals)
        with suppress(InvalidTag, ValueError, TypeError):  # a broken seal, or an erased key
            ciphers = map(_cipher, keys)
            return list(map(AESGCM.decrypt, ciphers, map(_nonce, seals), map(_body, seals), self._labels(owners)))
        return list(map(self._unsealed, owners, keys, seals, positions))

    def _unsealed(self, owner: int, key: bytes | None, sealed: bytes, position: int) -> bytes | None:
        if key is None:
            return None
        nonce, body = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            return AESGCM(key).decrypt(nonce, body, self._store + owner.to_bytes(4))
        except (InvalidTag, ValueError):
            raise DamagedStoreError(f"the seal at position {position} is broken", position) from None

    def is_erased(self, owner: int) -> bool:
        return self._key(owner) is None

    def not_live(self, used: int) -> set[int]:
        """The owners whose slots are tombstones, damaged or missing. It is far quicker than asking about each."""
        found: set[int] = set()
        for first in range(0, used, _BLOCK):
            owners = range(first, min(first + _BLOCK, used))
            slots = self.slots(first, owners.stop).ljust(SLOT_BYTES * len(owners))
            if slots != _live_slots(owners, [key for (key,) in _KEY_OF_SLOT.iter_unpack(slots)]):
                pairs = zip(owners, _pieces(slots, SLOT_BYTES), strict=True)
                found.update(owner for owner, slot in pairs if not _live_key(owner, slot))
        return found

    def destroy(self, owners: Iterable[int]) -> None:
        for owner in owners:
            if self.slots(owner, owner + 1) != tombstone(owner):
                self._write(owner, tombstone(owner))
        os.fsync(self._file.fileno())

    def slots(self, start: int, stop: int) -> bytes:
        """Slots as stored, for backups and replicas."""
        return os.pread(self._file.fileno(), (stop - start) * SLOT_BYTES, (start + 1) * SLOT_BYTES)

    def exported(self, used: int, erased: Iterable[int]) -> bytes:
        """The slots in use, each checked, with a tombstone even where an erase is still unfinished."""
        self.require(used)
        slots = bytearray(self.slots(0, used))
        for owner in erased:
            slots[owner * SLOT_BYTES : (owner + 1) * SLOT_BYTES] = tombstone(owner)
        for owner in range(used):
            slot = bytes(slots[owner * SLOT_BYTES : (owner + 1) * SLOT_BYTES])
            if not _live_key(owner, slot) and slot != tombstone(owner):
                key = self._key(owner)  # it is damaged, or was read as its tombstone was being written
                slots[owner * SLOT_BYTES : (owner + 1) * SLOT_BYTES] = (
                    _slot(owner, key, _LIVE) if key else tombstone(owner)
                )
        return bytes(slots)

    def _damaged(self, owner: int) -> DamagedStoreError:
        return DamagedStoreError(f"slot {owner} of the key file {self._path} is damaged")

    def put(self, start: int, slots: bytes) -> None:
        """Write slots as a replica holds them."""
        with explained("write the key file"):
            self._write(start, slots)
            os.fsync(self._file.fileno())

    def _write(self, start: int, slots: bytes) -> None:
        done = 0
        while done < len(slots):
            done += os.pwrite(self._file.fileno(), slots[done:], (start + 1) * SLOT_BYTES + done)

    def _keys(self, owners: Sequence[int]) -> list[bytes | None]:
        """A read costs as much as a seal, so slots that lie close together are read at once."""
        first, last = min(owners, default=0), max(owners, default=0)
        if first < 0 or last - first >= _NEARBY * (len(owners) - 1):
            return list(map(self._key, owners))
        slots = self.slots(first, last + 1)
        if len(slots) == SLOT_BYTES * len(owners):
            keys = [key for (key,) in _KEY_OF_SLOT.iter_unpack(slots)]
            if slots == _live_slots(owners, keys):
                return keys
        return [
            _live_key(owner, slots[(start := (owner - first) * SLOT_BYTES) : start + SLOT_BYTES]) or self._key(owner)
            for owner in owners
        ]

    def _key(self, owner: int) -> bytes | None:
        for _ in range(3):  # a read can overlap the write of a tombstone
            slot = os.pread(self._file.fileno(), SLOT_BYTES, (owner + 1) * SLOT_BYTES)
            if key := _live_key(owner, slot):
                return key
            if slot == tombstone(owner):
                return None
        raise self._damaged(owner)


class PendingKeys(Keys):
    """For a writer that may lose a race: new keys stay in memory, since their slots may go to the winner."""

    def __init__(self, folder: Path, store: bytes) -> None:
        super().__init__(folder, store, read_only=True)
        self.pending: dict[int, bytes] = {}  # slots by owner

    def provide(self, used: int, more: int) -> None:
        self.pending |= {owner: new_slot(owner) for owner in range(used, used + more) if owner not in self.pending}

    def _keys(self, owners: Sequence[int]) -> list[bytes | None]:
        return list(map(self._key, owners)) if self.pending else super()._keys(owners)

    def _key(self, owner: int) -> bytes | None:
        return slot[:_KEY_BYTES] if (slot := self.pending.get(owner)) else super()._key(owner)
