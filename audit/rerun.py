"""Doing again, in a scratch store, what a caller once did. Positions differ there; ids and seals do not."""

from collections.abc import Iterator

from msgspec.structs import replace

from ebbtide.commands.deciding import allowed, subjects
from ebbtide.commands.editing import Forget, Relate, revise
from ebbtide.commands.transaction import Command, Transaction
from ebbtide.commands.undoing import Undo
from ebbtide.commands.using import Access
from ebbtide.events import vocabulary as v
from ebbtide.events.base import LinkType
from ebbtide.events.codec import CALLER, AnyEvent, Envelope
from ebbtide.events.errors import NotFoundError, RefusedError
from ebbtide.events.policy import EnergyPolicy
from ebbtide.events.units import ONE, fixed
from ebbtide.projections.energy import MAX_STRENGTH, counts_as_use
from ebbtide.projections.ids import id_of
from ebbtide.projections.reviews import is_waiting
from ebbtide.projections.state import State, pair
from ebbtide.store.log import read
from ebbtide.store.store import Store


def is_actors(event: Envelope) -> bool:
    """A judge answers on the owner's behalf, so its events count as the owner's."""
    body = event.body
    by_owner = event.origin == CALLER or event.origin.startswith("judge:")
    return isinstance(body, v.Decision) and body.basis is not None and not by_owner


def _exists(state: State, row: int) -> bool:
    return row < state.memories.size and state.memories.born[row] > 0


def _id(state: State, row: int) -> str:
    if not _exists(state, row):
        raise NotFoundError("the memory never came to be")
    return id_of(state, row)


def _steps(policy: EnergyPolicy) -> list[int]:
    boost, unrelated = policy.boost_step, policy.unrelated_step
    return [fixed(step) for step in (0, boost, unrelated, boost + unrelated)]


class Rerun(Command[bool], frozen=True):
    """The result says whether the event still applied. `moved` maps original positions to the scratch store's."""

    original: Store
    position: int
    event: Envelope
    moved: dict[int, int]

    def apply(self, txn: Transaction) -> bool:
        before = txn.state.position
        try:
            self._rerun(txn, self.event.body)
        except (RefusedError, NotFoundError):
            return False
        if txn.state.position > before:
            self.moved[self.position] = txn.state.position
        return txn.state.position > before

    def _rerun(self, txn: Transaction, body: AnyEvent) -> None:
        state, m, origin, cause = txn.state, txn.state.memories, self.event.origin, self.event.cause

        def current(row: int) -> int:
            return txn.current(_id(state, row))

        if cause and cause not in self.moved and isinstance(read(self.original.log, cause).body, v.Answered):
            return  # the effect of a verdict on a question that was never put
        match body:
            case v.Remembered() | v.EmbedderChosen() | v.Consolidated():
                txn.emit(body, origin)
            case v.Embedded():
                if vectors := tuple(self._vectors(txn, body)):
                    txn.emit(v.Embedded(vectors), origin)
            case v.Repeated():
                txn.emit(v.Repeated(row := current(body.memory), body.at, counts_as_use(state, row, txn.now)))
            case v.Touched():
                row = current(body.memory)
                txn.emit(v.Touched(row, min(self._step(state, body.step), MAX_STRENGTH - m.strength[row])), origin)
            case v.Recalled():
                Access(body.at, tuple(row for row in body.hits if _exists(state, row))).apply(txn)
            case v.Edited():
                old = txn.content(row := current(body.memory))
                new = self.original.content_at(body.memory, self.position) if body.sealed else old
                revise(txn, row, old, new or old, body.at, body.importance, body.pinned)
            case v.Superseded() if current(body.memory) != current(body.by):
                txn.emit(v.Superseded(current(body.memory), current(body.by)), origin)
            case v.Forgotten():
                Forget(_id(state, body.memory)).apply(txn)
            case v.Linked():
                self._link(txn, body)
            case v.Archived() | v.Promoted() if allowed(state, body):
                txn.emit(body, origin)
            case v.Answered(review=0):
                txn.emit(replace(body, memory=current(body.memory)), origin)
            case v.Answered():
                queued = self.original.state.queue.reviews[body.review]
                review = state.queue.asked.get(pair(queued.action, queued.memory, queued.other))
                if review and is_waiting(state, review):
                    txn.emit(v.Answered(review, state.queue.reviews[review].memory, body.verdict), origin, review)
            case v.Undone():
                if target := self.moved.get(body.target) or self._same_decision(txn, body.target):
                    Undo(target).apply(txn)

    def _step(self, state: State, step: int) -> int:
        """A touch's step is recorded as a number; which of the policy's steps it was can be read from its size."""
        then = _steps(self.original.state.policy_at(self.position)[1].energy)
        return _steps(state.meta.policy.energy)[then.index(step)] if step in then else step

    def _vectors(self, txn: Transaction, body: v.Embedded) -> Iterator[v.Vectors]:
        state, m, keys = txn.state, txn.state.memories, txn.store.keys
        for item in body.vectors:
            if _exists(state, item.memory) and (text := self.moved.get(item.text)):
                if m.text[item.memory] == text:
                    yield replace(item, text=text)
                # Here the edit that was embedded went to a survivor, which has another key.
                elif m.text[row := state.survivor(item.memory)] == text:
                    yield v.Vectors(row, text, keys.seal(row, keys.unseal(item.memory, item.sealed, text) or b""))

    def _link(self, txn: Transaction, body: v.Linked) -> None:
        state = txn.state
        for link in body.links:
            ends, name = (_id(state, body.memory), _id(state, link.other)), link.type.name.lower()
            if link.type == LinkType.CUSTOM:
                name = (txn.store.keys.unseal(body.memory, body.sealed, self.position) or b"erased").decode()
            if state.survivor(body.memory) != state.survivor(link.other):
                Relate(*ends, name, link.strength / ONE).apply(txn)

    def _same_decision(self, txn: Transaction, target: int) -> int | None:
        """The latest decision here that does what the original one at `target` did."""
        state, wanted = txn.state, read(self.original.log, target)
        if not isinstance(wanted.body, v.Decision) or not is_actors(wanted):
            return None
        about = {pair(*subject) for subject in subjects(wanted.body)}
        row = subjects(wanted.body)[0][1]
        for position in state.positions_of(row) if _exists(state, row) else ():
            body = read(txn.store.log, position).body
            if not isinstance(body, v.Decision) or type(body) is not type(wanted.body):
                continue
            if position not in state.meta.undone and about & {pair(*each) for each in subjects(body)}:
                return position
        return None
