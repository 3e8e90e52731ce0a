import pytest

from ebbtide.text.small_talk import is_small_talk


def test_what_matters_outlasts_what_is_recent(memory, clock):
    memory.remember("Teo is allergic to cashews", importance=1.0)
    clock.advance(days=400)
    memory.remember_many({"text": text} for text in ("lol", "Thanks so much!", "The bins go out on Monday"))
    memory.consolidate()
    assert memory.brief().splitlines() == [
        "- Teo is allergic to cashews (2026-01-05)",
        "- The bins go out on Monday (2027-02-09)",
    ]


def test_an_outdated_fact_gives_its_place_to_its_successor(memory, clock):
    memory.remember("The depot is in Ghent", importance=0.9)
    memory.remember("The bins go out on Monday", importance=0.7)
    clock.advance(days=1)
    memory.remember("The depot is in Lille")
    memory.consolidate()
    assert [line.partition(" (")[0] for line in memory.brief().splitlines()] == [
        "- The depot is in Lille",
        "- The bins go out on Monday",
    ]


@pytest.mark.parametrize(
    "text", ["ok", "Hahaha 😂", "sounds good, thanks!!", "Sooo cool", "👍", "Good morning, how are you?"]
)
def test_small_talk_is_recognised(text):
    assert is_small_talk(text)


@pytest.mark.parametrize("text", ["Use tabs", "Port 8080", "No nuts", "猫が好き", "Thanks, Ada moved to Oslo"])
def test_a_short_fact_is_no_small_talk(text):
    assert not is_small_talk(text)


def test_a_recall_says_when_its_best_hit_is_weak(open_memory, model):
    memory = open_memory(embedder=model)
    memory.remember_many({"text": text} for text in ("The dentist is Dr. Amory", "The car is a grey estate"))
    memory.settle()
    known, unknown = memory.recall("Who is the dentist?"), memory.recall("What does a filling cost?")
    assert known.confidence > 0.8 and not known.weak
    assert unknown and unknown.weak and memory.recall("osmium").weak
