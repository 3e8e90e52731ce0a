"""The review queue."""

from ebbtide.events.base import Action, Verdict
from ebbtide.projections.links import set_links_made_at
from ebbtide.projections.state import CURRENT, QueuedReview, State, pair

_ON_A_PAIR = {
    Action.MERGE: (Verdict.MERGE, Verdict.SUPERSEDE, Verdict.KEEP, Verdict.DISMISS, Verdict.KEEP_OLDER),
    Action.OUTDATE: (Verdict.ACCEPT, Verdict.SUPERSEDE, Verdict.KEEP, Verdict.DISMISS, Verdict.KEEP_OLDER),
}
_ON_A_PROPOSAL = (Verdict.ACCEPT, Verdict.KEEP, Verdict.DISMISS)
ON_FADING = (Verdict.KEEP, Verdict.DISMISS)


def verdicts_on(queued: QueuedReview) -> tuple[Verdict, ...]:
    return _ON_A_PAIR.get(queued.action, _ON_A_PROPOSAL)


def older_first(state: State, rows: tuple[int, ...]) -> list[int]:
    return sorted(set(rows), key=state.newness)


def was_asked(state: State, action: Action, memory: int, other: int) -> bool:
    """Whether this question has been put about the texts as they are now."""
    position = state.queue.asked.get(pair(action, memory, other), 0)
    return position > max(state.memories.reworded[memory], state.memories.reworded[other])


def is_waiting(state: State, position: int) -> bool:
    queued, m = state.queue.reviews[position], state.memories
    return (
        queued.verdict in (None, Verdict.UNSURE)
        and position not in state.meta.undone
        and state.queue.asked[pair(queued.action, queued.memory, queued.other)] == position
        and all(m.status[row] == CURRENT and m.reworded[row] < position for row in (queued.memory, queued.other))
    )


def waiting(state: State) -> list[int]:
    return [position for position in state.queue.reviews if is_waiting(state, position)]


def reopen(state: State, answered_at: int) -> None:
    for position, queued in state.queue.reviews.items():
        if queued.answered == answered_at:
            queued.verdict, queued.answered = None, 0
            set_links_made_at(state, queued.memory, position, live=True)
