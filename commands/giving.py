"""Records one step of a coding agent's conversation: what was said, and which memories it was given."""

from ebbtide.commands.drafts import Draft
from ebbtide.commands.saving import Save
from ebbtide.commands.transaction import Command, Transaction
from ebbtide.commands.using import Access
from ebbtide.events.vocabulary import Given
from ebbtide.projections.ids import row_of
from ebbtide.projections.kinds.conversations import conversation_number
from ebbtide.projections.state import CURRENT


class RecordTurn(Command[None], frozen=True):
    """The last three fields are those of `Given`. What is given for a prompt counts as recalled; a brief does not."""

    conversation: str
    said: Draft | None = None
    memories: tuple[int, ...] = ()
    afresh: bool = False
    brief: bool = False

    def apply(self, txn: Transaction) -> None:
        state = txn.state
        prompt = row_of(state, Save([self.said]).apply(txn)[0].id) if self.said else None
        memories = tuple(row for row in self.memories if state.memories.status[row] == CURRENT)
        if memories or self.afresh or self.brief:
            txn.emit(Given(conversation_number(state, self.conversation), self.afresh, self.brief, prompt, memories))
        if not self.brief:
            Access(txn.now, memories).apply(txn)
