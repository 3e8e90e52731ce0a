"""Opening a debate, arguing, deciding, and verifying the outcome."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from ebbtide.commands.embedding import EMBEDDER
from ebbtide.commands.transaction import Changed, Command, Transaction
from ebbtide.events import debates as d
from ebbtide.events.errors import InvalidInputError, RefusedError
from ebbtide.events.units import fixed
from ebbtide.events.vocabulary import EmbedderChosen
from ebbtide.projections.debates import entry_of
from ebbtide.projections.ratings import exchanged
from ebbtide.projections.state import ERASED
from ebbtide.recall.debates.directory import Directory
from ebbtide.recall.debates.records import Argument, camps, normalised, opinions, sealed_at, transcript


class Target(NamedTuple):
    """A debate as its caller named it."""

    directory: Directory
    name: str
    scope: str | None

    def found(self, txn: Transaction) -> tuple[int, int]:
        """Its key slot, and its entry in the table of debates."""
        row = self.directory.find(txn.store, self.name, self.scope)
        if txn.state.memories.status[row] == ERASED:
            raise RefusedError(f"debate {self.name} is erased")
        return row, entry_of(txn.state, row)


def _seal(txn: Transaction, row: int, content: d.Sealed) -> bytes:
    return txn.store.keys.seal(row, msgspec.msgpack.encode(content))


class OpenDebate(Command[Changed], frozen=True):
    directory: Directory
    scope: str
    opening: d.Opening

    def apply(self, txn: Transaction) -> Changed:
        key, table = self.opening.key, txn.state.debates
        if key and (entry := self.directory.debates(txn.store, self.scope).keys.get(key)) is not None:
            earlier = sealed_at(txn.store, table.opened[entry], d.Opening)[1]
            if not earlier or normalised(earlier.problem) != normalised(self.opening.problem):
                raise RefusedError(f"the key {key!r} already names a debate on another problem")
            return txn.changed(table.owner[entry])
        label, row = txn.scope_label(self.scope), txn.next_owner()
        txn.emit(d.DebateOpened(row, label, _seal(txn, row, self.opening)))
        return txn.changed(row)


class RecordProblemVectors(Command[None], frozen=True):
    """As with memories, the first vectors of a store choose its embedder, and any other's are dropped."""

    name: str
    dimensions: int
    vectors: Mapping[int, bytes]  # by key slot

    def apply(self, txn: Transaction) -> None:
        state, meta, table = txn.state, txn.state.meta, txn.state.debates
        if not meta.embedder:
            txn.emit(EmbedderChosen(self.name, self.dimensions), EMBEDDER)
        if (meta.embedder, meta.dimensions) != (self.name, self.dimensions):
            return
        for row, stored in self.vectors.items():
            entry = entry_of(state, row)
            if table.vector[entry] <= meta.embedder_position and state.memories.status[row] != ERASED:
                txn.emit(d.DebateEmbedded(row, txn.store.keys.seal(row, stored)), EMBEDDER, table.opened[entry])


class Argue(Command[Changed], frozen=True):
    debate: Target
    speech: d.Speech
    round: int | None
    confidence: int

    def apply(self, txn: Transaction) -> Changed:
        (row, entry), state = self.debate.found(txn), txn.state
        if state.debates.decided[entry]:
            raise RefusedError(f"debate {self.debate.name} is decided; open another to argue further")
        agent = self.debate.directory.agents(txn.store, state.scope_of(row)).get(self.speech.agent, state.agents.size)
        latest = state.debates.round[entry] if state.debates.arguments[entry] else 1
        round = latest if self.round is None else self.round
        txn.emit(d.Argued(row, agent, round, self.confidence, _seal(txn, row, self.speech)))
        return txn.changed(row)


class RecordStep(Command[Changed], frozen=True):
    debate: Target
    activity: d.Activity

    def apply(self, txn: Transaction) -> Changed:
        row, _ = self.debate.found(txn)
        txn.emit(d.StepRecorded(row, _seal(txn, row, self.activity)))
        return txn.changed(row)


class Decide(Command[Changed], frozen=True):
    debate: Target
    ruling: d.Ruling
    confidence: int

    def apply(self, txn: Transaction) -> Changed:
        (row, entry), table = self.debate.found(txn), txn.state.debates
        if table.decided[entry]:
            body, ruling = sealed_at(txn.store, table.decided[entry], d.Ruling)
            if (ruling, body.confidence) == (self.ruling, self.confidence):
                return txn.changed(row)
        if table.verified[entry]:
            raise RefusedError(f"the outcome of debate {self.debate.name} is verified, so its decision is final")
        txn.emit(d.DebateDecided(row, self.confidence, _seal(txn, row, self.ruling)), cause=table.decided[entry])
        return txn.changed(row)


class Verify(Command[Changed], frozen=True):
    debate: Target
    correct: bool | None
    finding: d.Finding

    def apply(self, txn: Transaction) -> Changed:
        (row, entry), table = self.debate.found(txn), txn.state.debates
        ruling = sealed_at(txn.store, table.decided[entry], d.Ruling)[1] if table.decided[entry] else None
        if ruling is None:
            raise RefusedError(f"debate {self.debate.name} has no decision to verify yet")
        if table.verified[entry]:
            self._require_same(txn, table.verified[entry])
            return txn.changed(row)
        said = transcript(txn.store, row)
        sides = camps(opinions(said.arguments).values())
        adopted = ruling.position or ruling.decision
        correct, answer = self._outcome(adopted, sides)
        if answer is None:  # all that is known is that the decision's backers were wrong
            right, wrong = [], sides.get(normalised(adopted), [])
        else:
            right = sides.pop(normalised(answer), [])
            wrong = [opinion for side in sides.values() for opinion in side]

        def rated(side: list[Argument]) -> dict[int, int]:
            return {said.agents[each.agent_id]: txn.state.agents.rating[said.agents[each.agent_id]] for each in side}

        points = exchanged(rated(right), rated(wrong))
        scores = tuple(
            d.Score(
                said.agents[each.agent_id], side is right, fixed(each.confidence), points[said.agents[each.agent_id]]
            )
            for side in (right, wrong)
            for each in side
        )
        sealed = _seal(txn, row, d.Finding(answer, self.finding.note))
        txn.emit(d.OutcomeVerified(row, correct, scores, sealed), cause=table.decided[entry])
        return txn.changed(row)

    def _outcome(self, adopted: str, sides: Mapping[str, list[Argument]]) -> tuple[bool, str | None]:
        """Whether the decision was right, and which position was. Ratings move for good, so nothing is guessed."""
        correct, answer, chosen = self.correct, self.finding.position, normalised(adopted)
        if answer is None:
            if chosen in sides or not sides:
                rivals = [side[0].position for name, side in sides.items() if name != chosen]
                return bool(correct), adopted if correct else rivals[0] if len(rivals) == 1 else None
        else:
            same = normalised(answer) == chosen
            # Words that differ prove nothing unless both are positions: either may be a rewording.
            comparable = same or (chosen in sides and normalised(answer) in sides)
            if correct is None and comparable:
                return same, answer
            if correct is not None:
                if correct != same and (comparable or (correct and chosen in sides)):
                    raise InvalidInputError(f"correct={correct} contradicts the right position {answer!r}")
                return correct, answer
        held = ", ".join(repr(side[0].position) for side in sides.values()) or "none"
        raise RefusedError(
            f"the wording does not match the positions held ({held}), so say both whether the decision was "
            "correct and which position was right"
        )

    def _require_same(self, txn: Transaction, position: int) -> None:
        body, finding = sealed_at(txn.store, position, d.Finding)
        given, known = self.finding.position, finding.position if finding else None
        if self.correct not in (None, body.correct) or (given and normalised(given) != normalised(known or "")):
            raise RefusedError(
                f"debate {self.debate.name} was verified otherwise at position {position}, and ratings move only once"
            )
