"""What is shown of a hit: the part of a long text that matched, and the lines around a line of a note."""

import pytest

from ebbtide import InvalidInputError
from ebbtide.transfer import import_path

from support import texts

ROUTINE = [f"Item {number}: routine entry with nothing of note. " for number in range(300)]
ANSWER = "The boathouse combination is 4417. "


def test_a_short_text_is_its_own_passage(memory):
    memory.remember(ANSWER)
    (hit,) = memory.recall("boathouse")
    assert (hit.passage, hit.surroundings) == (hit.text, None)


@pytest.mark.parametrize("place", [0, 137, 300])
@pytest.mark.parametrize("query", ["boathouse combination", "boathuose"])
def test_the_passage_and_the_brief_hold_the_match_wherever_it_is(memory, place, query):
    memory.remember("".join([*ROUTINE[:place], ANSWER, *ROUTINE[place:]]))
    for _ in ("by words alone", "with vectors"):
        (hit,) = memory.recall(query)
        assert "is 4417" in hit.passage[:520] and len(hit.passage) < 2100
        assert all(part in hit.text for part in hit.passage.split(" … "))
        assert "is 4417" in memory.brief(query)
        memory.settle()


def test_meaning_finds_a_passage_that_shares_no_word(open_memory, model):
    memory = open_memory(embedder=model)
    health = "Ondine breaks out in hives after penicillin, so her doctor prescribes other antibiotics. " * 5
    memory.remember("".join([*ROUTINE[:30], health, *ROUTINE[30:60]]))
    memory.settle()
    assert "penicillin" in memory.recall("drug allergy")[0].passage[:500]


def test_a_text_may_have_a_million_characters(open_memory):
    memory = open_memory(embedder=None)
    text = ("".join(ROUTINE) * 80)[: 1_000_000 - len(ANSWER) - 1] + " " + ANSWER
    memory.remember(text)
    assert "4417" in memory.recall("boathouse")[0].passage
    with pytest.raises(InvalidInputError, match="1,000,000"):
        memory.remember(text + "!")


def test_a_line_of_a_note_brings_its_neighbours_and_a_way_to_the_rest(memory):
    lines = ["To reset the router:", "Hold the red button", "Wait ten seconds"]
    memory.remember("Mow on Fridays", source="house.md", context="Garden")
    saved = memory.remember_many({"text": text, "source": "house.md", "context": "Wifi"} for text in lines)
    memory.remember("Unplug the modem", source="office.md", context="Wifi")
    memory.remember("Private", source="house.md", context="Wifi", scope="other")
    assert memory.recall("reset router")[0].surroundings == "\n".join(lines)
    assert texts(memory.section(saved[1].id)) == lines and "red button" in memory.brief("reset router").split("\n")[0]
    memory.forget(saved[1].id)
    assert memory.recall("reset router")[0].surroundings == f"{lines[0]}\n{lines[2]}"


def test_a_question_in_a_chat_brings_its_reply(memory):
    turns = [
        ("Tom", "what's the wifi password"),
        ("Ana", "pinecone"),
        ("Tom", "The towels are packed"),
        ("Ana", "Good"),
        ("Tom", "Ferry at nine?"),
        ("Tom", "Never mind"),
    ]
    saved = memory.remember_many({"text": text, "author": author, "conversation": "trip"} for author, text in turns)
    assert memory.recall("wifi password")[0].surroundings == "what's the wifi password\nAna: pinecone"
    assert memory.recall("wifi password", author="Tom")[0].surroundings is None
    assert memory.recall("towels")[0].surroundings is memory.recall("ferry")[0].surroundings is None
    memory.forget(saved[1].id)
    assert memory.recall("wifi password")[0].surroundings is None


def test_a_plainly_imported_note_has_sections_though_each_line_has_a_source_of_its_own(memory, tmp_path):
    (note := tmp_path / "soup.md").write_text("# Needs\n- 4 eggs\n- 1 leek\n# Steps\nBoil it\n")
    import_path(memory, note)
    hit = memory.recall("leek")[0]
    assert (hit.source, hit.surroundings) == ("soup.md:3", "4 eggs\n1 leek")
    assert texts(memory.section(hit.id)) == ["4 eggs", "1 leek"]
    assert (len(memory.list(source="soup.md")), len(memory.list(source=hit.source))) == (3, 1)
    memory.remember_many({"text": f"Printer fault {number}", "source": f"ticket:{number}"} for number in (1, 2))
    assert memory.recall("printer")[0].surroundings is None
