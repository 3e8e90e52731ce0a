"""What a turn of a conversation holds, and what a question asks for, as far as English wording shows it."""

import re

from ebbtide.text.windows import fits_a_window

ASKS, FIRST_PERSON, PAST_TENSE, NAME, NUMBER, STANDING, DAY, ONE_WINDOW = (1 << bit for bit in range(8))

_READ_CHARACTERS = 600
_HELD = {
    FIRST_PERSON: re.compile(r"\b(?:I|i|[Mm][ey]|[Ww]e|[Oo]ur)\b"),
    PAST_TENSE: re.compile(r"\b(?:was|were|did|had|went|got|met|saw|took|made|came|bought)\b|[a-z]{3}ed\b"),
    NAME: re.compile(r"[a-z] [A-Z][a-z]"),
    NUMBER: re.compile(r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|twice)\b"),
    # An instruction or a preference, which bears on questions that share no word with it.
    STANDING: re.compile(r"(?:^|[.!?:] )(?:[Pp]lease )?(?:[Aa]lways|[Nn]ever) |\b[Ii] (?:\w+ )?prefer"),
}
_WANTED = {
    NAME: re.compile(r"\b(?:where|who|which|name)\b"),
    NUMBER: re.compile(r"\bhow (?:many|much|long|old)\b"),
    DAY: re.compile(r"^(?:when|how long|(?:in )?(?:what|which) (?:year|month|day|date))\b"),
}


def traits_of(text: str) -> int:
    """All but DAY, which `mentions` finds."""
    opening = text[:_READ_CHARACTERS]
    worded = sum(trait for trait, cue in _HELD.items() if cue.search(opening))
    return worded + ASKS * ("?" in text or "？" in text) + ONE_WINDOW * fits_a_window(text)


def traits_wanted(question: str) -> int:
    """An answer to "where" likely holds a name, one to "how many" a number, and one to "when" a day."""
    opening = question[:_READ_CHARACTERS].lower()
    return sum(trait for trait, cue in _WANTED.items() if cue.search(opening))
