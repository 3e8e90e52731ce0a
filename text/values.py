"""Whether the words in which two sentences differ are two values of one fact.

They may instead name another subject, say another thing about the same one, or say the same thing in other words.
"""

import re
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

from ebbtide.events.lazy import lazy_pattern
from ebbtide.text.wording import NEGATIONS, has_number, word_set
from ebbtide.text.words import STOP_WORDS, folded, stem

WIDEST_VALUE = 2  # words, and one more if it has a number

_SHORT_WORDS = 7  # in a longer sentence, an ordinary word for another is most often a synonym
_SAME_SPELLING = 0.75
_LONGEST_SPELLING = 100  # comparing two costs the square of their length

_COUNTS = {
    word: str(number)
    for number, word in enumerate(
        re.findall(r"\w+", "zero one two three four five six seven eight nine ten eleven twelve")
    )
}
_MEASURES = word_set(
    "fifteen eighteen twenty thirty forty fifty sixty ninety hundred thousand million half once twice first second"
    " third last minute minutes hour hours day days week weeks month months year years hourly daily weekly monthly"
    " quarterly yearly morning mornings afternoon afternoons evening evenings noon midnight today tomorrow"
)
_UNITS = word_set("mg g kg ml l mm cm m km % euros euro dollars pounds eur usd gbp seconds minutes hours days times")
# After these, a number is a value; after any other first word it says which thing is meant.
_VALUED = word_set("port version price cost code pin timeout limit size budget rate total age weight temperature")
_NUMBERED = word_set("bug issue ticket pr chapter episode")

_SMALL = STOP_WORDS | {"-", "--"}
_LINKING = word_set("is are am was were be been : =")
_HELPING = _LINKING | word_set("has have had will would can must should do does did")
_PREPOSITIONS = word_set("in on at to by for from with of as via into through")
_NEW_CLAUSE = word_set("and but or so because if when while that which who where as since until unless")
_ORDINARY = lazy_pattern(r"[a-z'-]+")
_PRONOUNS = word_set("i we you they he she it")
_CHOOSING = word_set("use uses using prefer prefers")
_VERB = lazy_pattern(r"\w{2,}(ed|[^su']s)")

# The words on one side of a line mean much the same, and the other side means the opposite.
_SCALES = """open unlocked / shut closed locked
on enable enabled active / off disable disabled paused
allow allows allowed permitted / deny denies denied forbidden banned blocked
accept accepts accepted approved confirmed / reject rejects rejected declined cancelled canceled
use uses / avoid avoids
include includes included / exclude excludes excluded
like likes love loves enjoy enjoys / hate hates dislike dislikes
start starts begin begins opens / stop stops end ends closes finishes
pass passes passed passing succeeded won / fail fails failed failing lost
required mandatory must / optional may
true yes / false
public / private
up / down
in / out
before / after
above over more / below under less fewer
big large huge / small little tiny
fast quick / slow
easy simple / hard difficult
cheap inexpensive / expensive costly"""
_SIDE = {
    word: (line, side)
    for line, scale in enumerate(_SCALES.splitlines())
    for side, words in enumerate(scale.split("/"))
    for word in words.split()
}

# What can be true of several things at once, so that another object is another fact and no rival.
_ADDITIVE = lazy_pattern(
    r"\b((dis)?likes?|loves?|enjoys?|hates?|knows?|speaks?|plays?|owns?|ha(s|ve)|collects?|supports?|includes?"
    r"|contains?|reads?|run|go|visited|met|watched|bought|tried|learn(ed|ing)|fixed|added|(allergic|been|travell?ed) to"
    r"|interested in|(good|bad) at|(afraid|fan) of|(friends|meeting|call) with|depends on|can|see|needs?"
    r"|(remember|wants?|needs?) to( \w+)?)$"
)
_ONE_OF_A_KIND = lazy_pattern(
    r"is (my|our) (manager|boss|landlord|wife|husband|main|default|primary|favou?rite|current)\b"
)


class Difference(NamedTuple):
    """Two sentences that share their first and last words, and differ in one stretch between them."""

    before: list[str]
    ours: list[str]
    theirs: list[str]
    after: list[str]


def are_opposites(ours: list[str], theirs: list[str]) -> bool:
    one, other = sorted((" ".join(ours), " ".join(theirs)), key=len)
    if one in _SIDE and other in _SIDE:
        return _SIDE[one][0] == _SIDE[other][0] and _SIDE[one] != _SIDE[other]
    return other in {prefix + one for prefix in ("un", "in", "im", "dis", "non", "non-")}


def are_rivals(difference: Difference, names: set[str]) -> bool:
    """`names` are the words of either sentence that are known to be names, in lower case."""
    before, ours, theirs, after = difference
    numeric, width = has_number(ours) and has_number(theirs), max(len(ours), len(theirs))
    if width > WIDEST_VALUE + numeric or _say_the_same(ours, theirs, names) or _is_another_subject(difference, numeric):
        return False
    if numeric and len(before) == 1:
        is_amount = before[0] in _VALUED or "." in ours[0] or not _UNITS.isdisjoint((ours + after)[1:2])
        return is_amount and width <= 2
    if len(before) + len(after) < max(2, width):
        return False
    if numeric:
        return not before or before[-1].lower() not in _NUMBERED
    if not before or are_opposites(ours, theirs) or not NEGATIONS.isdisjoint(ours + theirs):
        return True
    if all(any(word in _COUNTS or word in _MEASURES or word.isdigit() for word in each) for each in (ours, theirs)):
        return True
    if _can_both_hold(before, after):
        return False
    named = all(any(word in names or not _ORDINARY.fullmatch(word) for word in each) for each in (ours, theirs))
    return named or _are_plain_values(difference)


def _say_the_same(ours: list[str], theirs: list[str], names: set[str]) -> bool:
    """Whether they differ only in small words, in their order or spelling, or by a known synonym."""
    if are_opposites(ours, theirs) or not NEGATIONS.isdisjoint(ours + theirs):
        return False
    one, other = (
        [_COUNTS.get(word, stem(folded(word))) for word in words if word not in _SMALL] for words in (ours, theirs)
    )
    if sorted(one) == sorted(other):
        return True
    first, second = " ".join(ours), " ".join(theirs)
    if has_number(one + other) or not names.isdisjoint(ours + theirs):
        return False
    if first in _SIDE and second in _SIDE:
        return _SIDE[first] == _SIDE[second]
    is_word = (first + second).replace(" ", "").isalpha() and max(len(first), len(second)) <= _LONGEST_SPELLING
    return is_word and first[:3] == second[:3] and SequenceMatcher(None, first, second).ratio() >= _SAME_SPELLING


def _is_another_subject(difference: Difference, numeric: bool) -> bool:
    """Whether the difference comes before the verb, as in "the quota for staff is" and "the quota for guests is"."""
    before, _, _, after = difference
    if _ONE_OF_A_KIND.match(" ".join(after[:3])):
        return False
    if not before:
        return not numeric
    clause = takewhile(lambda word: word not in _NEW_CLAUSE, after)
    return _HELPING.isdisjoint(before) and before[0] not in ("i", "we") and not _HELPING.isdisjoint(clause)


def _can_both_hold(before: list[str], after: list[str]) -> bool:
    # "Has a cat" adds to "has a dog", but "has blue eyes" rivals "has brown eyes".
    whole_object = not after or after[0] in STOP_WORDS
    # Ruling out one thing does not allow another.
    return whole_object and bool(_ADDITIVE.search(" ".join(before[-3:]).lower()) or NEGATIONS & {*before[-3:]})


def _are_plain_values(difference: Difference) -> bool:
    """Ordinary words are values only by their place: after a verb that both sentences share, in a simple statement."""
    before, ours, theirs, after = difference
    if not _HELPING.isdisjoint(ours + theirs):
        return False  # two predicates: "has a projector" and "seats twelve"
    if before[-1] in _LINKING:
        leads_on = bool(after) and (after[0] in ("by", "of") or any(word.endswith("ed") for word in ours + theirs))
        if leads_on and _SIDE.keys().isdisjoint(ours + theirs):
            return False  # the value is what follows: "is stored in Ghent" and "is kept in Ghent"
        if not after:
            return True
    elif has_number(after):
        return False  # they say what the number counts: "owe the florist £900" and "owe the baker £900"
    if before[-1] in _CHOOSING:
        return True
    has_verb = not (_HELPING | _CHOOSING | _PRONOUNS).isdisjoint(before) or any(map(_VERB.fullmatch, before))
    follows_verb = before[-1] in _PREPOSITIONS or (has_verb and before[-1] not in _PRONOUNS)
    return follows_verb and len(before) + len(after) <= _SHORT_WORDS
