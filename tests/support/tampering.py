"""A store with some life in it, and ways to read and damage its files without going through Ebbtide."""

from contextlib import contextmanager
from hashlib import sha256

import lmdb
import msgspec

from ebbtide.events.codec import GENESIS, HASH_BYTES, unpack


def live_a_little(memory, clock):
    """Returns the ids by role. Every actor decides something."""
    ids = {
        "kiln": memory.remember("The kiln fires on Mondays", tags=["pottery"]).id,
        "twin": memory.remember("the kiln fires on Mondays.").id,
        "rule": memory.remember("Always lock the glaze cupboard").id,
        "open": memory.remember("The north gate of the yard is open on Sundays").id,
        "shut": memory.remember("The north gate of the yard is not open on Sundays").id,
        "far": memory.remember("Ferry tickets are sold at the kiosk", scope="travel").id,
    }
    memory.consolidate()
    for _ in range(2):
        clock.advance(days=1)
        memory.touch(ids["rule"])
    memory.relate(ids["rule"], ids["kiln"], "guards")
    clock.advance(days=90)
    memory.consolidate()
    return ids


@contextmanager
def raw_events(folder):
    """The events table of a closed store, in a write transaction."""
    with (
        lmdb.open(str(folder), max_dbs=2, map_size=1 << 30) as env,
        env.begin(env.open_db(b"events"), write=True) as txn,
    ):
        yield txn


def rewrite(folder, position, change):
    """Replace an event by `change(envelope)`, and mend the hash chain as a careful forger would."""
    with raw_events(folder) as txn:
        previous = GENESIS
        for key, record in list(txn.cursor()):
            payload = record[HASH_BYTES:]
            if int.from_bytes(key) == position:
                payload = msgspec.msgpack.encode(change(unpack(position, record)))
            previous = sha256(previous + payload).digest()
            txn.put(key, previous + payload)


def cut_off(folder, last):
    with raw_events(folder) as txn:
        for key in list(txn.cursor().iternext(values=False))[last:]:
            txn.delete(key)


def flip_event(folder, position, offset=-1):
    with raw_events(folder) as txn:
        record = bytearray(txn.get(position.to_bytes(8)))
        record[offset] ^= 1
        txn.put(position.to_bytes(8), bytes(record))


def flip(path, offset, bits=0xFF):
    with path.open("r+b") as file:
        file.seek(offset)
        (byte,) = file.read(1)
        file.seek(offset)
        file.write(bytes([byte ^ bits]))
