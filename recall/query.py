"""Finds the words, the author and the dates that a query asks for. A query has no operators or other syntax."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ebbtide.events.units import DAY_US
from ebbtide.projections.search.keys import Field, as_label, key
from ebbtide.projections.table import Array
from ebbtide.recall.population import Population
from ebbtide.text.dates import has_date, named_days, without_dates
from ebbtide.text.languages import ENGLISH, language_of
from ebbtide.text.mentions import Mention, Unit, mentioned_days, relative_mentions, without_relative_mentions
from ebbtide.text.spelling import may_be_a_typo, respellings
from ebbtide.text.words import STOP_WORDS, Term, folded, stem_keys, terms_of, word_keys

_ROLES = STOP_WORDS | {"user", "assistant", "system", "tool"}
_CHANGES = frozenset(["change", "changed", "changes", "new", "updated", "updates", "different"])
_SAYING = {"save", "saved", "say", "said", "notes", "memories"}
_ANYTHING = STOP_WORDS | _CHANGES | _SAYING | {"happen", "happened", "happening", "anything"}
_NAME_PART = re.compile(r"\w+(?:[-.]\w+)*(['’]s\b)?")
_OWNER = re.compile(r"\b(i|my|mine|myself)\b", re.IGNORECASE)
_ASSISTANT = re.compile(r"\b(did|have) you\b|\byou (said|told|gave|wrote|[a-z]{3,}ed)\b", re.IGNORECASE)
_LONGEST_NAME = 3
_MOST_DATES = 64
_MOST_TYPOS = 3
_RARE = 2  # a one-word query that no more memories hold may be a typo that they share


class Query(NamedTuple):
    terms: list[Term]
    language: int
    about: str  # the text to embed: with "I" for the author's name, as that author would have put it
    typos: dict[str, str]  # words that no memory holds, and what each may stand for
    authors: list[int]
    names_author: bool  # rather than implying the user by "I" or "my"
    only_author: bool  # it asks what they said, and about nothing in particular
    asks_the_assistant: bool  # "what did you suggest?"
    days: list[tuple[int, int]]
    names_days: bool  # rather than implying them by "yesterday"
    day_offsets: list[int]  # 1 if it says "tomorrow", and so on
    only_days: bool  # it asks when, and about nothing in particular
    asks_what_changed: bool  # on those days
    is_a_term: bool  # one word or identifier

    def respelled(self, is_a_word: Callable[[str], bool]) -> "Query":
        """Real words are not typos, however rare they are here. The others are embedded with what they stand for."""
        terms = [term._replace(guesses=()) if term.guesses and is_a_word(term.word) else term for term in self.terms]
        meant = (word for typo, word in self.typos.items() if not is_a_word(typo))
        return self._replace(terms=terms, about=" ".join((self.about, *meant)))


def analysed(text: str, population: Population, now: int, is_a_word: Callable[[str], bool] | None = None) -> Query:
    """`is_a_word` saves looking for guesses that `respelled` would drop."""
    authors, about = _named_authors(text, population) if population.has_authors else ([], text)
    asks_the_assistant = population.has_authors and bool(_ASSISTANT.search(text))
    role = "assistant" if asks_the_assistant else "user" if population.has_authors and _OWNER.search(text) else None
    days = list(named_days(text, population.years())) if has_date(text) else []
    mentions = [] if days else list(relative_mentions(text))
    implied_days, offsets = (
        _days_of(mentions, now // DAY_US),
        [each.amount for each in mentions if each.unit == Unit.DAYS],
    )
    is_a_term, words = len(text.split()) == 1 and "?" not in text, text
    if offsets:  # in a memory, the same words mean other days
        words, about = without_relative_mentions(text) or text, without_relative_mentions(about) or about
    rest = (
        set(re.findall(r"\w+", without_relative_mentions(without_dates(text)).lower()))
        if days or implied_days
        else None
    )
    only_days = rest is not None and rest <= _ANYTHING
    only_author = bool(authors) and about != text and _ANYTHING.issuperset(re.findall(r"\w+", about.lower()))
    terms, typos = _with_guesses(
        terms_of(words, population.languages), population, _RARE if is_a_term else 0, is_a_word
    )
    return Query(
        terms=[] if only_author or (only_days and implied_days) else terms,
        language=language_of(text),
        about=about,
        typos=typos,
        authors=authors or ([key(Field.AUTHOR, role)] if role else []),
        names_author=bool(authors),
        only_author=only_author,
        asks_the_assistant=asks_the_assistant,
        days=(days or implied_days)[:_MOST_DATES],
        names_days=bool(days),
        day_offsets=offsets,
        only_days=only_days,
        asks_what_changed=only_days and not _CHANGES.isdisjoint(rest or ()),
        is_a_term=is_a_term,
    )


def _days_of(mentions: list[Mention], today: int) -> list[tuple[int, int]]:
    if not mentions:
        return []
    unit, amount = np.array(mentions).T
    first, last = mentioned_days(unit, amount, np.full(len(mentions), today))
    return list(zip(first.tolist(), last.tolist(), strict=True))


def _with_guesses(
    terms: list[Term], population: Population, rare: int, is_a_word: Callable[[str], bool] | None
) -> tuple[list[Term], dict[str, str]]:
    """A word that no memory holds may be a typo for one that some do."""
    keys = [key for term in terms for key in term.keys]
    held = iter(population.postings(keys + list(map(as_label, keys)) if population.index.labels.size else keys))
    holders = [sum(len(next(held)[0]) for _ in term.keys) for term in terms]
    meant, typos = dict[str, str](), 0
    for place, term in enumerate(terms):
        if holders[place] > rare or term.is_optional or typos == _MOST_TYPOS:
            continue
        if not may_be_a_typo(term.word) or sum(_holders(population, term.keys)) > rare:
            continue
        typos += 1
        if is_a_word and is_a_word(term.word):
            continue
        guesses = _respelled(term.word, population.languages)
        if not (places := [at for at in population.may_hold(guesses).tolist() if guesses.item(at) not in term.keys]):
            continue
        words = respellings(term.word)
        forms = [(words[at % len(words)], guesses.item(at)) for at in places]
        counts = _holders(population, [key for _, key in forms])
        if any(counts):
            best, _ = forms[counts.index(max(counts))]
            terms[place] = term._replace(guesses=tuple(dict.fromkeys(key for word, key in forms if word == best)))
            meant |= {} if holders[place] else {terms[place].word: best}
    return terms, meant


@lru_cache(2048)
def _respelled(word: str, languages: tuple[int, ...]) -> Array:
    """The keys of the hundreds of words that it may stand for, in one language after another. The words are bulkier."""
    words, each = respellings(word), {ENGLISH, *languages}
    return np.array([key for language in each for key in stem_keys(words, language)], np.uint64)


def _holders(population: Population, keys: Sequence[int]) -> list[int]:
    """How often each word is in a text, a tag or a context."""
    labels = map(as_label, keys) if population.index.labels.size else ()
    counts = [len(rows) for rows, _ in population.postings([*keys, *labels])]
    return [sum(counts[place :: len(keys)]) for place in range(len(keys))]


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
    about, done, is_english = list[str](), 0, language_of(text) == ENGLISH
    for i in longest.values():
        start, stop = runs[i]
        about += text[done : parts[start].start()], ("my" if parts[stop - 1][1] else "I") * is_english
        done = max(done, parts[stop - 1].end())
    rest = " ".join("".join((*about, text[done:])).split())
    says_more = known and any(not word & 1 for word in word_keys(rest))
    return [keys[i] for i in longest.values()], rest if says_more else text
