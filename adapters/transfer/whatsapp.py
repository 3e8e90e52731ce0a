"""A chat exported from WhatsApp as text, in the date and clock formats of the phone's language."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from itertools import islice, pairwise
from typing import NamedTuple

from ebbtide.adapters.transfer.messages import message
from ebbtide.adapters.transfer.source import Bad, Entry, Source, title_of
from ebbtide.events.errors import InvalidInputError

# The parts of the day on a 12-hour clock, in lower case and without dots or spaces.
_BEFORE_NOON = """am vorm morgens vormittags fm ap dop de öö πμ sa pg ص قظ قبلازظهر 上午 早上 清晨 凌晨 午前 오전
    पूर्वाह्न सुबह дп damanhã damadrugada delamañana delamadrugada inthemorning"""
_AFTER_NOON = """pm nachm nachmittags abends em ip odp du ös μμ ch ptg م بظ بعدازظهر 下午 傍晚 午後 오후 अपराह्न शाम пп
    datarde delatarde intheafternoon intheevening"""
_HOURS_FROM = dict.fromkeys(_BEFORE_NOON.split(), 0) | dict.fromkeys(_AFTER_NOON.split(), 12)
_HOURS_FROM |= dict.fromkeys(("中午", "mittags", "दोपहर", "meio-dia", "delmediodía", "noon"), 10)
_HOURS_FROM |= dict.fromkeys(
    ("晚上", "半夜", "午夜", "nachts", "रात", "danoite", "delanoche", "atnight", "meia-noite"), 18
)

_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069\u061c\ufeff]")
_PERIOD = "|".join(r"[.\s]{0,2}".join(map(re.escape, name)) for name in sorted(_HOURS_FROM, key=len, reverse=True))
_START = re.compile(
    r"(\[)?(?P<date>\d{1,4}[/.年년-]\s?\d\d?[/.月월-]\s?\d{1,4})(?P<between>[^\d:\[\]]{1,16}?)"
    rf"(?:(?P<before>{_PERIOD})\.?\s?)?(?P<hour>\d\d?)(?:[:.]|\sh\s)(?P<minute>\d\d)(?:[:.](?P<second>\d\d))?"
    rf"(?:\s?(?:(?P<after>{_PERIOD})|(?P<other>[^\d\s:\]–-]{{1,12}}))\.?)?(?(1)\]|(?:\s[-–]|:))\s",
    re.IGNORECASE,
)
_SPEAKER = re.compile(r"(?:~\s)?([^:：\n\"“”„«]{1,80})(?::(?:\s|$)|：)")
_CLOCK_WORDS = ("", "uhr", "h", "hs", "ч", "น", "uur")
_ATTACHED = re.compile(
    r"\A<[^<>\n]{2,40}\s?>$|<\s?[^<>\n:]{2,20}: [^<>\n]{1,200}\.\w{2,5}\s?>|\u200e<[^<>\n]{1,60}>"
    r"|\A(?:\u200e.{1,200}|.{0,20}-WA\d+)\.\w{2,5} \([^()\n]{2,30}\)$|\A.{1,200}\.\w{2,5} \(file attached\)$"
    r"|\u200e\w+ omitted$| <This message was edited>$",
    re.MULTILINE,
)
# Where there is no mark to go by, as on Android or after a copy and paste, only the wording tells a notice.
_NOTHING_SAID = re.compile(
    r"null|(?:This message was deleted|You deleted this message)\.?|(?:Missed|.{1,80} started a) (?:voice |video )?call"
    r"|(?:image|video|audio|sticker|GIF|Contact card|.{0,300}document) omitted|Messages and calls are end-to-end .*"
)
_LOG_LEVELS = ("DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "ERROR", "CRITICAL", "FATAL", "TRACE")


class _Message(NamedTuple):
    line: int
    start: re.Match[str]
    lines: list[str]  # as written


def _messages(lines: Iterable[str]) -> list[_Message]:
    found: list[_Message] = []
    for number, line in enumerate(lines, 1):
        if start := _START.match(_MARKS.sub("", line[:200]).lstrip() + " "):
            found.append(_Message(number, start, [line]))
        elif found:
            found[-1].lines.append(line.rstrip("\0\x1a"))
    return found


def _parts(said: _Message) -> tuple[str, str]:
    """The author, who is empty for a notice, and the text."""
    if not (speaker := _SPEAKER.match(said.start.string, said.start.end())):
        return "", ""
    whole = "\n".join(line.rstrip() for line in said.lines).lstrip("\ufeff \t")
    # Directional marks were taken out before matching, but an iPhone begins its notices with one.
    skipped = re.match(rf"(?:{_MARKS.pattern}*+.){{0,{speaker.end()}}}", whole)
    text = whole[skipped.end() if skipped else 0 :]
    is_notice = said.start[1] and text.startswith("\u200e") and "\n" not in text.strip() and "http" not in text
    text = _MARKS.sub("", _ATTACHED.sub("", text)).strip()
    return " ".join(speaker[1].split()), "" if is_notice or _NOTHING_SAID.fullmatch(text) else text


def claims(source: Source) -> bool:
    """A diary or a program's log can have such times too."""
    found = _messages(islice(filter(str.strip, source.head.split("\n")), 200))
    authors = [author for each in found if (author := _parts(each)[0])]
    is_likely = 2 * len(authors) >= len(found) or re.search("chat|whatsapp", source.path.name + source.head[:500], re.I)
    return bool(authors and is_likely) and found[0].line <= 3 and set(authors).isdisjoint(_LOG_LEVELS)


def _day(written: str, order: str) -> date | None:
    numbers = re.findall(r"\d+", written)
    year, month, day = (int(numbers[("ymd" if len(numbers[0]) > 2 else order).index(part)]) for part in "ymd")
    year += 2000 if year < 60 else 1957 if year < 100 else -543 if year > 2500 else 0  # Thailand counts from 543 BC
    with suppress(ValueError):
        return date(year, month, day) if year > 2000 else None
    return None


def _order(found: list[_Message], day_first: bool | None) -> str:
    """The order in which the most dates exist, and run forwards."""
    written = list(dict.fromkeys(each.start["date"] for each in found))

    def faults(order: str) -> tuple[int, int]:
        days = [_day(each, order) for each in written]
        return days.count(None), sum(later < earlier for earlier, later in pairwise(filter(None, days)))

    if day_first is not None:
        return "dmy" if day_first else "mdy"
    east_asian = any(each.start["before"] and each.start["before"] >= "\u3000" for each in found)
    dmy, mdy = faults("dmy"), faults("mdy")
    if faults("ymd") < min(dmy, mdy) and (min(dmy, mdy)[0] or min(dmy, mdy)[1] > 2):
        return "ymd"
    if east_asian and faults("ymd") <= min(dmy, mdy) and ". " in written[0]:  # Korean
        return "ymd"
    doubtful = next((each for each in written if _day(each, "dmy") != _day(each, "mdy")), None)
    if dmy == mdy and doubtful and "." not in doubtful:  # nobody puts the month first between dots
        raise InvalidInputError(
            f"the date {doubtful!r} is ambiguous: the day or the month may come first; "
            "pass --day-first or --month-first"
        )
    return "mdy" if mdy < dmy else "dmy"


def _time(start: re.Match[str], order: str) -> datetime:
    hour, period = int(start["hour"]), re.sub(r"[.\s]", "", start["before"] or start["after"] or "").lower()
    if (start["other"] or "").rstrip(".").lower() not in _CLOCK_WORDS:
        raise InvalidInputError(f"{start['other']!r} is no known part of the day; export with a 24-hour clock")
    if period and hour <= 12:
        earliest = _HOURS_FROM.get(period, 0)
        hour = (earliest + (hour - earliest) % 12) % 24
    with suppress(ValueError):
        if day := _day(start["date"], order):
            return datetime.combine(day, time(hour, int(start["minute"]), int(start["second"] or 0)))
    raise InvalidInputError(f"{start[0].strip(' -[]')!r} is not a time in the Gregorian calendar, in the file's order")


def read(source: Source) -> Iterator[Entry]:
    found = _messages(source.lines())
    order = _order(found, source.dates.day_first)
    name = source.path.absolute().parent.name if source.path.stem.startswith("_chat") else source.path.stem
    name = re.sub(r" ?\(\d+\)$", "", title_of(name))
    if not found:
        yield Bad(0, "no line begins with a date and a time, as WhatsApp's do")
    for said in found:
        author, text = _parts(said)
        if not text:
            source.leave_out("notice, attachment or deleted message")
            continue
        try:
            (item,) = message(source, said.line, text, author, None, conversation=name)
            as_text = {"text": "\n".join(said.lines).strip()}
            yield item._replace(fields=item.fields | {"at": _time(said.start, order)}, former=(as_text,))
        except InvalidInputError as error:
            yield Bad(said.line, str(error))
