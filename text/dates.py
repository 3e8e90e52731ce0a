"""The days that a query names. Days are UTC, counted from 1970."""

import re
from collections.abc import Iterator
from datetime import date

_EPOCH = date(1970, 1, 1).toordinal()
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:{_DAY}\s+(?:of\s+)?)?({_MONTHS})\b(?:\s+{_DAY}\b)?(?:,?\s*(\d{{4}})\b)?"
    r"|\b((?:19|20)\d\d)-(\d\d)(?:-(\d\d))?\b|\b(?:in|of|during)\s+((?:19|20)\d\d)\b",
    re.IGNORECASE | re.ASCII,
)
_RELATIVE = re.compile(r"\b(today|yesterday|(?:last|this) (?:week|month))\b", re.IGNORECASE)
_DAYS_BACK = {
    "today": (0, 0),
    "yesterday": (1, 1),
    "this week": (7, 0),
    "last week": (14, 3),
    "this month": (31, 0),
    "last month": (62, 14),
}


def has_date(query: str) -> bool:
    return bool(_DATE.search(query))


def without_dates(query: str) -> str:
    return _RELATIVE.sub(" ", _DATE.sub(" ", query))


def named_days(query: str, years: range) -> Iterator[tuple[int, int]]:
    """The first and last day of each date, month or year. One without a year stands for each of `years`."""
    for match in _DATE.finditer(query):
        day_before, month_name, day_after, year, iso_year, iso_month, iso_day, whole_year = match.groups()
        if match[0] in ("may", "march") or (match[0] == "May" and match.start() == 0):
            continue  # a verb
        month = _MONTHS.split("|").index(month_name.casefold()) + 1 if month_name else int(iso_month or 0)
        day, stated = int(day_before or day_after or iso_day or 0), year or iso_year or whole_year
        for each in [int(stated)] if stated else years:
            try:
                first, end = date(each, month or 1, day or 1).toordinal(), month or 12
                last = first if day else date(each + end // 12, end % 12 + 1, 1).toordinal() - 1
            except ValueError:
                continue
            yield first - _EPOCH, last - _EPOCH


def relative_days(query: str, today: int) -> Iterator[tuple[int, int]]:
    for phrase in _RELATIVE.findall(query):
        furthest, nearest = _DAYS_BACK.get(phrase.lower(), (0, 0))
        yield today - furthest, today - nearest
