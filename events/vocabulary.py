"""Every kind of event about memories.

A `memory` is a number that is also its key slot. `sealed` bytes are encrypted with that key.
Times are microseconds since 1970, and fractions are millionths.
"""

from ebbtide.events.base import (
    Action,
    Basis,
    Body,
    Decision,
    Link,
    Part,
    Question,
    Standing,
    Status,
    Tier,
    Urgency,
    Verdict,
)
from ebbtide.events.policy import Policy

# The store


class Created(Body, tag="created", frozen=True):
    """The store began. Always the first event."""

    store: bytes
    policy: Policy


class PolicyChanged(Body, tag="policy_changed", frozen=True):
    """Another policy is in force from here on."""

    policy: Policy


class EmbedderChosen(Body, tag="embedder_chosen", frozen=True):
    """Vectors come from this model from here on, and earlier ones are void."""

    name: str
    dimensions: int


class ScopeOpened(Body, tag="scope_opened", frozen=True):
    """A scope began. It seals its name under a key of its own, and later events call it by `label`."""

    owner: int
    label: str
    sealed: bytes


class Vectors(Part, frozen=True):
    memory: int
    text: int  # position of the version that was embedded
    sealed: bytes


class Embedded(Body, tag="embedded", frozen=True):
    """The model gave these vectors."""

    vectors: tuple[Vectors, ...]


# What callers do


class Carried(Part, frozen=True):
    """The life that an imported memory had elsewhere."""

    status: Status
    tier: Tier
    uses: int
    accesses: int
    used_at: int


class Remembered(Body, tag="remembered", frozen=True):
    """A memory was saved."""

    memory: int
    scope: str
    at: int
    importance: int
    strength: int
    pinned: bool
    keyed: bool
    sealed: bytes
    carried: Carried | None


class Repeated(Body, tag="repeated", frozen=True):
    """A memory was saved again word for word, as true at the time `at`. `used` says if that counted as a use."""

    memory: int
    at: int
    used: bool


class Touched(Body, tag="touched", frozen=True):
    """A memory was used on purpose, and its strength rose by `step`."""

    memory: int
    step: int


class Recalled(Body, tag="recalled", frozen=True):
    """A recall at the time `at` returned `hits`; for those in `used` it counted as a use."""

    at: int
    hits: tuple[int, ...]
    used: tuple[int, ...]


class Given(Body, tag="given", frozen=True):
    """A hook put these memories into an agent's conversation: as its `brief`, or else for a prompt.

    `conversation` is a hash of its name, and `prompt` is the captured prompt, if there is one. With `afresh`, the
    conversation began or was compacted, and no longer holds what it was given before.
    """

    conversation: int
    afresh: bool
    brief: bool
    prompt: int | None
    memories: tuple[int, ...]


class Edited(Body, tag="edited", frozen=True):
    """A memory has a new version. `sealed` is empty if only its numbers changed."""

    memory: int
    sealed: bytes
    new_text: bool
    at: int
    importance: int
    strength: int
    pinned: bool
    before: Standing


class ExpirySet(Body, tag="expiry_set", frozen=True):
    """A memory leaves recall at the time `expires`, or with None never does."""

    memory: int
    expires: int | None


class Superseded(Body, tag="superseded", frozen=True):
    """A memory was retired in favour of another."""

    memory: int
    by: int


class Forgotten(Body, tag="forgotten", frozen=True):
    """A memory was hidden."""

    memory: int
    before: Status


class Erased(Body, tag="erased", frozen=True):
    """These keys are destroyed. The `released` had been merged into an erased memory."""

    owners: tuple[int, ...]
    released: tuple[int, ...]


class Answered(Body, tag="answered", frozen=True):
    """A review got a verdict. `review` is the position of its question; 0 for a fading memory."""

    review: int
    memory: int
    verdict: Verdict


class Consolidated(Body, tag="consolidated", frozen=True):
    """By a verdict, differing memories became one new memory that keeps all their statements."""

    memory: int
    sources: tuple[int, ...]
    sealed: bytes


class Veto(Part, frozen=True):
    action: Action
    memory: int
    other: int  # equal to `memory` if the action has one subject


class Undone(Body, tag="undone", frozen=True):
    """The event at `target` was taken back, with its links, and its memories now stand like this."""

    target: int
    standings: tuple[Standing, ...]
    vetoes: tuple[Veto, ...]


# What actors decide


class Flagged(Decision, tag="flagged", frozen=True):
    """A memory is running out of energy."""

    memory: int
    urgency: Urgency
    basis: Basis


class Archived(Decision, tag="archived", frozen=True):
    """A memory moved to the archive. It is still found, and a use brings it back."""

    memory: int
    basis: Basis


class Promoted(Decision, tag="promoted", frozen=True):
    """A memory became long-term."""

    memory: int
    basis: Basis


class Clustered(Decision, tag="clustered", frozen=True):
    """These memories joined a cluster. Clusters count from 1, and 0 founds the next."""

    cluster: int
    members: tuple[int, ...]
    cohesion: int
    basis: Basis


class Linked(Decision, tag="linked", frozen=True):
    """A memory was linked to others: by an actor, with a basis, or by a caller, without."""

    memory: int
    links: tuple[Link, ...]
    sealed: bytes  # the name of a custom type, or empty
    basis: Basis | None


class Merged(Decision, tag="merged", frozen=True):
    """`twin` restates `memory`, which took over its uses, tags and links."""

    memory: int
    twin: int
    before: Standing
    basis: Basis


class Outdated(Decision, tag="outdated", frozen=True):
    """The later memory `by` seems to make this one untrue. It stays current."""

    memory: int
    by: int
    basis: Basis


class TimeCorrected(Decision, tag="time_corrected", frozen=True):
    """The clock had run ahead, and has come back. The memory is put back in this tier, with these times."""

    memory: int
    tier: Tier
    at: int
    said_at: int
    used_at: int
    before: Standing
    basis: Basis


class Asked(Decision, tag="asked", frozen=True):
    """A doubt went to the review queue. A conflict also links the two as contradicting."""

    question: Question
    action: Action
    memory: int  # the newer of the two
    other: int  # equal to `memory` if the question has one subject
    basis: Basis
