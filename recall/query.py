"""Finds the words, the author and the dates that a query asks for. A query has no operators or other syntax."""

import re
from typing import NamedTuple

from ebbtide.events.units import DAY_US
from ebbtide.projections.search.keys import Field, key
from ebbtide.recall.population import Population
from ebbtide.text.dates import has_date, named_days, relative_days, without_dates
from ebbtide.text.tense import asks_about_the_past
from ebbtide.text.words import STOP_WORDS, folded, word_keys

MAX_QUERY_WORDS = 64

_ROLES = STOP_WORDS | {"user", "assistant", "system", "tool"}
_ANYTHING = STOP_WORDS | {"happen", "happened", "anything", "notes", "memories", "save", "saved", "say", "said"}
_NAME_PART = re.compile(r"\w+(?:[-.]\w+)*(['’]s\b)?")
_OWNER = re.compile(r"\b(i|my|mine|myself)\b", re.IGNORECASE)
_LONGEST_NAME = 3


class Query(NamedTuple):
    words: list[int]
    about: str  # the text to embed: without the author's name, which says who and not what
    authors: list[int]
    names_author: bool  # rather than implying the user by "I" or "my"
    days: list[tuple[int, int]]
    names_days: bool  # rather than implying them by "yesterday"
    only_days: bool  # it asks when, and about nothing in particular
    is_a_term: bool  # one word or identifier
    is_about_the_past: bool  # it asks how things used to be


def analysed(text: str, population: Population, now: int) -> Query:
    authors, about = _named_authors(text, population) if population.has_authors else ([], text)
    implied = [key(Field.AUTHOR, "user")] if _OWNER.search(text) else []
    days = list(named_days(text, population.years())) if has_date(text) else []
    implied_days = [] if days else list(relative_days(text, now // DAY_US))
    return Query(
        words=word_keys(text)[:MAX_QUERY_WORDS],
        about=about,
        authors=authors or implied,
        names_author=bool(authors),
        days=(days or implied_days)[:MAX_QUERY_WORDS],
        names_days=bool(days),
        only_days=bool(days or implied_days) and _ANYTHING.issuperset(re.findall(r"\w+", without_dates(text).lower())),
        is_a_term=len(text.split()) == 1 and "?" not in text,
        is_about_the_past=asks_about_the_past(text),
    )


def _named_authors(text: str, population: Population) -> tuple[list[int], str]:
    parts = list(_NAME_PART.finditer(text, 0, 1000))
    words = [folded(part[0].removesuffix(part[1] or "")) for part in parts]
    runs = [
        (start, stop)
        for start, word in enumerate(words)
        if word not in _ROLES
        for stop in range(start + 1, min(start + _LONGEST_NAME, len(words)) + 1)
    ]
    keys = [key(Field.AUTHOR, " ".join(words[start:stop])) for start, stop in runs]
    holders = (each for scope in population.scopes for each in enumerate(population.index.find(scope, keys)))
    current = population.mask
    known = {i for i, (rows, _) in holders if len(rows) and current[rows[rows < len(current)]].any()}
    longest = {runs[i][0]: i for i in sorted(known)}
    about, done = [], 0
    for i in longest.values():
        start, stop = runs[i]
        about.append(text[done : parts[start].start()])
        done = max(done, parts[stop - 1].end())
    rest = " ".join("".join((*about, text[done:])).split())
    says_more = known and any(not word & 1 for word in word_keys(rest))
    return [keys[i] for i in longest.values()], rest if says_more else text
