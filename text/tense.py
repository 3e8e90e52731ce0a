"""English wording about time: a question about how things used to be, and a statement that something has changed."""

import re

from ebbtide.events.lazy import lazy_pattern

_WAS = r"(was|were|did|had|[a-z]{3,}ed)"
_PAST = lazy_pattern(
    r"(?<!is )(?<!are )(?<!be )(?<!get )(?<!getting )\bused to\b|\bdid\b.{0,60}\buse to\b"
    r"|\b(previously|formerly|originally|initially|at first|back (then|when)|in the past(?! \w))\b"
    r"|\b(previous|former|original|initial|earlier|(?<!how )(?<![- ]year[- ])old) (?!conversation|chat)[a-z]"
    rf"|\b{_WAS}\b.{{0,120}}\b(before|until|prior to|ahead of|earlier|to (begin|start) with)\b"
    rf"|\b{_WAS}\b.{{0,80}}\b(first(?!.*\bor\b)|at the (start|outset|beginning)|start(ed)? (out|off|with))\b"
    r"|\bdid\b.{0,80}\b(away|switch|migrate) from\b"
    rf"|^(before|until|prior to)\b.{{0,120}}\b{_WAS}\b",
)
_CHANGE = lazy_pattern(
    r"\b(now(?! and)|no longer|any ?more|from (now|today|here) on|going forward|these days|instead|current(ly)?"
    r"|(changed|moved|switched|migrated|upgraded|raised|lowered|renamed|rescheduled) (\w+ ){0,3}(to|from)"
    r"|went (up|down) to|replaced|stopped|cancell?ed|^(correction|update))\b"
)
# Every match of that pattern has one of these words, and looking for them takes a quarter of the time.
_WORDS_OF_CHANGE = frozenset(
    b"now longer more anymore today here forward days instead current currently changed moved switched"
    b" migrated upgraded raised lowered renamed rescheduled went replaced stopped canceled cancelled"
    b" correction update".split()
)
_ONLY_LETTERS = bytes(code if chr(code).isalpha() else ord(" ") for code in range(256))
_ADDITION = lazy_pattern(
    r"\b(also|too|as well|still|another|second|if|might|may|could|maybe|considering|thinking)\b|\?"
)


def asks_about_the_past(query: str) -> bool:
    return bool(_PAST.search(query[:500].lower()))


def announces_an_ending(text: str) -> bool:
    return bool(re.search(r"\b(no longer|any ?more|stopped|cancell?ed)\b", text.lower()))


def announces_a_change(text: str) -> bool:
    """It has a word such as "now" or "switched", and neither adds to a fact nor merely wonders."""
    text = text.lower()
    words = text.encode("ascii", "replace").translate(_ONLY_LETTERS).split()
    return not _WORDS_OF_CHANGE.isdisjoint(words) and bool(_CHANGE.search(text)) and not _ADDITION.search(text)
