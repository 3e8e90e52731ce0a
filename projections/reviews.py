"""The review queue."""

from ebbtide.events.base import Action, LinkType, Question, Verdict
from ebbtide.events.units import ONE
from ebbtide.events.vocabulary import Answered, Asked
from ebbtide.projections.links import add_link, set_links_made_at
from ebbtide.projections.state import CURRENT, Change, Doubt, State, pair

_ON_A_PAIR = (Verdict.MERGE, Verdict.SUPERSEDE, Verdict.KEEP, Verdict.DISMISS)
_ON_A_PROPOSAL = (Verdict.ACCEPT, Verdict.KEEP, Verdict.DISMISS)
ON_FADING = (Verdict.KEEP, Verdict.DISMISS)


def verdicts_on(doubt: Doubt) -> tuple[Verdict, ...]:
    return _ON_A_PAIR if doubt.action == Action.MERGE else _ON_A_PROPOSAL


def older_first(state: State, rows: tuple[int, ...]) -> list[int]:
    return sorted(set(rows), key=state.newness)


def was_asked(state: State, action: Action, memory: int, other: int) -> bool:
    """Whether this question has been put about the texts as they are now."""
    position = state.queue.asked.get(pair(action, memory, other), 0)
    return position > max(state.memories.reworded[memory], state.memories.reworded[other])


def is_waiting(state: State, position: int) -> bool:
    doubt, m = state.queue.doubts[position], state.memories
    return (
        doubt.verdict in (None, Verdict.UNSURE)
        and position not in state.facts.undone
        and state.queue.asked[pair(doubt.action, doubt.memory, doubt.other)] == position
        and all(m.status[row] == CURRENT and m.reworded[row] < position for row in (doubt.memory, doubt.other))
    )


def waiting(state: State) -> list[int]:
    return [position for position in state.queue.doubts if is_waiting(state, position)]


def reopen(state: State, answered_at: int) -> None:
    for position, doubt in state.queue.doubts.items():
        if doubt.answered == answered_at:
            doubt.verdict, doubt.answered = None, 0
            set_links_made_at(state, doubt.memory, position, live=True)


def asked(state: State, event: Asked, at: int, origin: str) -> None:
    state.queue.doubts[state.position] = Doubt(
        event.question,
        event.action,
        event.memory,
        event.other,
        origin,
        event.basis.reason,
        event.basis.confidence,
    )
    state.queue.asked[pair(event.action, event.memory, event.other)] = state.position
    if event.question == Question.CONFLICT:
        add_link(state, event.memory, event.other, LinkType.CONTRADICTS, ONE)
    for row in dict.fromkeys((event.memory, event.other)):
        state.mark(row, Change.NOTED)


def answered(state: State, event: Answered, at: int, origin: str) -> None:
    if not event.review:
        state.memories.dismissed[event.memory] = event.verdict == Verdict.DISMISS
        state.mark(event.memory, Change.NOTED)
        return
    doubt = state.queue.doubts[event.review]
    doubt.verdict, doubt.answered = event.verdict, state.position
    # After a merge or a supersession the link stays, so that undoing those shows the conflict again.
    if event.verdict in (Verdict.KEEP, Verdict.DISMISS):
        set_links_made_at(state, doubt.memory, event.review, live=False)
    for row in dict.fromkeys((doubt.memory, doubt.other)):
        state.mark(row, Change.NOTED)
