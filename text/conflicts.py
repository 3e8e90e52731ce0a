"""Whether two near-identical texts contradict each other, judged by their words alone."""

import re

from ebbtide.text.wording import NEGATIONS, Form, has_number, word_set
from ebbtide.text.words import STOP_WORDS, stem

_PIECES = re.compile(r"[\u3040-\u9fff=]|[^\u3040-\u9fff= ]+")
_LETTERS = re.compile(r"(?<![a-z])[a-z]+(?![a-z'’])")  # but not the stem of a contraction
_INCIDENTAL = word_set(
    "a an the s t m re ve ll not is are am have will can cannot do does did was were it i we you they"
)
_AROUND_NEGATION = NEGATIONS | word_set("do does did longer anymore")
_FIRST_PERSON = word_set("I i me my mine we us our")
_OPPOSITES = [{"enable", "disable"}, {"allow", "deny"}, {"use", "avoid"}, {"include", "exclude"}]
_PLAIN = {"has": "have", "without": "no", "with": "", "some": "", "any": ""}
_UNITS = word_set("mg g kg ml l mm cm m km % euros euro dollars pounds eur usd gbp seconds minutes hours days times")
# After these, a number is a value; after any other first word it says which thing is meant.
_VALUED = word_set("port version price cost code pin timeout limit size budget rate total age weight temperature")

# How people say that something is an update. It is no part of the fact.
_TIMELY = word_set("now still currently always actually instead")
_ANNOUNCED = re.compile(r"^((correction|updated?) : |new )|(?<=\bmy )new |(?<=\bour )new |(?<='s )new ")
_BECAME = re.compile(
    r" ((has|have|was|were) )?(been )?(changed|moved|switched|updated|rescheduled|(in|de)creased|(went|gone) (up|down))"
    r" to "
)
_IS_AT = re.compile(r" (is|are|lives?)( at| on| in)? ")

# What can be true of several things at once, so that another object is another fact and no rival.
_ADDITIVE = re.compile(
    r"\b((dis)?likes?|loves?|enjoys?|hates?|knows?|speaks?|plays?|owns?|ha(s|ve)|collects?|supports?|includes?"
    r"|contains?|reads?|run|go|visited|met|watched|bought|tried|learn(ed|ing)|fixed|added|(allergic|been|travell?ed) to"
    r"|interested in|(good|bad) at|(afraid|fan) of|(friends|meeting|call) with|depends on|can"
    r"|(remember|wants?|needs?) to( \w+)?)$"
)
_LIKING = word_set("like likes love loves enjoy enjoys")
_NUMBERED = word_set("bug issue ticket pr chapter episode")
_ONE_OF_A_KIND = re.compile(
    r"is (my|our) (manager|boss|landlord|wife|husband|main|default|primary|favou?rite|current)\b"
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


def conflict(first: Form, second: Form) -> str | None:
    """How near-identical texts disagree: "polarity", "value" or "swap". None if they do not, or are not."""
    a, b = _spoken(first, second)
    if a == b or "?" in first[-1:] + second[-1:]:
        return None
    plain = [[_PLAIN.get(word, word) for word in words] for words in (a, b)]
    if sum(word in NEGATIONS for word in plain[0]) != sum(word in NEGATIONS for word in plain[1]):
        bare_a, bare_b = ([stem(w) for w in words if w and w not in _AROUND_NEGATION] for words in plain)
        if bare_a == bare_b and len(bare_a) > 1:
            return "polarity"
    if len(a) == len(b):
        differing = [(x.lower(), y.lower()) for x, y in zip(a, b, strict=True) if x != y]
        if len(differing) == 2 and differing[0] == differing[1][::-1] != differing[1]:
            return "swap"
    shortest = min(len(a), len(b))
    head = next((i for i in range(shortest) if a[i] != b[i]), shortest)
    tail = next((i for i in range(shortest - head) if a[-1 - i] != b[-1 - i]), shortest - head)
    return _rivalry(a[:head], a[head : len(a) - tail], b[head : len(b) - tail], a[len(a) - tail :])


def _rivalry(before: list[str], ours: list[str], theirs: list[str], after: list[str]) -> str | None:
    """For texts that differ in one stretch."""
    if not ours or not theirs:
        return None
    numeric, width = has_number(ours) and has_number(theirs), max(len(ours), len(theirs))
    if numeric and len(before) == 1:
        is_amount = before[0] in _VALUED or "." in ours[0] or not _UNITS.isdisjoint((ours + after)[1:2])
        return "value" if is_amount and width <= 2 else None
    if not before and width == 1 and {ours[0], theirs[0]} in _OPPOSITES:
        return "polarity"
    if not before and not numeric and not _ONE_OF_A_KIND.match(" ".join(after[:3])):
        return None  # another subject
    if (before and before[-1].lower() in _NUMBERED) if numeric else _can_both_hold(before, ours, theirs, after):
        return None
    return "value" if width <= 2 + numeric and len(before) + len(after) >= max(2, width) else None


def _can_both_hold(before: list[str], ours: list[str], theirs: list[str], after: list[str]) -> bool:
    if not _AROUND_NEGATION.isdisjoint(ours + theirs):
        return False
    if _LIKING.issuperset(ours + theirs):
        return True
    # "Has a cat" adds to "has a dog", but "has blue eyes" rivals "has brown eyes".
    whole_object = not after or after[0] in STOP_WORDS
    # Ruling out one thing does not allow another.
    return whole_object and bool(_ADDITIVE.search(" ".join(before[-3:]).lower()) or NEGATIONS & {*before[-3:]})
