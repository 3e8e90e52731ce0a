"""The script of the demo: what an invented bakery saves and asks over three months. The actors are not scripted."""

from typing import NamedTuple

from ebbtide import Memory

DAYS = 90


class Note(NamedTuple):
    text: str
    tag: str
    supersedes: str | None = None  # words that find the fact which it retires


_NOTES = {
    4: Note("Unsold bread goes to the food bank, after closing", "charity"),
    12: Note("The school ordered 120 cinnamon buns for its fair.", "orders"),
    21: Note("The proofing cabinet's water tank leaks at the seam.", "equipment"),
    33: Note("Plum tart sells out by noon at the weekend.", "shop"),
    45: Note("Stonebridge Mill delivers the flour on Fridays.", "suppliers", "Stonebridge Mill delivers flour"),
    58: Note("The scales by the window read 5 grams heavy.", "equipment"),
    64: Note("Harbour Cafe now wants its crates left in the yard, since the builders came.", "deliveries"),
    70: Note("The health inspector wants the fridge log signed every day.", "shop"),
    81: Note("The market stall opens at 8 on Saturdays.", "market"),
    84: Note("The cold room is kept at 5 degrees.", "equipment"),
    87: Note("The market stall opens at 7 on Saturdays.", "market"),
    89: Note("The butter supplier has a new phone number, which is pinned up by the till.", "suppliers"),
}
# What is looked up and put to use, and every how many days.
_HABITS = {"wholesale order baguettes": 3, "spiral mixer breaker": 8, "starter fed rye flour water": 11}

# Each with how many answers to show, and the day to ask as of.
QUESTIONS = (
    ("Which day does the mill deliver flour?", 1, None),
    ("Which day does the mill deliver flour?", 1, 30),
    ("Where is the spare key for the van?", 1, None),
    ("How cold is the cold room kept?", 2, None),
    ("At which door does Harbour Cafe want its crates?", 2, None),
    ("Where did Harbour Cafe use to want its crates?", 1, None),
)


def _found(memory: Memory, words: str) -> str:
    return memory.recall(words, limit=1, record=False)[0].id


def live(memory: Memory, day: int) -> None:
    """Do one day's saving and using."""
    if note := _NOTES.get(day):
        retired = _found(memory, note.supersedes) if note.supersedes else None
        memory.remember(note.text, tags=[note.tag], supersedes=retired)
    for words, every in _HABITS.items():
        if day % every == 0:
            memory.touch(_found(memory, words))
