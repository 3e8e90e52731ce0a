import pytest

from ebbtide.text import traits
from ebbtide.text.windows import turn_windows

from support import WordEmbedder, texts

CHAT = [
    ("Ana", "morning!"),
    ("Ben", "hey hey"),
    ("Ben", "did you ever find a new dentist?"),
    ("Ben", "no rush lol"),
    ("Ana", "yes finally"),
    ("Ana", "I went to Doctor Okafor"),
    ("Ben", "nice"),
    ("Ben", "it is raining again"),
    ("Ana", "ugh"),
    ("Ana", "bring an umbrella"),
    ("Ben", "will do"),
    ("Ana", "I took the bus to Leeds"),
]


def say(memory, turns, conversation="chat"):
    memory.remember_many({"text": text, "author": author, "conversation": conversation} for author, text in turns)
    memory.settle()


def test_an_answer_is_found_through_a_question_three_messages_before_it(open_memory, model):
    memory = open_memory(embedder=model)
    say(memory, CHAT)
    hits = memory.recall("Who is Ana's dentist?")
    answer = next(hit for hit in hits[:2] if "Okafor" in hit.text)
    assert answer.why["conversation"] > answer.why.get("keyword", 0) + answer.why["meaning"]
    assert answer.why["wording"] > 0
    assert all(sum(hit.why.values()) == pytest.approx(1) and min(hit.why.values()) > 0 for hit in hits)


@pytest.mark.parametrize(
    ("question", "answer"),
    [("how many hens were sold", "hens sold: 14"), ("who were the hens sold to", "hens sold to Marta")],
)
def test_a_turn_gains_from_holding_the_kind_of_thing_that_is_asked_for(open_memory, question, answer):
    memory = open_memory(embedder=None)
    for number, text in enumerate(("hens sold cheaply", "hens sold: 14", "hens sold to Marta")):
        say(memory, [("Ana", text)], str(number))
    assert texts(memory.recall(question))[0] == answer


def test_did_you_asks_for_what_the_assistant_said(open_memory):
    memory = open_memory(embedder=None)
    say(memory, [("user", "try oak for the shelf")], "one")
    say(memory, [("assistant", "try ash for the shelf")], "two")
    assert memory.recall("what did I want to try for the shelf?")[0].author == "user"
    assert memory.recall("what did you tell me to try for the shelf?")[0].author == "assistant"


def test_one_sentence_of_a_turn_counts_for_its_rank_but_not_for_the_confidence(open_memory, model):
    news = "Hey, long time! So sorry about your car, what a pain. We adopted a kitten. Anyway, how is the new job?"
    other = "Kittens sleep most of the day, play at dusk, climb curtains and chew cables"
    shares, confidences = [], []
    for conversations in ((None, None, None), (1, 2, 3)):
        memory = open_memory(str(conversations[0]), embedder=model)
        for text, number in zip((news, other, "Tax is due in May"), conversations, strict=True):
            memory.remember(text, conversation=number)
        memory.settle()
        meaning = {hit.text: hit.score * hit.why["meaning"] for hit in memory.recall("getting a baby cat")}
        shares.append(meaning.get(news, 0) / meaning[other])
        confidences.append(memory.recall("my pet feline got adopted").confidence)
    assert shares[1] > 1.15 * shares[0]
    assert confidences[1] == pytest.approx(confidences[0], abs=0.03)


def test_an_embedder_of_the_callers_is_given_no_extra_texts(open_memory):
    class Counting(WordEmbedder):
        def embed(self, texts):
            given.extend(texts)
            return super().embed(texts)

    given = []
    say(open_memory(embedder=Counting()), [("Ana", "One thing. And another.")])
    assert given == ["One thing. And another."]


def test_sentences_leave_out_the_speakers_name_and_a_list_stays_whole():
    assert turn_windows("Ana: Hi! I moved.", "Ana") == ["Ana: Hi! I moved.", "Hi!", "I moved."]
    assert turn_windows("a\n" * 11, None) == ["a\n" * 11]


@pytest.mark.parametrize(
    ("text", "trait", "held"),
    [
        ("Always answer in French.", traits.STANDING, True),
        ("It always rains here.", traits.STANDING, False),
        ("we met in Porto", traits.NAME | traits.PAST_TENSE | traits.FIRST_PERSON, True),
        ("Great. See you there", traits.NAME | traits.PAST_TENSE | traits.FIRST_PERSON | traits.NUMBER, False),
    ],
)
def test_traits(text, trait, held):
    assert traits.traits_of(text) & trait == trait * held
