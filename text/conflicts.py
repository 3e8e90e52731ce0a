"""Whether two near-identical texts contradict each other, judged by their words alone."""

import re

from ebbtide.events.lazy import lazy_pattern
from ebbtide.text.statements import Statement
from ebbtide.text.values import Difference, are_opposites, are_rivals
from ebbtide.text.wording import NEGATIONS, Form, word_set
from ebbtide.text.words import stem

_PIECES = lazy_pattern(r"[\u3040-\u9fff=]|[^\u3040-\u9fff= ]+")
_LETTERS = lazy_pattern(r"(?<![a-z])[a-z]+(?![a-z'’])")  # but not the stem of a contraction
_INCIDENTAL = word_set(
    "a an the s t m re ve ll not is are am have will can cannot do does did was were it i we you they"
)
_AROUND_NEGATION = NEGATIONS | word_set("do does did longer anymore")
_FIRST_PERSON = word_set("I i me my mine we us our")
_PLAIN = {"has": "have", "without": "no", "with": "", "some": "", "any": ""}
_MUTUAL = word_set("and or & with met married vs versus")
_LONGEST_PAIR_WORDS, _LONGEST_LIST = 100, 500  # the search for either costs the square of its length

# How people say that something is an update. It is no part of the fact.
_TIMELY = word_set("now nowadays still currently presently always actually instead")
_ANNOUNCED = lazy_pattern(
    r"^((correction|updated?) : |(these days|from now on|as of (today|now)) |(new|latest) )"
    r"|((?<=\bmy )|(?<=\bour )|(?<=\bhis )|(?<=\bher )|(?<=\btheir )|(?<='s ))(new|latest|present) "
    r"| (these days|at (moment|present)|from now on|going forward)$"
    r"|(?<!is my )(?<!is our )\bcurrent (?!is |was |: |= )|\bcurrent (?=favou?rite )"
)
_BECAME = lazy_pattern(
    r" ((has|have|was|were) )?(been )?(changed|moved|switched|updated|rescheduled|(in|de)creased|(went|gone) (up|down))"
    r" to "
)
_IS_AT = lazy_pattern(r" (is|are|lives?)( at| on| in)? ")

# Every word that a form or `conflict` may drop, replace or spell out. An outline leaves these out.
OVERLOOKED = {*_AROUND_NEGATION, *_PLAIN, *_TIMELY} | word_set(
    "a an the is are am have will can cannot us correction update updated these days from on as of today new latest"
    " present at moment going forward current was were been changed moved switched rescheduled increased decreased went"
    " gone up down to live lives in"
)


def far_apart(first: str, second: str) -> bool:
    """A quick way to know that two texts neither restate nor contradict each other."""
    a, b = (set(_LETTERS.findall(text.lower())) - _INCIDENTAL for text in (first, second))
    return max(len(a - b), len(b - a)) > 4


def speaks_of_self(text: Form) -> bool:
    return not _FIRST_PERSON.isdisjoint(text)


def _spoken(first: Form, second: Form) -> list[list[str]]:
    """Without punctuation or the words of an update, and with unspaced scripts taken a character at a time."""
    texts = [_ANNOUNCED.sub("", " ".join(text)) for text in (first, second)]
    if any(map(_BECAME.search, texts)):
        texts = [_IS_AT.sub(" is ", _BECAME.sub(" is ", text)) for text in texts]
    return [[w for w in _PIECES.findall(text) if w not in '.,;!?"()“”。' and w not in _TIMELY] for text in texts]


def conflict(first: Statement, second: Statement) -> str | None:
    """How near-identical texts disagree: "polarity", "value" or "swap". None if they do not, or are not."""
    a, b = _spoken(first.form, second.form)
    if a == b or not {"?", ":"}.isdisjoint(first.form[-1:] + second.form[-1:]):
        return None  # a question asserts nothing, and nor do the words that introduce a list
    plain = [[_PLAIN.get(word, word) for word in words] for words in (a, b)]
    if sum(word in NEGATIONS for word in plain[0]) != sum(word in NEGATIONS for word in plain[1]):
        bare_a, bare_b = ([stem(w) for w in words if w and w not in _AROUND_NEGATION] for words in plain)
        if bare_a == bare_b and len(bare_a) > 1:
            return "polarity"
    shortest = min(len(a), len(b))
    head = next((i for i in range(shortest) if a[i] != b[i]), shortest)
    tail = next((i for i in range(shortest - head) if a[-1 - i] != b[-1 - i]), shortest - head)
    before, ours, theirs, after = a[:head], a[head : len(a) - tail], b[head : len(b) - tail], a[len(a) - tail :]
    if not ours or not theirs:
        return None
    if len(ours) > 1 and theirs == [ours[-1], *ours[1:-1], ours[0]]:
        return None if _in_any_order(first.prose, before, ours, after) else "swap"
    if not before and are_opposites(ours, theirs):
        return "polarity"
    return "value" if are_rivals(Difference(before, ours, theirs, after), first.names | second.names) else None


def _in_any_order(text: str, before: list[str], swapped: list[str], after: list[str]) -> bool:
    """Whether the first and last of these words can change places, as neighbours and the members of a list can."""
    one, *between, other = swapped
    for place, word in enumerate(between if len(between) <= _LONGEST_PAIR_WORDS else ()):
        # "Red wine and white wine" is a list too, but "Ana cooks and Ben cleans" is not.
        ending, opening = between[:place], between[place + 1 :]
        if word in _MUTUAL and ending == after[:place] and opening == before[len(before) - len(opening) :]:
            return True
    listed = rf"{re.escape(one)} ?,([^.;:]{{0,{_LONGEST_LIST}}}(,|\band|\bor))? ((an?|the) )?{re.escape(other)}"
    return not between or bool(re.search(listed, text, re.IGNORECASE))
