"""Applies the owner's verdict on a review, such as merging two memories or keeping both."""

from functools import reduce

from msgspec.structs import replace

from ebbtide.commands.deciding import allowed
from ebbtide.commands.transaction import Changed, Command, Transaction
from ebbtide.events import limits
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Action, Basis, Body, Decision, Link, LinkType, Verdict
from ebbtide.events.codec import CALLER
from ebbtide.events.content import encode_content
from ebbtide.events.errors import NotFoundError, RefusedError
from ebbtide.events.units import ONE
from ebbtide.projections.reviews import ON_FADING, is_waiting, older_first, verdicts_on
from ebbtide.projections.state import QueuedReview, State
from ebbtide.text import wording


def _require(verdict: Verdict, possible: tuple[Verdict, ...]) -> None:
    if verdict not in possible:
        names = ", ".join(each.name.lower() for each in possible)
        raise RefusedError(f"this review takes {names}, not {verdict.name.lower()}")


class Resolve(Command[Changed], frozen=True):
    """`id` in the result is the memory that stands afterwards."""

    review: str
    verdict: Verdict
    origin: str = CALLER

    def apply(self, txn: Transaction) -> Changed:
        state, review = txn.state, limits.name(self.review, "the review's id")
        if review.startswith("fm"):
            return self._on_fading(txn, txn.current(review[1:]))
        position = int(review[1:]) if review[0] == "r" and review[1:].isdecimal() else 0
        if position not in state.queue.reviews:
            raise NotFoundError(f"there is no review with the id {review!r}")
        queued = state.queue.reviews[position]
        if not is_waiting(state, position):
            settled = queued.verdict not in (None, Verdict.UNSURE)
            why = f"was settled at position {queued.answered}" if settled else "has lapsed, as its memories changed"
            raise RefusedError(f"review {review} {why}")
        if self.verdict != Verdict.UNSURE or self.origin == CALLER:
            _require(self.verdict, verdicts_on(queued))
        return txn.changed(self._on_question(txn, position, queued))

    def _on_fading(self, txn: Transaction, row: int) -> Changed:
        _require(self.verdict, ON_FADING)
        if self.verdict == Verdict.KEEP or not txn.state.memories.dismissed_at[row]:
            cause = txn.emit(v.Answered(0, row, self.verdict), self.origin)
            if self.verdict == Verdict.KEEP:
                txn.emit(v.Touched(row, 0), self.origin, cause)
        return txn.changed(row)

    def _on_question(self, txn: Transaction, position: int, queued: QueuedReview) -> int:
        rows = older_first(txn.state, (queued.memory, queued.other))
        effect: Body | None = None
        if self.verdict == Verdict.MERGE:
            effect = consolidation(txn, txn.next_owner(), rows)
        elif self.verdict == Verdict.SUPERSEDE:
            effect = v.Superseded(*rows)
        elif self.verdict == Verdict.KEEP_OLDER:
            rows.reverse()
            effect = v.Superseded(*rows)
        elif self.verdict == Verdict.ACCEPT:
            effect = _accepted(txn.state, queued)
        cause = txn.emit(v.Answered(position, queued.memory, self.verdict), self.origin, position)
        if effect:
            txn.emit(effect, self.origin, cause)
        return effect.memory if isinstance(effect, v.Consolidated) else rows[-1]


def consolidation(txn: Transaction, row: int, sources: list[int]) -> v.Consolidated:
    contents = [txn.content(source) for source in sources]
    text = limits.text(wording.consolidated(content.text for content in contents), "the merged text")
    union = reduce(lambda newer, older: newer.including(older), reversed(contents))
    author = union.author if all(content.author == union.author for content in contents) else None
    content = replace(union, text=text, author=author, key=None)
    if not content.within_limits():
        raise RefusedError("together these have too many tags or entities, or too much metadata, to be merged")
    return v.Consolidated(row, tuple(sources), txn.store.keys.seal(row, encode_content(content)))


def _accepted(state: State, queued: QueuedReview) -> Decision:
    basis = Basis(0, queued.reason, ONE, {})
    if queued.action == Action.LINK:
        return v.Linked(queued.memory, (Link(queued.other, LinkType.RELATED, queued.confidence),), b"", None)
    decision: Decision = (v.Archived if queued.action == Action.ARCHIVE else v.Promoted)(queued.memory, basis)
    if queued.action == Action.OUTDATE:
        older, newer = older_first(state, (queued.memory, queued.other))
        decision = v.Outdated(older, newer, basis)
    if not allowed(state, decision):
        raise RefusedError("the memory has moved since this was proposed; dismiss the review")
    return decision
