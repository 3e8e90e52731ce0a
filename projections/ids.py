"""Makes and parses ids. An id is a letter, a row number, and a check against typos and other stores' ids."""

import re
from zlib import crc32

from ebbtide.events import limits
from ebbtide.events.errors import NotFoundError
from ebbtide.projections.state import Owner, State

_SHAPE = re.compile(r"[a-z][0-9a-f]{11}")
_WITHOUT_ZEROS = re.compile(r"m[0-9a-f]{5,10}")  # as compact replies give a memory's
_LETTERS = "mtds"  # by Owner


def id_of(state: State, owner: int) -> str:
    check = crc32(owner.to_bytes(4) + state.meta.store) & 0xFFFF
    return f"{_LETTERS[state.memories.owner[owner]]}{owner << 16 | check:011x}"


def looks_like_id(name: str) -> bool:
    return bool(_SHAPE.fullmatch(name))


def row_of(state: State, identifier: object, kind: Owner | None = Owner.MEMORY) -> int:
    """The key slot that an id names. None accepts every kind of owner."""
    given, m = limits.string(identifier, "an id", limits.MAX_NAME), state.memories
    if _WITHOUT_ZEROS.fullmatch(given):
        given = f"m{given[1:]:0>11}"
    row = int(given[1:8], 16) if looks_like_id(given) else m.size
    if row < m.size and m.last_change[row] and kind in (None, m.owner[row]) and id_of(state, row) == given:
        return row
    raise NotFoundError(f"there is no {(kind or Owner.MEMORY).name.lower()} with the id {identifier!r}")
