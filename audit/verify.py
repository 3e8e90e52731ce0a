"""Checking a store against its own log. It needs only the log and the keys, so it runs where opening fails."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from msgspec import Struct

from ebbtide.audit import rulings
from ebbtide.audit.comparing import difference
from ebbtide.events import codec, limits
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Basis, Decision, basis_of
from ebbtide.events.errors import DamagedStoreError, InvalidInputError, StoreError
from ebbtide.events.units import Progress
from ebbtide.projections.fold import fold
from ebbtide.projections.ids import id_of
from ebbtide.projections.search.identities import Identities, fingerprint
from ebbtide.projections.state import ERASED
from ebbtide.store import snapshot
from ebbtide.store.disk import DiskStore
from ebbtide.store.folder import open_folder
from ebbtide.store.keys import Keys
from ebbtide.store.lmdb_log import LmdbLog
from ebbtide.store.log import Log, hash_at, pages, scan
from ebbtide.store.store import INDEX_BATCH, UNFOLDABLE, Store, UnsealedCache

_HEAD = re.compile(r"(?:([0-9]{1,18}):)?([0-9a-f]{64})")
_MOST_PROBLEMS = 100
_REPORT_EVERY = 4096


class Problem(Struct, frozen=True):
    """`position` is the event at fault, or 0 if the fault lies outside the log."""

    position: int
    message: str

    def __str__(self) -> str:
        return f"position {self.position}: {self.message}" if self.position else self.message


class Verification(Struct, frozen=True, kw_only=True):
    ok: bool
    problems: list[Problem]  # the first bad position first; at most 100
    position: int  # the last event that could be read
    head: str  # "position:hash" of that event. Keep it elsewhere, and give it to a later `verify`
    checked: int  # decisions that follow from their inputs, rule and policy
    unchecked: int  # decisions over erased content, or by a third party's or a later release's rule


class Head(NamedTuple):
    position: int | None
    hash: bytes


def parsed_head(head: object) -> Head | None:
    if head is None:
        return None
    if not (found := _HEAD.fullmatch(limits.name(head, "head").strip().lower())):
        raise InvalidInputError("head must be what an earlier verify gave: POSITION:HASH, or the 64 hex digits alone")
    return Head(int(found[1]) if found[1] else None, bytes.fromhex(found[2]))


def _fault(error: StoreError) -> str:
    """Without the advice, which would be the same for every problem."""
    return str(error).partition("; restore the store")[0]


def _pages(log: Log, done: int, until: int) -> Iterator[list[bytes]]:
    try:
        for page in pages(log, done, until):
            yield page
            done += len(page)
    except DamagedStoreError:
        # Somewhere in this page. One at a time finds where.
        while done < until and (one := log.records(done, 1)):
            yield one
            done += 1


class _UnfoldableError(Exception):
    """Nothing after this event can be judged."""


class _Audit:
    """One walk over the log, which folds it afresh."""

    def __init__(self, log: LmdbLog, keys: Keys, folder: Path) -> None:
        self._store = Store(log, keys)
        self._log = log
        self._folder = folder
        self._problems: dict[str, Problem] = {}
        self._hash = codec.GENESIS
        self._checked = self._unchecked = 0
        self._differences: list[Problem] = []
        self._unseen: Head | None = None  # the head that was given, until the walk meets it
        self._suspects: set[int] = set()  # the owners whose keys may be gone
        self._judging = self._compared = 0  # positions
        self._prints = np.zeros(0, np.uint64)  # each memory's fingerprint at the last comparison, or 0

    def report(self, position: int, message: str) -> None:
        if len(self._problems) < _MOST_PROBLEMS:
            self._problems.setdefault(message, Problem(position, message))

    def run(self, head: Head | None, progress: Progress | None, live: snapshot.Projections | None) -> Verification:
        state, kept = self._store.state, self._snapshot()
        until, self._unseen = 0, head
        try:
            until = live.state.position if live else self._log.length()
            self._suspects = self._store.keys.not_live(len(self._store.keys))
            if kept and kept.state.position <= until:
                self._walk(kept.state.position, until, progress)
                if kept.state.position == state.position:
                    self._compare(kept, f"the snapshot differs from a replay in its {{}}; {self._remedy()}")
            self._walk(until, until, progress)
            self._finish(until, self._unseen, live)
        except _UnfoldableError:
            pass
        except StoreError as error:
            position = getattr(error, "position", 0) or (state.position + 1 if state.position < until else 0)
            self.report(position, _fault(error))
        problems = sorted(self._problems.values(), key=lambda problem: (not problem.position, problem.position))
        return Verification(
            ok=not problems,
            problems=problems,
            position=state.position,
            head=f"{state.position}:{self._hash.hex()}",
            checked=self._checked,
            unchecked=self._unchecked,
        )

    def _walk(self, stop: int, until: int, progress: Progress | None) -> None:
        state = self._store.state
        for page in _pages(self._log, state.position, stop):
            before, events = state.position, list[codec.Envelope]()
            try:
                events.extend(codec.unpack_all(before + 1, page, self._hash))
            finally:  # those before a damaged one are judged too
                self._step(page, events)
            if progress and (state.position // _REPORT_EVERY > before // _REPORT_EVERY or state.position == until):
                progress("verify", state.position, until)

    def _step(self, page: list[bytes], events: list[codec.Envelope]) -> None:
        """Check and fold the events of one page."""
        state, first = self._store.state, self._store.state.position + 1
        try:
            for are_decisions, run in groupby(events, lambda event: isinstance(event.body, Decision)):
                alike = list(run)
                fold(state, self._judged(alike) if are_decisions else alike)
        except UNFOLDABLE:
            position = max(state.position, self._judging)
            state.position, kind = position - 1, codec.kind_of(events[position - first].body)
            self.report(position, f"the {kind} event refers to something that does not exist")
            raise _UnfoldableError from None
        finally:
            self._check_records(first, page[: state.position + 1 - first], events)

    def _check_records(self, first: int, records: list[bytes], events: list[codec.Envelope]) -> None:
        seals = []
        for position, record, event in zip(count(first), records, events):
            if isinstance(event.body, v.Created) != (position == 1) or not 0 <= event.cause < position:
                self.report(position, f"the {codec.kind_of(event.body)} event at position {position} is out of place")
            seals += [(owner, sealed, position) for owner, sealed in codec.seals(event.body)]
            self._hash = record[: codec.HASH_BYTES]
            if self._unseen and self._unseen.hash == self._hash and self._unseen.position in (None, position):
                self._unseen = None
        if seals:
            self._check_seals(seals)

    def _check_seals(self, seals: list[tuple[int, bytes, int]]) -> None:
        """All at once, and if that fails one at a time, so that each fault is reported."""
        with suppress(DamagedStoreError):
            self._store.keys.unseal_all(*zip(*seals, strict=True))
            return
        for owner, sealed, position in seals:
            try:
                self._store.unseal(owner, sealed, position)
            except DamagedStoreError as error:
                self.report(position, _fault(error))

    def _judged(self, decisions: list[codec.Envelope]) -> Iterator[codec.Envelope]:
        """Each is judged just before it is folded."""
        for event in decisions:
            self._judging = self._store.state.position + 1
            if basis := basis_of(event.body):
                self._judge(self._judging, cast(Decision, event.body), basis, event.origin)
            yield event

    def _judge(self, position: int, decision: Decision, basis: Basis, origin: str) -> None:
        checkable = False
        with suppress(DamagedStoreError):  # a broken seal or key has been reported at its own position
            if fault := rulings.fault(self._store, decision, basis, origin):
                self.report(position, f"the decision by {origin} at position {position} {fault}")
                return
            checkable = rulings.is_checkable(self._store, decision, basis, origin, self._suspects)
        self._checked += checkable
        self._unchecked += not checkable

    def _snapshot(self) -> snapshot.Projections | None:
        """The snapshot that opening would use. One that opening refuses is rebuilt, and so is no fault."""
        found = snapshot.load(self._folder, thorough=True)
        used = found or snapshot.load(self._folder)
        with suppress(StoreError):
            if used and hash_at(self._log, used.projections.state.position) == used.head:
                if found:
                    return found.projections
                if not snapshot.load(self._folder, thorough=True):  # else it was published a moment ago
                    self.report(0, f"the snapshot fails its checksums; {self._remedy()}")
        return None

    def _remedy(self) -> str:
        return f"delete {self._folder / snapshot.SNAPSHOT_FILE}, and it is rebuilt from the log"

    def _projections(self) -> snapshot.Projections:
        """Each text is unsealed once for the index and the fingerprints, and only its current version has one."""
        store, state, m = self._store, self._store.state, self._store.state.memories
        changed = np.flatnonzero(m["revised"] > self._compared).tolist()
        self._prints = np.pad(self._prints, (0, m.size - len(self._prints)))
        for start in range(0, len(changed), INDEX_BATCH):
            rows = changed[start : start + INDEX_BATCH]
            found = list(zip(rows, store.contents(rows), strict=True))
            self._prints[rows] = [fingerprint(state.scope_of(row), each) if each else 0 for row, each in found]
            store.index_rows(rows[-1] + 1, UnsealedCache({row: (m.revised[row], each) for row, each in found if each}))
        self._compared, held = state.position, np.argsort(self._prints)[np.count_nonzero(self._prints == 0) :]
        return snapshot.Projections(state, store.index(), Identities(self._prints[held], held.astype(np.uint32)))

    def _compare(self, kept: snapshot.Projections, message: str) -> None:
        with suppress(DamagedStoreError):
            if part := difference(kept, self._projections()):
                self._differences.append(Problem(kept.state.position, message.replace("{}", part, 1)))

    def _finish(self, until: int, unseen: Head | None, live: snapshot.Projections | None) -> None:
        state = self._store.state
        if state.position < until:
            self.report(state.position + 1, f"the log ends at position {state.position}, but had {until} events")
        elif live:
            self._compare(live, f"this process's {{}} differs from a replay; {self._remedy()} at the next opening")
        if unseen and unseen.position is None:
            self.report(0, "no event has the given hash: the log was cut off or rewritten, or is another store's")
        elif unseen and unseen.position and unseen.position > state.position:
            message = f"the log was cut off: it ends at position {state.position}, before the given head"
            self.report(state.position + 1, f"{message} at {unseen.position}")
        elif unseen:
            message = "the hash here is not the given one: the log was rewritten at or before this position"
            self.report(unseen.position or 0, f"{message}, or is another store's")
        last_erase = self._check_keys()
        self._log.check_pages(thorough=True)
        # An erase voids the snapshots before it, and changes what their contents can be compared with.
        for found in self._differences if not self._problems else ():  # other damage would explain them
            if found.position >= last_erase:
                self.report(0, found.message)

    def _check_keys(self) -> int:
        """Tombstones must be where the log says, and nowhere else. Returns the position of the last erase."""
        state, keys, m = self._store.state, self._store.keys, self._store.state.memories
        destroyed: set[int] = set()
        for row in sorted(keys.not_live(m.size).union(np.flatnonzero(m["status"] == ERASED).tolist())):
            try:
                if m.status[row] != ERASED and keys.is_erased(row):
                    destroyed.add(row)
                elif m.status[row] == ERASED and not keys.is_erased(row):
                    message = f"{id_of(state, row)} is erased in the log, but its key still exists"
                    self.report(m.revised[row], f"{message}; erase it again, with the store open for writing")
            except DamagedStoreError as error:
                self.report(min(state.positions_of(row), default=0), _fault(error))
        last_erase = state.meta.last_erase
        for position, event in scan(self._log, state.position):  # what others have logged meanwhile
            if isinstance(event.body, v.Erased):
                destroyed, last_erase = destroyed.difference(event.body.owners), position
        for row in sorted(destroyed):
            message = f"the key of {id_of(state, row)} is destroyed, but no erase is logged"
            self.report(min(state.positions_of(row), default=0), message)
        return last_erase


def verify(store: DiskStore, head: Head | None, progress: Progress | None) -> Verification:
    live = None
    try:
        with store:
            live = snapshot.Projections(store.state.fork(), store.index().fork(), store.identities())
    except (StoreError, *UNFOLDABLE):
        if store.closed():  # anything else the walk meets too, and names
            raise
    return _Audit(store.disk_log, store.keys, store.folder).run(head, progress, live)


def verify_folder(folder: Path, head: Head | None, progress: Progress | None) -> Verification:
    """For a store that may not open. Like any opening, it finishes an interrupted erase if it may write."""
    try:
        log, keys = open_folder(folder, 0, read_only=True)
    except DamagedStoreError as error:
        problems = [Problem(error.position, _fault(error))]
        return Verification(ok=False, problems=problems, position=0, head="", checked=0, unchecked=0)
    try:
        with suppress(StoreError, *UNFOLDABLE):
            DiskStore(folder, 0).close()
        return _Audit(log, keys, folder).run(head, progress, None)
    finally:
        keys.close()
        log.close()
