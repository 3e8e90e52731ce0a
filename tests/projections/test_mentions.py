"""The index searches a text for a day only if it has a cue. That must find what searching every text does."""

from ebbtide.text import mentions
from ebbtide.text.dates import MONTHS, SHORT_MONTHS
from ebbtide.text.mentions import first_mention

PHRASES = (
    *(f"on {month.title()} 7" for month in sorted({*MONTHS, *SHORT_MONTHS, "sept"})),
    *("on the 3rd of May", "on 1987-03-14", "on 2026-05-01", "the day before yesterday", "the day after tomorrow"),
    *("last night", "tonight", "today", "this morning", "this afternoon", "this evening", "gestern", "pasado mañana"),
    *("two days ago", "in a fortnight", "over the past 3 months", "next year", "last week", "over the weekend"),
    *("on Tuesday", "next Sunday", "avant-hier", "aujourd'hui", "昨天"),
)


def test_the_index_notes_every_day_that_a_text_mentions(memory):
    texts = [f"The van is due {phrase}." for phrase in PHRASES]
    memory.remember_many({"text": text} for text in (*texts, "The van may be late."))
    with memory._store as store:
        documents = store.index().documents
    noted = list(zip(documents["mention"].tolist(), documents["mention_amount"].tolist(), strict=True))
    assert noted == [*map(first_mention, texts), (0, 0)]


def test_the_cues_hide_no_mention(monkeypatch):
    found = list(map(first_mention, PHRASES))
    monkeypatch.setattr(mentions, "_RELATIVE_CUES", ("",))
    assert list(map(first_mention, PHRASES)) == found
