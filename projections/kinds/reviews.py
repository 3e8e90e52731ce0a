"""Events that open and answer reviews. The effect of an answer is a separate event, which follows it."""

from msgspec.structs import replace

from ebbtide.events import vocabulary as v
from ebbtide.events.base import LinkType, Question, Verdict
from ebbtide.events.units import ONE
from ebbtide.projections import links, reviews
from ebbtide.projections.kinds.base import DecisionKind, MemoryKind, Replica, Sentence, Subject
from ebbtide.projections.kinds.context import Logged, Rerun
from ebbtide.projections.state import Change, QueuedReview, State, pair


class Asked(DecisionKind[v.Asked]):
    replica = Replica.LOG_ONLY
    undo_first = (v.Answered,)

    def fold(self, state: State, event: v.Asked, at: int, origin: str) -> None:
        about, basis = (event.action, event.memory, event.other), event.basis
        state.queue.reviews[state.position] = QueuedReview(
            event.question, *about, origin, basis.reason, basis.confidence
        )
        state.queue.asked[pair(*about)] = state.position
        if event.question == Question.CONFLICT:
            links.add_link(state, event.memory, event.other, LinkType.CONTRADICTS, ONE)
        for row in dict.fromkeys((event.memory, event.other)):
            state.note_change(row, Change.NOTED)

    def sentence(self, event: v.Asked, logged: Logged) -> Sentence:
        review, question = f"r{logged.position}", event.question.name.lower()
        what = f"proposal to {event.action.name.lower()}" if event.question == Question.PROPOSAL else question
        about = logged.ids(*dict.fromkeys((event.other, event.memory)))
        return f"Opened review {review}, a {what} about {about}", {"review": review, "question": question}

    def subjects(self, event: v.Asked) -> list[Subject]:
        return [(event.action, event.memory, event.other)]

    def fits(self, state: State, event: v.Asked) -> bool:
        return not reviews.was_asked(state, event.action, event.memory, event.other)


class Answered(MemoryKind[v.Answered]):
    replica = Replica.LOG_ONLY
    undo_first = ()

    def fold(self, state: State, event: v.Answered, at: int, origin: str) -> None:
        if not event.review:
            state.memories.dismissed[event.memory] = is_dismissed = event.verdict == Verdict.DISMISS
            state.memories.dismissed_at[event.memory] = state.position * is_dismissed
            state.note_change(event.memory, Change.NOTED)
            return
        queued = state.queue.reviews[event.review]
        queued.verdict, queued.answered = event.verdict, state.position
        # After a merge or a supersession the link stays, so that undoing those shows the conflict again.
        if event.verdict in (Verdict.KEEP, Verdict.DISMISS):
            links.set_links_made_at(state, queued.memory, event.review, live=False)
        for row in dict.fromkeys((queued.memory, queued.other)):
            state.note_change(row, Change.NOTED)

    def sentence(self, event: v.Answered, logged: Logged) -> Sentence:
        review = f"r{event.review}" if event.review else f"f{logged.ids(event.memory)}"
        verdict = event.verdict.name.lower()
        return f"Review {review} was answered: {verdict}", {"review": review, "verdict": verdict}

    def rerun(self, event: v.Answered, run: Rerun) -> None:
        if not event.review:
            run.emit(replace(event, memory=run.current(event.memory)))
            return
        queued, queue = run.original.state.queue.reviews[event.review], run.state.queue
        review = queue.asked.get(pair(queued.action, queued.memory, queued.other))
        if review and reviews.is_waiting(run.state, review):
            run.emit(v.Answered(review, queue.reviews[review].memory, event.verdict), review)
