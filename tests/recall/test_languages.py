"""Recall outside English: stems, stop words, mixed stores, and the two embedders."""

import pytest

from ebbtide import Memory
from ebbtide.text.languages import NAMES, OTHER, language_of

from support import texts

NOTES = {  # a query in another form of the word, and the text that it must find
    "Häuser": "Das Haus meiner Tante steht am Fluss",
    "canciones": "La canción que me gusta es muy lenta",
    "cheval": "Les chevaux de mon oncle sont dans le pré",
    "kitap": "Kitapları bir kutuya koydum ve çıktım",
    "коробка": "Ключи лежат в синей коробке",
    "مكتبة": "ذهبت إلى المكتبة في الصباح",
    "लड़का": "लड़कों ने खाना खाया",
    "running": "She runs along the canal",
}


@pytest.fixture
def mixed(open_memory):
    memory = open_memory(embedder=None)
    memory.remember_many({"text": text} for text in NOTES.values())
    return memory


@pytest.mark.parametrize("query", NOTES)
def test_each_text_of_a_mixed_store_is_stemmed_in_its_own_language(mixed, query):
    assert texts(mixed.recall(query)) == [NOTES[query]]


@pytest.mark.parametrize(
    "query", ["Wo ist das Fahrrad meiner Schwester?", "¿Qué es lo que falta en la cocina?", "что в холодильнике"]
)
def test_stop_words_alone_find_nothing(mixed, query):
    assert mixed.recall(query) == []


@pytest.mark.parametrize(("query", "like"), [("cancion", "canciones"), ("kitaplari", "kitap"), ("المَكْتَبَة", "مكتبة")])
def test_accents_and_vowel_marks_are_optional(mixed, query, like):
    assert texts(mixed.recall(query)) == [NOTES[like]]


def test_a_stop_word_of_one_language_is_a_word_in_another(mixed):
    mixed.remember("The war ended in May")
    mixed.remember("Der Urlaub war sehr schön")
    assert texts(mixed.recall("war")) == ["The war ended in May"]


@pytest.mark.parametrize(
    "text",
    [
        "Ben met Kim per the plan",
        "Ana lives in Los Angeles, near La Brea",
        "Dr Müller and Señor Peña run a café",
        "rm -rf bin && du -sh var",
        "The word for garden is 庭",
        "Die cast hat pin",
    ],
)
def test_foreign_names_and_lookalike_words_leave_a_text_english(text):
    assert language_of(text) == 0


def test_languages_are_told_by_their_small_words_letters_and_script():
    told = {
        "portuguese": "A reunião não é na terça",
        "dutch": "Ik heb de sleutel niet",
        "swedish": "Jag är inte hemma på måndag",
        "italian": "La riunione è stata spostata alle tre",
        "polish": "Klucz jest w szufladzie, ale się zaciął",
    }
    assert {NAMES[language_of(text)]: text for text in told.values()} == told
    assert language_of("会议在 Zoom 上举行") == language_of("Tôi sống ở Hà Nội") == OTHER


def test_the_english_model_finds_nothing_in_a_script_that_it_cannot_read_and_suggests_the_other(open_memory, model):
    memory = open_memory(embedder=model)
    memory.remember_many({"text": f"Собака номер {number} боится грозы"} for number in range(6))
    memory.remember_many({"text": text} for text in ("Ключи лежат в синей коробке", "The boiler is due a service"))
    memory.settle()
    assert memory.recall("Какая сегодня погода в Париже") == []
    hits = memory.recall("где мои ключи")
    assert texts(hits) == ["Ключи лежат в синей коробке"] and "--embedder multilingual" in hits.notice
    hits = memory.recall("heating maintenance")
    assert (texts(hits), hits.notice) == (["The boiler is due a service"], None)


def test_a_store_that_was_given_to_the_multilingual_model_keeps_it_and_answers_across_languages(tmp_path):
    notes = ["Собака боится грозы", "Der Ersatzschlüssel liegt beim Nachbarn", "我对花生过敏"]
    with Memory.open(tmp_path, embedder="multilingual", background=False) as memory:
        memory.remember_many({"text": text} for text in notes)
        memory.reembed()
    with Memory.open(tmp_path, background=False) as memory:
        queries = ("what is the dog afraid of?", "who has the spare key?", "do I have any allergies?")
        assert [texts(memory.recall(query))[:1] for query in queries] == [[text] for text in notes]
        assert memory.recall("quarterly tax return deadline") == []
