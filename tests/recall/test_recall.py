import os
import random
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from ebbtide import InvalidInputError
from ebbtide.actors.runtime import fresh
from ebbtide.recall.brief import tokens_in

from support import START, texts, wait_for

NOTES = [
    "The boiler code is 7714",
    "The spare fuse is behind the meter",
    "The kiln fires on Mondays",
    "Mia is allergic to peanuts",
    "Our flight to Lisbon leaves at 6:40",
    "仓库钥匙放在前台",
    "倉庫の鍵は受付にある",
    "Run ops/run-2.sh nightly",
    "Run ops/run-3.sh weekly",
    "The engine is written in C++",
    "The driver is written in C",
    "Lunch is at one o'clock",
    'Order size:"XL shirts',
    "Zoë prefers café crème ☕",
    "To be or not to be",
]


@pytest.fixture(params=["hybrid", "keyword"])
def notes(request, open_memory, model):
    memory = open_memory(embedder=model if request.param == "hybrid" else None)
    memory.remember_many({"text": text} for text in NOTES)
    memory.settle()
    return memory


def test_words_are_found_in_any_script_and_punctuation_is_text(notes):
    wanted = {
        "钥匙": "仓库钥匙放在前台",
        "鍵": "倉庫の鍵は受付にある",
        "ops/run-2.sh": "Run ops/run-2.sh nightly",
        "C++": "The engine is written in C++",
        "o'clock": "Lunch is at one o'clock",
        'size:"XL': 'Order size:"XL shirts',
        "remind me of the boiler code please": "The boiler code is 7714",
        "zoe cafe": "Zoë prefers café crème ☕",
        "☕": "Zoë prefers café crème ☕",
        "fired kilns": "The kiln fires on Mondays",
        "to be or not to be": "To be or not to be",
    }
    assert {query: notes.recall(query)[0].text for query in wanted} == wanted


def test_unrelated_queries_give_few_hits_or_none(notes):
    for query in ("quantum chromodynamics", "who won the battle of Lepanto", "* AND (", "\0"):
        assert len(notes.recall(query)) <= 1


def test_meaning_is_found_without_a_shared_word(open_memory, model):
    memory = open_memory(embedder=model)
    chance = random.Random(1)
    filler = " ".join(
        chance.choices(["budget", "agenda", "minutes", "review", "quarter", "vote", "the", "and"], k=2000)
    )
    memory.remember_many({"text": text} for text in (*NOTES, f"{filler} the canoe is kept in the barn"))
    memory.settle()
    assert memory.recall("boat storage")[0].text.endswith("barn")
    assert memory.recall("which food makes her ill")[0].text == "Mia is allergic to peanuts"
    assert "The kiln fires on Mondays" in texts(memory.recall("pottery oven"))


def test_with_the_actors_at_work_a_fresh_save_is_found_by_meaning(open_memory, model):
    memory = open_memory(embedder=model, background=True)
    memory.remember("The canoe is kept in the barn")
    assert texts(memory.recall("boat storage")) == ["The canoe is kept in the barn"]


def test_a_recall_looks_for_fresh_saves_only_when_there_may_be_some(open_memory, monkeypatch):
    memory, looks, to_embed = open_memory(background=True), [], fresh._to_embed
    monkeypatch.setattr(fresh, "_to_embed", lambda *arguments: looks.append(1) or to_embed(*arguments))
    for text in ("The kiln is hot", "The gate is shut"):
        memory.remember(text)
        hits = memory.recall(text)
        assert (hits[0].text, hits.mode, hits.notice) == (text, "hybrid", None)
        memory.consolidate()
        memory.recall(text)
        before = len(looks)
        memory.touch(hits[0].id)
        memory.recall(text)
        assert len(looks) == before


def test_an_impatient_process_finds_a_fresh_save_by_meaning_once_its_model_is_up(open_memory, model):
    model.embed(["ready"])
    memory = open_memory(embedder=model, background=True, wait_for_model=False)
    memory.remember("The canoe is kept in the barn")
    wait_for(lambda: memory.recall("boat storage"))


def test_a_heading_kept_as_context_finds_its_text_and_shows_in_a_brief(open_memory, model):
    memory = open_memory(embedder=model)
    memory.remember("Fire the kiln")
    memory.remember("The code is 7714.", context="Boiler")
    memory.settle()
    assert memory.brief("boiler").splitlines()[0] == "- Boiler: The code is 7714. (2026-01-05)"


def test_filters_apply_before_the_cut(memory):
    memory.remember_many({"text": f"invoice invoice {n}", "at": START - timedelta(days=9 + n)} for n in range(300))
    today = "A long note that mentions one invoice among many other things"
    memory.remember(today, tags=["new"], context="desk", importance=0.7)
    memory.settle()
    for only in ({"since": START}, {"tags": ["new", "none"]}, {"context": "desk"}, {"min_importance": 0.7}):
        assert texts(memory.recall("invoice", limit=3, **only)) == [today]
    assert memory.recall("invoice", tier="archived") == []


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "America/Los_Angeles"])
def test_dates_do_not_shift_with_the_zone_and_naive_ones_are_local(tmp_path, zone):
    script = """
from datetime import UTC, datetime
from ebbtide import Memory
with Memory.open(embedder=None) as memory:
    memory.remember("ship docked", at=datetime.fromisoformat("2026-02-01T00:20+13:00"))
    day = {"since": datetime(2026, 1, 31, tzinfo=UTC), "until": datetime(2026, 1, 31, 23, 59, tzinfo=UTC)}
    print(len(memory.recall("ship", **day)), memory.get(memory.remember("x", at=datetime(2026, 2, 1)).id).at.hour)
"""
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | {"TZ": zone}, capture_output=True, text=True)
    assert done.stdout.split() == ["1", "11" if "Auckland" in zone else "8"], done.stderr


def test_other_scopes_change_neither_hits_nor_scores(memory):
    memory.remember_many({"text": text, "scope": "user/7"} for text in NOTES)
    memory.settle()
    before = memory.recall("boiler code", scope="user/7", record=False)
    memory.remember_many({"text": f"boiler code {n}", "scope": "user/77"} for n in range(30))
    memory.settle()
    assert memory.recall("boiler code", scope="user/7", record=False) == before
    assert {hit.scope for hit in memory.recall("boiler", scope=["user/7", "user/77"], limit=99)} == {
        "user/7",
        "user/77",
    }
    assert memory.recall("boiler", scope="user") == []


def test_importance_and_labels_adjust_but_never_bury_an_exact_match(memory):
    memory.remember("The boiler code is 7714", importance=0)
    memory.remember_many({"text": f"The boiler needs part {n}", "importance": 1, "tags": ["code"]} for n in range(20))
    memory.remember("Call the engineer", tags=["heating"])
    memory.settle()
    assert memory.recall("boiler code")[0].text == "The boiler code is 7714"
    assert memory.recall("heating")[0].why["labels"] > 0


def test_authors_dates_and_adjacent_turns_count(memory):
    def say(author, text, month):
        memory.remember(text, author=author, conversation=str(month), at=datetime(2025, month, 9, tzinfo=UTC))

    say("Ana", "We went hiking near the coast", 3)
    say("Ben", "We went hiking near the lake", 3)
    say("Ben", "We went hiking near the ridge", 6)
    say("Ana", "Which instrument do you play?", 6)
    say("Ben", "Mostly oboe", 6)
    memory.settle()
    assert "coast" in memory.recall("where did Ana go hiking")[0].text
    best = memory.recall("where did Ben go hiking in June 2025")[0]
    assert "ridge" in best.text
    assert {"keyword", "meaning", "author", "date", "conversation"} <= set(best.why)
    assert sum(best.why.values()) == pytest.approx(1, abs=0.01)
    answer = next(hit for hit in memory.recall("instrument played") if hit.text == "Mostly oboe")
    assert max(answer.why, key=answer.why.get) == "conversation"


def test_a_shortlist_keeps_the_exact_order_whatever_the_limit(memory):
    chance = random.Random(2)
    words = [f"w{n}" for n in range(400)]
    memory.remember_many(
        {"text": " ".join(chance.sample(words, 9)), "importance": chance.random()} for _ in range(4000)
    )
    memory.settle()
    kept = []
    for _ in range(20):
        query, only = " ".join(chance.sample(words, 4)), chance.choice([{}, {"min_importance": 0.4}])
        ids = [hit.id for hit in memory.recall(query, record=False, limit=30, **only)]
        assert [hit.id for hit in memory.recall(query, record=False, limit=3, **only)] == ids[:3]
        kept += [hit.id in ids[:10] for hit in memory.recall(query, record=False, exact=True, **only)]
    assert sum(kept) >= 0.98 * len(kept) > 0
    assert len(memory.recall("w1 w2 w3 w4 w5 w6 w7 w8 w9 w10 w11 w12", tags=[], limit=0)) == 0


def test_a_large_limit_gets_every_match(memory):
    memory.remember_many({"text": f"invoice number {n}"} for n in range(3000))
    memory.settle()
    assert len(memory.recall("invoice", limit=5000, record=False)) == 3000


def test_ties_break_by_id(open_memory):
    memory = open_memory(embedder=None)
    ids = [memory.remember(f"pump {name}").id for name in ("zeta", "beta", "iota")]
    assert [hit.id for hit in memory.recall("pump")] == sorted(ids)


def test_without_a_query_recency_importance_and_accesses_rank(memory, clock):
    memory.remember("a week old", importance=1)
    clock.advance(days=7)
    memory.remember("new", importance=0.25)
    assert [(hit.text, hit.score) for hit in memory.recall()] == [("a week old", pytest.approx(0.6)), ("new", 0.5)]


@pytest.mark.parametrize(
    "bad", [{"limit": -1}, {"limit": "3"}, {"tier": "hot"}, {"since": 3}, {"scope": None}, {"query": 7}]
)
def test_a_bad_recall_is_refused(memory, bad):
    with pytest.raises(InvalidInputError):
        memory.recall(**({"query": "x"} | bad))


def test_offline_it_says_so_and_recalls_by_keyword(tmp_path):
    script = """
from ebbtide import Memory
from ebbtide.adapters.models import hub
hub._SLOW_SECONDS, hub._REACH_SECONDS = 0.5, 1
with Memory.open() as memory:
    memory.remember("The kiln fires on Mondays")
    memory.settle()
    hits = memory.recall("kiln")
    print(len(hits), hits.mode, hits.notice)
"""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        done = subprocess.run(
            [sys.executable, "-c", script], env=os.environ | hub, capture_output=True, text=True, timeout=90
        )
    assert done.stdout.startswith("1 keyword") and "offline" in done.stdout, done.stderr
    assert "keyword only" in done.stderr


def test_a_brief_puts_pinned_then_relevant_first_and_keeps_its_budget(memory):
    memory.remember_many({"text": f"Filler note number {n} about nothing"} for n in range(200))
    memory.remember("The boiler code is 7714")
    memory.remember("Answer in French,\nalways", pinned=True)
    memory.remember("word " * 5000, importance=1)
    memory.remember("Secret of another", scope="other", pinned=True)
    position = memory.position
    assert memory.brief("boiler").splitlines()[:2] == [
        "- Answer in French, always (2026-01-05, pinned)",
        "- The boiler code is 7714 (2026-01-05)",
    ]
    for budget in (0, 5, 30, 200, 800):
        assert tokens_in(memory.brief(budget_tokens=budget)) <= budget
    assert "Secret" not in memory.brief()
    assert memory.position == position


@pytest.mark.parametrize("allowed", [lambda n: n % 2, lambda n: n >= 2000], ids=["any", "only the far ones"])
def test_a_broad_filter_keeps_the_best_of_an_exact_scan(memory, allowed):
    chance = random.Random(1)
    vocabularies = [[f"{side}{n}" for n in range(40)] for side in ("near", "far")]
    memory.remember_many(
        {"text": " ".join(chance.sample(vocabularies[n >= 2000], 6)), "importance": float(allowed(n))}
        for n in range(4000)
    )
    memory.settle()
    query = "near1 near2 near3 near4 far1"
    quick, exact = (memory.recall(query, min_importance=1, limit=3, record=False, exact=flag) for flag in (False, True))
    assert [hit.id for hit in quick] == [hit.id for hit in exact] != []


@pytest.mark.parametrize("query", ["what did I do yesterday?", "yesterday", "what happened on 4 January 2026"])
def test_a_query_that_only_says_when_gives_that_days_memories_first(memory, clock, query):
    memory.remember_many({"text": f"I did chore {n} in 2026", "at": START - timedelta(days=100)} for n in range(40))
    memory.remember("Bought a kettle", at=START - timedelta(days=1))
    memory.settle()
    assert texts(memory.recall(query))[0] == "Bought a kettle"


@pytest.mark.parametrize(("text", "query"), [("Rent is £1,450 a month", "1450"), ("Flight BA2490", "2490")])
def test_a_number_is_found_however_it_was_written(open_memory, text, query):
    memory = open_memory(embedder=None)
    memory.remember(text)
    assert texts(memory.recall(query)) == [text]


def test_with_the_actors_at_work_fresh_saves_are_embedded_whatever_waits_in_other_scopes(open_memory):
    memory = open_memory(background=True)
    others = [{"text": f"Line {n}", "scope": "other"} for n in range(1000)]
    memory.remember_many(others + [{"text": f"Crate {n}"} for n in range(100)])
    hits = memory.recall("crate 7")
    assert (hits.mode, hits.notice) == ("hybrid", None)


def test_a_shared_word_counts_for_less_among_terse_facts_than_among_wordy_texts(open_memory, model):
    def share_of_words(name, filler):
        memory = open_memory(name, embedder=model)
        memory.remember_many({"text": text} for text in (NOTES[2], *(f"{note}{filler}" for note in NOTES[3:5])))
        memory.settle()
        hit = memory.recall("when is the pottery kiln heated up for glazing?")[0]
        assert hit.text == NOTES[2]
        return hit.why["keyword"] / hit.why["meaning"]

    filler = ", said Ben yesterday evening after choir practice while washing dishes and feeding both hungry cats"
    assert share_of_words("terse", "") < 0.2
    assert share_of_words("wordy", filler) > 0.7
