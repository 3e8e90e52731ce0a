"""Erasing, from the preview to the last copy."""

from collections.abc import Iterator

from msgspec import Struct

from ebbtide.actors.runtime.system import Runtime
from ebbtide.adapters.files.folder import SYNCED
from ebbtide.commands.erasing import Erase, EraseTargets
from ebbtide.events.base import LinkType
from ebbtide.projections.ids import id_of
from ebbtide.projections.links import own_edges
from ebbtide.projections.search.identities import fingerprint
from ebbtide.projections.state import ERASED, Owner, State
from ebbtide.store.store import Store

_SCOPE_NAME = "The scope's name stays in the log."
_SYNCED_NAMES = f"The store's folder {SYNCED}/ keeps the names of the file and the scope, so that a sync leaves it out."
_SERVER = "MongoDB's oplog and backups may hold its key for a while, and so does a cache until it is next online."
_BACKUPS = "Backups and exports made before now still hold it: delete them, or erase in them too."


class Erasure(Struct, frozen=True, kw_only=True):
    """What an erase destroyed, or in a preview would destroy."""

    preview: bool
    position: int
    ids: tuple[str, ...]
    released: tuple[str, ...]  # memories that had been merged into an erased one, and are current again
    unreached: tuple[str, ...]  # in words: the copies that are left


def _copies(store: Store, targets: EraseTargets) -> list[str]:
    """Separate memories that say the same."""
    state, index, doomed, notes = store.state, store.index(), set(targets.owners), []
    for row in targets.owners:
        if state.memories.born[row] and (content := store.content(row)):
            edges = own_edges(state, row, dead_too=True)
            unmerged = [edge.other for edge in edges if state.links.type[edge.entry] == LinkType.RESTATED_BY]
            ((same_words, _),) = index.find(state.memories.scope[row], [index.documents.bag[row]])
            for other in (
                *store.identities().find(fingerprint(state.scope_of(row), content)).tolist(),
                *unmerged,
                *same_words.tolist(),
            ):
                if other not in doomed and state.memories.status[other] != ERASED:
                    notes.append(f"{id_of(state, other)} is a separate memory that has or had the same words or key.")
    return notes


def _unsealed_name(state: State, scope: str) -> list[str]:
    number = state.scope_number(scope)
    return [_SCOPE_NAME] if number >= 0 and state.scope_names.sealed_entry(state, number) is None else []


def _files(store: Store, targets: EraseTargets) -> Iterator[str]:
    """A file that is kept in step with the store is never written to by an erase."""
    for content in filter(None, (store.content(row) for row in targets.owners if store.state.memories.born[row])):
        if file := content.metadata.get("workspace_file"):
            yield f"The workspace file {file} still holds the text: delete it there."
        if isinstance(synced := content.metadata.get(SYNCED), dict):
            yield f"The synced file {synced.get('file')} still holds the text: delete it there."
            yield _SYNCED_NAMES


def erase(runtime: Runtime, command: Erase, preview: bool) -> Erasure:
    runtime.follow_new()
    runtime.store.sync()  # another machine may have saved it a moment ago
    with runtime.store as store:
        targets = command.targets(store.state)
        notes = _unsealed_name(store.state, command.target) if command.whole_scope else _copies(store, targets)
        files = list(_files(store, targets))
    if not preview:
        targets = runtime.call(command)
        store.finish_erasing(again=not targets.owners)
        runtime.await_followers()
    with store:
        ids = tuple(id_of(store.state, row) for row in targets.owners if store.state.memories.owner[row] != Owner.SCOPE)
        released = tuple(id_of(store.state, row) for row in targets.released)
    notes += [*files, _SERVER] if store.is_shared else files
    notes += [note for following in runtime.follower_threads for note in following.follower.unreached(ids)]
    unreached = (*dict.fromkeys(notes), _BACKUPS)
    return Erasure(preview=preview, position=targets.position, ids=ids, released=released, unreached=unreached)
