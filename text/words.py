"""Splits a text into stemmed words, and gives each a 64-bit key for the keyword index.

A key's lowest bit is set unless it stands for a word that carries meaning.
"""

import re
import threading
import unicodedata
from itertools import filterfalse

import numpy as np
import Stemmer
from xxhash import xxh3_64_intdigest

from ebbtide.text.unicode import normalized

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an the this that these those some any each all both few more most other such own same no nor not
        i me my mine myself we us our ours ourselves you your yours yourself he him his himself she her hers
        herself it its itself they them their theirs themselves what which who whom whose when where why how
        am is are was were be been being have has had having do does did doing can cannot could may might must
        shall should will would about above after against at before below between by down during for from in
        into of off on out over through to under until up with and as because but if or so than then while
        again further here there just now once only too very please s t d m ll re ve""",
    )
)

# Scripts without spaces between words: Thai and Lao, kana, Han, and Hangul with its attached particles.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
_RUN = re.compile(f"[{_UNSPACED}]+")
_LETTERS = r"(?:[^\W_]|[\u0900-\u0963\u0966-\u0dff])+"  # Indic vowel signs are not \w
_WORD = re.compile(_LETTERS)
_IDENTIFIER = re.compile(rf"{_LETTERS}(?:[-_./:@\\]{_LETTERS})*(?:\+\+|#)?")
_NUMBER_WITHIN = re.compile(r"\b\d{1,3}(?:,\d{3})+\b|(?<=[a-z])\d{3,}\b")  # "1,450" and "BA2490"
_NEGATED = re.compile(r"\b[a-z]+n['’]t\b")
_ACCENTS = re.compile("[\u0300-\u036f]")
_CACHED_CHUNKS = 200_000


def word_key(word: str) -> int:
    return xxh3_64_intdigest(word.encode()) & ~1


def folded(text: str) -> str:
    if not text.isascii():
        text = normalized("NFC", _ACCENTS.sub("", normalized("NFKD", text)))
    return text.casefold()


class _PerThread(threading.local):
    """A stemmer must not be shared. A lock would do as well, but a forked child could inherit it held."""

    def __init__(self) -> None:
        self.stemmer = Stemmer.Stemmer("english")


_per_thread = _PerThread()


def stem(word: str) -> str:
    return str(_per_thread.stemmer.stemWord(word))


class _Chunks(dict[str, bytes]):
    """The packed keys of each run of characters between spaces. Most runs recur, so they are kept."""

    def __missing__(self, chunk: str) -> bytes:
        text = _NEGATED.sub("not", folded(chunk))
        terms = [gram for run in _RUN.findall(text) for gram in (*run, *map(str.__add__, run, run[1:]))]
        text = _RUN.sub(" ", text)
        words = _WORD.findall(text)
        terms += [stem(word) for word in words if word not in STOP_WORDS]
        terms += filterfalse(set(words).__contains__, _IDENTIFIER.findall(text))
        terms += [number.replace(",", "") for number in _NUMBER_WITHIN.findall(text)]
        terms += [symbol for symbol in text if unicodedata.category(symbol) == "So"]
        keys = [word_key(term) for term in terms]
        keys += [word_key(word) | 1 for word in words if word in STOP_WORDS]
        packed = np.array(keys or [word_key(text) | 1], np.uint64).tobytes()
        if len(self) >= _CACHED_CHUNKS:
            self.clear()
        if len(chunk) <= 64:
            self[chunk] = packed
        return packed


_chunks = _Chunks()


def packed_words(text: str) -> bytes:
    return b"".join(map(_chunks.__getitem__, text.split()))


def word_keys(text: str) -> list[int]:
    """The distinct keys of a text's meaningful words; of its stop words, if it has no others."""
    keys = dict.fromkeys(memoryview(packed_words(text)).cast("Q"))
    return [word for word in keys if not word & 1] or list(keys)
