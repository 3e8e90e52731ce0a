"""How `ebbtide recall` and `list` show a memory."""

from ebbtide.interfaces.cli.display import marked

from support.cli import run, save


def test_a_line_is_shown_once_and_its_neighbours_apart(memory):
    memory.remember_many({"text": text, "source": "soup.md"} for text in ("4 eggs yolks", "4 eggs", "1 leek"))
    hit = next(hit for hit in memory.recall("leek eggs") if hit.surroundings)
    assert marked(hit) == "1 leek [in context: 4 eggs yolks / 4 eggs / …]"


def test_a_turn_of_a_chat_is_shown_with_its_author(memory):
    memory.remember("I will bring the tent", author="Ana", conversation="trip")
    assert marked(memory.recall("tent")[0]) == marked(memory.list()[0]) == "Ana: I will bring the tent"


def test_a_short_id_is_not_taken_for_that_of_a_merged_memory():
    short = f"m{int(save('The gate is green')[1:], 16):05x}"
    assert run("show", short).stdout.startswith("The gate is green")
