"""The base classes for declaring a kind of event: how it changes the state, is described and is undone."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from enum import Enum, auto
from typing import Any, ClassVar, Generic, TypeVar, get_args
from zlib import crc32

from ebbtide.events.base import Action, Body, Decision, Standing
from ebbtide.events.vocabulary import Veto
from ebbtide.projections.kinds.context import Logged, Rerun
from ebbtide.projections.state import CURRENT, State

E = TypeVar("E", bound=Body)
D = TypeVar("D", bound=Decision)
Sentence = tuple[str, dict[str, Any]]  # plain words that quote no memory, and the details that go with them
Subject = tuple[Action, int, int]  # what is done, and to which two memories; the same twice if it is one

KINDS: "dict[type[Body], Kind[Any]]" = {}


class Replica(Enum):
    """Every event is copied to a replica's log. Some also change the documents that an auditor reads there."""

    LOG_ONLY = auto()
    DOCUMENTS = auto()


class InWhatIf(Enum):
    TRIED = auto()  # a caller did it, and under another policy it may no longer apply
    GIVEN = auto()  # it sets the scene
    LEFT_OUT = auto()


def kind_code(kind: str) -> int:
    """Lets events be filtered by kind without being read."""
    return crc32(kind.encode()) & 0xFFFF


class Kind(ABC, Generic[E]):
    """A subclass of `Kind[Promoted]` declares that event's fold, sentence, undo, audit and replica form."""

    replica: ClassVar[Replica]
    in_what_if: ClassVar[InWhatIf]
    # The later events on its memories that must be undone before it can be. None if it can never be undone.
    undo_first: ClassVar[tuple[type[Body], ...] | None]
    in_quick_replay: ClassVar[bool] = True  # false if no status, tier or energy depends on it

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        (event,) = get_args(vars(cls)["__orig_bases__"][0])
        if not isinstance(event, TypeVar):
            missing = [name for name in dir(cls) if getattr(getattr(cls, name, None), "__isabstractmethod__", False)]
            if missing:
                raise TypeError(f"the declaration of {event.__name__} lacks {' and '.join(missing)}")
            KINDS[event] = cls()

    @abstractmethod
    def fold(self, state: State, event: E, at: int, origin: str) -> None:
        """Change the state. It may read nothing that is sealed, and once released must give the same digests."""

    @abstractmethod
    def sentence(self, event: E, logged: Logged) -> Sentence: ...

    def can_undo(self, state: State, event: E) -> bool:
        return self.undo_first is not None

    def undone(self, event: E, logged: Logged) -> Iterable[Standing]:
        """How its memories stand without it, with every later use kept. Its links are taken back anyway."""
        return ()

    def vetoes(self, event: E) -> Iterable[Veto]:
        """What the actors may not do again once it is undone."""
        return ()

    def rerun(self, event: E, run: Rerun) -> None:
        """Log it in a what-if, where its memories may have been merged or retired."""
        run.emit(event)


class MemoryKind(Kind[E]):
    """Something that happens to memories."""

    replica = Replica.DOCUMENTS
    in_what_if = InWhatIf.TRIED


class DecisionKind(MemoryKind[D]):
    """Something that an actor may propose."""

    rests_on_energy: ClassVar[bool] = False  # then a later use makes the proposal stale
    worth_a_review: ClassVar[bool] = True  # else it is dropped when it is not confident enough

    @abstractmethod
    def subjects(self, event: D) -> list[Subject]:
        """The form in which it can be vetoed or asked about."""

    @abstractmethod
    def fits(self, state: State, event: D) -> bool:
        """Its precondition. `verify` holds old decisions to it, so once released it may only be loosened."""

    def vetoes(self, event: D) -> Iterable[Veto]:
        return (Veto(*subject) for subject in self.subjects(event))

    def rerun(self, event: D, run: Rerun) -> None:
        """Only for one that a verdict accepted: the actors make their own again."""
        if self.allowed(run.state, event):
            run.emit(event)

    def allowed(self, state: State, event: D) -> bool:
        m, vetoes = state.memories, state.meta.vetoes
        for action, row, other in self.subjects(event):
            is_pair = m.status[row] == m.status[other] == CURRENT and m.scope[row] == m.scope[other]
            if not is_pair or (vetoes and state.vetoed(action, row, other)):
                return False
        return self.fits(state, event)

    def rows(self, event: D) -> set[int]:
        return {row for subject in self.subjects(event) for row in subject[1:]}


def decision_kind(decision: Decision) -> DecisionKind[Any]:
    return KINDS[type(decision)]  # type: ignore[return-value]
