"""Dates that are written out, such as "5 May" or "2026-05". Days are UTC, counted from 1970."""

import re
from collections.abc import Iterator
from datetime import date

from ebbtide.events.lazy import lazy_pattern

EPOCH = date(1970, 1, 1).toordinal()
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
SHORT_MONTHS = tuple(name[:3] for name in MONTHS)

_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
# "Jan" is a month only beside a day or a year.
_SHORT_MONTH = rf"(?:{'|'.join(SHORT_MONTHS)}|sept)(?(1)|(?=\.?\s+\d\d?(?:st|nd|rd|th)?\b|\s+\d{{4}}\b))"
_ITS_DOT = r"(?:(?:(?<=\b\w{3})(?<!may)|(?<=sept))\.)"
_DATE = lazy_pattern(
    rf"\b(?=[0-9dio{''.join(name[0] for name in MONTHS)}])(?:"  # by their first letter, most words are passed over
    rf"(?:{_DAY}\s+(?:of\s+)?)?({'|'.join(MONTHS)}|{_SHORT_MONTH})\b(?:{_ITS_DOT}?\s+{_DAY}\b)?(?:,?\s*(\d{{4}})\b)?"
    r"|((?:19|20)\d\d)-(\d\d)(?:-(\d\d))?\b|(?:in|of|during)\s+((?:19|20)\d\d)\b)",
    re.IGNORECASE | re.ASCII,
)


def has_date(query: str) -> bool:
    return bool(_DATE.search(query))


def without_dates(query: str) -> str:
    return _DATE.sub(" ", query)


def written_dates(text: str) -> Iterator[tuple[int, int, int]]:
    """The year, month and day of each, with 0 for what is left out."""
    for match in _DATE.finditer(text):
        day_before, month_name, day_after, year, iso_year, iso_month, iso_day, whole_year = match.groups()
        if match[0] in ("may", "march") or (match[0] == "May" and match.start() == 0):
            continue  # a verb
        month = SHORT_MONTHS.index(month_name[:3].casefold()) + 1 if month_name else int(iso_month or 0)
        yield int(year or iso_year or whole_year or 0), month, int(day_before or day_after or iso_day or 0)


def named_days(query: str, years: range) -> Iterator[tuple[int, int]]:
    """The first and last day of each date, month or year. One without a year stands for each of `years`."""
    for stated, month, day in written_dates(query):
        for each in [stated] if stated else years:
            try:
                first, end = date(each, month or 1, day or 1).toordinal(), month or 12
                last = first if day else date(each + end // 12, end % 12 + 1, 1).toordinal() - 1
            except ValueError:
                continue
            yield first - EPOCH, last - EPOCH
