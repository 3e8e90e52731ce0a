"""Splits a text into stemmed words, and gives each a 64-bit key for the keyword index.

A key's lowest bit is set unless it stands for a word that carries meaning.
"""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from ebbtide.events.lazy import lazy_pattern
from ebbtide.text.languages import ENGLISH, NAMES, STOP_WORDS_OF, TURKISH, language_of, stemmer, stemmer_name
from ebbtide.text.stop_words import IN_LATIN_LETTERS
from ebbtide.text.unicode import normalized

STOP_WORDS = IN_LATIN_LETTERS["english"]
MAX_TERMS = 64

# Scripts without spaces between words: Thai and Lao, kana, Han, and Hangul with its attached particles.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
_RUN = lazy_pattern(f"[{_UNSPACED}]+")
_LETTERS = r"(?:[^\W_]|[\u0900-\u0963\u0966-\u0dff])+"  # Indic vowel signs are not \w
_PLAIN_WORD = lazy_pattern(r'["(]?([A-Za-z][a-z]*)[").,;:!?]*')
_WORD = lazy_pattern(_LETTERS)
_IDENTIFIER = lazy_pattern(rf"{_LETTERS}(?:[-_./:@\\]{_LETTERS})*(?:\+\+|#)?")
_NUMBER_WITHIN = lazy_pattern(r"\b\d{1,3}(?:,\d{3})+\b|(?<=[a-z])\d{3,}\b")  # "1,450" and "BA2490"
_NEGATED = lazy_pattern(r"\b[a-z]+n['’]t\b")
_ACCENTS = lazy_pattern("[\u0300-\u036f]")
_OPTIONAL_MARKS = lazy_pattern("[\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f\u0670]")  # Hebrew and Arabic vowels too
_TURKISH_ENDING = lazy_pattern(r"(?<=\w)['’]\w+")  # "Ankara'da"
_NAME_IN_CODE = lazy_pattern(r"[A-Za-z0-9_]+")
_SHORT_PREFIX = lazy_pattern(
    r"(?<![\w-])([a-z]{1,2})-([a-z]{2,})(?![\w-])"
)  # "wi-fi" and "e-mail" are also spelled as one word
_HUMP = lazy_pattern(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CACHED_CHUNKS = 200_000
_LONGEST_CHUNK = 64  # that is cached, or taken for a name in code


class Term(NamedTuple):
    """One thing that a query asks for. A text has it if it holds any of the keys."""

    keys: tuple[int, ...]
    word: str = ""  # as it was typed, if it is a word
    is_optional: bool = False  # a stop word in one of the languages searched: no text is the worse for lacking it
    guesses: tuple[int, ...] = ()  # the keys of what was probably meant, which count for less


def word_key(word: str) -> int:
    return xxh3_64_intdigest(word.encode()) & ~1


def folded(text: str) -> str:
    if not text.isascii():
        text = normalized("NFC", _ACCENTS.sub("", normalized("NFKD", text)))
    return text.casefold()


def stem(word: str) -> str:
    return str(stemmer("english").stemWord(word))


def stem_keys(words: list[str], language: int) -> list[int]:
    """For words of one script. Accents are dropped last, as the stemmers of other languages need them."""
    name = stemmer_name(words[0], language)
    if name == "english" and (joined := "".join(words)).isascii() and joined.islower():  # there is nothing to fold
        return [xxh3_64_intdigest(each.encode()) & ~1 for each in stemmer(name).stemWords(words)]
    stems = stemmer(name).stemWords(map(folded, words) if name == "english" else words)
    return [word_key(each if each.isascii() else folded(each).replace("ı", "i")) for each in stems]


def _split(chunk: str, language: int) -> tuple[list[str], list[str], dict[str, str]]:
    """A chunk's words; its other terms, which are not stemmed; and for each part of a name in code, the whole.

    "getUserName" and "get_user_name" both give the words "get", "user", "name" and "getusername".
    """
    if plain := _PLAIN_WORD.fullmatch(chunk):  # as most are; the rest would find nothing more in it
        return [plain[1].lower()], [], {}
    text = chunk.lower() if chunk.isascii() else _OPTIONAL_MARKS.sub("", normalized("NFKC", chunk).casefold())
    text = _TURKISH_ENDING.sub("", text) if language == TURKISH else _NEGATED.sub("not", text)
    others = [gram for run in _RUN.findall(text) for gram in (*run, *map(str.__add__, run, run[1:]))]
    text = _RUN.sub(" ", text)
    words = _WORD.findall(text)
    others += map(folded, filterfalse(set(words).__contains__, _IDENTIFIER.findall(text)))
    others += [number.replace(",", "") for number in _NUMBER_WITHIN.findall(text)]
    others += [symbol for symbol in text if unicodedata.category(symbol) == "So"]
    wholes = {part: "".join(parts) for parts in _SHORT_PREFIX.findall(text) for part in parts}
    for name in _NAME_IN_CODE.findall(chunk) if "_" in chunk or not chunk[1:].islower() else ():
        parts = _HUMP.sub("_", name).lower().split("_") if len(name) <= _LONGEST_CHUNK else []
        if len(parts) > 1 and sum(map(len, parts)) >= 2.5 * len(parts):  # and so not a random token
            wholes |= dict.fromkeys(filter(None, parts), "".join(parts))
    known = set(words)
    return words + [word for word in dict.fromkeys((*wholes, *wholes.values())) if word not in known], others, wholes


class _Chunks(dict[str, bytes]):
    """The packed keys of each run of characters between spaces. Most runs recur, so they are kept."""

    def __init__(self, language: int) -> None:
        self._language = language

    def __missing__(self, chunk: str) -> bytes:
        words, others, _ = _split(chunk, language := self._language)
        keys = list(map(word_key, others))
        for word in words:
            is_stop_word = word in STOP_WORDS_OF[language]
            keys += [word_key(word) | 1] if is_stop_word else stem_keys([word], language)
            if NAMES[language] != "english" and not (is_stop_word or word.isascii()):
                keys.append(_unaccented_key(word))
        packed = np.array(keys or [word_key(folded(chunk)) | 1], np.uint64).tobytes()
        if len(self) >= _CACHED_CHUNKS:
            self.clear()
        if len(chunk) <= _LONGEST_CHUNK:
            self[chunk] = packed
        return packed


def _unaccented_key(word: str) -> int:
    """A word that is typed without its accents may stem differently, so it is found by this."""
    return word_key(f"{folded(word)} ".replace("ı", "i")) | 1


_chunks = [_Chunks(language) for language in range(len(NAMES))]


def language_and_words(text: str) -> tuple[int, bytes]:
    """A text's language, and the packed keys of its words in that language."""
    language = language_of(text, chunks := text.split())
    return language, b"".join(map(_chunks[language].__getitem__, chunks))


def packed_words(text: str, language: int | None = None) -> bytes:
    if language is None:
        return language_and_words(text)[1]
    return b"".join(map(_chunks[language].__getitem__, text.split()))


def word_keys(text: str) -> list[int]:
    """The distinct keys of a text's meaningful words; of its stop words, if it has no others."""
    keys = dict.fromkeys(memoryview(packed_words(text)).cast("Q"))
    return [word for word in keys if not word & 1] or list(keys)


def terms_of(text: str, searched: Iterable[int] = ()) -> list[Term]:
    """What to look for among texts in the `searched` languages. Each word is stemmed as each of them would."""
    language = language_of(text)
    languages = tuple(sorted({ENGLISH, language, *searched}))
    terms: dict[tuple[int, ...], Term] = {}
    for chunk in text.split():
        find = _terms if len(chunk) <= _LONGEST_CHUNK else _terms.__wrapped__
        terms |= {term.keys: term for term in find(chunk, language, languages)}
        if len(terms) >= MAX_TERMS:
            break
    return (list(terms.values()) or [Term((key,)) for key in word_keys(text)])[:MAX_TERMS]


@lru_cache(10_000)
def _terms(chunk: str, language: int, languages: tuple[int, ...]) -> tuple[Term, ...]:
    words, others, wholes = _split(chunk, language)
    terms = []
    for word in list(filterfalse(STOP_WORDS_OF[language].__contains__, words))[:MAX_TERMS]:
        meaningful_in = [each for each in languages if word not in STOP_WORDS_OF[each]]
        forms = (word, wholes.get(word, word))
        keys = {key for form in forms for each in meaningful_in for key in stem_keys([form], each)}
        if any(NAMES[each] != "english" for each in meaningful_in) and word not in STOP_WORDS:
            keys.add(_unaccented_key(word))
        terms.append(Term(tuple(sorted(keys)), "" if wholes else word, len(meaningful_in) < len(languages)))
    return (*terms, *(Term((word_key(other),)) for other in others))
