"""Whatever bytes it is given, the decoder gives an event or a clear error."""

from contextlib import suppress
from hashlib import sha256

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide import DamagedStoreError, StoreError
from ebbtide.events import codec
from ebbtide.events.base import Basis
from ebbtide.events.policy import Policy
from ebbtide.events.vocabulary import Archived, Created, Remembered, Touched

SEEDED = settings(max_examples=1000, deadline=None, derandomize=True, database=None)
BODIES = [
    Created(bytes(16), Policy()),
    Remembered(0, "scope", 1, 2, 3, False, True, b"sealed", None),
    Archived(0, Basis(1, "reason", 1, {"energy": 1})),
]
RECORDS = [codec.pack(codec.Envelope(1, 0, "caller", 0, body), codec.GENESIS) for body in BODIES]
KINDS = [codec.kind_of(body) for body in codec.EVENTS]
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=3)
    | st.binary(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=8,
)


def decodes_or_explains(record):
    with suppress(StoreError):
        assert isinstance(codec.unpack(1, record), codec.Envelope)


@SEEDED
@given(st.sampled_from(RECORDS), st.integers(0, 999), st.integers(0, 4), st.binary(max_size=6))
def test_mangled_bytes_fail_the_hash_and_never_crash_the_decoder(record, place, length, patch):
    place %= len(record)
    mangled = record[:place] + patch + record[place + length :]
    decodes_or_explains(mangled)
    if mangled != record:
        with pytest.raises(StoreError, match="hash"):
            codec.check(1, mangled, codec.GENESIS)


@settings(SEEDED, max_examples=300)
@given(st.sampled_from(KINDS), st.lists(VALUES, max_size=9))
def test_any_fields_under_a_known_tag_never_crash_the_decoder(kind, fields):
    decodes_or_explains(codec.GENESIS + msgspec.msgpack.encode([1, 0, "caller", 0, [kind, *fields]]))


def test_deep_nesting_is_an_error_and_not_a_crash():
    with pytest.raises(StoreError):
        codec.unpack(1, codec.GENESIS + b"\x91" * 100_000)


def test_an_ill_typed_event_is_stopped_before_it_is_written():
    with pytest.raises(msgspec.ValidationError):
        codec.pack(codec.Envelope(1, 0, "caller", 0, Touched("one", 0)), codec.GENESIS)


@pytest.mark.parametrize("bad", [0, 2, 4])
@pytest.mark.parametrize("fault", ["hash", "payload"])
def test_a_page_gives_its_events_up_to_the_bad_one_and_names_that(bad, fault):
    events, records, head = [codec.Envelope(1, at, "caller", 0, Touched(at, 0)) for at in range(5)], [], codec.GENESIS
    for place, event in enumerate(events):
        record = codec.pack(event, head)
        if place == bad:
            record = bytes(32) + record[32:] if fault == "hash" else sha256(head + b"\xc1").digest() + b"\xc1"
        records.append(record)
        head = record[:32]
    given = []
    with pytest.raises(DamagedStoreError) as raised:
        given.extend(codec.unpack_all(10, records, codec.GENESIS))
    assert (given, raised.value.position) == (events[:bad], 10 + bad)
