"""Every kind of event about debates. A `debate` is a number that is also its key slot.

An `agent` is a number that belongs to one scope. Its name is sealed in each of its arguments and nowhere
else, so it lasts as long as one of its debates does. Confidences and rating points are in millionths.
"""

from typing import Any

from msgspec import Struct

from ebbtide.events.base import Body, Part

# What is sealed, as MessagePack arrays


class Sealed(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    pass


class Opening(Sealed, frozen=True):
    problem: str
    context_hash: str
    workflow_id: str | None
    key: str | None  # the caller's own name for the debate


class Speech(Sealed, frozen=True):
    agent: str
    role: str | None
    content: str
    position: str | None  # the answer that it backs


class Ruling(Sealed, frozen=True):
    decision: str
    position: str | None  # the answer that it adopts, if the caller named one
    rejected_alternatives: tuple[str, ...]
    conflict_points: tuple[str, ...]
    reasoning_trace: tuple[str, ...]


class Finding(Sealed, frozen=True):
    position: str | None  # the answer that proved right, if that is known
    note: str | None


class Activity(Sealed, frozen=True):
    name: str
    status: str
    agent: str | None
    details: dict[str, Any]


# The events


class DebateOpened(Body, tag="debate_opened", frozen=True):
    """A debate began. It seals an `Opening`."""

    debate: int
    scope: str
    sealed: bytes


class DebateEmbedded(Body, tag="debate_embedded", frozen=True):
    """The store's embedder gave the problem a vector. It seals a little-endian float32 scale, then int8 codes."""

    debate: int
    sealed: bytes


class Argued(Body, tag="argued", frozen=True):
    """An agent made an argument; a number not seen before is a newcomer's. It seals a `Speech`."""

    debate: int
    agent: int
    round: int
    confidence: int
    sealed: bytes


class StepRecorded(Body, tag="step_recorded", frozen=True):
    """The workflow around a debate took a step. It seals an `Activity`."""

    debate: int
    sealed: bytes


class DebateDecided(Body, tag="debate_decided", frozen=True):
    """A debate reached a decision, which replaces any earlier one. It seals a `Ruling`."""

    debate: int
    confidence: int
    sealed: bytes


class Score(Part, frozen=True):
    agent: int
    right: bool
    confidence: int  # stated with its last position
    points: int  # added to its rating


class OutcomeVerified(Body, tag="outcome_verified", frozen=True):
    """The decision proved right or wrong, and so did these agents. Once per debate. It seals a `Finding`."""

    debate: int
    correct: bool
    scores: tuple[Score, ...]
    sealed: bytes
