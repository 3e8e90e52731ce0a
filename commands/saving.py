"""Saves a memory. It may be new, repeat one, replace the one with its key, or supersede another."""

from collections.abc import Iterable, Sequence
from itertools import repeat

from msgspec.structs import replace

from ebbtide.commands.drafts import Arguments, Draft, drafted
from ebbtide.commands.editing import revise, set_expiry
from ebbtide.commands.transaction import Command, Transaction
from ebbtide.events.base import Status
from ebbtide.events.content import Content, encode_content
from ebbtide.events.errors import InvalidInputError, RefusedError
from ebbtide.events.units import DAY_US, ONE
from ebbtide.events.vocabulary import Carried, Remembered, Repeated, Superseded
from ebbtide.projections.energy import base_strength, counts_as_use
from ebbtide.projections.ids import id_of, row_of
from ebbtide.projections.links import conflicts_of, merged_at
from ebbtide.projections.outdating import later_versions
from ebbtide.projections.search.identities import fingerprint, identity
from ebbtide.projections.state import CURRENT, MERGED, State
from ebbtide.projections.table import Array
from ebbtide.recall.conversations import CAPTURED
from ebbtide.recall.earlier import maybe_outdated
from ebbtide.recall.likeness import Similar, similar_to
from ebbtide.recall.records import Record
from ebbtide.store.store import Store
from ebbtide.text.mentions import relative_mentions
from ebbtide.text.secrets import secret_warning

_DEFAULT_IMPORTANCE = ONE // 2


class Saved:
    """The result of a save. `repeat` is true if the store already held it, under this `id`."""

    __slots__ = ("_model", "_now", "_row", "_similar", "_store", "id", "position", "repeat")

    def __init__(self, txn: Transaction, row: int, repeat: bool) -> None:
        self.id = id_of(txn.state, row)
        self.position = txn.state.last_position_of(row)
        self.repeat = repeat
        self._row = row
        self._store, self._model, self._now = txn.store.for_reading, txn.model, txn.now
        self._similar: list[Similar] | None = None

    @property
    def similar(self) -> list[Similar]:
        """Current memories that resemble or contradict this one. Computed when first read."""
        if self._similar is None:
            self._similar = similar_to(self._store, self._model, self._row, self._now)
        return self._similar

    @property
    def may_outdate(self) -> list[Record]:
        """Up to three earlier memories that this one may have made untrue, the closest first. Computed when read.

        They are only near it in meaning or words: the revise actor judges later, and the caller can judge now.
        """
        return maybe_outdated(self._store, self._model, self._row, self._now)

    @property
    def warning(self) -> str | None:
        """Says so if the text seems to hold a secret, such as a key or a password. Computed when read."""
        with self._store as store:
            content = store.content(self._row)
        return secret_warning(content.text) if content else None

    def __repr__(self) -> str:
        return f"Saved(id={self.id!r}, position={self.position}, repeat={self.repeat})"


class Remember(Arguments, Command[Saved], frozen=True):
    """Save a memory. The fields are the arguments of `Memory.remember`."""

    def apply(self, txn: Transaction) -> Saved:
        return _save(txn, drafted(self))


class Save(Command[list[Saved]], frozen=True):
    """All of these, or none."""

    drafts: Sequence[Draft]

    def apply(self, txn: Transaction) -> list[Saved]:
        for draft in self.drafts:
            if draft.supersedes:
                _to_supersede(txn, draft)
        txn.store.keys.provide(txn.state.memories.size, len(self.drafts))
        return _save_all(txn, self.drafts) if len(self.drafts) > 1 else [_save(txn, draft) for draft in self.drafts]


def keyed(store: Store, scope: str, key: str) -> int | None:
    """The current memory with that key."""
    wanted = Content("", key=key)
    rows = _same_identity(
        store, scope, wanted, store.identities().live(store.state, fingerprint(scope, wanted)).tolist()
    )
    return next((row for row, _ in rows if store.state.memories.status[row] == CURRENT), None)


def _same_identity(store: Store, scope: str, content: Content, rows: Iterable[int]) -> Iterable[tuple[int, Content]]:
    """Those that really match, the newest first."""
    for row in sorted(set(rows), reverse=True):
        stored = store.content(row)
        if stored and identity(stored) == identity(content) and store.state.scope_of(row) == scope:
            yield row, stored
        elif stored:
            store.identities().rule_out(store.state, fingerprint(scope, content), row)


def _done_already(txn: Transaction, draft: Draft) -> int | None:
    """The memory that an earlier try of this supersession saved, if it still stands."""
    state, m = txn.state, txn.state.memories
    old = state.survivor(row_of(state, draft.supersedes))
    if m.status[old] != Status.SUPERSEDED or not m.successor[old]:
        return None
    for row, stored in _same_identity(txn.store, draft.scope, draft.content, [m.successor[old] - 1]):
        if stored.text == draft.content.text and m.status[state.survivor(row)] == CURRENT and _still_says(state, row):
            return state.survivor(row)
    return None


def _to_supersede(txn: Transaction, draft: Draft) -> int | None:
    if draft.supersedes is None or _done_already(txn, draft) is not None:
        return None
    old = txn.current(draft.supersedes)
    if txn.state.scope_of(old) != draft.scope:
        raise RefusedError(f"{draft.supersedes} is not in the scope {draft.scope!r}, so it cannot be superseded")
    return old


def _existing(txn: Transaction, draft: Draft, candidates: Array) -> int | None:
    """The memory that this save repeats or, by its key, replaces."""
    state, m, content = txn.state, txn.state.memories, draft.content
    if not content.key:
        if draft.supersedes:
            return _done_already(txn, draft)
        # A hook and a transcript give one turn slightly different times.
        if draft.at is not None and not (draft.restore and content.conversation and content.metadata.get(CAPTURED)):
            candidates = candidates[m["at"][candidates] == draft.at]
    wanted = draft.restore.status if draft.restore else Status.CURRENT
    retired = None
    rows = (row for row in candidates.tolist() if draft.restore or m.status[state.survivor(row)] == CURRENT)
    for row, stored in _same_identity(txn.store, draft.scope, content, rows):
        if content.key or draft.at is not None or not stored.dated:
            survivor = state.survivor(row)
            status, same_text = m.status[survivor], stored.text == content.text
            if status == wanted and (same_text or status == CURRENT) and _still_says(state, row):
                return survivor
            # Importing again must not bring back what was retired or rewritten here.
            if draft.restore and retired is None and same_text and (status != CURRENT or wanted == CURRENT):
                retired = survivor
    return retired


def _still_says(state: State, row: int) -> bool:
    """Whether whatever this memory was merged into has kept its text since."""
    m = state.memories
    while m.status[row] == MERGED:
        source, row = row, m.successor[row] - 1
        if m.text[row] > merged_at(state, source):
            return False
    return True


def _save_all(txn: Transaction, drafts: Sequence[Draft]) -> list[Saved]:
    """`_save` for each. A run of drafts that are simply new is sealed, logged and folded together, in half the time."""
    hashes = [fingerprint(draft.scope, draft.content) for draft in drafts]
    seen = txn.store.identities().known_among(hashes)
    saved: list[Saved] = []
    run: dict[int, Draft] = {}  # by fingerprint
    labels: dict[str, str] = {}
    for hashed, draft in zip(hashes, drafts, strict=True):
        is_one_event = not (draft.supersedes or draft.expires or (draft.restore and draft.restore.repeated is not None))
        if is_one_event and hashed not in seen and draft.scope in labels:
            run[hashed] = draft
        else:
            saved += _add_all(txn, run, labels)
            saved.append(_save(txn, draft))
            run, labels[draft.scope] = {}, txn.scope_label(draft.scope)
        seen.add(hashed)
    return saved + _add_all(txn, run, labels)


def _add_all(txn: Transaction, run: dict[int, Draft], labels: dict[str, str]) -> list[Saved]:
    if not run:
        return []
    identities, drafts = txn.store.identities(), run.values()
    rows = range(txn.state.memories.size, txn.state.memories.size + len(run))
    txn.store.keys.provide(rows.start, len(rows))
    seals = txn.store.keys.seal_all(rows, [encode_content(draft.content) for draft in drafts])
    txn.emit_all(map(_remembered, repeat(txn.now), drafts, rows, [labels[draft.scope] for draft in drafts], seals))
    identities.add_new(run, rows)
    identities.changes_seen = txn.state.changes.size
    return [Saved(txn, row, False) for row in rows]


def _save(txn: Transaction, draft: Draft) -> Saved:
    old, identities = _to_supersede(txn, draft), txn.store.identities()
    hashed = fingerprint(draft.scope, draft.content)
    candidates = identities.find(hashed) if draft.restore else identities.live(txn.state, hashed)
    row = _existing(txn, draft, candidates) if len(candidates) else None
    if row is None:
        row, repeat = _add(txn, draft), False
        identities.add(hashed, row)
        identities.changes_seen = txn.state.changes.size
    elif txn.state.memories.status[row] != CURRENT:
        repeat = True
    else:
        repeat = _replace(txn, row, draft) if draft.content.key else _repeat(txn, row, draft)
    if old is not None and old != row:
        txn.emit(Superseded(old, row), cause=txn.state.position)
    return Saved(txn, row, repeat)


def _add(txn: Transaction, draft: Draft) -> int:
    label, row = txn.scope_label(draft.scope), txn.next_owner()
    txn.emit(_remembered(txn.now, draft, row, label, txn.store.keys.seal(row, encode_content(draft.content))))
    if draft.expires:
        set_expiry(txn, row, draft.expires, follows=True)
    if draft.restore and draft.restore.repeated is not None:
        txn.emit(Repeated(row, draft.restore.repeated, False))
    return row


def _remembered(now: int, draft: Draft, row: int, label: str, sealed: bytes) -> Remembered:
    strength, carried = base_strength(draft.importance), None
    if restore := draft.restore:
        used_at = now if restore.used_at is None else min(restore.used_at, now)
        carried = Carried(restore.status, restore.tier, restore.uses, restore.accesses, used_at)
        strength = strength if restore.strength is None else restore.strength
    at, is_keyed = now if draft.at is None else draft.at, draft.content.key is not None
    return Remembered(row, label, at, draft.importance, strength, draft.pinned, is_keyed, sealed, carried)


def _replace(txn: Transaction, row: int, draft: Draft) -> bool:
    old = txn.content(row)
    at = draft.at
    if at is None:
        at = txn.state.memories.at[row] if old.text == draft.content.text else txn.now
    edited = revise(txn, row, old, draft.content, at, draft.importance, draft.pinned)
    return not (set_expiry(txn, row, draft.expires or 0, follows=edited) or edited)


def _repeat(txn: Transaction, row: int, draft: Draft) -> bool:
    m, old, given = txn.state.memories, txn.content(row), draft.content
    new = old.including(replace(given, entities=()) if given.extracted else given)
    # A caller's new values win; an import only fills in what is missing.
    added = {name: value for name, value in given.metadata.items() if not (draft.restore and name in old.metadata)}
    new = replace(new, metadata=old.metadata | added)
    if not new.within_limits():
        raise InvalidInputError("this repeats a memory, and would take it past 100 tags or 64 KiB of metadata")
    stated = 0 if draft.importance == _DEFAULT_IMPORTANCE else draft.importance
    edited = revise(txn, row, old, new, m.at[row], max(stated, m.importance[row]), draft.pinned or bool(m.pinned[row]))
    state, at = txn.state, txn.now if draft.at is None else draft.at
    # To say an expired fact again is to say that it holds now.
    if not draft.restore and (draft.expires or (draft.at is None and state.is_expired(row, txn.now))):
        set_expiry(txn, row, draft.expires or 0, follows=edited)
    # Past the daily cap a repeat is logged only if it is the latest word in a dispute, or gives "tomorrow" a new day.
    used = counts_as_use(state, row, txn.now)
    rivals = (*conflicts_of(state, row), *later_versions(state, row, txn.now)) if draft.at is None else ()
    is_redated = (
        draft.at is None and at // DAY_US > state.newness(row)[0] // DAY_US and any(relative_mentions(old.text))
    )
    if not draft.restore and (used or is_redated or any(state.newness(rival) > state.newness(row) for rival in rivals)):
        txn.emit(Repeated(row, at, used))
    return True
