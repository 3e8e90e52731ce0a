"""Sealing and unsealing many at once gives what one at a time does."""

import pytest

from ebbtide import DamagedStoreError
from ebbtide.store.keys import KEY_FILE, SLOT_BYTES


@pytest.mark.parametrize("owners", [[], [3], [2, 3, 4], [4, 5, 6], [6, 5, 4], [4, 4, 6], [5, 3, 4, 9, 3], [0, 3, 900]])
def test_many_seals_are_made_and_opened_as_one_is(memory, owners):
    keys, plains = memory._store.keys, [f"text {place}".encode() for place in range(len(owners))]
    keys.provide(0, 1000)
    seals = keys.seal_all(owners, plains)
    assert [keys.unseal(owner, seal, 1) for owner, seal in zip(owners, seals, strict=True)] == plains
    assert len({seal[:12] for seal in seals}) == len(seals), "a nonce was used twice"
    keys.destroy([3])
    kept = [None if owner == 3 else plain for owner, plain in zip(owners, plains, strict=True)]
    assert keys.unseal_all(owners, seals, [1] * len(owners)) == kept


def test_a_damaged_key_among_many_is_not_taken_for_an_erased_one(memory):
    keys = memory._store.keys
    keys.provide(0, 10)
    seals = keys.seal_all([1, 2, 3], [b"a", b"b", b"c"])
    with (memory.path / KEY_FILE).open("r+b") as file:
        file.seek(3 * SLOT_BYTES)
        file.write(bytes(8))
    with pytest.raises(DamagedStoreError):
        keys.unseal_all([1, 2, 3], seals, [1, 1, 1])


def test_the_slots_that_are_not_live_are_found_in_any_block(memory):
    keys = memory._store.keys
    keys.provide(0, 2500)
    keys.destroy([3, 2047])
    keys.put(1024, bytes(SLOT_BYTES))
    assert keys.not_live(2048) == {3, 1024, 2047} and keys.not_live(3) == set()
    assert keys.not_live(len(keys) + 1) == {3, 1024, 2047, len(keys)}
