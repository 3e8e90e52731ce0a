"""Texts that once took quadratic time, and the locks that a forked child could inherit."""

import random
import re
import threading
import unicodedata
from itertools import pairwise

import pytest

from ebbtide.text import conflicts, entities, languages, requests, values, wording, words
from ebbtide.text.statements import Statement
from ebbtide.text.unicode import normalized

MARKS = "\u0301\u0316\u0327\u0344\u0f71\u0f72\u0f73\u0f80\u3099\uff9e\u034f\u05b0"


@pytest.mark.parametrize("form", ["NFC", "NFKC", "NFKD"])
def test_normalising_gives_what_the_standard_library_gives(form):
    chance = random.Random(1)
    for _ in range(200):
        runs = ("".join(chance.choices(MARKS + "≠™😀", k=chance.choice((1, 31, 80)))) for _ in range(3))
        text = "".join(chance.choice("aệか한 ") + run for run in runs)
        assert normalized(form, text) == unicodedata.normalize(form, text)


@pytest.mark.parametrize("analyse", [words.folded, wording.form])
@pytest.mark.parametrize("run", ["\u0301\u0316", "\u0f73", "\u05b1\uff9e", "\u05b1\u034f\u05b0"])
def test_the_standard_library_is_given_few_marks_to_put_in_order(monkeypatch, analyse, run):
    normalize, disorder = unicodedata.normalize, []

    def watched(form, text):
        parts = "".join(normalize(form.replace("C", "D"), each) for each in text)
        disorder.extend(a for a, b in pairwise(map(unicodedata.combining, parts)) if a > b > 0)
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", watched)
    analyse("a" + run * 500)
    assert len(disorder) < 10


def test_the_words_of_a_row_are_not_compared_with_each_other(monkeypatch):
    comparisons, pattern = [], words._WORD

    class Word(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            comparisons.append(other)
            return str.__eq__(self, other)

    class Watched:
        def findall(self, text):
            return list(map(Word, pattern.findall(text)))

    monkeypatch.setattr(words, "_WORD", Watched())
    assert words.word_key("7.5") in words.word_keys(",".join(f"{number}.5" for number in range(300)))
    assert len(comparisons) < 3000


def test_the_spelling_of_endless_words_is_not_compared(monkeypatch):
    monkeypatch.delattr(values, "SequenceMatcher")
    first, second = (Statement(f"The gene is acg{bases * 500}") for bases in ("tg", "ca"))
    assert conflicts.conflict(first, second) == "value"


def test_a_thread_that_is_analysing_one_text_holds_up_no_other(monkeypatch):
    entered, released, form = threading.Event(), threading.Event(), wording.form

    def held(text):
        if text == "slow":
            entered.set()
            assert released.wait(10), "the other thread was held up"
        return form(text)

    monkeypatch.setattr(wording, "form", held)
    found = []
    thread = threading.Thread(target=lambda: found.append(Statement("slow").whole_form))
    thread.start()
    entered.wait()
    assert Statement("quick").whole_form == ("quick",)
    released.set()
    thread.join()
    assert found == [("slow",)]


def test_each_thread_has_a_stemmer_of_its_own():
    stemmers = [languages.stemmer("english")]
    thread = threading.Thread(target=lambda: stemmers.append(languages.stemmer("english")))
    thread.start()
    thread.join()
    assert stemmers[0] is not stemmers[1]


@pytest.mark.parametrize("language", [languages.ENGLISH, languages.TURKISH])
def test_the_short_way_with_a_plain_word_splits_it_as_the_long_way_does(monkeypatch, language):
    chance = random.Random(2)
    chunks = ["".join(chance.choices("aabntAZ\"().,!?'-_1", k=chance.randint(1, 6))) for _ in range(4000)]
    quickly = [words._split(chunk, language) for chunk in chunks]
    monkeypatch.setattr(words, "_PLAIN_WORD", re.compile("(?!)"))
    assert quickly == [words._split(chunk, language) for chunk in chunks]


def test_skipping_the_words_that_open_sentences_finds_the_same_names(monkeypatch):
    chance, parts = random.Random(3), ["The", "It", "Ask", "Ana", "New York", "has", "met", ".", "US", "The Hague"]
    texts = [" ".join(chance.choices(parts, k=6)) for _ in range(500)]
    quickly = list(map(entities.entities_in, texts))
    monkeypatch.setattr(entities, "_OPENERS", frozenset())
    assert any(quickly) and quickly == list(map(entities.entities_in, texts))


def test_a_million_question_marks_do_not_stall_the_search_for_a_question():
    assert requests.share_asking("The van " + "?" * 1_000_000 + " ") == 1
    assert requests.share_asking("The van " + "?" * 1_000_000 + "is green") == 0
