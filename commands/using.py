"""Records that memories were used, by a touch or a recall."""

from collections.abc import Iterable

from ebbtide.commands.transaction import Changed, Command, Transaction
from ebbtide.events import limits
from ebbtide.events.units import fixed
from ebbtide.events.vocabulary import Touched
from ebbtide.projections.energy import MAX_STRENGTH
from ebbtide.projections.kinds.uses import recalling


class Touch(Command[Changed], frozen=True):
    """Use a memory on purpose. The fields are the arguments of `Memory.touch`."""

    id: str
    boost: bool = False
    tags: Iterable[str] = ()

    def apply(self, txn: Transaction) -> Changed:
        row, policy = txn.current(self.id), txn.state.meta.policy.energy
        step = policy.boost_step * limits.flag(self.boost, "boost")
        if (used_under := set(limits.labels(self.tags, "tags"))) and (own := set(txn.content(row).tags)):
            step += policy.unrelated_step * (len(used_under & own) / len(used_under | own) < policy.unrelated_below)
        txn.emit(Touched(row, min(fixed(step), MAX_STRENGTH - txn.state.memories.strength[row])))
        return txn.changed(row)


class Access(Command[None], frozen=True):
    """A recall returned these memories, best first."""

    at: int
    rows: tuple[int, ...]

    def apply(self, txn: Transaction) -> None:
        if event := recalling(txn.state, self.at, self.rows):
            txn.emit(event)


class Flush(Command[None], frozen=True):
    """Does nothing: once it is answered, everything sent before it is durable."""

    def apply(self, txn: Transaction) -> None:
        return None
