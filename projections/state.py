"""The state that events are folded into. It holds only integers and scopes' labels, so an erase cannot change it."""

from collections.abc import Iterator
from copy import deepcopy
from enum import IntEnum

from msgspec import Struct, msgpack

from ebbtide.events.base import Action, Question, Standing, Status, Tier, Verdict
from ebbtide.events.policy import Policy
from ebbtide.projections.scopes import ScopeNames
from ebbtide.projections.table import Table, column

# Plain ints, since the folds run once an event and enum attributes are slow to read.
CURRENT, MERGED, ERASED = int(Status.CURRENT), int(Status.MERGED), int(Status.ERASED)
SHORT_TERM, LONG_TERM, ARCHIVED = int(Tier.SHORT_TERM), int(Tier.LONG_TERM), int(Tier.ARCHIVED)


class Change(IntEnum):
    """What an event meant for one memory; actors choose what to consume by this."""

    WRITTEN = 1  # its text is new, or it is current again
    AMENDED = 2  # its labels or numbers changed
    EMBEDDED = 3
    USED = 4
    NOTED = 5  # anything else


_AMENDED = int(Change.AMENDED)


class Owner(IntEnum):
    """What a key slot belongs to."""

    MEMORY = 0
    TASK = 1
    DEBATE = 2
    SCOPE = 3  # the key that seals its name


class Memories(Table):
    """One row per key slot. Columns that chain into another table hold its row + 1, and 0 for none."""

    owner = column("u1")
    status = column("u1")
    tier = column("u1")
    scope = column("u4")
    born = column("u4")  # position; 0 if the slot is not a memory's
    content = column("u4")  # position of the event that holds its content
    text = column("u4")  # position of the event that gave it its text
    vector = column("u4")  # position of its vectors, or 0
    revised = column("u4")  # position at which its content last changed in any way
    reworded = column("u4")  # position at which its text last changed, by an undo too; 0 if never
    edited = column("u4")  # position of its last edit by a caller
    at = column("i8")
    said = column("u4")  # position at which it was last said again, or 0
    said_at = column("i8")
    importance = column("u4")
    strength = column("u4")
    pinned = column("u1")
    keyed = column("u1")
    uses = column("u4")
    accesses = column("u4")
    used_at = column("i8")
    counted_day = column("u4")  # the last day on which a recall or a repeat counted as a use
    urgency = column("u1")
    dismissed = column("u1")  # its fading was reviewed, and let be
    dismissed_at = column("u4")  # position of that verdict; 0 again once it is undone
    expires = column("i8")  # 0 for never
    corrected = column("u4")  # position at which its times were last put right
    is_in_change = column("u1")  # it, or something merged into it, was ever at an end of an `outdates` link
    is_in_conflict = column("u1")  # the same for a `contradicts` link
    successor = column("u4")  # what it was merged into, or superseded by
    absorbed = column("u4")  # how many merges it has survived
    cluster = column("u4")
    next_member = column("u4")
    automatic_links = column("u2")
    last_link = column("u4")
    links_swept = column("u4")  # position up to which none of its inferred links is live
    last_use = column("u4")
    last_change = column("u4")


class Changes(Table):
    """One row for each memory that each event concerns, in log order, with how the event left it."""

    position = column("u4")
    memory = column("u4")
    change = column("u1")
    status = column("u1")
    tier = column("u1")
    previous = column("u4")


class Levels(Table):
    """The inputs of a memory's energy after each event that wrote or amended it. `Uses` has those after a use."""

    position = column("u4")
    memory = column("u4")
    uses = column("u4")
    strength = column("u4")
    used_at = column("i8")


class Uses(Table):
    position = column("u4")
    at = column("i8")
    touched = column("u1")
    uses = column("u4")  # the count and the strength just after this use
    strength = column("u4")
    previous = column("u4")


class Links(Table):
    position = column("u4")
    source = column("u4")
    target = column("u4")
    type = column("u1")
    strength = column("u4")
    automatic = column("u1")
    live = column("u1")
    previous_of_source = column("u4")
    previous_of_target = column("u4")


class SealedScopes(Table):
    scope = column("u4")
    owner = column("u4")
    position = column("u4")


class Expiries(Table):
    position = column("u4")
    memory = column("u4")
    expires = column("i8")


class Clusters(Table):
    first_member = column("u4")
    cohesion = column("u4")


class Tasks(Table):
    owner = column("u4")
    status = column("u1")
    added = column("u4")  # positions
    updated = column("u4")


class Debates(Table):
    owner = column("u4")
    opened = column("u4")  # positions, or 0
    decided = column("u4")
    verified = column("u4")
    vector = column("u4")  # void if an embedder was chosen after it
    round = column("u4")  # the highest so far
    arguments = column("u4")


class Arguments(Table):
    position = column("u4")
    debate = column("u4")
    previous = column("u4")  # of the same agent


class Agents(Table):
    scope = column("u4")
    rating = column("i8")
    matches = column("u4")
    arguments = column("u4")
    confidence = column("i8")  # summed over its arguments
    last_argument = column("u4")
    verified = column("u4")  # outcomes that judged its last position; the columns below are sums over these
    right = column("u4")
    staked = column("i8")  # confidence
    squared_error = column("i8")


class Times(Table):
    """Row n is position n + 1."""

    at = column("i8")
    kind = column("u2")  # see `kind_code`


class QueuedReview(Struct, array_like=True):
    """A question in the review queue."""

    question: Question
    action: Action
    memory: int
    other: int
    actor: str
    reason: str
    confidence: int
    verdict: Verdict | None = None
    answered: int = 0  # position of the verdict


class Queue(Struct):
    reviews: dict[int, QueuedReview] = {}  # by position
    asked: dict[tuple[int, int, int], int] = {}  # by `pair`, to the position of the latest question


class StoreMeta(Struct):
    """The part of the state that is too small or too irregular for a table."""

    store: bytes = b""
    policy: Policy = Policy()
    policy_position: int = 0
    earlier_policies: list[tuple[int, Policy]] = []
    embedder: str = ""
    dimensions: int = 0
    embedder_position: int = 0
    scopes: dict[str, int] = {}  # their numbers, by label
    vetoes: dict[tuple[int, int, int], int] = {}  # by `pair`, to the position of the undo
    undone: dict[int, int] = {}  # position of an event to that of its undo
    last_erase: int = 0


def pair(action: Action, memory: int, other: int) -> tuple[int, int, int]:
    return int(action), min(memory, other), max(memory, other)


class State:
    def __init__(self) -> None:
        self.position = 0
        self.meta = StoreMeta()
        self.times = Times()
        self.memories = Memories()
        self.changes = Changes()
        self.levels = Levels()
        self.uses = Uses()
        self.links = Links()
        self.sealed_scopes = SealedScopes()
        self.expiries = Expiries()
        self.clusters = Clusters()
        self.tasks = Tasks()
        self.debates = Debates()
        self.arguments = Arguments()
        self.agents = Agents()
        self._queue: Queue | bytes | memoryview = Queue()
        self.scope_names = ScopeNames()
        # Rows for `changes` and `levels`, end to end. Both are empty except during a fold: see `history.py`.
        self.noted_changes: list[int] = []
        self.noted_levels: list[int] = []

    @property
    def queue(self) -> Queue:
        """It can be long, and few reads need it, so it stays packed until one does."""
        if not isinstance(self._queue, Queue):
            self._queue = msgpack.decode(self._queue, type=Queue)
        return self._queue

    @property
    def packed_queue(self) -> bytes | memoryview:
        return msgpack.encode(self._queue) if isinstance(self._queue, Queue) else self._queue

    @packed_queue.setter
    def packed_queue(self, packed: bytes | memoryview) -> None:
        self._queue = packed

    def tables(self) -> dict[str, Table]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Table)}

    def fork(self) -> "State":
        forked = State()
        forked.position, forked.meta, forked.packed_queue = self.position, deepcopy(self.meta), self.packed_queue
        for name, table in self.tables().items():
            setattr(forked, name, table.fork())
        return forked

    def claim(self, owner: int, label: str) -> None:
        """Give a key slot its row. Numbers may skip, as they do in a what-if."""
        memories, scopes = self.memories, self.meta.scopes
        if owner >= memories.size:
            memories.add(owner + 1 - memories.size)
        memories.scope[owner] = scopes.setdefault(label, len(scopes))

    def scope_of(self, owner: int) -> str:
        return self.scope_names.name(self, self.memories.scope[owner])

    def scope_number(self, name: str) -> int:
        """-1 if there is no such scope."""
        number = self.scope_names.number(self, name)
        return -1 if number is None else number

    def note_change(self, row: int, change: int) -> None:
        """Record that the event being folded concerns this memory. Call it after changing the memory."""
        m = self.memories
        self.noted_changes += self.position, row, change, m.status[row], m.tier[row]
        if change <= _AMENDED:
            self.noted_levels += self.position, row, m.uses[row], m.strength[row], m.used_at[row]

    def positions_of(self, row: int) -> Iterator[int]:
        """The events that concern a memory, newest first."""
        entry, last = self.memories.last_change[row], 0
        while entry:
            position = self.changes.position[entry - 1]
            if position != last:
                yield position
            entry, last = self.changes.previous[entry - 1], position

    def last_position_of(self, row: int) -> int:
        return self.changes.position[self.memories.last_change[row] - 1]

    def newness(self, row: int) -> tuple[int, int]:
        """Orders rival facts by their own time. One that is said again is as new as that."""
        m = self.memories
        return (m.said_at[row], m.said[row]) if m.said[row] else (m.at[row], m.born[row])

    def say_again(self, row: int, at: int, position: int) -> None:
        self.memories.said_at[row], self.memories.said[row] = max(self.newness(row), (at, position))

    def is_expired(self, row: int, now: int) -> bool:
        return 0 != self.memories.expires[row] <= now

    def survivor(self, row: int) -> int:
        while self.memories.status[row] == MERGED:
            row = self.memories.successor[row] - 1
        return row

    def standing(self, row: int) -> Standing:
        m = self.memories
        return Standing(
            memory=row,
            status=Status(m.status[row]),
            tier=Tier(m.tier[row]),
            content=m.content[row],
            text=m.text[row],
            at=m.at[row],
            importance=m.importance[row],
            strength=m.strength[row],
            pinned=bool(m.pinned[row]),
            uses=m.uses[row],
            accesses=m.accesses[row],
            used_at=m.used_at[row],
        )

    def policy_at(self, position: int) -> tuple[int, Policy]:
        """The policy that was in force then, and the position that set it."""
        policies = (*self.meta.earlier_policies, (self.meta.policy_position, self.meta.policy))
        return next(entry for entry in reversed(policies) if entry[0] <= position)

    def vetoed(self, action: Action, memory: int, other: int) -> bool:
        """An undo holds until one of the memories is edited."""
        if not self.meta.vetoes:
            return False
        since = self.meta.vetoes.get(pair(action, memory, other), 0)
        return since > max(self.memories.edited[memory], self.memories.edited[other])


class QuickState(State):
    """Keeps no history, and is spared the events that move no status, tier or energy. Only those three are right."""

    def note_change(self, row: int, change: int) -> None:
        return None
