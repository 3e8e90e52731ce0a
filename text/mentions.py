"""Days that a text speaks of, such as "tomorrow" or "last Tuesday". Which days they are depends on when it was said."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from enum import IntEnum, auto
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ebbtide.events.lazy import lazy_pattern
from ebbtide.text.dates import EPOCH, MONTHS, SHORT_MONTHS, written_dates


class Unit(IntEnum):
    """What a mention counts. 0 stands for no mention."""

    DAYS = auto()  # from the day it was said, as the next five are
    ROUGH_DAYS = auto()  # "three weeks ago" is not to the day
    DAYS_UP_TO_NOW = auto()
    WEEKS = auto()
    WEEKENDS = auto()
    MONTHS = auto()
    YEARS = auto()
    LAST_WEEKDAY = auto()  # Monday is 0
    NEXT_WEEKDAY = auto()
    DAY_OF_YEAR = auto()  # 32 times the month, from 0, plus the day
    DATE = auto()  # days from 1970


class Mention(NamedTuple):
    unit: Unit
    amount: int


_DAY_WORDS = {
    -2: "day before yesterday|vorgestern|anteayer|avant-hier|позавчера",
    2: "day after tomorrow|übermorgen|pasado mañana|послезавтра",
    -1: "yesterday|last night|gestern|ayer|ieri|ontem|gisteren|вчера|dün|أمس",
    0: "today|tonight|this (?:morning|afternoon|evening)|heute|hoy|aujourd'hui|oggi|hoje|vandaag|сегодня|bugün",
    1: "tomorrow|demain|domani|amanhã|завтра|yarın",
}
_UNSPACED_DAY_WORDS = {"前天": -2, "昨天": -1, "昨日": -1, "今天": 0, "今日": 0, "明天": 1, "明日": 1, "后天": 2}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMERALS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_NUMBERS = {"a couple of": 2, "couple of": 2, "a few": 4, "few": 4, "a": 1} | dict(zip(_NUMERALS, count(1)))
_LENGTHS = {"day": 1, "week": 7, "fortnight": 14, "month": 30, "year": 365}
_PERIODS = {"week": Unit.WEEKS, "weekend": Unit.WEEKENDS, "month": Unit.MONTHS, "year": Unit.YEARS}
_COUNT, _LENGTH = rf"\d{{1,3}}|{'|'.join(_NUMBERS)}", "|".join(_LENGTHS)
_RELATIVE = lazy_pattern(
    rf"\b(?=\w)(?:(?:the )?(?P<word>{'|'.join(_DAY_WORDS.values())})"
    rf"|(?:(?P<within>(?:the |in the |over the )?(?:past|last) (?={_COUNT})|(?:the |this )past (?=week\b|month))"
    rf"|(?P<ahead>in (?={_COUNT})))?(?:(?P<count>{_COUNT}) )?(?P<length>{_LENGTH})s?(?(within)|(?(ahead)| ago))"
    rf"|(?P<which>last|this|next|on|(?:over|at) the) (?P<period>{'|'.join((*_WEEKDAYS, 'weekend', *_PERIODS))}))\b"
    rf"|(?P<unspaced>{'|'.join(_UNSPACED_DAY_WORDS)})"
)
_PAST_TENSE = lazy_pattern(r"\b(was|were|did|had|went|got|met|saw|said|took|made|came|bought|(?!need)[a-z]{3,}ed)\b")
_DIGIT = lazy_pattern("[0-9]")
_LONGEST_TEXT = 2000

# A text that mentions a day has one of these words, so the others need not be searched.
_RELATIVE_CUES = (
    *(word for phrases in _DAY_WORDS.values() for word in re.findall(r"\b\w+\b(?! )", phrases)),  # each one's last
    *_UNSPACED_DAY_WORDS,
    *_WEEKDAYS,
    *_LENGTHS,
    *_PERIODS,
)
CUES = (*_RELATIVE_CUES, *MONTHS, *SHORT_MONTHS, "sept", *map(str, range(1900, 2100)))


def relative_mentions(text: str) -> Iterator[Mention]:
    text = text[:_LONGEST_TEXT].lower()
    for found in _RELATIVE.finditer(text) if any(map(text.__contains__, _RELATIVE_CUES)) else ():
        if found["word"]:
            offset = next(days for days, words in _DAY_WORDS.items() if re.fullmatch(words, found["word"]))
            yield Mention(Unit.DAYS, offset)
        elif found["unspaced"]:
            yield Mention(Unit.DAYS, _UNSPACED_DAY_WORDS[found["unspaced"]])
        elif found["length"]:
            number = found["count"] or "a"
            days = (_NUMBERS.get(number) or int(number)) * _LENGTHS[found["length"]]
            unit = Unit.DAYS if found["length"] == "day" and not number.endswith(("few", "of")) else Unit.ROUGH_DAYS
            yield Mention(Unit.DAYS_UP_TO_NOW if found["within"] else unit, days if found["ahead"] else -days)
        else:
            which, period = found["which"], found["period"]
            is_open = which not in ("last", "next") and (period in _WEEKDAYS or which != "this")
            is_past = which == "last" or (is_open and bool(_PAST_TENSE.search(text)))
            if period in _WEEKDAYS:
                yield Mention(Unit.LAST_WEEKDAY if is_past else Unit.NEXT_WEEKDAY, _WEEKDAYS.index(period))
            elif period == "weekend" or not is_open:
                yield Mention(_PERIODS[period], (which == "next") - is_past)


def without_relative_mentions(text: str) -> str:
    lower = text[:_LONGEST_TEXT].lower()
    for found in reversed(list(_RELATIVE.finditer(lower))) if len(lower) == len(text) else ():
        text = f"{text[: found.start()]} {text[found.end() :]}"
    return " ".join(text.split())


def first_mention(text: str) -> Mention | None:
    """A written day, or else a relative one."""
    opening = text[:_LONGEST_TEXT]
    for year, month, day in written_dates(opening) if _DIGIT.search(opening) else ():  # a day is written in digits
        if day and not year:
            return Mention(Unit.DAY_OF_YEAR, 32 * (month - 1) + min(day, 31))
        with suppress(ValueError):
            return Mention(Unit.DATE, date(year, month, day).toordinal() - EPOCH)
    return next(relative_mentions(text), None)


def mentioned_days(unit: NDArray[Any], amount: NDArray[Any], said: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The first and the last day of many mentions at once, from the days on which they were said."""
    first, last = np.zeros((2, len(unit)), np.int64)
    for each in np.bincount(unit).nonzero()[0].tolist():
        places = (unit == each).nonzero()[0]
        first[places], last[places] = _span(Unit(each), amount.take(places), said.take(places))
    return first, last


def _span(unit: Unit, amount: NDArray[Any], said: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    def start(period: str, later: Any) -> Any:
        return (said.astype("M8[D]").astype(f"M8[{period}]") + later).astype("M8[D]").astype(np.int64)

    weekday = (said + 3) % 7
    day, monday = said + amount, said - weekday + 7 * amount
    match unit:
        case Unit.DAYS:
            return day, day
        case Unit.ROUGH_DAYS:
            slack = np.maximum(np.abs(amount) // 5, 2)
            return day - slack, day + slack
        case Unit.DAYS_UP_TO_NOW:
            return day, said
        case Unit.WEEKS | Unit.WEEKENDS:
            return monday + 5 * (unit == Unit.WEEKENDS), monday + 6
        case Unit.MONTHS | Unit.YEARS:
            return start(unit.name[0], amount), start(unit.name[0], amount + 1) - 1
        case Unit.LAST_WEEKDAY:
            return (said - (weekday - amount - 1) % 7 - 1,) * 2
        case Unit.NEXT_WEEKDAY:
            return (said + (amount - weekday - 1) % 7 + 1,) * 2
        case Unit.DAY_OF_YEAR:
            months_ahead = (amount // 32 - said.astype("M8[D]").astype("M8[M]").astype(np.int64) + 5) % 12 - 5
            return (start("M", months_ahead) + amount % 32 - 1,) * 2
        case Unit.DATE:
            return amount, amount
