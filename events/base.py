"""The base classes and shared types of events. Every tag, code and field order here is permanent."""

from enum import IntEnum

from msgspec import Struct

from ebbtide.events.units import ONE

_FRACTIONAL_INPUTS = ("energy", "strength", "cohesion", "weakest", "similarity", "likelihood")


class Part(Struct, frozen=True, array_like=True, forbid_unknown_fields=True, gc=False):
    """Stored as an array of its fields. A reader that meets an extra field stops."""


class Body(Part, frozen=True):
    """What happened. Stored with its tag in front."""


class Decision(Body, frozen=True):
    """An event that an actor may propose. Its last field is its `basis`."""


class Status(IntEnum):
    NONE = 0  # the number belongs to a task or a debate, or to nothing
    CURRENT = 1
    MERGED = 2
    SUPERSEDED = 3
    FORGOTTEN = 4
    ERASED = 5


class Tier(IntEnum):
    SHORT_TERM = 1
    LONG_TERM = 2
    ARCHIVED = 3


class Urgency(IntEnum):
    FADING = 1
    URGENT = 2


class LinkType(IntEnum):
    RELATED = 1
    CONTRADICTS = 2
    CONSOLIDATED_FROM = 3
    SUPERSEDES = 4
    RESTATED_BY = 5
    CUSTOM = 6  # its name is sealed in the event
    OUTDATES = 7


class Action(IntEnum):
    """What a decision does; an undo vetoes one of these."""

    FLAG = 1
    ARCHIVE = 2
    PROMOTE = 3
    CLUSTER = 4
    LINK = 5
    MERGE = 6
    OUTDATE = 7
    CORRECT_TIME = 8


class Question(IntEnum):
    CONFLICT = 1
    DUPLICATE = 2
    PROPOSAL = 3  # a decision that was not confident enough to be taken
    FADING = 4  # never stored: it follows from the time


class Verdict(IntEnum):
    MERGE = 1
    SUPERSEDE = 2
    KEEP = 3
    DISMISS = 4
    ACCEPT = 5
    UNSURE = 6  # a judge passed; the review stays open
    KEEP_OLDER = 7


class Basis(Part, frozen=True):
    """Why an actor decided. Confidence and fractional inputs are in millionths."""

    rule: int  # the version of the actor's rule; 0 for a third party's
    reason: str
    confidence: int
    inputs: dict[str, int]

    def plain_inputs(self) -> dict[str, float]:
        return {name: value / ONE if name in _FRACTIONAL_INPUTS else value for name, value in self.inputs.items()}


class Link(Part, frozen=True):
    other: int
    type: LinkType
    strength: int


class Standing(Part, frozen=True):
    """The numbers of one memory at one moment: what an undo needs to put back."""

    memory: int
    status: Status
    tier: Tier
    content: int  # position of the event that holds its content
    text: int  # position of the event that last changed its text
    at: int
    importance: int
    strength: int
    pinned: bool
    uses: int
    accesses: int
    used_at: int


def basis_of(event: Body) -> Basis | None:
    """None unless the event is a decision, or if it is a link that a caller made."""
    return getattr(event, "basis", None)
