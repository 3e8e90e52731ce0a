"""Parses the dates and times in imported files, and refuses one that could be read in two ways."""

import re
import reprlib
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from dateutil import parser

from ebbtide.events.errors import InvalidInputError
from ebbtide.events.lazy import lazy

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_LONGEST = 100
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")
_SHORT_DATE = re.compile(r"(?<![\d:./-])(\d{1,2}) ?([/.-]) ?(\d{1,2}) ?\2 ?(\d{4}|\d\d)(?!\d)")
_EAST_ASIAN = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_ZONE_BEFORE_OFFSET = re.compile(
    r"(?:GMT|UTC) ?(?=[+-]\d)|(?<=[+-]\d{4}) \([A-Za-z ]+\)$"
)  # dateutil would turn GMT+1 round
# In hours. CST, IST and BST are left out, as each names several zones.
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


def day(value: date) -> datetime:
    """Days are UTC in a store, so a date without a time of day is too."""
    return datetime(value.year, value.month, value.day, tzinfo=UTC)


def _zone(name: str | None, offset: int | None) -> int | None:
    if offset is not None or name is None:
        return offset
    if name not in _ZONES:
        raise InvalidInputError(f"the time zone {name} is unknown or ambiguous; write an offset such as +01:00")
    return _ZONES[name] * 3600


def _from_number(number: float) -> datetime:
    if 19_000_101 <= number <= 21_001_231 and number == int(number):
        return day(date.fromisoformat(str(int(number))))
    if 20_000 <= number < 80_000:  # a spreadsheet's count of days: 1954 to 2119
        whole = day(_SPREADSHEET_EPOCH + timedelta(days=int(number)))
        return whole.replace(tzinfo=None) + timedelta(seconds=round(number % 1 * 86_400)) if number % 1 else whole
    if 0 < abs(number) < 20_000:
        raise ValueError(number)
    per_second = next((unit for unit in (1, 10**3, 10**6) if abs(number) < unit * 10**11), 10**9)
    return _EPOCH + timedelta(seconds=number / per_second)


class Dates:
    """Reads the times of one file.

    `survey` gives the orders of day and month that the whole file proves. It runs at the first date in doubt.
    """

    def __init__(self, day_first: bool | None = None, survey: Callable[[], set[bool]] = set) -> None:
        self.day_first = day_first
        self._survey = survey
        self.proven: set[bool] = set()

    @lazy
    def _order(self) -> bool | None:
        if self.day_first is not None:
            return self.day_first
        proven = self._survey()
        return proven.pop() if len(proven) == 1 else None

    def read(self, value: object, what: str) -> datetime:
        try:
            if isinstance(value, int | float) and not isinstance(value, bool):
                return _from_number(value)
            if isinstance(value, str) and len(value) <= _LONGEST:
                return self._from_text(" ".join(value.split()).removeprefix("'"), what)
        except InvalidInputError:
            raise
        except (ValueError, ArithmeticError):
            pass
        raise InvalidInputError(f"{what} is {reprlib.repr(value)}, which is not a whole date; write it as 2026-01-31")

    def _from_text(self, text: str, what: str) -> datetime:
        if _NUMBER.fullmatch(text):
            return _from_number(float(text.replace(",", ".")))
        if text[10:11] == "T":  # by far the most common, and it needs none of what follows
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        text = _EAST_ASIAN.sub(r"\1-\2-\3 ", _ZONE_BEFORE_OFFSET.sub("", text)).strip()
        text = _SHORT_DATE.sub(lambda found: self._in_order(found, what), text, count=1)
        with suppress(ValueError):
            return day(date.fromisoformat(text))
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        # dateutil fills what is missing from a default, so two defaults show what was missing.
        defaults = (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))  # noqa: DTZ001 - no zone means local time
        one, other = (parser.parse(text, default=default, tzinfos=_zone) for default in defaults)
        if one.date() != other.date():
            raise ValueError(text)
        return one if one.hour == other.hour else day(one)

    def _in_order(self, found: re.Match[str], what: str) -> str:
        first, second, year = int(found[1]), int(found[3]), int(found[4])
        if len(found[4]) == 2:
            if found[2] == "-" and self.day_first is None:
                raise InvalidInputError(
                    f"{what} is {found[0]!r}, which is ambiguous: the year may come first; "
                    "write it in full, or pass --day-first or --month-first"
                )
            year += 2000 if year < 69 else 1900
        day_first: bool | None
        if (first > 12) != (second > 12):
            day_first = first > 12
            self.proven.add(day_first)
        elif first == second or first > 12:
            day_first = True
        elif (day_first := self._order) is None:
            if found[2] != ".":  # nobody puts the month first between dots
                raise InvalidInputError(
                    f"{what} is {found[0]!r}, which is ambiguous: the day or the month may come first; "
                    "pass --day-first or --month-first"
                )
            day_first = True
        return (date(year, second, first) if day_first else date(year, first, second)).isoformat()
