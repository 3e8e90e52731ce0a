"""What the hooks gave to coding agents' conversations."""

from hashlib import sha256

from ebbtide.events import vocabulary as v
from ebbtide.projections.kinds.base import InWhatIf, Kind, Replica, Sentence
from ebbtide.projections.kinds.context import Logged, counted
from ebbtide.projections.state import Change, State


def conversation_number(state: State, name: str) -> int:
    """What `given` events call a conversation. Its name stays in sealed content, where it can be erased."""
    return int.from_bytes(sha256(state.meta.store + name.encode()).digest()[:7])


class Given(Kind[v.Given]):
    replica = Replica.LOG_ONLY
    in_what_if = InWhatIf.LEFT_OUT
    undo_first = None
    in_quick_replay = False

    def fold(self, state: State, event: v.Given, at: int, origin: str) -> None:
        for row in (*event.memories, *([] if event.prompt is None else [event.prompt])):
            state.note_change(row, Change.NOTED)

    def sentence(self, event: v.Given, logged: Logged) -> Sentence:
        given = [logged.ids(row) for row in event.memories if row in logged.rows]
        prompt = logged.ids(event.prompt) if event.prompt is not None and event.prompt in logged.rows else None
        occasion = "as its brief" if event.brief else f"for the prompt {prompt}" if prompt else "for a prompt"
        words = f"A conversation was given {counted(len(given))} {occasion}"
        details = {"conversation": f"{event.conversation:014x}", "afresh": event.afresh, "brief": event.brief}
        compacted = event.afresh and not event.brief
        return "A conversation was compacted" if compacted else words, details | {"prompt": prompt, "given": given}
