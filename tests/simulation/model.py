"""What a store should hold, in plain Python that shares no code with the folds or the rules."""

from dataclasses import dataclass, field

DAY_US = 86_400 * 10**6
TIERS = ("archived", "short_term", "long_term")


def plain(text):
    return text.lower().replace(".", "")


@dataclass(eq=False)
class Note:
    row: int
    scope: str
    text: str
    used_at: int
    voice: tuple  # its author and conversation
    status: str = "current"
    tier: str = "short_term"
    pinned: bool = False
    uses: int = 0  # its own, without those of its parts
    counted_day: int | None = None
    into: "Note | None" = None
    successor: "Note | None" = None
    twin: bool = False  # it is merged as a restatement, and not as a source
    derived: list = field(default_factory=list)  # every text that was ever consolidated from it


class Model:
    def __init__(self):
        self.notes = {}
        self.vetoes = set()
        self.ever_unmerged = set()  # an edit lifts the veto, but a pair need not be merged again
        self.archive_below = 0.05
        self.inverses = {}  # position: what undoing it does

    def add(self, row, scope, text, now, voice):
        assert row not in self.notes, "a number was used twice"
        self.notes[row] = Note(row, scope, text, now, voice)
        return self.notes[row]

    def survivor(self, row):
        note = self.notes[row]
        while note.status == "merged":
            note = note.into
        return note

    def current(self):
        return [note for note in self.notes.values() if note.status == "current"]

    def parts(self, note):
        return [other for other in self.notes.values() if other.status == "merged" and other.into is note]

    def family(self, note):
        return [note, *(member for part in self.parts(note) for member in self.family(part))]

    def uses(self, note):
        return note.uses + sum(map(self.uses, self.parts(note)))

    def used_at(self, note):
        return max([note.used_at, *map(self.used_at, self.parts(note))])

    def energy(self, note, now):
        days = max(now - self.used_at(note), 0) / DAY_US
        return (self.uses(note) + 1) ** 0.6 * (1 + days * (2 ** (1 / 1.1) - 1) / 3) ** -1.1

    def use(self, note, at):
        note.uses, note.used_at = note.uses + 1, max(note.used_at, at)
        if note.tier == "archived":
            note.tier = "short_term"

    def use_once_a_day(self, note, at):
        if note.counted_day != at // DAY_US:
            note.counted_day = at // DAY_US
            self.use(note, at)

    def change(self, position, note, **values):
        """Set some fields, in a way that an undo of `position` takes back."""
        before = {name: getattr(note, name) for name in values}
        vars(note).update(values)
        self.inverses[position] = lambda: vars(note).update(before)

    def edit(self, position, note, text, pinned):
        self.change(position, note, text=text, pinned=pinned)
        self.lift_vetoes(note)

    def lift_vetoes(self, note):
        self.vetoes = {veto for veto in self.vetoes if note.row not in veto[1]}

    def is_vetoed(self, action, *notes):
        return (action, frozenset(note.row for note in notes)) in self.vetoes

    def veto(self, action, *notes):
        self.vetoes.add((action, frozenset(note.row for note in notes)))

    def move(self, position, note, action, tier):
        assert note.status == "current" and not self.is_vetoed(action, note), f"{action} of {note}"
        note.tier = tier

        def inverse():
            note.tier = "short_term"
            self.veto(action, note)

        self.inverses[position] = inverse

    def archive(self, position, note, decided_at):
        assert note.tier == "short_term" and not note.pinned, f"archived {note}"
        assert self.energy(note, decided_at) < self.archive_below + 1e-6, f"archived {note} with energy left"
        self.move(position, note, "archive", "archived")

    def promote(self, position, note):
        assert note.tier != "long_term" and (note.pinned or self.uses(note) >= 2), f"promoted {note}"
        self.move(position, note, "promote", "long_term")

    def correct(self, position, note, tier):
        before, uses, note.tier = note.tier, self.uses(note), tier

        def inverse():
            note.tier = before if self.uses(note) == uses else note.tier

        self.inverses[position] = inverse

    def _absorb(self, whole, part, twin):
        assert whole.status == part.status == "current" and whole.scope == part.scope, f"merged {whole} and {part}"
        part.status, part.into, part.twin = "merged", whole, twin
        whole.tier, whole.pinned = max(whole.tier, part.tier, key=TIERS.index), whole.pinned or part.pinned
        days = [day for day in (whole.counted_day, part.counted_day) if day is not None]
        whole.counted_day = max(days, default=None)

    def merge(self, position, whole, twin, tier_of):
        assert (plain(whole.text), whole.voice) == (plain(twin.text), twin.voice), f"merged {whole} and {twin}"
        assert not self.is_vetoed("merge", whole, twin), "a merge was redone"
        was_pinned = whole.pinned
        self._absorb(whole, twin, True)

        def inverse():
            twin.status, whole.pinned, whole.tier = "current", was_pinned, tier_of(whole)
            self.veto("merge", whole, twin)
            self.ever_unmerged |= {whole.row, twin.row}

        self.inverses[position] = inverse

    def consolidate(self, position, whole, sources):
        for source in sources:
            assert set(plain(source.text).split()) <= set(plain(whole.text).split()), "a merge lost words"
            self._absorb(whole, source, False)
            source.derived.append(whole)

        def inverse():
            used_at, whole.status = self.used_at(whole), "forgotten"
            for source in sources:
                source.status, source.uses = "current", source.uses + whole.uses
                source.used_at = used_at if whole.uses else source.used_at
            self.veto("merge", *sources)

        self.inverses[position] = inverse

    def erase(self, notes):
        doomed = list(notes)
        for note in doomed:
            doomed += self.parts(note)
        for note in doomed:
            twins = [part for part in self.parts(note) if part.twin]
            twins += [note.into] if note.status == "merged" and note.twin else []
            doomed += [other for other in (*twins, *note.derived) if other not in doomed]
        for note in doomed:
            for part in self.parts(note):
                part.status = "current"
        for note in doomed:
            note.status, note.text = "erased", ""
