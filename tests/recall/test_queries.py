"""Queries as people type them: typos, names from code, and days."""

from datetime import UTC, datetime, timedelta

import pytest

from support import texts

SUNDAY = datetime(2026, 6, 14, 12, tzinfo=UTC)


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None, clock=lambda: SUNDAY)


def save(memory, *notes):
    memory.remember_many({"text": text} for text in notes)


@pytest.mark.parametrize("typo", ["invioce", "invoce", "invoicce", "invouce", "nivoice", "unpaid invioces?"])
def test_a_slip_of_the_finger_still_finds_the_word(memory, typo):
    save(memory, "The invoice is overdue", "The involvement of the board")
    assert texts(memory.recall(typo)) == ["The invoice is overdue"]


def test_the_exact_word_comes_before_a_guess(memory):
    save(memory, "Schedule", "He wrote shedule on the board in the hall", "Something else")
    assert texts(memory.recall("shedule")) == ["He wrote shedule on the board in the hall", "Schedule"]


@pytest.mark.parametrize("query", ["horse", "mouse", "cart"])
def test_another_word_is_not_taken_for_a_typo(memory, query):
    save(memory, "The house and the car")
    assert memory.recall(query) == []


def test_an_erased_word_is_not_guessed_at(memory):
    save(memory, "Figs are sweet")
    memory.erase(memory.remember("The invoice is overdue").id)
    assert memory.recall("invioce") == []


FORMS = ["getUserName", "get_user_name", "GetUserName", "GET_USER_NAME", "get-user-name", "get user name"]


@pytest.mark.parametrize("saved", FORMS)
def test_a_name_in_code_is_found_in_any_form(memory, saved):
    save(memory, f"Call {saved}() first", "The user left", "Name the day")
    assert {texts(memory.recall(query))[0] for query in FORMS} == {f"Call {saved}() first"}


def test_a_brand_with_a_hump_is_still_one_word(memory):
    save(memory, "We write javascript", "Java is an island")
    assert texts(memory.recall("JavaScript"))[0] == "We write javascript"


@pytest.mark.parametrize(
    ("when", "ages"),
    [
        ("3 days ago", {3}),
        ("three days ago", {3}),
        ("last Tuesday", {5}),
        ("on Friday", {2}),
        ("last Sunday", {7}),
        ("last weekend", {7, 8}),
        ("the day before yesterday", {2}),
        ("last week", set(range(7, 14))),
        ("this week", set(range(7))),
        ("in the past 2 days", {0, 1, 2}),
        ("two weeks ago", set(range(12, 17))),
        ("last month", set(range(14, 20))),
    ],
)
def test_a_relative_date_finds_the_memories_of_those_days(memory, when, ages):
    memory.remember_many({"text": f"Chore {age}", "at": SUNDAY - timedelta(days=age)} for age in range(20))
    assert {(SUNDAY - hit.at).days for hit in memory.recall(f"what did I do {when}?")} == ages


@pytest.mark.parametrize(
    ("text", "said"),
    [("on 15 June 2026", 13), ("on June 15th", 40), ("on 2026-06-15", 3), ("on Monday", 2), ("in three days", 2)],
)
def test_a_text_belongs_to_the_day_that_it_speaks_of(memory, text, said):
    memory.remember("The plumber comes tomorrow", at=SUNDAY - timedelta(days=41))
    assert memory.recall("who comes tomorrow?").weak
    memory.remember(f"The roofer comes {text}", at=SUNDAY - timedelta(days=said))
    assert texts(memory.recall("who comes tomorrow?"))[0] == f"The roofer comes {text}"
    assert texts(memory.recall("what happened on 5 May?"))[0] == "The plumber comes tomorrow"


def test_tomorrow_said_again_counts_from_then(open_memory, clock):
    memory = open_memory(embedder=None)
    memory.remember("The plumber comes tomorrow")
    clock.advance(days=30)
    assert memory.recall("who comes tomorrow?").weak
    memory.remember("The plumber comes tomorrow")
    assert not memory.recall("who comes tomorrow?").weak


def test_what_changed_gives_replacements_and_edits_before_other_news(open_memory, clock):
    memory = open_memory(embedder=None)
    old, edited = memory.remember("The depot is in Ghent"), memory.remember("The van is green")
    memory.remember("The locks were changed")
    clock.advance(days=30)
    memory.remember("Figs are sweet")
    memory.remember("The depot is in Lille", supersedes=old.id)
    memory.update(edited.id, text="The van is blue")
    *changed, other = texts(memory.recall("what changed this week?"))
    assert (sorted(changed), other) == (["The depot is in Lille", "The van is blue"], "Figs are sweet")


def test_a_word_that_a_heading_has_is_no_typo(memory):
    memory.remember("Two kids", context="Marta")
    save(memory, "Martha sings")
    assert texts(memory.recall("about Marta")) == ["Two kids"]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("alergy", "Ondine is allergic to penicillin"),
        ("strategy", "A strategic review"),
        ("wifi", "The Wi-Fi is down"),
        ("Wi-Fi", "The wifi is down"),
        ("emails", "Send an e-mail"),
    ],
)
def test_a_form_that_the_stemmer_does_not_join_is_found(memory, query, text):
    save(memory, text, "Figs are sweet")
    assert texts(memory.recall(query)) == [text]


@pytest.mark.parametrize("day", ["3 Jun", "Jun 3", "jun. 3rd", "3 Jun 2026"])
def test_a_month_may_be_abbreviated(memory, day):
    memory.remember("Met Jan about the sep files", at=SUNDAY - timedelta(days=11))
    memory.remember(f"The roofer comes on {day}", at=SUNDAY - timedelta(days=40))
    memory.remember("Figs are sweet", at=datetime(2026, 1, 5, tzinfo=UTC))
    assert len(memory.recall(f"what happened on {day}?")) == len(memory.recall("what happened on 2026-06-03?")) == 2
    assert texts(memory.recall("Jan")) == ["Met Jan about the sep files"]


def test_a_word_that_the_model_knows_is_not_a_typo(open_memory, model):
    memory = open_memory("with a model", embedder=model)
    save(memory, "The wives stayed at home", "The invoice is overdue")
    memory.settle()
    assert (texts(memory.recall("waves")), texts(memory.recall("invioce"))) == ([], ["The invoice is overdue"])


def test_a_typo_finds_a_word_that_only_a_heading_has(memory):
    memory.remember("Runs on port 8053", context="Pihole")
    memory.remember("Runs on port 8096", context="Jellyfin")
    assert texts(memory.recall("jellyfn")) == ["Runs on port 8096"]
    assert texts(memory.recall("jelyfin port"))[0] == "Runs on port 8096"


def test_a_question_about_what_someone_said_gives_their_words(memory):
    memory.remember("The signs say that Ana Street is shut")
    memory.remember("Bring a torch", author="Ana")
    assert texts(memory.recall("What did Ana say?"))[0] == "Bring a torch"


def test_a_heading_names_the_subject_of_its_lines(open_memory, model):
    memory = open_memory("with a model", embedder=model)
    memory.remember("The admin page is on port 8053", context="Pihole")
    memory.remember("Port 8096", context="Jellyfin")
    memory.remember("The router forwards no port")
    memory.settle()
    hits = memory.recall("Pihole port")
    assert texts(hits)[0] == "The admin page is on port 8053" and not hits.weak
