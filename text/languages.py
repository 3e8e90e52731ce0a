"""Tells a text's language, as far as stemming and the choice of a model need it.

A word in another script shows its language by itself. A text in Latin letters is English unless the small words and
the letters of one other language clearly outnumber English's, so a text that is too short to tell counts as English.
"""

import re
import threading
from collections import Counter
from itertools import chain

import Stemmer

from ebbtide.events.lazy import lazy_pattern
from ebbtide.text.stop_words import IN_LATIN_LETTERS, IN_OTHER_SCRIPTS
from ebbtide.text.unicode import normalized

# A language is its place here. The last is for other scripts, and for Latin ones that have no list.
NAMES = (*IN_LATIN_LETTERS, "english")
ENGLISH, TURKISH, OTHER = 0, NAMES.index("turkish"), len(NAMES) - 1
STOP_WORDS_OF = tuple(IN_LATIN_LETTERS[name] | IN_OTHER_SCRIPTS for name in NAMES)

_LETTERS = {
    "german": "äöüß",
    "spanish": "ñáéíóú¿¡",
    "french": "éèêàâçùûîôœ",
    "italian": "àèìòù",
    "portuguese": "ãõçáéêíóô",
    "swedish": "åäö",
    "danish": "æøå",
    "norwegian": "æøå",
    "finnish": "äö",
    "polish": "ąęłńśźżćó",
    "czech": "ěřůčšžýáí",
    "romanian": "ășțâî",
    "hungarian": "őűáéöü",
    "turkish": "ığşçöü",
}
_SCRIPTS = (  # the first that a word has a letter of gives its stemmer
    ("russian", "[\u0400-\u04ff]"),
    ("persian", "[\u067e\u0686\u0698\u06a9\u06af\u06cc]"),
    ("arabic", "[\u0600-\u06ff]"),
    ("hindi", "[\u0900-\u097f]"),
    ("greek", "[\u0370-\u03ff]"),
    ("armenian", "[\u0530-\u058f]"),
    ("tamil", "[\u0b80-\u0bff]"),
)
_SAMPLE_CHARACTERS = 1000
_PUNCTUATION = '.,;:!?"()«»“”„'
_NOT_LATIN = lazy_pattern(r"[^\W\d_\x00-\u024f\u1e00-\u1eff]")
_LATIN = lazy_pattern(r"[A-Za-z\u00c0-\u024f\u1e00-\u1eff]")
_VIETNAMESE = lazy_pattern("[\u1ea0-\u1ef9ơư]")
# English has these too, so they count for another language only beside a word or a letter that English lacks.
_ALSO_ENGLISH = """die den war bin hat per come era son pour plus ton ma van door met min men till var ten pro ad dove
    todo hay ale dan ben kim meg sin con non sans mit os ai dos ed al el la las los de del da di du le un en et se ha
    ya ne mi sa si au aux est na co op er ve ta te ti tu im um din mon lo"""
_VOTES: dict[str, list[int]] = {}
for _language, _name in enumerate(NAMES[:OTHER]):
    for _sign in (*IN_LATIN_LETTERS[_name], *(f"[{letter}]" for letter in _LETTERS.get(_name, ""))):
        _VOTES.setdefault(_sign, []).append(_language)
_FOREIGN = frozenset(word for word in _VOTES if len(word) > 1) - IN_LATIN_LETTERS["english"]
_TELLING = _FOREIGN.difference(_ALSO_ENGLISH.split())
_SIGNS = _FOREIGN | {word.capitalize() for word in _FOREIGN}


def language_of(text: str, chunks: list[str] | None = None) -> int:
    """`chunks` is `text.split()`, if the caller has it already."""
    sample = text[:_SAMPLE_CHARACTERS]
    if sample.isascii():
        if _SIGNS.isdisjoint(chunks if chunks and len(text) <= _SAMPLE_CHARACTERS else sample.split()):
            return ENGLISH
    elif (not_latin := len(_NOT_LATIN.findall(sample))) and 2 * not_latin > len(_LATIN.findall(sample)):
        return OTHER
    words = [chunk.strip(_PUNCTUATION) for chunk in normalized("NFC", sample).split()]
    signs = [word.lower() for word in words if not word.isupper()]
    # A name such as Müller says nothing of the text around it.
    plain = [word for place, word in enumerate(words) if not word.isascii() and not (place and word[0].isupper())]
    if sum(bool(_VIETNAMESE.search(word)) for word in plain) * 4 > len(words):
        return OTHER
    signs += [f"[{letter}]" for word in plain for letter in set(word.lower()) if not letter.isascii()]
    votes = Counter(chain.from_iterable(filter(None, map(_VOTES.get, signs))))
    if max(votes.values(), default=0) == votes[ENGLISH]:
        return ENGLISH
    best = min(votes, key=lambda language: (-votes[language], language), default=ENGLISH)
    is_clear = votes[best] >= max(2, votes[ENGLISH] + 1, len(words) / 12)
    is_foreign = votes[best] >= votes[ENGLISH] + 3 or any(best in _VOTES[sign] for sign in _TELLING.intersection(signs))
    return best if is_clear and is_foreign else ENGLISH


class _Stemmers(threading.local):
    """A stemmer must not be shared. A lock would do as well, but a forked child could inherit it held."""

    def __init__(self) -> None:
        self.by_name: dict[str, Stemmer.Stemmer] = {}


_stemmers = _Stemmers()


def stemmer(name: str) -> Stemmer.Stemmer:
    if name not in _stemmers.by_name:
        _stemmers.by_name[name] = Stemmer.Stemmer(name if name in Stemmer.algorithms() else "english", 0)
    return _stemmers.by_name[name]


def stemmer_name(word: str, language: int) -> str:
    """That of the word's script, if it is not Latin, and else that of the text's language."""
    by_script = () if word.isascii() else (name for name, letters in _SCRIPTS if re.search(letters, word))
    return next(iter(by_script), NAMES[language])
