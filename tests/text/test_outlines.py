"""The quick ways to rule a text out agree with the slow ones."""

import random
from collections import Counter

import numpy as np

from ebbtide.text import conflicts, statements, tense
from ebbtide.text.outlines import all_may_be_alike, may_be_alike, outline
from ebbtide.text.statements import Statement

SENTENCES = (
    "The {} backup server in Ghent is {} on port {}.",
    "Correction: my new dentist {} likes green tea {} and lives at {}",
    "These days our current budget {} has been moved to {} for the team's trip {} going forward",
    "We shouldn't ship {} builds without tests, and Ana doesn't like {} parcels {}",
    "Run [the {} guide](docs/long/winding/path) first\n```\nmake {} clean install\n```\nThe cache holds {} items",
)
VALUES = ("", "blue", "Red Oak", "5 kg", "5kg", "10:30 sharp today", "a-b.example.org/c/d", "one two three four", "not")
REWORDINGS = (
    *(("Correction: ", ""), ("new ", ""), ("These days ", ""), ("current ", ""), (" going forward", " from now on")),
    *(("has been moved to", "is"), ("lives at", "is"), ("shouldn't", "should"), ("doesn't like", "likes")),
    *(("without", "with no"), ("ship", "ships"), ("parcels", "parcel"), ("The", "the"), ("docs/long/winding", "x")),
    *(("make", "echo four other words"), ("Ghent", "Oslo"), ("likes", "no longer likes"), (" is ", " is now still ")),
)


def pairs():
    chance = random.Random(5)
    for _ in range(3000):
        sentence, values = chance.choice(SENTENCES), chance.choices(VALUES, k=3)
        first = sentence.format(*values)
        for _ in range(chance.randrange(3)):
            values[chance.randrange(3)] = chance.choice(VALUES)
        second = sentence.format(*values)
        for old, new in chance.sample(REWORDINGS, chance.randrange(len(REWORDINGS))):
            second = second.replace(old, new)
        yield first, second


def test_outlines_never_rule_out_a_restatement_or_a_conflict():
    found = Counter()
    for first, second in pairs():
        a, b = Statement(first), Statement(second)
        relation = "same" if a.whole_form == b.whole_form else conflicts.conflict(a, b)
        outlines = outline(first), outline(second)
        is_kept = may_be_alike(*map(int.from_bytes, outlines))
        assert all_may_be_alike(np.frombuffer(b"".join(outlines), np.uint8), [0], [1]) == [is_kept]
        assert is_kept or not relation, (first, second)
        found[relation if is_kept else "ruled out"] += 1
    assert min(found[each] for each in ("same", "value", "polarity", "ruled out")) > 30


def test_a_text_without_markup_is_all_prose(monkeypatch):
    texts = ["Plain (so it says) > 5!", "a `b`", "~~~\nc", "| d |", "<p>e</p>", "f {{g}}", "h [i](j)", "k <!-- l"]
    quick = [Statement(text).prose for text in texts]
    monkeypatch.setattr(statements, "has_markup", lambda _: True)
    assert quick == [Statement(text).prose for text in texts]


def test_every_announcement_of_a_change_has_one_of_the_words_that_are_looked_for_first():
    verbs = "changed moved switched migrated upgraded raised lowered renamed rescheduled"
    phrases = (
        "now, no longer, anymore, any more, from today on, from here on, going forward, these days, instead, currently,"
        " went up to, replaced, stopped, canceled, cancelled, correction, update"
    )
    assert all(map(tense.announces_a_change, (*phrases.split(", "), *(f"{verb} it to" for verb in verbs.split()))))
