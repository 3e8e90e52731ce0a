"""The report of an import: its counts, and its problems and notes by file and line."""

from msgspec import Struct

_MOST_REMARKS = 10_000


class Remark(Struct, frozen=True):
    file: str
    line: int  # 0 if it is about the whole file
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class ImportReport(Struct):
    """A dry run does not look at the store, so it counts every memory and link that it read as new."""

    dry_run: bool = False
    imported: int = 0  # new memories
    repeats: int = 0  # memories that the store already had
    links: int = 0  # new links
    failed: int = 0  # rows and files that could not be read
    files: dict[str, str] = {}  # each file that was read, with its format
    problems: list[Remark] = []  # the first 10,000 of the failures
    notes: list[Remark] = []  # what was left out on purpose
    more_notes: int = 0  # notes past the first 10,000
    updated: int = 0  # memories that a sync gave a new text or new labels
    forgotten: int = 0  # memories whose text a sync no longer found

    @property
    def ok(self) -> bool:
        return not self.failed

    def fail(self, file: str, line: int, message: str) -> None:
        self.failed += 1
        if len(self.problems) < _MOST_REMARKS:
            self.problems.append(Remark(file, line, message))

    def note(self, file: str, line: int, message: str) -> None:
        if len(self.notes) < _MOST_REMARKS:
            self.notes.append(Remark(file, line, message))
        else:
            self.more_notes += 1
