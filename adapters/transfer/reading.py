"""Reads one file in its format."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from ebbtide.adapters.files.textfiles import NotTextError
from ebbtide.adapters.transfer.dates import Dates
from ebbtide.adapters.transfer.folders import File
from ebbtide.adapters.transfer.formats import READERS, UnrecognisedError, detect
from ebbtide.adapters.transfer.messages import cleaned
from ebbtide.adapters.transfer.source import Bad, Entry, Item, Note, Source, nameable
from ebbtide.events.errors import InvalidInputError


class Reading:
    """`format` is None if the file cannot be read, and `entries` then says why."""

    def __init__(
        self, file: File, format: str | None, day_first: bool | None, lookups: dict[tuple[object, ...], Any]
    ) -> None:
        self.source = Source(file.path, file.name, Dates(day_first, self._survey), lookups)
        self._file = file
        self._fault: Bad | Note | None = None
        self.format: str | None = None
        try:
            self.format = format or detect(self.source)
        except (InvalidInputError, OSError) as error:
            self._fault = self._complaint(error)

    def _survey(self) -> set[bool]:
        assert self.format
        deque(READERS[self.format].read(probe := Source(self.source.path, self.source.name, Dates())), maxlen=0)
        return probe.dates.proven

    def _complaint(self, error: InvalidInputError | OSError) -> Bad | Note:
        if isinstance(error, OSError):
            return Bad(0, f"cannot be read: {error.strerror}")
        reason = nameable(str(error).removeprefix(f"{self._file.path} "))
        passed_over = isinstance(error, NotTextError | UnrecognisedError) and not self._file.named
        return Note(0, f"skipped: {reason}", unread=True) if passed_over else Bad(0, reason)

    def entries(self) -> Iterator[Entry]:
        try:
            for entry in READERS[self.format].read(self.source) if self.format else ():
                yield from cleaned(entry) if isinstance(entry, Item) and entry.said else [entry]
        except (InvalidInputError, OSError) as error:
            self._fault = self._complaint(error)
        if self._fault:
            yield self._fault
        if left_out := self.source.left_out.most_common(20):
            yield Note(0, "left out: " + ", ".join(f"{kind} ({count:,})" for kind, count in left_out))
