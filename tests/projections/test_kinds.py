"""Each kind of event is declared whole, and new state leaves old digests alone."""

import pytest

from ebbtide.events.base import Body, Decision
from ebbtide.events.codec import EVENTS, kind_of
from ebbtide.projections.digest import digest
from ebbtide.projections.kinds.base import KINDS, DecisionKind, InWhatIf, MemoryKind, Replica, kind_code
from ebbtide.projections.state import State
from ebbtide.projections.table import Table, column


@pytest.mark.parametrize("event", EVENTS, ids=kind_of)
def test_every_kind_declares_its_undo_audit_and_replica_form(event):
    kind = KINDS[event]
    assert isinstance(kind.replica, Replica) and isinstance(kind.in_what_if, InWhatIf)
    assert set(kind.undo_first or ()) <= set(EVENTS)
    assert isinstance(kind, DecisionKind) == issubclass(event, Decision)


def test_every_kind_has_a_code_of_its_own():
    assert len({kind_code(kind_of(event)) for event in EVENTS}) == len(EVENTS) == len(KINDS)


def test_a_declaration_without_a_sentence_is_refused():
    class Hummed(Body, tag="hummed", frozen=True):
        pass

    with pytest.raises(TypeError, match="sentence"):

        class Incomplete(MemoryKind[Hummed]):
            undo_first = None

            def fold(self, state, event, at, origin):
                pass


def test_a_new_table_enters_the_digest_only_once_it_has_a_row():
    class Moods(Table):
        level = column("u1")

    state = State()
    before, state.moods = digest(state), Moods()
    assert digest(state) == before
    state.moods.add()
    assert digest(state) != before
