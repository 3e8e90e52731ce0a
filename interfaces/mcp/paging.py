"""Pages through a list of memories by cursor, so that saving or forgetting between pages skips nothing.

A cursor names the first memory that was not shown, by the value that it is sorted on and its id. It also says at which
offset that memory stood, which is only where the search for it begins.
"""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from ebbtide import InvalidInputError, Reader, Record

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CURSOR = re.compile(r"([0-9]{1,10})_(-?[0-9]{1,20})_(m[0-9a-f]{11})")


def _time(record: Record) -> int:
    return (record.at - _EPOCH) // timedelta(microseconds=1)


_SORTED_ON: dict[str, Callable[[Record], int]] = {
    "oldest": _time,
    "newest": _time,
    "important": lambda record: round(record.importance * 10**9),
    "energetic": lambda record: round(record.energy * 10**15),
}


class Stretch(NamedTuple):
    """Part of a list. It holds one memory more than was asked for, if there is one, for the cursor to name."""

    records: Sequence[Record]
    order: str
    offset: int
    total: int

    def cursor(self, shown: int) -> str:
        first = self.records[shown]
        return f"{self.offset + shown}_{_SORTED_ON[self.order](first)}_{first.id}"


def stretch(
    memory: Reader, scopes: Sequence[str], order: str, start: int | str, count: int, filters: dict[str, Any]
) -> Stretch:
    """`count` current memories from `start` on, which is an offset or a cursor."""
    if isinstance(start, int):
        found = memory.list(scopes, order=order, offset=start, limit=count + 1, **filters)
        return Stretch(found, order, start, found.total)
    if not (parts := _CURSOR.fullmatch(start.strip())):
        raise InvalidInputError(f"{start!r:.100} is not a cursor: pass the last reply's, or none to start over")

    def place(value: int, id: str) -> tuple[int, int]:
        """Rises down the list. Ids rise in the order of saving, which settles ties."""
        sign = 1 if order == "oldest" else -1
        return sign * value, sign * int(id[1:], 16)

    offset, reach = int(parts[1]), count + 1
    while True:
        first = max(offset - reach, 0)
        found = memory.list(scopes, order=order, offset=first, limit=2 * reach + count, **filters)
        places = [place(_SORTED_ON[order](record), record.id) for record in found]
        mark = place(int(parts[2]), parts[3])
        if order == "energetic":  # every energy has ebbed since the last page
            mark = max([mark, *(now for now, record in zip(places, found, strict=True) if record.id == parts[3])])
        seen = sum(each < mark for each in places)
        if (seen or not first) and (len(found) - seen > count or first + len(found) >= found.total):
            return Stretch(found[seen : seen + count + 1], order, first + seen, found.total)
        offset, reach = min(offset, found.total), 4 * reach
