"""Events about the store as a whole: its beginning, its policy, its scopes and its vectors."""

import msgspec
from msgspec.structs import replace

from ebbtide.events import vocabulary as v
from ebbtide.projections.kinds.base import E, InWhatIf, Kind, Replica, Sentence
from ebbtide.projections.kinds.context import Logged, Rerun, counted
from ebbtide.projections.state import Change, Owner, State

_EMBEDDED = int(Change.EMBEDDED)


class _StoreKind(Kind[E]):
    replica = Replica.LOG_ONLY
    in_what_if = InWhatIf.GIVEN
    undo_first = None


def _set_policy(state: State, event: v.Created | v.PolicyChanged) -> None:
    meta = state.meta
    if meta.policy_position:
        meta.earlier_policies.append((meta.policy_position, meta.policy))
    meta.policy, meta.policy_position = event.policy, state.position


class Created(_StoreKind[v.Created]):
    def fold(self, state: State, event: v.Created, at: int, origin: str) -> None:
        state.meta.store = event.store
        _set_policy(state, event)

    def sentence(self, event: v.Created, logged: Logged) -> Sentence:
        return "The store was created", {"policy": msgspec.to_builtins(event.policy)}


class PolicyChanged(_StoreKind[v.PolicyChanged]):
    def fold(self, state: State, event: v.PolicyChanged, at: int, origin: str) -> None:
        _set_policy(state, event)

    def sentence(self, event: v.PolicyChanged, logged: Logged) -> Sentence:
        return "The policy was changed", {"policy": msgspec.to_builtins(event.policy)}


class ScopeOpened(_StoreKind[v.ScopeOpened]):
    def fold(self, state: State, event: v.ScopeOpened, at: int, origin: str) -> None:
        state.claim(event.owner, event.label)
        state.memories.owner[event.owner] = Owner.SCOPE
        table, entry = state.sealed_scopes, state.sealed_scopes.add()
        table.scope[entry], table.owner[entry] = state.memories.scope[event.owner], event.owner
        table.position[entry] = state.position

    def sentence(self, event: v.ScopeOpened, logged: Logged) -> Sentence:
        return "A new scope began", {}


class EmbedderChosen(_StoreKind[v.EmbedderChosen]):
    def fold(self, state: State, event: v.EmbedderChosen, at: int, origin: str) -> None:
        meta = state.meta
        meta.embedder, meta.dimensions, meta.embedder_position = event.name, event.dimensions, state.position
        state.memories["vector"][:] = 0

    def sentence(self, event: v.EmbedderChosen, logged: Logged) -> Sentence:
        return f"Vectors come from {event.name} from here on", msgspec.structs.asdict(event)


class Embedded(_StoreKind[v.Embedded]):
    in_quick_replay = False

    def fold(self, state: State, event: v.Embedded, at: int, origin: str) -> None:
        positions, position, note_change = state.memories.vector, state.position, state.note_change
        for vectors in event.vectors:
            positions[vectors.memory] = position
            note_change(vectors.memory, _EMBEDDED)

    def sentence(self, event: v.Embedded, logged: Logged) -> Sentence:
        return f"Embedded {counted(len(logged.rows))}", {}

    def rerun(self, event: v.Embedded, run: Rerun) -> None:
        m, vectors = run.state.memories, []
        for item in event.vectors:
            if run.exists(item.memory) and (text := run.moved.get(item.text)):
                if m.text[item.memory] == text:
                    vectors.append(replace(item, text=text))
                # Here the edit that was embedded went to a survivor, which has another key.
                elif m.text[row := run.survivor(item.memory)] == text:
                    vectors.append(v.Vectors(row, text, run.seal(row, run.original.unsealed(item.memory, item.sealed))))
        if vectors:
            run.emit(v.Embedded(tuple(vectors)))
